"""What the agent, the aggregator, the scheduler or the person who asks may not do, but must."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple

from nodetopo.api.names import AGGREGATOR_LABELS
from nodetopo.client.services import LACK_OF_RIGHTS
from nodetopo.doctor import installs
from nodetopo.doctor.checks.confinement import confinement
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import Controller
from nodetopo.doctor.profiles import find_profiles
from nodetopo.kube import reviews
from nodetopo.kube.api import (
    DAEMONSETS,
    DEPLOYMENTS,
    DEVICE_CLASSES,
    DEVICE_TAINT_RULES,
    DISRUPTION_BUDGETS,
    EVENTS,
    NODES,
    PODS,
    RESOURCE_CLAIM_TEMPLATES,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
    TOPOLOGIES,
    ApiError,
    Kind,
)
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.base.units import counted

_AGGREGATOR = parse_selector(AGGREGATOR_LABELS)
_OPTIONAL = {
    kind.plural
    for kind in (RESOURCE_SLICES, RESOURCE_CLAIMS, RESOURCE_CLAIM_TEMPLATES, DEVICE_CLASSES, DEVICE_TAINT_RULES)
}


class Need(NamedTuple):
    verb: str
    kind: Kind
    subresource: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.kind.plural}{self.subresource and '/'}{self.subresource}"


def _reading(*kinds: Kind) -> list[Need]:
    return [Need(verb, kind) for kind in kinds for verb in ("list", "watch")]


_CONFIGZ, _STATS = Need("get", NODES, "configz"), Need("get", NODES, "stats")
_REVIEWING = (Need("create", reviews.TOKEN_REVIEWS), Need("create", reviews.ACCESS_REVIEWS))
AGENT_NEEDS = (
    *_reading(NODES, PODS, TOPOLOGIES),
    Need("create", TOPOLOGIES),
    Need("patch", TOPOLOGIES),
    _CONFIGZ,
    _STATS,
    *_REVIEWING,
)
_EXTENDER_NEEDS = (
    *_reading(NODES, PODS, TOPOLOGIES, DISRUPTION_BUDGETS, DAEMONSETS),
    Need("create", PODS, "binding"),
    Need("patch", PODS, "status"),
    Need("create", PODS, "eviction"),
    Need("create", EVENTS),
)


def permissions(evidence: Evidence) -> Iterator[Finding]:
    """Missing permissions. Refusals that have happened come first, as they need no access review."""
    yield from _refusals_of_lists(evidence)
    yield from _refusals_of_agents(evidence)
    agents = installs.agent_daemon_sets(evidence)
    for daemon_set in agents:
        needs = _agent_needs(evidence, daemon_set)
        yield from _review(evidence, "agent", daemon_set, needs, _apply_again(evidence, "daemonset.yaml"))
    for deployment in evidence.listed(DEPLOYMENTS, Controller) if evidence.aggregator_is_down else ():
        if _AGGREGATOR.matches(deployment.metadata.labels):
            needs = _reading(NODES) if deployment.pod.says("-namespace") else _reading(NODES, PODS)
            yield from _review(
                evidence, "aggregator", deployment, needs, _apply_again(evidence, "deploy/aggregator.yaml")
            )
    yield from _review_schedulers(evidence)
    for daemon_set in agents:
        yield from confinement(evidence, daemon_set)


def _apply_again(evidence: Evidence, manifest: str) -> str:
    again = installs.remedy(evidence, without_helm=f"Run `kubectl apply -f {manifest}`.")
    return f"{again} That restores the ClusterRole and its binding."


def _review_schedulers(evidence: Evidence) -> Iterator[Finding]:
    profiles = {str(each.deployment): each for each in find_profiles(evidence) if not each.own_kubeconfig}
    for profile in profiles.values():
        if profile.deployment.runs_extender:
            remedy = _apply_again(evidence, "deploy/scheduler/rbac.yaml")
            yield from _review(evidence, "extender", profile.deployment, _EXTENDER_NEEDS, remedy)
        elif profile.plugin:
            remedy = "Allow get, list and watch on noderesourcetopologies.topology.node.k8s.io in its ClusterRole."
            yield from _review(evidence, "scheduler", profile.deployment, _reading(TOPOLOGIES), remedy)


def _refusals_of_lists(evidence: Evidence) -> Iterator[Finding]:
    """The lists that were refused to the aggregator, or without one to us."""
    refusal, listing = evidence.refusal, evidence.connection.absence
    if refusal:
        refused = [str(refusal)] if refusal.status == HTTPStatus.FORBIDDEN else []
    else:
        gaps = [gap for gap in evidence.cluster.missing if gap.reason == "Forbidden" and gap.resource not in _OPTIONAL]
        refused = [gap.message for gap in gaps if not listing or gap.resource == TOPOLOGIES.plural]
    if refused and (listing or (refusal and refusal.status == HTTPStatus.FORBIDDEN)):
        remedy = "Ask for the ClusterRole nodetopo-viewer, which lets you use the aggregator."
        if listing and listing.obstacle not in LACK_OF_RIGHTS:
            remedy = "Ask for a ClusterRole that may list nodes, pods and noderesourcetopologies."
        message = "You lack a permission that doctor needs, so it could not check everything."
        yield Finding("PermissionMissing", "error", message, remedy, [], refused)
    elif refused:
        message = "The aggregator lacks a permission, so its answers leave something out."
        yield Finding(
            "PermissionMissing", "error", message, _apply_again(evidence, "deploy/aggregator.yaml"), [], refused
        )


def _refusals_of_agents(evidence: Evidence) -> Iterator[Finding]:
    told = [(node.name, agent) for node in evidence.nodes if (agent := evidence.agent(node))]
    if refusals := [(name, each) for name, agent in told for each in agent.forbidden]:
        message = f"The agent is refused a permission on {counted(len(dict(refusals)), 'node')}."
        remedy = _apply_again(evidence, "daemonset.yaml")
        yield Finding("PermissionMissing", "error", message, remedy, [*dict(refusals)], by_remark(refusals))


def _agent_needs(evidence: Evidence, agent: Controller) -> list[Need]:
    spared = set()
    # The kubelet takes nodes/proxy in place of nodes/configz.
    if agent.pod.says("-kubelet-config-uri[= ]file:") or _allowed(evidence, agent, Need("get", NODES, "proxy")):
        spared.add(_CONFIGZ)
    if agent.pod.says(r"-usage-interval[= ]0s?(\s|$)"):
        spared.add(_STATS)
    if agent.pod.says("-auth[= ]none"):
        spared.update(_REVIEWING)
    return [need for need in AGENT_NEEDS if need not in spared]


def _review(
    evidence: Evidence, who: str, workload: Controller, needs: Sequence[Need], remedy: str
) -> Iterator[Finding]:
    if denied := [str(need) for need in needs if not _allowed(evidence, workload, need)]:
        account = f"{workload.metadata.namespace}/{workload.pod.service_account_name}"
        message = f"The {who}'s service account {account} may not {', '.join(denied)}."
        yield Finding("PermissionMissing", "error", message, remedy)


def _allowed(evidence: Evidence, workload: Controller, need: Need) -> bool:
    try:
        return reviews.may(evidence.api, workload.account, *need)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        raise UnavailableError("you may not create subjectaccessreviews, to see what service accounts may do") from None

"""The CRD, the aggregator and the agents."""

from collections.abc import Iterator
from http import HTTPStatus

from msgspec.structs import replace

from nodetopo.api.agent_advice import AGENT_LOGS, agent_missing, agent_not_found, agent_not_ready
from nodetopo.api.documents import AgentDocument, NodeDocument
from nodetopo.api.names import AGGREGATOR_LABELS
from nodetopo.client.services import Obstacle
from nodetopo.doctor import installs
from nodetopo.doctor.checks.platforms import platform_hints
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.expectations import needing_agents
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import PodObject
from nodetopo.doctor.probing import Probe
from nodetopo.kube.api import FIELD_MANAGER, TOPOLOGIES, ApiError
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted, duration


def crd(evidence: Evidence) -> Iterator[Finding]:
    if not _crd_is_served(evidence):
        remedy = installs.remedy(evidence, "crd.install=true", without_helm="Run `kubectl apply -f deploy/crd.yaml`.")
        yield Finding(
            "CRDMissing",
            "error",
            f"The NodeResourceTopology CRD ({TOPOLOGIES.api_version}) is not installed, so no agent can publish and "
            "the scheduler sees no zones.",
            f"{remedy} Running agents then publish by themselves. NFD's chart deletes the CRD when "
            "topologyUpdater.enable is turned off: see docs/tasks/migrate.md.",
        )


def aggregator(evidence: Evidence) -> Iterator[Finding]:
    absence, refusal = evidence.connection.absence, evidence.refusal
    remedy = (
        f"Read the log of the pod in `kubectl get pods -A -l {AGGREGATOR_LABELS}`. Scheduling does not depend on it."
    )
    if absence and absence.obstacle is Obstacle.PROXY_TIMEOUT:
        yield Finding(
            "AggregatorDown",
            "warning",
            "The aggregator gives no answers through the API server. On EKS and private GKE, the control plane "
            "reaches nodes only on a few ports, 443 and 10250 among them.",
            "Set the chart's `aggregator.port=10250`, or open the aggregator's port to the control plane.",
            details=[absence.cause],
        )
    elif evidence.aggregator_is_down:
        cause = absence.cause if absence else str(refusal)
        yield Finding("AggregatorDown", "warning", "The aggregator gives no answers.", remedy, details=[cause])
    elif absence:
        raise UnavailableError(f"{absence.cause}, so the API server was listed once instead")
    elif age := evidence.cluster.age:
        message = f"The aggregator lost a watch of the API server {duration(age)} ago, so these findings may be old."
        yield Finding("AggregatorBehind", "warning", message, remedy)


def agents(evidence: Evidence) -> Iterator[Finding]:
    nodes, pods = evidence.nodes, evidence.optional(lambda: evidence.agent_pods)
    problems = {
        node.name: found
        for node in nodes
        if (found := _problems(node, evidence.agent(node), (pods or {}).get(node.name)))
    }
    if problems:
        yield Finding.of(
            agent_not_ready(counted(len(problems), "node")),
            "error",
            [*problems],
            by_remark((name, problem) for name, found in problems.items() for problem in found),
        )
    if warnings := [(node.name, each) for node in nodes if (told := evidence.agent(node)) for each in told.warnings]:
        names = [*dict(warnings)]
        message = f"The agent on {counted(len(names), 'node')} works, but has a warning."
        yield Finding("AgentWarning", "note", message, f"There is more in {AGENT_LOGS}.", names, by_remark(warnings))

    evidence.require_objects()
    agentless = [node for node in nodes if not node.agent and node.name not in (pods or {})]
    unpublished = [node for node in nodes if node.topology == "missing" and node.name not in problems]
    if unpublished := needing_agents(evidence, unpublished):
        yield _unpublished(evidence, unpublished, {node.name for node in agentless})
    yield from platform_hints(evidence, {*problems, *dict(warnings), *(node.name for node in unpublished)})
    if pods is None and evidence.connection.absence:
        raise UnavailableError("the agents' pods cannot be listed")
    yield from _left_behind(agentless, others_have_agents=bool(pods) or len(agentless) < len(nodes))


def _crd_is_served(evidence: Evidence) -> bool:
    if not evidence.refusal:
        reasons = [gap.reason for gap in evidence.connection.gaps([TOPOLOGIES.plural])]
        if reasons in ([], ["NotInstalled"]):
            return not reasons
    try:
        evidence.api.request("GET", f"/apis/{TOPOLOGIES.api_version}")  # discovery, which every user may read
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return False
    return True


def _problems(node: NodeDocument, told: AgentDocument | Probe | None, pod: PodObject | None) -> list[str]:
    problems = [*told.problems] if told else []
    if pod and pod.trouble:
        problems = [f"its pod is not running: {pod.trouble}"]
    elif pod and not pod.ready and not told:
        problems = ["its pod is not ready"]
    return ["the node itself is not Ready"] if problems and not node.ready else problems


def _unpublished(evidence: Evidence, nodes: list[NodeDocument], agentless: set[str]) -> Finding:
    advice = agent_missing(counted(len(nodes), "node"))
    remedy = f"{advice.remedy} If these nodes need none, leave them out of its nodeSelector (Helm: agent.nodeSelector)."
    if evidence.optional(lambda: installs.agent_daemon_sets(evidence)) == []:
        remedy = "Install nodetopo's chart, or run `kubectl apply -f daemonset.yaml`."
    return Finding.of(
        replace(advice, remedy=remedy),
        "error",
        [node.name for node in nodes],
        by_remark(
            (node.name, "an agent runs but writes no object; has it --no-publish?")
            for node in nodes
            if node.name not in agentless
        ),
    )


def _left_behind(agentless: list[NodeDocument], *, others_have_agents: bool) -> Iterator[Finding]:
    """Objects without an agent. One that outlives its agent looks current until the next pod comes."""
    published = [node for node in agentless if node.topology != "missing"]
    if ours := [node.name for node in published if FIELD_MANAGER in node.publishers]:
        # Where no agent at all is seen, they may well run outside pods.
        yield Finding.of(agent_not_found(counted(len(ours), "node")), "warning" if others_have_agents else "note", ours)
    if theirs := [node for node in published if FIELD_MANAGER not in node.publishers]:
        yield Finding(
            "OtherPublisher",
            "note",
            f"Another program than nodetopo's agent publishes for {counted(len(theirs), 'node')}.",
            "`fit` and the core map of `describe` need the agent. Stop the other publisher before you start it.",
            [node.name for node in theirs],
            by_remark((node.name, " and ".join(node.publishers)) for node in theirs if node.publishers),
        )

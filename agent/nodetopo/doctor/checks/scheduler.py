"""Whether a scheduler that knows the zones runs, and what follows from how scheduler-plugins reads the objects."""

import re
from collections.abc import Iterator, Sequence

from nodetopo.cluster.topology import Topology, to_topology
from nodetopo.doctor import installs
from nodetopo.doctor.evidence import MOST_NODES, Evidence, TopologyObject
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import PodObject
from nodetopo.doctor.profiles import Profile, find_profiles
from nodetopo.kube.api import PODS
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted, some
from nodetopo.model.objects.pod_json import to_pod
from nodetopo.model.topology.fingerprint import Method, fingerprint, scheduler_counts
from nodetopo.model.topology.nrt import MAX_ZONES

_METHODS = {"All": "all", "OnlyExclusiveResources": "with-exclusive-resources"}


def scheduler(evidence: Evidence) -> Iterator[Finding]:
    objects = [*evidence.objects.values()]
    if names := [each.metadata.name for each in objects if not _numbered_from_zero(each)]:
        yield Finding(
            "ZoneNumbers",
            "error",
            f"The zones of {counted(len(names), 'node')} are not numbered from node-0 without a gap, or are more than "
            f"{MAX_ZONES}. That can crash the scheduler.",
            "Publish with nodetopo's agent, which fills a gap with an empty zone.",
            names,
        )
    if not (profiles := find_profiles(evidence)):
        raise UnavailableError(
            "no Deployment's ConfigMap names the extender or enables NodeResourceTopologyMatch; a static pod's file may"
        )
    topologies = [*map(to_topology, objects)]
    for profile in profiles:
        pods = evidence.pods_of(profile.deployment)
        starts = [pod.started_at for pod in pods if pod.started_at]
        if not starts:
            message = f"No pod of the scheduler {profile.deployment} runs, so pods that name {profile.name} wait."
            yield Finding("SchedulerDown", "error", message, f"Read `kubectl describe {_target(profile)}`.")
        elif profile.extender and not any(pod.ready for pod in pods):
            message = f"No pod of the scheduler {profile.deployment} is ready, so pods that name {profile.name} wait."
            yield Finding(
                "SchedulerDown", "error", message, f"Read `kubectl logs {_target(profile)} --all-containers`."
            )
        elif profile.cache:
            yield from _unseen(profile, min(starts), objects)
        yield from _unguarded(evidence, profile)
        if profile.cache:
            yield from _mismatched(evidence, profile, topologies)
        if profile.cache and profile.cache.informer_mode == "Dedicated":
            yield from _without_finished_pods(evidence, topologies)


def _unguarded(evidence: Evidence, profile: Profile) -> Iterator[Finding]:
    if not (extender := profile.extender):
        return
    faults = {
        "without `filterVerb: filter`, it keeps choosing nodes whose zones are full": not extender.filter_verb,
        "without `bindVerb: bind`, pods that come together overbook a zone": not extender.bind_verb,
        "with `ignorable: true`, pods are placed unchecked whenever the extender fails": extender.ignorable,
    }
    if details := [fault for fault, found in faults.items() if found]:
        remedy = f"Correct its configuration's `extenders` entry, and run `kubectl rollout restart {_target(profile)}`."
        if installs.is_from_chart(profile.deployment):
            remedy = f"{installs.remedy(evidence, without_helm=remedy)} That restores the chart's configuration."
        yield Finding(
            "ExtenderMisconfigured",
            "warning",
            f"The scheduler {profile.deployment} does not let the extender decide, so kubelets may still reject pods.",
            remedy,
            details=details,
        )


def _numbered_from_zero(topology: TopologyObject) -> bool:
    matches = (re.fullmatch(r"node-([0-9]{1,9})", zone.name) for zone in topology.zones if zone.type == "Node")
    numbers = sorted(int(match[1]) for match in matches if match)
    return numbers == list(range(min(len(numbers), MAX_ZONES)))


def _unseen(profile: Profile, started_at: str, objects: Sequence[TopologyObject]) -> Iterator[Finding]:
    if names := [each.metadata.name for each in objects if each.metadata.creation_timestamp > started_at]:
        yield Finding(
            "SchedulerNeedsRestart",
            "warning",
            f"The topology object of {counted(len(names), 'node')} was created after the scheduler "
            f"{profile.deployment} started. Its cache takes in no new object, so it lets every pod through there.",
            f"Run `kubectl rollout restart {_target(profile)}`, and again whenever a node joins.",
            names,
        )


def _mismatched(evidence: Evidence, profile: Profile, topologies: Sequence[Topology]) -> Iterator[Finding]:
    cache = profile.cache
    assert cache
    informer, method = cache.informer_mode.lower(), _METHODS.get(cache.resync_method)
    flags = []
    for each in topologies:
        if not each.fingerprint:
            flags.append((each.name, "no fingerprint; the agent needs --pods-fingerprint"))
            continue
        if each.informer and each.informer != informer:
            flags.append(
                (each.name, f"informerMode is {cache.informer_mode}; the agent needs --scheduler-informer={informer}")
            )
        if method and each.method != method:
            flags.append(
                (
                    each.name,
                    f"resyncMethod is {cache.resync_method}; the agent needs --pods-fingerprint-method={method}",
                )
            )
    if flags:
        yield Finding(
            "FingerprintMismatch",
            "error",
            f"The scheduler {profile.deployment} and the publisher of {counted(len(dict(flags)), 'node')} do not count "
            "the same pods. While their fingerprints differ, its cache keeps old zones.",
            installs.agent_flags(evidence, *sorted({remark.rpartition(" ")[2] for _, remark in flags})),
            [*dict(flags)],
            by_remark(flags),
        )


def _without_finished_pods(evidence: Evidence, topologies: Sequence[Topology]) -> Iterator[Finding]:
    """Fingerprints that lack finished pods: other publishers hash the kubelet's list, which from 1.34 has none."""
    if not (foreign := {each.name: each for each in topologies if each.fingerprint and not each.informer}):
        return
    ended = evidence.listed(PODS, PodObject, field_selector="status.phase!=Running,status.phase!=Pending")
    details = {}
    for name in sorted(foreign.keys() & {pod.spec.node_name for pod in ended})[:MOST_NODES]:
        method: Method = "with-exclusive-resources" if foreign[name].method == "with-exclusive-resources" else "all"
        pods = [pod for pod in map(to_pod, evidence.pods_on(name)) if scheduler_counts(pod, method, "dedicated")]
        finished = [f"{pod.namespace}/{pod.name}" for pod in pods if pod.finished]
        running = [(pod.namespace, pod.name) for pod in pods if not pod.finished]
        if finished and fingerprint(running) == foreign[name].fingerprint:
            details[name] = f"{name}: {some(finished)}"
    if details:
        yield Finding(
            "FingerprintMismatch",
            "error",
            f"The scheduler counts finished pods that the publisher of at least {counted(len(details), 'node')} "
            "leaves out. While they exist, its cache keeps old zones.",
            "Delete them, or publish with nodetopo's agent, which counts as the scheduler does.",
            [*details],
            [*details.values()],
        )


def _target(profile: Profile) -> str:
    meta = profile.deployment.metadata
    return f"-n {meta.namespace} deployment/{meta.name}"

"""Pods that were scheduled, and then rejected by the kubelet."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from nodetopo.api.documents import PodDocument
from nodetopo.api.names import ADMISSION_MISJUDGED, ADMISSION_STALLED, EXTENDER_NAME
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import PodObject
from nodetopo.doctor.profiles import find_profiles
from nodetopo.kube.api import EVENTS, PODS
from nodetopo.model.base.units import counted, duration
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_TOPOLOGY = "TopologyAffinityError"
_MOST_LOOKUPS = 10
_MEANINGS = {
    _TOPOLOGY: "No zone had room for all that they need.",
    "SMTAlignmentError": "Under full-pcpus-only a container must take whole cores, which the scheduler does not check.",
    "UnexpectedAdmissionError": "Pinned memory or a device could not be allocated.",
}


class _Event(Value, frozen=True):
    metadata: Meta
    involved_object: Meta
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None


def rejections(evidence: Evidence) -> Iterator[Finding]:
    if evidence.refusal:
        raise evidence.refusal
    names = {node.name for node in evidence.nodes}
    yield from _closed_nodes(evidence, names)
    rejected = evidence.connection.pods(state="rejected", namespace=evidence.namespace)
    by_reason = defaultdict(list)
    for pod in sorted(rejected, key=lambda pod: -(pod.since or 0)):
        if pod.node in names:
            by_reason[pod.reason].append(pod)
    for reason, pods in sorted(by_reason.items()):
        advice = evidence.optional(lambda: _scheduler_advice(evidence, pods)) if reason == _TOPOLOGY else ""  # noqa: B023
        yield Finding(
            "PodsRejected",
            "warning",
            f"Kubelets rejected {counted(len(pods), 'pod')} with {reason} in the last hour. "
            f"{_MEANINGS.get(reason, pods[0].message)}",
            f"{advice or ''}`nodetopo fit pod/{pods[0].name} -n {pods[0].namespace}` says what is short, and where "
            "the pod would fit. A rejected pod is never tried again: delete it.",
            sorted({pod.node for pod in pods}),
            [f"{pod.namespace}/{pod.name} on {pod.node}{_ago(pod)}" for pod in pods],
        )


def _closed_nodes(evidence: Evidence, names: Collection[str]) -> Iterator[Finding]:
    """From the extender's Events, which the API server keeps for an hour."""
    scope = {"namespace": "default", "field_selector": f"source={EXTENDER_NAME},involvedObject.kind=Node"}
    events = evidence.optional(lambda: evidence.listed(EVENTS, _Event, **scope)) or ()
    said: dict[str, dict[str, str]] = defaultdict(dict)  # by reason and node
    for event in sorted(events, key=lambda each: each.last_timestamp or ""):
        if event.involved_object.name in names:
            said[event.reason][event.involved_object.name] = event.message
    if nodes := said[ADMISSION_MISJUDGED]:
        yield Finding(
            "AdmissionMisjudged",
            "warning",
            f"Kubelets rejected pods that the extender had judged to fit, on {counted(len(nodes), 'node')}. "
            "It sends no such pod there until the node changes.",
            "See whether the node's device plugins fail to allocate, whether its agent reads the kubelet's real "
            "settings, and whether another scheduler places pinned pods there. Otherwise the model is wrong.",
            sorted(nodes),
            by_remark(nodes.items()),
        )
    if nodes := said[ADMISSION_STALLED]:
        yield Finding(
            "AdmissionStalled",
            "note",
            f"Kubelets took long over a pod's admission, on {counted(len(nodes), 'node')}. "
            "The extender sends no pinned pod to such a node meanwhile.",
            "If the pod is still Pending, look for a device plugin that hangs there, and restart it.",
            sorted(nodes),
            by_remark(nodes.items()),
        )


def _ago(pod: PodDocument) -> str:
    return f", {duration(max(time.time() - pod.since, 0))} ago" if pod.since else ""


def _scheduler_advice(evidence: Evidence, pods: Sequence[PodDocument]) -> str:
    """Why a scheduler that knows the zones did not prevent it."""
    profiles = {profile.name: profile for profile in find_profiles(evidence)}
    for pod in pods[:_MOST_LOOKUPS] if profiles else ():
        path = PODS.path(pod.name, pod.namespace)
        if not (found := evidence.optional(lambda: evidence.get(path, PodObject))):  # noqa: B023 - called at once
            continue
        if (used := found.spec.scheduler_name) not in profiles:
            return (
                f"{pod.namespace}/{pod.name} names the scheduler {used}; the one known to check zones is "
                f"{' or '.join(profiles)}, so set `schedulerName` to that. "
            )
        if not profiles[used].reserves:
            return f"{used} has no cache, so a burst of pods outruns the zones: set `cacheResyncPeriodSeconds: 5`. "
    return ""

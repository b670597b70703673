"""Pods that were scheduled, and then rejected by the kubelet."""

import re
import shlex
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
from nodetopo.model.base.units import counted, duration, some
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta, Named

_TOPOLOGY = "TopologyAffinityError"
_MOST_LOOKUPS = 10
_LONGEST_BACKOFF_SECONDS = 900  # of the DaemonSet controller
_PREAMBLE = "Pod was rejected: "
_PLAIN_REASON = re.compile(r"[\w./-]+", re.ASCII)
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
        yield _rejected(evidence, reason, pods)


def _rejected(evidence: Evidence, reason: str, pods: Sequence[PodDocument]) -> Finding:
    """`pods` are ordered newest first. Once they are cleared and no more come, the finding is only a note."""
    scope = {"namespace": evidence.namespace, "field_selector": "status.phase=Failed"}
    failed = evidence.optional(lambda: evidence.listed(PODS, Named, **scope))
    uids = None if failed is None else {each.metadata.uid for each in failed}
    left = [pod for pod in pods if uids is None or pod.uid in uids]
    advice = evidence.optional(lambda: _scheduler_advice(evidence, left)) if reason == _TOPOLOGY else ""
    example = (left or pods)[0]
    subject = f"pod/{example.name}" if left or not example.owner else example.owner.lower()
    remedy = (
        f"{advice or ''}`nodetopo fit {subject} -n {example.namespace}` says what is short, and where it would fit."
    )
    command = _clearing(reason, evidence.namespace) if left else ""
    return Finding(
        "PodsRejected",
        "warning" if left or any(map(_may_recur, pods)) else "note",
        f"Kubelets rejected {counted(len(pods), 'pod')} with {reason} in the last hour. "
        f"{_MEANINGS.get(reason, pods[0].message)}",
        f"{remedy} A rejected pod is never tried again. This deletes them, and no other pod:" if command else remedy,
        sorted({pod.node for pod in pods}),
        _by_owner(pods),
        command,
    )


def _may_recur(pod: PodDocument) -> bool:
    """These controllers delete a rejected pod themselves, and create it again."""
    is_recent = time.time() - (pod.since or 0) < _LONGEST_BACKOFF_SECONDS
    return is_recent and pod.owner.startswith(("StatefulSet/", "DaemonSet/"))


def _by_owner(pods: Sequence[PodDocument]) -> list[str]:
    """A line for each workload, the one with the most pods first."""
    groups = defaultdict(list)
    for pod in pods:
        groups[f"{pod.namespace}/{pod.owner or pod.name}"].append(pod)
    lines = []
    for name, alike in sorted(groups.items(), key=lambda each: -len(each[1])):
        count = f": {counted(len(alike), 'pod')}" if alike[0].owner else ""
        where, cause = some(sorted({pod.node for pod in alike}), 3), alike[0].message.removeprefix(_PREAMBLE)
        lines.append(f"{name}{count} on {where}{_ago(alike[0])}: {cause}")
    return lines


def _clearing(reason: str, namespace: str) -> str:
    """The command that deletes the pods which failed for this reason. Other failed pods may hold logs that matter."""
    if not _PLAIN_REASON.fullmatch(reason):
        return ""
    scope, pods = ["-n", namespace] if namespace else ["-A"], f'{{.items[?(@.status.reason=="{reason}")]}}'
    get = ["kubectl", "get", "pods", *scope, "--field-selector=status.phase=Failed", "-o", f"jsonpath={pods}"]
    return f"{shlex.join(get)} | kubectl delete -f -"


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

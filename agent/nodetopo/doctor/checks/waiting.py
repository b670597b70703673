"""Pending pods for which some node has room, but none of its zones has."""

import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus

from nodetopo.api.documents import NodeDocument, PodDocument
from nodetopo.api.fit_documents import FitAnswer, NodeFit
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding
from nodetopo.kube.api import ApiError
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.quantity import is_extended
from nodetopo.model.base.units import counted, duration
from nodetopo.model.objects.room_conditions import Strategy

_MOST_JUDGED = 20  # each is one question to `fit`
_ZONE_REASONS = ("TopologyAffinityError", "UnexpectedAdmissionError", "DeviceAlignment")


def waiting(evidence: Evidence) -> Iterator[Finding]:
    if evidence.refusal:
        raise evidence.refusal
    pending = sorted(
        evidence.connection.pods(state="pending", namespace=evidence.namespace),
        key=lambda pod: pod.since or time.time(),
    )
    yield from _waiting_groups(pending)
    longest_first = list(filter(_may_be_pinned, pending))
    by_requests = {_requests(pod): pod for pod in longest_first}
    roomy = {key: _nodes_with_room(pod, evidence.nodes) for key, pod in by_requests.items()}
    suspects = [pod for pod in longest_first if roomy[_requests(pod)]]
    if suspects and evidence.connection.absence:
        raise UnavailableError(f"judging {counted(len(suspects), 'pending pod')} needs the aggregator")
    refused = [
        (pod, refusals)
        for pod in suspects[:_MOST_JUDGED]
        if (refusals := _refused_by_zones(evidence, pod, roomy[_requests(pod)]))
    ]
    if refused:
        first = refused[0][0]
        yield Finding(
            "PodsWaitForZone",
            "note",
            f"No zone has room for {counted(len(refused), 'pending pod')} that a node as a whole has room for.",
            f"`nodetopo plan room pod/{first.name} -n {first.namespace}` says which pods to move. The extender "
            "can move them (Helm: scheduler.consolidateAfter), or ask an autoscaler for a node (scheduler.autoscaler).",
            sorted({item.name for _, refusals in refused for item in refusals}),
            [
                f"{pod.namespace}/{pod.name}{_for(pod)}: on {items[0].name}, {items[0].message}{_told(pod)}"
                for pod, items in refused
            ],
        )
    if len(suspects) > _MOST_JUDGED:
        raise UnavailableError(f"of {len(suspects):,} pending pods only the {_MOST_JUDGED} oldest were judged; pass -n")


def _waiting_groups(pending: Sequence[PodDocument]) -> Iterator[Finding]:
    told = ((pod, each) for pod in pending for each in pod.making_room if each.strategy is Strategy.POD_GROUP)
    if groups := {(pod.namespace, each.message): pod for pod, each in told if not each.active}:
        yield Finding(
            "PodGroupsWait",
            "note",
            f"The extender holds back {counted(len(groups), 'pod group')}, of which it binds no member until all fit.",
            "Create the missing members, or make room. `nodetopo plan nodes` says how many nodes a group needs.",
            [],
            [f"{namespace}/{pod.name}{_for(pod)}: {message}" for (namespace, message), pod in groups.items()],
        )


def _told(pod: PodDocument) -> str:
    return f". The extender: {' '.join(each.message for each in pod.making_room)}" if pod.making_room else ""


def _may_be_pinned(pod: PodDocument) -> bool:
    return pod.qos == "Guaranteed" or any(map(is_extended, pod.requested))


def _requests(pod: PodDocument) -> frozenset[tuple[str, float]]:
    return frozenset(pod.requested.items())


def _nodes_with_room(pod: PodDocument, nodes: Sequence[NodeDocument]) -> set[str]:
    requested = pod.requested.items()
    return {node.name for node in nodes if all(node.free.get(resource, 0) >= size for resource, size in requested)}


def _refused_by_zones(evidence: Evidence, pod: PodDocument, roomy: set[str]) -> list[NodeFit]:
    """The answers of those nodes with room whose zones refuse the pod. None at all if it fits somewhere."""
    try:
        answer = evidence.connection.post("/api/v1/fit", b"", FitAnswer, pod=pod.name, namespace=pod.namespace)
    except InputError as error:
        raise UnavailableError(f"cannot judge {pod.namespace}/{pod.name}: {error}") from None
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:  # deleted meanwhile
            return []
        raise
    return [] if answer.fits else [each for each in answer.items if each.name in roomy and each.reason in _ZONE_REASONS]


def _for(pod: PodDocument) -> str:
    return f", for {duration(max(time.time() - pod.since, 0))}" if pod.since else ""

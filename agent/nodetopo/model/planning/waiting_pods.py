"""Nodes for several pods that exist and wait, such as a pod group's members. The search is that of `fit --together`."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import islice, permutations
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.base.quantity import CPU
from nodetopo.model.placement.checks.api_server import ApiServerAdmission
from nodetopo.model.placement.checks.check import Check
from nodetopo.model.placement.checks.quota import ResourceQuota
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.held_room import admits_in_turn
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import is_pinned_on
from nodetopo.model.placement.preferences import wishes
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import rank
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.fit import NodeRooms
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.together import ReplicaGroup, place_together

CREATION_CHECKS = (ApiServerAdmission, ResourceQuota)

_SPARE_NODES = 16  # with room, that the first attempt has to choose from
_MOST_ORDERS = 120
_NODES_FOR_A_CAUSE = 200


class Assignment(NamedTuple):
    pod: ClusterPod
    node: str


class Replicas(NamedTuple):
    """Waiting pods that one judge can stand for."""

    judge: Judge
    pods: list[ClusterPod]


class Placed(NamedTuple):
    assignments: list[Assignment]  # each node's are in the order in which they must reach its kubelet
    short: list[ClusterPod]  # the pods without a node


def as_replicas(
    pods: Iterable[ClusterPod], snapshot: ClusterSnapshot, skip: Collection[type[Check]] = ()
) -> list[Replicas]:
    kinds: dict[Hashable, list[ClusterPod]] = {}
    for pod in pods:
        kinds.setdefault(_likeness(pod, snapshot), []).append(pod)
    # Only a pod that is yet to be created can be placed several times.
    requests = (PodRequest(alike[0], is_new=len(alike) > 1) for alike in kinds.values())
    judges = (Judge(request, snapshot, skip=(*CREATION_CHECKS, *skip)) for request in requests)
    return list(map(Replicas, judges, kinds.values()))


def place_waiting(
    kinds: Sequence[Replicas], snapshot: ClusterSnapshot, nodes: Iterable[str], check_time: Callable[[], None]
) -> Placed:
    """As many of the pods as are found room for. It tries a few of the best nodes first, and then all."""
    states = _fullest_first(kinds[0].judge.request, [snapshot[name] for name in nodes])
    rooms = [NodeRooms(judge.at(snapshot), len(pods)) for judge, pods in kinds]
    wanted = sum(len(pods) for _, pods in kinds)

    def with_room(room: NodeRooms) -> Iterable[str]:
        for state in states:
            check_time()
            if room.by_own_pods(state, 1):
                yield state.node.name

    found, usable = [iter(with_room(room)) for room in rooms], dict[str, None]()
    placed = Placed([], [pod for _, pods in kinds for pod in pods])
    for most in (wanted + _SPARE_NODES, None):
        known = len(usable)
        for names, room in zip(found, rooms, strict=True):
            room.judge.at(snapshot)
            usable.update(dict.fromkeys(islice(names, most)))
        if len(usable) > known:
            placed = _placed_on(kinds, rooms, snapshot, [*usable], check_time)
        if not placed.short:
            break
    return placed


def commonest_cause(
    pod: ClusterPod, snapshot: ClusterSnapshot, others: Iterable[Assignment], nodes: Sequence[str]
) -> str:
    """Why the pod has no node beside the others, by a sample of the nodes that it is meant for."""
    request, snapshot = PodRequest(pod), with_assigned(snapshot, others)
    judge = Judge(request, snapshot)
    lasting = [check for check in judge.checks if not check.depends_on_pods]
    meant = (name for name in nodes if judge.verdict(snapshot[name], lasting).admitted is not False)
    sample = list(islice(meant, _NODES_FOR_A_CAUSE)) or nodes[:_NODES_FOR_A_CAUSE]
    verdicts = (judge.explained(snapshot[name]) for name in sample)
    causes = Counter(verdict.cause for verdict in verdicts if not verdict.admitted)
    return request.with_names(causes.most_common(1)[0][0]) if causes else ""


def with_assigned(snapshot: ClusterSnapshot, assignments: Iterable[Assignment]) -> ClusterSnapshot:
    for pod, node in assignments:
        snapshot = snapshot.with_pod(PodRequest(pod), node)
    return snapshot


def by_node(assignments: Iterable[Assignment]) -> dict[str, list[ClusterPod]]:
    pods: dict[str, list[ClusterPod]] = {}
    for pod, node in assignments:
        pods.setdefault(node, []).append(pod)
    return pods


def _placed_on(
    kinds: Sequence[Replicas],
    rooms: Sequence[NodeRooms],
    snapshot: ClusterSnapshot,
    names: list[str],
    check_time: Callable[[], None],
) -> Placed:
    request = max((judge.request for judge, _ in kinds), key=lambda each: size(each.pod))
    if len(names) <= 2 * (sum(len(pods) for _, pods in kinds) + _SPARE_NODES):
        liked = dict(zip(names, wishes(request, [snapshot[name] for name in names]), strict=True))
        names.sort(key=lambda name: (-liked[name], rank(snapshot[name], request.asks)))
    groups = []
    for (judge, pods), room in zip(kinds, rooms, strict=True):
        judge.at(snapshot)
        groups.append(ReplicaGroup(judge, len(pods), {name: room.eventually(snapshot[name]) for name in names}))
    left, assignments, short = [iter(pods) for _, pods in kinds], [], []
    for node, load in place_together(groups, snapshot, names, check_time).loads.items():
        arriving = sorted((next(left[index]) for index in load.elements()), key=size, reverse=True)
        orders = islice(permutations(arriving), _MOST_ORDERS)
        if order := next((each for each in orders if admits_in_turn(snapshot[node], each, snapshot.catalog.dra)), None):
            assignments += [Assignment(pod, node) for pod in order]
        else:
            short += arriving
    return Placed(assignments, short + [pod for pods in left for pod in pods])


def _fullest_first(request: PodRequest, states: list[NodeState]) -> list[NodeState]:
    """The nodes that the pod prefers come first, and then those that would pin it."""

    def order(pair: tuple[float, NodeState]) -> tuple[float, bool, int]:
        liked, state = pair
        pins = bool(state.inventory and is_pinned_on(state.inventory, request.demand))
        return -liked, not pins, state.node.allocatable.get(CPU, 0) - state.requested.get(CPU, 0)

    return [state for _, state in sorted(zip(wishes(request, states), states, strict=True), key=order)]


def _likeness(pod: ClusterPod, snapshot: ClusterSnapshot) -> Hashable:
    """A Job's or a StatefulSet's pods differ in labels with their index, by which nobody selects them."""
    request = PodRequest(pod)
    if pod.volume_claims or pod.rules.claim_templates or request.claims(snapshot.catalog.dra).allocated:
        return pod.uid
    labels = {key: value for key, value in pod.labels.items() if not key.endswith(("-index", "/pod-name"))}
    alike = replace(pod, encoded_labels=b"null", nominated_node="")
    return PodRequest(alike, is_new=True).shape, frozenset(labels.items())

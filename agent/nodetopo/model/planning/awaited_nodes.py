"""The nodes for whose pods to end a pod group waits. Later groups must leave them to it."""

from collections.abc import Callable, Collection, Sequence

from nodetopo.model.placement.checks import ZONE_CHECKS
from nodetopo.model.placement.checks.claims import DynamicResources
from nodetopo.model.placement.checks.resources import NodeResourcesFit
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.new_nodes import make_of, stays_with_its_node
from nodetopo.model.planning.search import lasting_refusal, roomiest_first
from nodetopo.model.planning.waiting_pods import Replicas, place_waiting

_BY_HARDWARE = (NodeResourcesFit, DynamicResources, *ZONE_CHECKS)
_MARGINS = (1, 4, 16)  # how many times the group's need the chosen nodes must have, for rules between the members


def awaited_nodes(
    kinds: Sequence[Replicas],
    snapshot: ClusterSnapshot,
    nodes: Collection[str],
    with_room: Collection[str],
    check_time: Callable[[], None],
) -> frozenset[str]:
    """The emptiest nodes on which all the pods would fit once they are idle. None if the group can never fit.

    Nodes `with_room` for some members now come first.
    """
    states = roomiest_first(snapshot[name] for name in nodes)
    unseen = iter(sorted(states, key=lambda state: state.node.name not in with_room))
    idle_rooms: dict[bytes, list[int]] = {}
    chosen: list[NodeState] = []
    found = [0] * len(kinds)
    for margin in _MARGINS:
        known = len(chosen)
        while any(count < margin * len(pods) for count, (_, pods) in zip(found, kinds, strict=True)):
            check_time()
            if (state := next(unseen, None)) is None:
                break
            meant = [not lasting_refusal(judge, state) for judge, _ in kinds]
            if not any(meant):
                continue
            if (make := make_of(state)) not in idle_rooms:
                idle_rooms[make] = _idle_rooms(kinds, state)
            rooms = [room * is_meant for room, is_meant in zip(idle_rooms[make], meant, strict=True)]
            if any(
                room and count < margin * len(kind.pods) for room, count, kind in zip(rooms, found, kinds, strict=True)
            ):
                chosen.append(state)
                found = [count + room for count, room in zip(found, rooms, strict=True)]
        if len(chosen) == known or any(count < len(pods) for count, (_, pods) in zip(found, kinds, strict=True)):
            break
        idle = snapshot.without_pod(*(pod for state in chosen for pod in state.pods if not stays_with_its_node(pod)))
        placed = place_waiting(kinds, idle, [state.node.name for state in chosen], check_time)
        if not placed.short:
            return frozenset(node for _, node in placed.assignments)
    return frozenset()


def _idle_rooms(kinds: Sequence[Replicas], state: NodeState) -> list[int]:
    idle = state.without({pod.uid for pod in state.pods if not stays_with_its_node(pod)})
    return [
        judge.room(idle, len(pods), [check for check in judge.checks if isinstance(check, _BY_HARDWARE)])
        for judge, pods in kinds
    ]

"""Places replicas of one pod on nodes, under the rules by which each replica changes the room for the next."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Mapping

from nodetopo.model.placement.checks.topology_spread import PodTopologySpread
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState


def fill(judge: Judge, states: Iterable[NodeState], room_on: Callable[[NodeState], int], wanted: int) -> Counter[str]:
    """How many of the `wanted` replicas each node gets. `states` are in the order of preference.

    `room_on` gives a node's room by the checks that look at that node alone. It is asked at most once for each.
    """
    placed, rooms, left = Counter[str](), dict[str, int](), wanted
    spreads = check.spreads if (check := judge.check(PodTopologySpread)) else []
    # By constraint and domain, the nodes that can take more once the emptiest domain has caught up.
    blocked: list[dict[str, deque[NodeState]]] = [{} for _ in spreads]

    def visit(state: NodeState) -> None:
        nonlocal left
        name, labels = state.node.name, state.node.labels
        if count := judge.room(state, left, judge.cluster_checks):
            if name not in rooms:
                rooms[name] = room_on(state)
            if count := min(count, rooms[name] - placed[name]):
                judge.assume(state, count)
                placed[name] += count
                left -= count
            if placed[name] == rooms[name]:
                return
        for spread, queues in zip(spreads, blocked, strict=True):
            if spread.key in labels and spread.blocks(labels[spread.key]):
                queues.setdefault(labels[spread.key], deque()).append(state)
                return

    minimums = [spread.minimum for spread in spreads]
    for state in states:
        if not left:
            break
        visit(state)
    while left and (risen := [index for index, spread in enumerate(spreads) if spread.minimum != minimums[index]]):
        spread, minimums[risen[0]] = spreads[risen[0]], spreads[risen[0]].minimum
        for domain, queue in list(blocked[risen[0]].items()):
            while left and queue and not spread.blocks(domain):
                visit(queue.popleft())
    return placed


def roomiest_domain_first(judge: Judge, states: Iterable[NodeState], rooms: Mapping[str, int]) -> list[NodeState]:
    """The nodes with room. Where the first replica decides the domain of the others, the best domain comes first."""
    usable = [state for state in states if rooms[state.node.name]]
    if not (check := next((each for each in judge.cluster_checks if each.gathers_replicas), None)):
        return usable
    totals = Counter[Hashable]()
    for state in usable:
        totals[check.domain(state.node)] += rooms[state.node.name]
    return sorted(usable, key=lambda state: -totals[check.domain(state.node)])

"""Trying every placement of a few replicas, where the greedy search leaves some without a node."""

from collections import Counter
from collections.abc import Callable, Sequence

Load = Counter[int]  # a node's new pods, by the index of their workload
Placement = list[Load]  # by the index of the node

_MOST_REPLICAS = 32
_MOST_STEPS = 2000


def backtrack(
    wanted: Sequence[tuple[int, int]],
    node_count: int,
    nodes_for: Callable[[int, Placement], Sequence[int]],
    takes: Callable[[int, int, Load], bool],
) -> Placement | None:
    """A placement, or None where there is none or the bounds are passed.

    `wanted` has each workload's index and replicas. `nodes_for` gives a workload's candidates, and
    `takes(workload, node, load)` says whether the node has room for one more.
    """
    if sum(count for _, count in wanted) > _MOST_REPLICAS:
        return None
    replicas = [workload for workload, count in wanted for _ in range(count)]
    placement, steps = [Load() for _ in range(node_count)], iter(range(_MOST_STEPS))

    def place(turn: int, last_node: int) -> bool:
        if turn == len(replicas):
            return True
        workload = replicas[turn]
        lowest = last_node if turn and replicas[turn - 1] == workload else 0  # equal replicas need no second order
        for node in nodes_for(workload, placement):
            if node < lowest:
                continue
            if next(steps, None) is None:
                return False
            if takes(workload, node, before := placement[node]):
                placement[node] = before + Load([workload])
                if place(turn + 1, node):
                    return True
                placement[node] = before
        return False

    return placement if place(0, 0) else None

"""Tries every placement of a few replicas, where the greedy search leaves some without a node."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nodetopo.model.placement.checks.topology_spread import PodTopologySpread
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot

Load = Counter[int]  # a node's new pods, by the index of their group of replicas
Loads = Mapping[str, Load]  # by node

_MOST_REPLICAS = 32
_MOST_STEPS = 2000


class Replica(NamedTuple):
    group: int
    judge: Judge
    nodes: Sequence[str]  # to try


def backtrack(
    snapshot: ClusterSnapshot, replicas: Sequence[Replica], allows: Callable[[str, Load], bool]
) -> Loads | None:
    """A placement, or None where there is none or the bounds are passed. `allows` may rule out a node's load."""
    steps = iter(range(_MOST_STEPS))

    def place(turn: int, before: ClusterSnapshot, loads: Loads, last_position: int) -> Loads | None:
        if turn == len(replicas):
            return loads
        group, judge, nodes = replicas[turn]
        # The order of equal replicas matters only to a spread constraint.
        repeats = turn and replicas[turn - 1].group == group and not judge.check(PodTopologySpread)
        for position in range(last_position if repeats else 0, len(nodes)):
            if next(steps, None) is None:
                return None
            name = nodes[position]
            load = loads.get(name, Load()) + Load([group])
            if judge.at(before).verdict(before[name]).admitted and allows(name, load):
                after = before.with_pod(judge.request, name)
                if (found := place(turn + 1, after, {**loads, name: load}, position)) is not None:
                    return found
        return None

    return place(0, snapshot, {}, 0)


def is_few(replicas: int) -> bool:
    return replicas <= _MOST_REPLICAS

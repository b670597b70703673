"""Whether the scheduler could leave an evicted pod without a node, by where it puts the others first.

`kubectl drain` evicts all pods at once, and the scheduler places each without a thought for the next.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from nodetopo.model.base.quantity import PODS, total
from nodetopo.model.placement.checks.volume_limits import NodeVolumeLimits
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.movers import size
from nodetopo.model.planning.search import Search

_MOST_NODES = 4  # that are tried for each of the other pods
_MOST_WAYS = 400  # for all pods together, beyond the worst that is tried first for each


class _Way(NamedTuple):
    """Some of the other pods have been placed."""

    snapshot: ClusterSnapshot
    others: tuple[ClusterPod, ...]  # the rest
    arrivals: tuple[tuple[str, Hashable], ...] = ()  # by node and then in order


def at_risk(search: Search, vacated: ClusterSnapshot, pods: Sequence[ClusterPod]) -> ClusterPod | None:
    """A pod that some order and choice of nodes leaves waiting. Among many pods, only the likeliest ways are tried."""
    distinct = {search.replacement(pod): pod for pod in pods}.values()
    smallest_first = sorted(pods, key=size)
    for pod in sorted(distinct, key=size, reverse=True):
        others = tuple(each for each in smallest_first if each is not pod)
        if _Adversary(search, pod).strands(_Way(vacated, others), _MOST_WAYS // len(distinct)):
            return pod
    return None


class _Adversary:
    """Places the other pods so as to take one pod's nodes from it, depth first."""

    def __init__(self, search: Search, pod: ClusterPod) -> None:
        self._search, self._pod, self._judge = search, pod, search.replacement(pod)
        self._asked = {name: amount for name, amount in pod.demand.requested.items() if amount} | {PODS: 1}
        self._attach_limits = self._judge.check(NodeVolumeLimits)
        self._home = search.snapshot[pod.node]
        # By the other pod's judge, which replicas share:
        self._far: dict[Judge, bool] = {}
        self._rivals: dict[Judge, bool] = {}

    def strands(self, start: _Way, spare_ways: int) -> bool:
        paths, seen, has_backtracked = [iter([start])], set(), False
        while paths and spare_ways >= 0:
            if (way := next(paths[-1], None)) is None:
                paths.pop()
                has_backtracked = True
            elif way.arrivals not in seen:
                seen.add(way.arrivals)
                spare_ways -= has_backtracked
                if nodes := list(islice(self._search.admitting(self._pod, way.snapshot), _MOST_NODES)):
                    paths.append(iter(()) if self._is_safe(way) else self._on_its_nodes(way, nodes))
                elif helping := self._of_the_helpers(way):
                    paths.append(iter(helping))
                else:
                    return True
        return False

    def _on_its_nodes(self, way: _Way, nodes: list[str]) -> Iterator[_Way]:
        """First the smallest pods that close one of the nodes, and then the largest that only fill one."""
        distinct = {self._search.replacement(pod): pod for pod in way.others}.values()
        from_afar = [pod for pod in distinct if self._minds(pod)]
        filling = []
        for node in sorted(nodes, key=lambda name: self._judge.at(way.snapshot).room(way.snapshot[name], 64)):
            for pod in from_afar if len(distinct) > _MOST_NODES and from_afar else distinct:
                if self._search.verdict(self._search.replacement(pod), way.snapshot, node).admitted:
                    after = self._after(way, pod, node)
                    if self._search.verdict(self._judge, after.snapshot, node).admitted:
                        filling.append(after)
                    else:
                        yield after
            if len(distinct) > _MOST_NODES:
                yield from reversed(filling)
                filling.clear()
        yield from reversed(filling)

    def _of_the_helpers(self, way: _Way) -> list[_Way]:
        """The pod has no node now. These are the landings of a pod that may open one, as its affinity's target does."""
        for pod in filter(self._judge.is_helped_by, way.others):
            if nodes := list(islice(self._search.admitting(pod, way.snapshot), 4 * _MOST_NODES)):
                return [self._after(way, pod, node) for node in nodes]
        return []

    def _after(self, way: _Way, pod: ClusterPod, node: str) -> _Way:
        arrivals = sorted((*way.arrivals, (node, self._search.replacement(pod))), key=lambda each: each[0])
        others = tuple(each for each in way.others if each is not pod)
        return _Way(self._search.moved(pod, node, way.snapshot), others, tuple(arrivals))

    def _is_safe(self, way: _Way) -> bool:
        """Whether the others are too few or too small to close every node of the pod.

        A pod that competes for zones, ports or devices is taken to close a node by itself. The rest can only use up
        the nodes' totals and attach limits.
        """
        if any(map(self._minds, way.others)):
            return False
        rivals, wanted = sum(map(self._is_rival, way.others)), total(pod.demand.requested for pod in way.others)
        wanted = {
            name: amount for name in self._asked if (amount := len(way.others) if name == PODS else wanted.get(name))
        }
        volumes = sum(pod.volume_count for pod in way.others) if self._attach_limits else 0
        shares: list[float] = []
        for name in self._search.admitting(self._pod, way.snapshot):
            shares.append(self._closing_share(way.snapshot[name], wanted, volumes))
            if len(shares) > len(way.others):
                return True
            if len(shares) > rivals and (len(shares) < 32 or not len(shares) % 16):
                rest = sorted(shares, reverse=True)[rivals:]
                if rest[0] >= 1 or sum(rest) >= len(wanted) + bool(volumes):
                    return True
        return False

    def _closing_share(self, state: NodeState, wanted: dict[str, int], volumes: int) -> float:
        """The least share of what the others request of one resource that leaves the node too little of it."""
        used = {**state.requested, PODS: state.pod_count}
        spare = {name: state.node.allocatable.get(name, 0) - used.get(name, 0) - self._asked[name] for name in wanted}
        shares = [max(spare[name], 0) / amount for name, amount in wanted.items()]
        if self._attach_limits and volumes:
            shares.append(max(self._attach_limits.spare(state), 0) / volumes)
        return min(shares, default=1)

    def _is_rival(self, pod: ClusterPod) -> bool:
        if (judge := self._search.replacement(pod)) not in self._rivals:
            own, other = self._judge.request, judge.request
            both_pin = not (own.asks.pins_nothing or other.asks.pins_nothing)
            both_claim = bool(own.spec.resource_claims and other.spec.resource_claims)
            checks = (each for each in self._judge.checks if each is not self._attach_limits)
            self._rivals[judge] = both_pin or both_claim or any(each.is_hindered_by(pod, self._home) for each in checks)
        return self._rivals[judge]

    def _minds(self, pod: ClusterPod) -> bool:
        if (judge := self._search.replacement(pod)) not in self._far:
            self._far[judge] = self._judge.minds_from_afar(pod, self._home)
        return self._far[judge]

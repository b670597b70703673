"""The search for pods whose going makes room for another. Preemption and `plan room` share it.

What each zone holds gives a bound that rules out most sets. Only the node's verdict says that a set is enough.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from nodetopo.model.admission import Asks, Possibilities
from nodetopo.model.base.quantity import CPU, PODS, Amounts, total
from nodetopo.model.placement.checks.resources import NodeResourcesFit
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.topology.inventory import Inventory

Victims = tuple[ClusterPod, ...]

_Place = tuple[int | None, str]  # a zone, or None for the node's totals, and a resource
_Shortfall = dict[_Place, int]  # what must be freed for one way of laying the pod's containers over the zones

_VERDICT_STEPS = 20
_MOST_LAYOUTS = 64


@dataclass
class Effort:
    """What searches may still spend, in steps of roughly 10 microseconds. Several may share one."""

    steps: int

    def spend(self, steps: int) -> bool:
        self.steps -= steps
        return self.steps >= 0


class VictimSearch:
    """Iterating gives the sets that make room on `node` for the judge's pod: the smallest first.

    No set contains an earlier one.

    `pods` are those that may go, the cheapest first. Of two sets of one size, that whose dearest pod is cheaper comes
    first. `allowed` tests a set against budgets; what it refuses, it must refuse with more pods too.
    """

    def __init__(
        self,
        judge: Judge,
        snapshot: ClusterSnapshot,
        node: str,
        pods: Sequence[ClusterPod],
        effort: Effort,
        allowed: Callable[[Victims], bool] = lambda _: True,
    ) -> None:
        self.exhaustive = True  # no set has been skipped for lack of time or of a verdict
        self._judge, self._snapshot, self._state = judge, snapshot, snapshot[node]
        self._effort, self._allowed = effort, allowed
        self._pods = pods
        self._found: list[set[str]] = []
        self._largest: dict[tuple[_Place, int], list[int]] = {}

    def __iter__(self) -> Iterator[Victims]:
        if self.fewest is not None:
            for size in range(self.fewest, len(self._helpful) + 1):
                yield from self.of_size(size)

    @cached_property
    def fewest(self) -> int | None:
        """No smaller set can make room; None if no set can. It costs no verdict, so ask it of every node first."""
        count = len(self._helpful) if self._shortfalls else 0
        return next((size for size in range(count + 1) if self._within_reach(self._shortfalls, count, size)), None)

    def of_size(self, size: int) -> Iterator[Victims]:
        """The sets of exactly that many pods, for a caller that takes several nodes' searches in turns."""
        for victims in self._sets((), self._shortfalls, len(self._helpful), size):
            if not self._effort.spend(_VERDICT_STEPS):
                self.exhaustive = False
                return
            after = self._snapshot.without_pod(*victims)
            admitted = self._judge.at(after).verdict(after[self._state.node.name]).admitted
            if admitted:
                self._found.append({pod.uid for pod in victims})
                yield victims
            elif admitted is None:
                self.exhaustive = False

    def _sets(self, chosen: Victims, shortfalls: list[_Shortfall], among: int, more: int) -> Iterator[Victims]:
        """`chosen`, with each choice of `more` of the first `among` pods that the bound leaves."""
        if not (shortfalls := self._within_reach(shortfalls, among, more)):
            return
        if chosen and not self._allowed(chosen):
            return
        if any(each <= {pod.uid for pod in chosen} for each in self._found):
            return
        if not more:
            yield chosen
            return
        for index in range(more - 1, among):
            if not self._effort.spend(1):
                self.exhaustive = False
                return
            pod, frees = self._helpful[index]
            rest = [
                {place: left for place, short in each.items() if (left := short - frees.get(place, 0)) > 0}
                for each in shortfalls
            ]
            yield from self._sets((pod, *chosen), rest, index, more - 1)

    def _within_reach(self, shortfalls: list[_Shortfall], among: int, more: int) -> list[_Shortfall]:
        """The shortfalls that `more` of the first `among` pods might make up."""
        if more > among:
            return []
        return [
            each for each in shortfalls if all(self._sums(place, among)[more] >= short for place, short in each.items())
        ]

    def _sums(self, place: _Place, among: int) -> list[int]:
        """The most that 0, 1, 2... of the first `among` pods free there."""
        if (place, among) not in self._largest:
            amounts = sorted([frees.get(place, 0) for _, frees in self._helpful[:among]], reverse=True)
            self._largest[place, among] = [0, *itertools.accumulate(amounts)]
        return self._largest[place, among]

    @cached_property
    def _shortfalls(self) -> list[_Shortfall]:
        state = self._state
        used = {**state.requested, PODS: state.pod_count}
        asked = check.asked_of(state.node) if (check := self._judge.check(NodeResourcesFit)) else {}
        totals: _Shortfall = {
            (None, name): short
            for name, amount in {**asked, PODS: 1}.items()
            if amount and (short := amount + used.get(name, 0) - state.node.allocatable.get(name, 0)) > 0
        }
        inventories = state.inventories()
        if not inventories:
            return [totals]
        # A yes must hold in each inventory, so any one of them gives a bound.
        free = state.free() if len(inventories) == 1 else Possibilities.of(inventories[0]).free()
        parts = _one_zone_each(self._judge.request.asks, inventories[0]) if free else []
        shortfalls, supply = [], state.zone_supply
        for zones in itertools.product(free, repeat=len(parts)):
            needs = Counter[tuple[int, str]]()
            for zone, part in zip(zones, parts, strict=True):
                needs.update({(zone, name): amount for name, amount in part.items() if name in free[zone]})
            if any(needs[zone, CPU] > whole.get(CPU, math.inf) for zone, (_, whole) in supply.items()):
                continue  # too much for that zone even if every pod left
            lacks: _Shortfall = {
                (zone, name): short for (zone, name), need in needs.items() if (short := need - free[zone][name]) > 0
            }
            shortfalls.append(totals | lacks)
        return shortfalls

    @cached_property
    def _helpful(self) -> list[tuple[ClusterPod, dict[_Place, int]]]:
        """The pods whose going can matter, each with the most that it frees wherever something is short."""
        places = {place for each in self._shortfalls for place in each}
        helpful = []
        for pod in self._pods:
            zones, demand = self._state.zones_of(pod), pod.demand
            held = total(each.requests for each in demand.containers) if demand.containers[1:] else demand.requested
            frees = {
                (zone, name): 1 if name == PODS else (demand.requested if zone is None else held).get(name, 0)
                for zone, name in places
                if zone is None or zone in zones
            }
            if zones or any(frees.values()) or self._judge.is_hindered_by(pod, self._state):
                helpful.append((pod, frees))
        return helpful


def _one_zone_each(asks: Asks, inventory: Inventory) -> list[Amounts]:
    """Parts of the pod that are held at the same time, and that must each fit into one zone. Not always all of them."""
    policies, hardware = inventory.policies, inventory.hardware
    parts = [asks.pod] if policies.topology_manager_scope == "pod" else asks.containers
    if policies.topology_manager_policy == "restricted" and policies.pins_cpus:
        # It takes only the narrowest width that could ever do, which a socket's zones may widen.
        widest = max(Counter(hardware.zone_of_cpus().values()).values(), default=0)
        by_socket = "align-by-socket" in policies.cpu_manager_policy_options
        parts = [ask for ask in parts if 0 < ask.cpus <= widest and not by_socket]
    elif policies.topology_manager_policy != "single-numa-node":
        return []
    parts = sorted(parts, key=lambda ask: -ask.cpus)
    lasting = [ask for ask in parts if ask.kind != "init"]
    parts = lasting if parts and sum(ask.cpus for ask in lasting) >= parts[0].cpus else parts[:1]
    while len(hardware.zones) ** len(parts) > _MOST_LAYOUTS and len(parts) > 1:
        parts.pop()
    return [{CPU: 1000 * ask.cpus, **ask.memory, **ask.devices} for ask in parts]

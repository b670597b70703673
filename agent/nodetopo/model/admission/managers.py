"""One run of a kubelet's managers on one pod."""

from functools import partial
from typing import NamedTuple

from nodetopo.model.admission import explaining
from nodetopo.model.admission.asks import Ask, Asks
from nodetopo.model.admission.devices import Stock
from nodetopo.model.admission.hints import Affinity, fallback_zones, preferred_zones
from nodetopo.model.admission.masks import HIGHEST_ZONE, Distances, zone_ids
from nodetopo.model.admission.memory import Memory
from nodetopo.model.admission.options import enabled, unmodelled
from nodetopo.model.admission.picks import Picks, Reach
from nodetopo.model.admission.pools import NO_PREFERENCE, Pools
from nodetopo.model.admission.verdict import RejectedError, UnknownError, Zones
from nodetopo.model.topology.inventory import Inventory, MemoryBlock

UNGUIDED = Affinity(0, False)


class Grant(NamedTuple):
    """What one container got."""

    ask: Ask
    affinity: Affinity
    cpus: int
    memory_zones: int
    devices: dict[str, Stock]


class Rules:
    """How one node's topology manager treats one kind of pod."""

    __slots__ = ("asks", "by_pod", "distances", "policy")

    def __init__(self, inventory: Inventory, pools: Pools, asks: Asks) -> None:
        """`pools` has only those with a say on the pod. Raises UnknownError."""
        policies, pod = inventory.policies, asks.pod
        if setting := unmodelled(policies, asks.demand, cpus=bool(pod.cpus), aligned=bool(pod.cpus or pools)):
            raise UnknownError(f"{setting} is not modelled")
        if pools.every_zone >> HIGHEST_ZONE + 1 and pools:
            raise UnknownError(f"the kubelet does not support zone ids above {HIGHEST_ZONE}")
        self.asks = asks
        self.policy, self.by_pod = policies.topology_manager_policy, policies.topology_manager_scope == "pod"
        has_options = policies.topology_manager_policy_options and pools
        self.distances = _closest(inventory) if has_options else None


class Run:
    """The admission of one pod to a copy of `pools`, with one series of picks. Raises UnknownError."""

    __slots__ = ("_occupied", "grants", "picks", "pools", "rejection", "rules")

    def __init__(self, rules: Rules, pools: Pools, picks: Picks) -> None:
        asks = rules.asks
        self.rules, self.picks = rules, picks
        self.pools = pools = pools.copy()  # as the pod leaves them, or as they were when it was rejected
        self.grants: list[Grant] = []
        self.rejection = None
        self._occupied = pools.memory.occupied if pools.memory else 0
        try:
            shared = self._affinity(asks.pod) if rules.by_pod else None
            for ask in asks.containers:
                self._allocate(ask, shared or self._affinity(ask))
        except RejectedError as error:
            self.rejection = error.verdict
            return
        if asks.has_init:
            if pools.memory:
                self._return_memory(pools.memory)
            pools.forget_reusable()

    def zones(self) -> Zones:
        """The zones of each container. A device on several zones adds none if it is local to the rest."""
        found, cpus = {}, self.pools.cpus
        for grant in self.grants:
            zones = grant.memory_zones | (cpus.layout.zones_of(grant.cpus) if cpus and grant.cpus else 0)
            if grant.devices:
                for attached in sorted((on for stock in grant.devices.values() for on in stock), key=int.bit_count):
                    zones |= 0 if attached & zones else attached
            if zones := zones & self.pools.every_zone:
                found[grant.ask.name] = zone_ids(zones)
        return found

    def memory_left(self) -> Memory | None:
        """The memory manager's state afterwards. A rejected pod gives back everything."""
        memory = self.pools.memory
        if memory and self.rejection:
            self._return_memory(memory := memory.copy())
        return memory

    def _affinity(self, ask: Ask) -> Affinity:
        pools, policy = self.pools, self.rules.policy
        if policy == "none":
            return UNGUIDED
        if ask.fractional_memory:  # the memory manager cannot read it, and so states no preference
            ask = ask._replace(memory={})
        singles = pools.single_zones(ask)
        if not singles and pools.memory_abstains(ask):
            singles = pools.single_zones(ask, with_memory=False)
        if singles:
            zones = pools.every_zone if singles == NO_PREFERENCE else singles & -singles
            return Affinity(0 if policy == "single-numa-node" and zones == pools.every_zone else zones, True)
        if policy != "single-numa-node":
            hints = pools.hints(ask, self.picks)
            if zones := preferred_zones(hints, self.rules.distances):
                return Affinity(zones, True)
            if policy == "best-effort":
                return Affinity(fallback_zones(hints, self.rules.distances, pools.every_zone), False)
        raise RejectedError(partial(explaining.misaligned, pools, ask, policy, after_others=bool(self.grants)))

    def _allocate(self, ask: Ask, affinity: Affinity) -> None:
        pools, devices = self.pools, {}
        for resource, pool in pools.devices.items():
            if resource in ask.devices:
                devices[resource] = pool.allocate(ask, affinity.zones, self.picks, self._reach(ask, resource))
        cpus = pools.cpus.allocate(ask, affinity.zones, self.picks) if pools.cpus and ask.cpus else 0
        zones = 0
        if pools.memory:
            if ask.fractional_memory:
                raise RejectedError(partial(explaining.fractional_memory, ask))
            if not (zones := pools.memory.choose(ask.memory, affinity)):
                after_others = bool(self.grants)
                raise RejectedError(
                    partial(explaining.no_memory, pools, ask, affinity.zones, after_others=after_others)
                )
            pools.memory.allocate(ask.memory, zones, init=ask.kind == "init")
        self.grants.append(Grant(ask, affinity, cpus, zones, devices))

    def _reach(self, ask: Ask, resource: str) -> Reach:
        """Which devices a container gets matters only to those whose zones are chosen from the rest."""
        if self.rules.policy == "none":
            return Reach.NOBODY
        return Reach.THIS_POD if resource in ask.asked_later and not self.rules.by_pod else Reach.LATER_PODS

    def _return_memory(self, memory: Memory) -> None:
        """Init containers give back what no later container took over."""
        reusable = self.pools.memory.reusable if self.pools.memory else {}
        returned = [(zones, resource, size) for (zones, resource), size in reusable.items()]
        occupied = self._occupied
        for grant in self.grants:
            if grant.ask.kind == "init":
                continue
            if self.rejection:
                returned += [(grant.memory_zones, resource, size) for resource, size in grant.ask.memory.items()]
            else:
                occupied |= grant.memory_zones
        memory.give_back(returned, occupied)


def blocks_of(grant: Grant) -> tuple[MemoryBlock, ...]:
    zones = zone_ids(grant.memory_zones)
    return tuple(MemoryBlock(name, size, zones) for name, size in sorted(grant.ask.memory.items())) if zones else ()


def _closest(inventory: Inventory) -> Distances | None:
    policies, zones = inventory.policies, inventory.hardware.zones
    if policies.topology_manager_policy in ("none", "single-numa-node"):
        return None
    if not enabled(policies.topology_manager_policy_options, "prefer-closest-numa-nodes"):
        return None
    # The kubelet looks distances up by position, which goes astray where zone ids have gaps.
    if any(zone.id >= len(zones) or not zone.distances.keys() >= set(range(len(zones))) for zone in zones):
        raise UnknownError("prefer-closest-numa-nodes is modelled only for zones numbered from 0, with distances")
    if len({zone.distances[zone.id] for zone in zones}) > 1:
        raise UnknownError("prefer-closest-numa-nodes is modelled only for zones with one distance to themselves")
    return tuple(tuple(zone.distances[other.id] for other in zones) for zone in zones)

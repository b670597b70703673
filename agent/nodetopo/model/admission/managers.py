"""One kubelet's managers at work on one kind of pod. Unlike an inventory, they change as they admit."""

from typing import NamedTuple

from nodetopo.model.admission import explaining
from nodetopo.model.admission.asks import Ask, Asks
from nodetopo.model.admission.devices import Stock
from nodetopo.model.admission.hints import Affinity, fallback_zones, preferred_zones
from nodetopo.model.admission.masks import HIGHEST_ZONE, Distances
from nodetopo.model.admission.options import enabled, unmodelled
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.pools import NO_PREFERENCE, Pools
from nodetopo.model.admission.verdict import RejectedError, UnknownError, Zones
from nodetopo.model.base.cpuset import members_of
from nodetopo.model.topology.inventory import Inventory, MemoryBlock


class Grant(NamedTuple):
    ask: Ask
    affinity: Affinity
    cpus: int
    memory_zones: int
    devices: dict[str, Stock]


class Managers:
    def __init__(self, inventory: Inventory, asks: Asks) -> None:
        """Raises UnknownError."""
        self._inventory, self._asks, policies = inventory, asks, inventory.policies
        aligned = bool(asks.pod.memory or asks.pod.devices)
        if setting := unmodelled(policies, asks.demand, cpus=bool(asks.pod.cpus), aligned=aligned):
            raise UnknownError(f"{setting} is not modelled")
        self.pools = Pools(inventory, asks.pod)
        if self.pools and self.pools.every_zone >> HIGHEST_ZONE + 1:
            raise UnknownError(f"the kubelet does not support zone ids above {HIGHEST_ZONE}")
        self.grants: list[Grant] = []  # of the last pod
        self.picked = False  # whether there was a choice of devices for it
        self._policy = policies.topology_manager_policy
        self._distances = self._closest() if policies.topology_manager_policy_options and self.pools else None

    def admit(self, picks: Picks) -> None:
        """Admit one more such pod. Raises RejectedError and UnknownError."""
        self.grants = []
        occupied = self.pools.memory.occupied() if self.pools.memory else 0
        try:
            by_pod = self._inventory.policies.topology_manager_scope == "pod"
            shared = self._affinity(self._asks.pod) if by_pod else None
            for ask in self._asks.containers:
                self._allocate(ask, shared or self._affinity(ask), picks)
        except RejectedError:
            self._return_memory(occupied, rejected=True)
            raise
        self.picked = bool(picks.made)
        if self._asks.has_init:
            self._return_memory(occupied, rejected=False)
            self.pools.forget_reusable()

    def repeat(self, times: int) -> None:
        """Give out again, `times` over, what the last pod keeps. The caller knows that it is there."""
        for ask, affinity, *_ in [grant for grant in self.grants if grant.ask.kind != "init"]:
            memory, devices = ({name: times * n for name, n in each.items()} for each in (ask.memory, ask.devices))
            self._allocate(ask._replace(cpus=times * ask.cpus, memory=memory, devices=devices), affinity, Picks())

    def zones(self) -> Zones:
        """Of the last pod's containers. A device on several zones adds none if it is local to the rest."""
        found = {}
        for grant in self.grants:
            zones = grant.memory_zones | (self.pools.cpus.layout.zones_of(grant.cpus) if self.pools.cpus else 0)
            for attached in sorted((each for stock in grant.devices.values() for each in stock), key=int.bit_count):
                zones |= 0 if attached & zones else attached
            if zones := zones & self.pools.every_zone:
                found[grant.ask.name] = members_of(zones)
        return found

    def _affinity(self, ask: Ask) -> Affinity:
        pools, policy = self.pools, self._policy
        if policy == "none":
            return Affinity(0, False)
        if ask.fractional_memory:  # the memory manager cannot read it, and so states no preference
            ask = ask._replace(memory={})
        singles = pools.single_zones(ask)
        if not singles and pools.memory_abstains(ask):
            singles = pools.single_zones(ask._replace(memory={}))
        if singles:
            zones = pools.every_zone if singles == NO_PREFERENCE else singles & -singles
            return Affinity(0 if policy == "single-numa-node" and zones == pools.every_zone else zones, True)
        if policy != "single-numa-node":
            hints = pools.hints(ask)
            if zones := preferred_zones(hints, self._distances):
                return Affinity(zones, True)
            if policy == "best-effort":
                return Affinity(fallback_zones(hints, self._distances, pools.every_zone), False)
        raise explaining.misaligned(pools, ask, policy, after_others=bool(self.grants))

    def _allocate(self, ask: Ask, affinity: Affinity, picks: Picks) -> None:
        pools, init, devices = self.pools, ask.kind == "init", {}
        for resource, pool in pools.devices.items():
            if resource in ask.devices:
                devices[resource] = pool.allocate(ask, affinity.zones, picks)
        cpus = pools.cpus.allocate(ask.who, ask.cpus, affinity.zones, init=init) if pools.cpus and ask.cpus else 0
        zones = 0
        if pools.memory:
            if ask.fractional_memory:
                raise explaining.fractional_memory(ask)
            if not (zones := pools.memory.choose(ask.memory, affinity)):
                raise explaining.no_memory(pools, ask, affinity.zones, after_others=bool(self.grants))
            pools.memory.allocate(ask.memory, zones, init=init)
        self.grants.append(Grant(ask, affinity, cpus, zones, devices))

    def _return_memory(self, occupied: int, *, rejected: bool) -> None:
        """Init containers give back what no later container took over, and a rejected pod gives back everything."""
        if not (memory := self.pools.memory):
            return
        returned = [MemoryBlock(name, size, members_of(zones)) for (zones, name), size in memory.reusable.items()]
        for grant in self.grants:
            if grant.ask.kind == "init":
                continue
            if rejected:
                returned += blocks_of(grant)
            else:
                occupied |= grant.memory_zones
        memory.give_back(returned, occupied)

    def _closest(self) -> Distances | None:
        options, zones = self._inventory.policies.topology_manager_policy_options, self._inventory.hardware.zones
        if self._policy in ("none", "single-numa-node") or not enabled(options, "prefer-closest-numa-nodes"):
            return None
        # The kubelet looks distances up by position, which goes astray where zone ids have gaps.
        if any(zone.id >= len(zones) or not zone.distances.keys() >= set(range(len(zones))) for zone in zones):
            raise UnknownError("prefer-closest-numa-nodes is modelled only for zones numbered from 0, with distances")
        if len({zone.distances[zone.id] for zone in zones}) > 1:
            raise UnknownError("prefer-closest-numa-nodes is modelled only for zones with one distance to themselves")
        return {zone.id: zone.distances for zone in zones}


def blocks_of(grant: Grant) -> tuple[MemoryBlock, ...]:
    zones = members_of(grant.memory_zones)
    return tuple(MemoryBlock(name, size, zones) for name, size in sorted(grant.ask.memory.items())) if zones else ()

"""The static memory manager.

A zone that holds memory belongs to a group: the zones of the last block that touched it. Until the zone is empty again,
the manager offers it only as that whole group.
"""

from collections.abc import Hashable, Iterable

from nodetopo.model.admission.hints import Affinity, Hints, offer
from nodetopo.model.admission.masks import Cover, Family, containing, mask_of
from nodetopo.model.base.cpuset import members_of
from nodetopo.model.base.quantity import Amounts, total
from nodetopo.model.topology.inventory import Inventory, ZoneMemory


class Memory:
    """Zones are keyed by their masks."""

    __slots__ = ("allocatable", "free", "groups", "reusable")

    def __init__(
        self, allocatable: dict[int, Amounts], free: dict[int, dict[str, int]], groups: dict[int, int]
    ) -> None:
        self.allocatable, self.free, self.groups = allocatable, free, groups
        self.reusable: dict[tuple[int, str], int] = {}  # left by the pod's init containers, by zones and resource

    def copy(self) -> "Memory":
        return Memory(self.allocatable, {zone: free.copy() for zone, free in self.free.items()}, self.groups.copy())

    def key(self) -> Hashable:
        return *self.groups.values(), *[size for free in self.free.values() for size in free.values()]

    def zones(self) -> tuple[ZoneMemory, ...]:
        return tuple(
            ZoneMemory(zone.bit_length() - 1, allocatable, dict(self.free[zone]), members_of(self.groups[zone]))
            for zone, allocatable in self.allocatable.items()
        )

    @property
    def occupied(self) -> int:
        return sum([zone for zone, group in self.groups.items() if group])

    def available(self, zone: int, resource: str) -> int:
        return self.free.get(zone, {}).get(resource, 0) + self.reusable.get((zone, resource), 0)

    def single_zones(self, wanted: Amounts) -> int:
        """The zones that can serve `wanted` alone."""
        zones, reusable = 0, self.reusable
        for zone, free in self.free.items():
            for resource, size in wanted.items():
                if free.get(resource, 0) + (reusable.get((zone, resource), 0) if reusable else 0) < size:
                    break
            else:
                zones |= 0 if self.groups[zone] & ~zone else zone
        return zones

    def hints(self, wanted: Amounts) -> Hints:
        def supplies(table: Iterable[tuple[int, Amounts]], resource: str) -> dict[int, int]:
            return {zone: amounts.get(resource, 0) for zone, amounts in table}

        def family(zones: int, *more: Cover) -> Family:
            table = [(zone, free) for zone, free in self.free.items() if zone & zones]
            left = {name: size - self.reusable.get((zones, name), 0) for name, size in wanted.items()}
            return Family(zones, (*(Cover(supplies(table, name), size) for name, size in left.items()), *more))

        groups = [group for group in set(self.groups.values()) if group and not self._clashes(group)]
        idle = tuple(Cover(supplies(self.allocatable.items(), name), size) for name, size in wanted.items())
        return offer(
            Family(sum(self.free), idle),
            family(sum(self.free) & ~self.occupied),
            *(family(group, containing(group)) for group in groups),
        )

    def choose(self, wanted: Amounts, affinity: Affinity) -> int:
        """The zones for a container's memory, or 0 if the manager rejects it."""
        zones = affinity.zones
        if not zones and (singles := self.single_zones(wanted)):
            return singles & -singles
        # Reusable memory does not count here, but it does in the hints.
        if not zones or not self._has_free(zones, wanted):
            return self._widen(wanted, affinity)
        return 0 if zones.bit_count() > 1 and self._clashes(zones) else zones

    def allocate(self, wanted: Amounts, zones: int, *, init: bool) -> None:
        each_zone = [zones] if zones in self.free else [1 << zone for zone in members_of(zones)]
        for resource, size in wanted.items():
            reusable = self.reusable.get((zones, resource), 0)
            if init or reusable:
                self.reusable[zones, resource] = max(reusable, size) if init else max(reusable - size, 0)
            left = size - reusable
            for zone in each_zone:
                self.groups[zone] = zones
                if (share := min(left, self.free[zone].get(resource, 0))) > 0:
                    self.free[zone][resource] -= share
                    left -= share

    def give_back(self, blocks: Iterable[tuple[int, str, int]], occupied: int) -> None:
        """Blocks are zones, resource and size. The kubelet refills the lowest zone first, wherever it took them from.

        Where best-effort has put a narrow block into a wider group, it can lose memory that way, and so can this.
        """
        for zones, resource, size in blocks:
            left = size
            for zone, free in self.free.items():
                if zone & zones:
                    if share := min(left, self.allocatable[zone].get(resource, 0) - free.get(resource, 0)):
                        free[resource] = free.get(resource, 0) + share
                        left -= share
                    if not zone & occupied:
                        self.groups[zone] = 0

    def _has_free(self, zones: int, wanted: Amounts) -> bool:
        free = self.free.get(zones) or total(table for zone, table in self.free.items() if zone & zones)
        return not [resource for resource, size in wanted.items() if free.get(resource, 0) < size]

    def _clashes(self, zones: int) -> bool:
        return any(zone & zones and group not in (0, zones) for zone, group in self.groups.items())

    def _widen(self, wanted: Amounts, affinity: Affinity) -> int:
        hints, kept = self.hints(wanted), containing(affinity.zones)
        zones = offer(hints.idle, *(Family(each.zones, (*each.covers, kept)) for each in hints.families)).narrowest
        return 0 if affinity.preferred and zones.bit_count() != hints.preferred_width else zones


def memory_of(inventory: Inventory) -> Memory:
    zones = {mask_of([each.zone]): each for each in sorted(inventory.memory, key=lambda each: each.zone)}
    return Memory(
        {zone: each.allocatable for zone, each in zones.items()},
        {zone: dict(each.free) for zone, each in zones.items()},
        {zone: mask_of(each.group) for zone, each in zones.items()},
    )

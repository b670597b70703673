"""The static memory manager.

A zone that holds memory belongs to a group: the zones of the last block that touched it. Until the zone is empty again,
the manager offers it only as that whole group.
"""

from collections.abc import Hashable, Iterable, Mapping
from operator import attrgetter

from nodetopo.model.admission.hints import Affinity, Hints, offer
from nodetopo.model.admission.masks import Cover, Family, containing, cover, each_zone, mask_of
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
        every_zone = sum(self.free)
        families = [self._family(group, wanted, containing(group)) for group in self._open_groups()]
        if unoccupied := every_zone & ~self.occupied:
            families.append(self._family(unoccupied, wanted))
        idle = [cover(_sizes(self.allocatable, name, every_zone), size) for name, size in wanted.items()]
        return offer(Family(every_zone, tuple(idle)), *families)

    def _open_groups(self) -> list[int]:
        groups = set(self.groups.values())
        return [group for group in groups if group and not self._clashes(group)]

    def _family(self, zones: int, wanted: Amounts, *more: Cover) -> Family:
        covers = [
            cover(_sizes(self.free, name, zones), size - self.reusable.get((zones, name), 0))
            for name, size in wanted.items()
        ]
        return Family(zones, (*covers, *more))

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
        for resource, size in wanted.items():
            reusable = self.reusable.get((zones, resource), 0)
            if init or reusable:
                self.reusable[zones, resource] = max(reusable, size) if init else max(reusable - size, 0)
            left = size - reusable
            for zone in each_zone(zones):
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
        return bool([zone for zone in each_zone(zones) if self.groups.get(zone, 0) not in (0, zones)])

    def _widen(self, wanted: Amounts, affinity: Affinity) -> int:
        hints, kept = self.hints(wanted), containing(affinity.zones)
        families = tuple(Family(each.zones, (*each.covers, kept)) for each in hints.families)
        zones = hints._replace(families=tuple(each for each in families if each.has(each.zones))).narrowest
        return 0 if affinity.preferred and zones.bit_count() != hints.preferred_width else zones


def _sizes(table: Mapping[int, Amounts], resource: str, zones: int) -> list[tuple[int, int]]:
    return [(zone, amounts.get(resource, 0)) for zone, amounts in table.items() if zone & zones]


def memory_of(inventory: Inventory) -> Memory:
    memory = Memory({}, {}, {})
    for each in sorted(inventory.memory, key=attrgetter("zone")):
        zone = mask_of((each.zone,))
        memory.allocatable[zone], memory.free[zone] = each.allocatable, dict(each.free)
        memory.groups[zone] = mask_of(each.group)
    return memory

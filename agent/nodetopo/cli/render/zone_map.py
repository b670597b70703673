"""A zone as rows of marks: one for each CPU and device, and a bar for each kind of memory."""

import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice, pairwise, product
from typing import NamedTuple

from nodetopo.api.documents import DraDeviceDocument, NodeDetail, ZoneDocument
from nodetopo.cli.render.output import Style, Styled
from nodetopo.model.base.quantity import CPU, MEMORY, is_extended, is_memory
from nodetopo.model.base.units import resource_order
from nodetopo.model.topology.bundles import MOST_SINGLE_IDS
from nodetopo.model.topology.hardware import Core, zone_name
from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.report import ContainerReport

FREE = Styled(".", Style.GREEN)
RESERVED = Styled("#", Style.DIM)
HELD = Styled("*")  # by a container that is not listed
SHARED = Styled("~", Style.DIM)
UNHEALTHY = Styled("!", Style.RED)
MEANINGS = {FREE: "free", RESERVED: "reserved", HELD: "held", SHARED: "not pinned", UNHEALTHY: "unhealthy"}

_COLOURS = (Style.CYAN, Style.MAGENTA, Style.YELLOW, Style.BLUE)
_GROUP = 8  # marks between spaces, so that the eye can count them


class Holder(NamedTuple):
    mark: Styled
    container: ContainerReport


class Row(NamedTuple):
    label: str
    marks: Sequence[Styled]
    resource: str = ""  # on the first row of each


def assign_marks(containers: Sequence[ContainerReport], namespace: str) -> list[Holder]:
    """Letters in the order of the drawing, or pairs of them where they run out. Other namespaces get HELD."""
    ordered = sorted(
        containers, key=lambda each: ([(len(zone), zone) for zone in each.zones][:1], not each.cpus, each.cpus)
    )
    listed = sum(namespace in ("", each.namespace) for each in ordered)
    letters = string.ascii_uppercase + string.ascii_lowercase
    keys = cycle(letters if listed <= len(letters) else map("".join, product(string.ascii_uppercase, letters[26:])))
    marks = map(Styled, keys, cycle(_COLOURS))
    return [Holder(next(marks) if namespace in ("", each.namespace) else HELD, each) for each in ordered]


class ZoneMap:
    def __init__(self, node: NodeDetail, holders: Sequence[Holder], room: int) -> None:
        """No row is wider than `room`, unless eight marks are."""
        self._node, self._holders = node, holders
        self._mark_width = max((len(holder.mark.text) for holder in holders), default=1)
        self._per_row = next((count for count in (64, 32, 16) if self._width(count) <= room), _GROUP)
        self.width = self._width(min(self._per_row, max(32, *(len(self.cores(zone)) for zone in node.zones), 0)))
        # A CPU shows the container that runs on it, not the pod or the init container that held it first.
        layers = sorted(holders, key=lambda each: (bool(each.container.container), each.container.kind != "init"))
        self._cpus = {cpu: mark for mark, container in layers for cpu in container.cpus}
        self._devices = {
            (resource, device): mark
            for mark, container in layers
            for resource, devices in container.devices.items()
            for device in devices
        }
        self._claimed = {
            name: mark for mark, container in layers for claim in container.claims for name in claim.devices
        }
        sizes = Counter[str]()
        for each in node.devices:
            sizes[each.resource] += each.count
        # Too many to draw or name one by one. An agent gives those as bundles, with ids that it makes up.
        self.counted = {resource for resource, size in sizes.items() if size > MOST_SINGLE_IDS}

    def cores(self, zone: ZoneDocument) -> list[Core]:
        hardware = self._node.hardware
        return [core for core in hardware.cores if zone_name(core.zone) == zone.name] if hardware else []

    def rows(self, zone: ZoneDocument) -> Iterator[Row]:
        resources = {resource for resource, size in zone.capacity.items() if size}
        if cores := self.cores(zone):
            resources.discard(CPU)
            yield from self._core_rows(cores)
        for resource in sorted(resources, key=resource_order):
            if (devices := self.devices(zone.name, resource)) and resource not in self.counted:
                yield from self._mark_rows(resource, [*map(self.device_mark, devices)])
            else:
                yield Row(resource, self._bar(zone, resource), resource)
        for driver, count in sorted(zone.dra.items()):
            if count.total > MOST_SINGLE_IDS:
                yield Row(driver, self._filled({HELD: count.total - count.free, FREE: count.free}), driver)
            else:
                yield from self._mark_rows(driver, [*map(self._dra_mark, self.dra_devices(zone.name, driver))])

    def devices(self, zone: str, resource: str) -> list[Device]:
        of_resource = (each for each in self._node.devices if each.resource == resource and each.count)
        return [each for each in of_resource if zone in map(zone_name, each.zones)]

    def device_mark(self, device: Device) -> Styled:
        return self._devices.get((device.resource, device.id), FREE) if device.healthy else UNHEALTHY

    def dra_devices(self, zone: str, driver: str) -> list[DraDeviceDocument]:
        """A driver's devices in a zone, or with "" those of unknown zone."""
        return [each for each in self._node.dra_devices if (each.zone, each.driver) == (zone, driver)]

    def _dra_mark(self, device: DraDeviceDocument) -> Styled:
        return FREE if device.free else self._claimed.get(f"{device.driver}/{device.pool}/{device.name}", HELD)

    def _core_rows(self, cores: Sequence[Core]) -> Iterator[Row]:
        """A column for each core, and a row for each of its threads."""
        pinned = self._node.policies and self._node.policies.pins_cpus
        offered = set(self._node.allocatable_cpus)

        def mark(cpu: int) -> Styled:
            return self._cpus.get(cpu) or (SHARED if not pinned else FREE if cpu in offered else RESERVED)

        for start in range(0, len(cores), self._per_row):
            block = cores[start : start + self._per_row]
            for thread in range(max(len(core.cpus) for core in block)):
                cpus = [core.cpus[thread] if thread < len(core.cpus) else None for core in block]
                label = f"{'   ' if thread else CPU} {_span([cpu for cpu in cpus if cpu is not None])}"
                marks = [Styled(" ") if cpu is None else mark(cpu) for cpu in cpus]
                yield Row(label, self._spaced(marks), "" if start or thread else CPU)

    def _mark_rows(self, label: str, marks: Sequence[Styled]) -> Iterator[Row]:
        for start in range(0, len(marks), self._per_row):
            name = "" if start else label
            yield Row(name, self._spaced(marks[start : start + self._per_row]), name)

    def _bar(self, zone: ZoneDocument, resource: str) -> list[Styled]:
        reserved, held, free = split(zone, resource)
        if not is_memory(resource) and reserved + held + free <= self._per_row:
            return self._spaced([RESERVED] * int(reserved) + [HELD] * int(held) + [FREE] * int(free))
        shares: dict[Styled, float] = {RESERVED: reserved}
        pod_level = {(each.namespace, each.pod) for _, each in self._holders if not each.container}
        for mark, each in self._holders:
            if not each.container or (each.namespace, each.pod) not in pod_level:
                shares[mark] = shares.get(mark, 0) + each.zones.get(zone.name, {}).get(resource, 0)
        shares[HELD] = shares.get(HELD, 0) + max(reserved + held - sum(shares.values()), 0)
        shares[FREE] = free
        return self._filled(shares)

    def _filled(self, shares: Mapping[Styled, float]) -> list[Styled]:
        cells = _apportion(shares, self.width // self._mark_width)
        return [self._wide(mark) for mark, count in cells.items() for _ in range(count)]

    def _spaced(self, marks: Sequence[Styled]) -> list[Styled]:
        spaced = []
        for index, mark in enumerate(marks):
            spaced += [Styled(" ")] * (index > 0 and index % _GROUP == 0) + [self._wide(mark)]
        return spaced

    def _wide(self, mark: Styled) -> Styled:
        return Styled("".join(islice(cycle(mark.text), self._mark_width)), mark.style)

    def _width(self, marks: int) -> int:
        return marks * self._mark_width + (marks - 1) // _GROUP


def split(zone: ZoneDocument, resource: str) -> tuple[float, float, float]:
    """Reserved, held and free, of a resource or of a DRA driver's devices.

    The capacity of memory includes the hugepages, which are nobody's reservation.
    """
    if dra := zone.dra.get(resource):
        return 0, dra.total - dra.free, dra.free
    capacity, allocatable, free = (each.get(resource, 0) for each in (zone.capacity, zone.allocatable, zone.available))
    if is_extended(resource):  # none is reserved: one beyond the allocatable is unhealthy, and listed while it is held
        allocatable = capacity
    if resource == MEMORY:
        capacity -= sum(size for name, size in zone.capacity.items() if name != MEMORY and is_memory(name))
    return max(capacity - allocatable, 0), max(allocatable - free, 0), max(free, 0)


def _apportion(shares: Mapping[Styled, float], cells: int) -> dict[Styled, int]:
    """Each mark's cells of a bar, by largest remainder. The bar has its whole length, and looks full only if it is."""
    whole = sum(shares.values())
    exact = {mark: share * cells / whole for mark, share in shares.items() if share}
    counts = {mark: max(int(share), mark == FREE) for mark, share in exact.items()}
    for mark in sorted(exact, key=lambda each: counts[each] - exact[each])[: cells - sum(counts.values())]:
        counts[mark] += 1
    return counts


def _span(cpus: Sequence[int]) -> str:
    """0-31, or 0,2..62 where the numbers come in steps, or else 0..62."""
    steps = {after - before for before, after in pairwise(cpus)}
    if len(cpus) < 3 and steps != {1}:
        return ",".join(map(str, cpus))
    if steps == {1}:
        return f"{cpus[0]}-{cpus[-1]}"
    return f"{cpus[0]},{cpus[1]}..{cpus[-1]}" if len(steps) == 1 else f"{cpus[0]}..{cpus[-1]}"

"""From the `nodes:` document, in which people describe simulated nodes, to their hardware."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from nodetopo.model.admission import idle_inventory
from nodetopo.model.base.cpuset import format_cpulist, parse_cpulist
from nodetopo.model.base.errors import InputError, quoted, shortened
from nodetopo.model.base.quantity import CPU, MEMORY, Quantity, format_quantity, is_extended, parse_amount
from nodetopo.model.base.selectors import LabelSelector
from nodetopo.model.base.units import some
from nodetopo.model.base.yaml_documents import Document, Path, read_documents
from nodetopo.model.dra.slices import DraDevice
from nodetopo.model.machines.machine import RUN, SIMULATED, Machine, hugepages
from nodetopo.model.machines.node_fields import MOST_CPUS, MOST_NODES, NodeFields, Zones, read_groups, read_policies
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.nrt import MAX_ZONES

T = TypeVar("T")


_MOST_DEVICES = 8192
_MOST_DRA_DEVICES = 128  # of one driver, which is what a ResourceSlice holds
_DOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_NAME = re.compile(rf"(?=.{{1,63}}$){_DOMAIN}")  # it is also the value of a label
_RESOURCE = re.compile(rf"{_DOMAIN}/[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII)
_LOCAL, _SAME_SOCKET, _OTHER_SOCKET = 10, 12, 32  # distances, as firmware commonly states them


def read_machines(document: Document, earlier: dict[str, Machine]) -> dict[str, Machine]:
    """`earlier` and the document's own, by name."""
    machines = dict(earlier)
    for index, group in enumerate(read_groups(document)):
        reader = _GroupReader(document, index, group)
        for machine in reader.machines():
            if machine.name in machines:
                raise reader.error(("name",), f"there is already a node {machine.name}")
            machines[machine.name] = machine
        if len(machines) > MOST_NODES:
            raise reader.error(("count",), f"more than the limit of {MOST_NODES} nodes in all")
    return machines


class _GroupReader:
    def __init__(self, document: Document, index: int, group: NodeFields) -> None:
        self._document, self._index, self._group = document, index, group
        self._zones = self._number_zones()

    def error(self, path: Path, cause: str) -> InputError:
        return self._document.error(("nodes", self._index, *path), cause)

    def machines(self) -> Iterator[Machine]:
        group, hardware, labels = self._group, self._hardware(), self._labels()
        cpus = self._reserved_cpus(hardware)
        zone, memory = self._reserved_memory(hardware)
        policies = read_policies(self._document, ("nodes", self._index, "policies"), group.policies, len(self._zones))
        inventory = idle_inventory(
            hardware,
            policies,
            reserved_cpus=cpus,
            reserved_memory={zone: {MEMORY: memory}},
            devices=self._devices(),
        )
        dra = self._dra_devices()
        for name in [group.name] if group.count is None else (f"{group.name}-{n}" for n in range(group.count)):
            if not _NAME.fullmatch(name):
                rule = "use lower-case letters, digits, - and ., 63 at most"
                raise self.error(("name",), f"{quoted(name)} is not a node name; {rule}")
            pooled = tuple(replace(device, pool=name) for device in dra)
            own = replace(inventory, dra_zones={each.id: each.zone for each in pooled}) if dra else inventory
            yield Machine(name, labels, own, {CPU: 1000 * len(cpus), MEMORY: memory}, group.max_pods, pooled)

    def _number_zones(self) -> dict[int, tuple[Path, Zones]]:
        zones: dict[int, tuple[Path, Zones]] = {}
        for index, alike in enumerate(self._group.zones):
            first, unused = alike.id, max(zones, default=-1) + 1
            if first is not None and first < unused:
                raise self.error(("zones", index, "id"), f"ids must rise, so this one must be {unused} or more")
            first = unused if first is None else first
            if first + alike.count > MAX_ZONES:
                raise self.error(("zones", index, "count"), f"the scheduler takes no zone id above {MAX_ZONES - 1}")
            zones |= dict.fromkeys(range(first, first + alike.count), (("zones", index), alike))
        return zones

    def _hardware(self) -> Hardware:
        sockets = {zone: zone if alike.socket is None else alike.socket for zone, (_, alike) in self._zones.items()}
        homes = [zone for zone, (_, alike) in self._zones.items() for _ in range(alike.cores)]
        cpus = len(homes) * self._group.threads_per_core
        if not 0 < cpus <= MOST_CPUS:
            raise self.error(("zones",), f"they have {cpus} CPUs; a node needs 1 to {MOST_CPUS}")

        def distance(zone: int, other: int) -> int:
            return _LOCAL if zone == other else _SAME_SOCKET if sockets[zone] == sockets[other] else _OTHER_SOCKET

        return Hardware(
            tuple(
                NumaZone(zone, self._memory(*described), {other: distance(zone, other) for other in sockets})
                for zone, described in self._zones.items()
            ),
            # As Linux numbers them on x86: each core's first thread, and then the siblings.
            tuple(Core(zone, sockets[zone], tuple(range(core, cpus, len(homes)))) for core, zone in enumerate(homes)),
        )

    def _memory(self, path: Path, zones: Zones) -> dict[str, int]:
        amounts = {MEMORY: self._bytes((*path, "memory"), zones.memory)}
        for text, pages in zones.hugepages.items():
            where = (*path, "hugepages", text)
            size = self._bytes(where, text.removeprefix("hugepages-"))
            if not size or size.bit_count() > 1:
                raise self.error(where, "not a page size such as 2Mi or 1Gi")
            resource = f"hugepages-{format_quantity(MEMORY, size)}"
            if resource in amounts:
                raise self.error(where, "this page size appears twice")
            amounts[resource] = size * self._count(where, pages, "pages")
        if (huge := hugepages(amounts)) > amounts[MEMORY]:
            cause = f"they take {format_quantity(MEMORY, huge)}, and are part of the zone's memory of {zones.memory}"
            raise self.error((*path, "hugepages"), cause)
        return amounts

    def _devices(self) -> tuple[Device, ...]:
        wanted: list[tuple[Path, str, object, tuple[int, ...]]] = [
            ((*path, "devices", resource), resource, count, (zone,))
            for zone, (path, alike) in self._zones.items()
            for resource, count in alike.devices.items()
        ]
        for index, each in enumerate(self._group.devices):
            if unknown := set(each.zones) - self._zones.keys():
                cause = f"there is no zone {min(unknown)}; the ids are {format_cpulist(self._zones)}"
                raise self.error(("devices", index, "zones"), cause)
            wanted.append((("devices", index), each.resource, each.count, tuple(sorted(set(each.zones)))))
        devices: list[Device] = []
        numbered = Counter[str]()
        for path, resource, count, zones in wanted:
            if not (is_extended(resource) and _RESOURCE.fullmatch(resource)):
                raise self.error(path, f"{quoted(resource)} is not a resource name such as example.com/gpu")
            first = numbered[resource]
            numbered[resource] += self._count(path, count, "devices")
            if numbered.total() > _MOST_DEVICES:
                raise self.error(path, f"more than the limit of {_MOST_DEVICES} devices on a node")
            stem = resource.rpartition("/")[2]
            devices += (Device(resource, f"{stem}{number}", zones) for number in range(first, numbered[resource]))
        return tuple(devices)

    def _dra_devices(self) -> list[DraDevice]:
        """Without their pool, which is each node's own."""
        devices: list[DraDevice] = []
        numbered = Counter[str]()
        for zone, (path, alike) in self._zones.items():
            for driver, count in alike.dra.items():
                where, first = (*path, "dra", driver), numbered[driver]
                if not _NAME.fullmatch(driver):
                    raise self.error(where, f"{quoted(driver)} is not a driver's name such as gpu.example.com")
                numbered[driver] += self._count(where, count, "devices")
                if numbered[driver] > _MOST_DRA_DEVICES:
                    raise self.error(where, f"more than the limit of {_MOST_DRA_DEVICES} devices of a driver on a node")
                stem = driver.partition(".")[0][:50].rstrip("-")
                devices += (
                    DraDevice(driver, "", f"{stem}-{number}", zone) for number in range(first, numbered[driver])
                )
        return devices

    def _reserved_cpus(self, hardware: Hardware) -> frozenset[int]:
        text, path, present = self._group.reserved.cpus, ("reserved", "cpus"), hardware.zone_of_cpus().keys()
        cpus = frozenset(hardware.cores[0].cpus) if text is None else self._parse(path, parse_cpulist, str(text))
        if unknown := cpus - present:
            raise self.error(path, f"there is no CPU {min(unknown)}; the node has {format_cpulist(present)}")
        if not cpus and self._group.policies.cpu_manager_policy == "static":
            raise self.error(path, "the static CPU manager needs a reserved CPU")
        if len(cpus) == len(present):
            raise self.error(path, f"reserving {format_cpulist(cpus)} leaves no CPU for pods")
        return cpus

    def _reserved_memory(self, hardware: Hardware) -> tuple[int, int]:
        """From the first zone that has enough."""
        path, text = ("reserved", "memory"), self._group.reserved.memory
        size = self._bytes(path, text)
        for zone in hardware.zones:
            if zone.memory[MEMORY] - hugepages(zone.memory) >= size:
                return zone.id, size
        raise self.error(path, f"no zone has {text} to reserve, apart from its hugepages")

    def _labels(self) -> dict[str, str]:
        for key, value in self._group.labels.items():
            path = "labels", key
            if key in (SIMULATED, RUN):
                raise self.error(path, "the simulator sets this label itself")
            if not isinstance(value, str):
                raise self.error(path, "a label's value is text; put it in quotes")
            self._parse(path, LabelSelector, {key: value})
        return self._group.labels

    def _bytes(self, path: Path, quantity: Quantity) -> int:
        size = self._parse(path, lambda text: parse_amount(MEMORY, text), quantity)
        if size and not 1024 <= size <= 1 << 50:  # 64 and 512m are slips for 64Gi and 512Mi
            raise self.error(path, f"{quoted(quantity)} is not a size from 1Ki to 1Pi, such as 64Gi")
        return size

    def _count(self, path: Path, count: object, things: str) -> int:
        if type(count) is not int or count < 0:
            raise self.error(path, f"{quoted(count)} is not a number of {things}")
        return count

    def _parse(self, path: Path, parse: Callable[[Any], T], value: object) -> T:
        try:
            return parse(value)
        except InputError as error:
            raise self.error(path, str(error)) from None


def read_one_machine(raw: bytes, source: str, name: str = "") -> Machine:
    """A machine of the file's only group, or of the group with that name. Other documents are passed over."""
    return _chosen(raw, source, name)[1]


def read_one_group(raw: bytes, source: str, name: str = "") -> str:
    """A node file in JSON that has only the group which `read_one_machine` takes."""
    return msgspec.json.encode({"nodes": [_chosen(raw, source, name)[0]]}).decode()


def _chosen(raw: bytes, source: str, name: str) -> tuple[object, Machine]:
    groups: dict[str, tuple[Document, int, NodeFields]] = {}
    for document in read_documents(raw, source):
        if isinstance(document.data, dict) and "nodes" in document.data:
            groups |= {each.name: (document, index, each) for index, each in enumerate(read_groups(document))}
    if not groups:
        raise InputError(f"{shortened(source)} describes no node: it needs a list under `nodes:`")
    if name not in groups and (name or len(groups) > 1):
        lack = f"has no nodes named {quoted(name)}" if name else "describes several kinds of node"
        raise InputError(f"{shortened(source)} {lack}; pick one of {shortened(some(list(groups)))}, as in FILE:NAME")
    document, index, group = groups[name or next(iter(groups))]
    machine = next(_GroupReader(document, index, replace(group, count=None)).machines())
    return document.at(("nodes", index)), machine

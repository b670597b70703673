"""The machine's hardware, from sysfs."""

import re
from pathlib import Path

from nodetopo.model.base.cpuset import parse_cpulist, parse_cpumap
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.quantity import MEMORY, format_quantity
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone

_LOCAL_DISTANCE = 10


def read_hardware(sysfs: Path) -> Hardware:
    try:
        return _read(sysfs)
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot read the hardware from {sysfs} (see --sysfs): {error}") from None


def read_pci_zone(sysfs: Path, address: str) -> int | None:
    """A PCI device's zone; None if there is no such device, or the firmware does not say where it is."""
    try:
        zone = int((sysfs / "bus/pci/devices" / address / "numa_node").read_text())
    except (OSError, ValueError):
        return None
    return zone if zone >= 0 else None


def _read(sysfs: Path) -> Hardware:
    nodes, cpus = sysfs / "devices/system/node", sysfs / "devices/system/cpu"
    ids = sorted(int(path.name[4:]) for path in nodes.glob("node[0-9]*"))
    if ids:
        possible = sorted(parse_cpulist(_optional(nodes / "possible")))
        zones = [_zone(nodes / f"node{zone}", zone, ids, possible) for zone in ids]
        zone_of = {cpu: zone for zone in reversed(ids) for cpu in _cpus(nodes / f"node{zone}")}
        online = parse_cpulist(_optional(cpus / "online")) or zone_of
        zone_of = {cpu: zone_of[cpu] for cpu in online if cpu in zone_of}
    else:  # a kernel without NUMA
        zone_of = dict.fromkeys(parse_cpulist((cpus / "online").read_text()), 0)
        meminfo = next(filter(Path.exists, [sysfs.parent / "proc/meminfo"]), Path("/proc/meminfo"))
        zones = [NumaZone(0, _memory(meminfo, sysfs / "kernel/mm/hugepages"), {0: _LOCAL_DISTANCE})]
    core_types = {path.parent.name: path.read_text().strip() for path in sorted(sysfs.glob("devices/cpu_*/cpus"))}
    return Hardware(tuple(zones), _cores(cpus, zone_of), core_types)


def _zone(directory: Path, zone: int, online: list[int], possible: list[int]) -> NumaZone:
    row = [int(word) for word in _optional(directory / "distance").split()]
    # A column for each online zone, except that some kernels keep those of offline zones.
    columns = next((ids for ids in (online, possible) if len(ids) == len(row)), range(len(row)))
    distances = {other: distance for other, distance in zip(columns, row, strict=True) if other in online}
    return NumaZone(zone, _memory(directory / "meminfo", directory / "hugepages"), distances)


def _cpus(directory: Path) -> frozenset[int]:
    if (directory / "cpulist").exists():
        return parse_cpulist((directory / "cpulist").read_text())
    return parse_cpumap((directory / "cpumap").read_text())


def _memory(meminfo: Path, hugepages: Path) -> dict[str, int]:
    size = re.search(r"MemTotal:\s*(\d+) kB", meminfo.read_text())
    if not size:
        raise ValueError(f"{meminfo} has no MemTotal")
    memory = {MEMORY: int(size[1]) * 1024}
    for directory in sorted(hugepages.glob("hugepages-*kB")):
        page = int(directory.name.removeprefix("hugepages-").removesuffix("kB")) * 1024
        memory[f"hugepages-{format_quantity(MEMORY, page)}"] = page * int((directory / "nr_hugepages").read_text())
    return memory


def _cores(directory: Path, zone_of: dict[int, int]) -> tuple[Core, ...]:
    cores, seen = [], set()
    for cpu, zone in sorted(zone_of.items()):
        if cpu not in seen:
            topology = directory / f"cpu{cpu}/topology"
            siblings = parse_cpulist(_optional(topology / "thread_siblings_list")) | {cpu}
            threads = sorted(each for each in siblings if zone_of.get(each) == zone and each not in seen)
            seen.update(threads)
            cores.append(Core(zone, max(int(_optional(topology / "physical_package_id") or 0), 0), tuple(threads)))
    return tuple(cores)


def _optional(path: Path) -> str:
    try:
        return path.read_text().strip("\0 \n")
    except FileNotFoundError:
        return ""

"""A machine's NUMA zones and cores."""

from collections.abc import Mapping

from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value


class Core(Value, frozen=True):
    zone: int  # the zone's id
    socket: int  # the socket's number
    cpus: tuple[int, ...]  # its online hardware threads


class NumaZone(Value, frozen=True):
    id: int  # the NUMA node's number
    memory: Amounts  # "memory" is the zone's whole size, so it includes each "hugepages-*"
    distances: Mapping[int, int] = {}  # by the other zone's id


class Hardware(Value, frozen=True):
    zones: tuple[NumaZone, ...]  # by id, which may have gaps
    cores: tuple[Core, ...]  # by first CPU
    core_types: Mapping[str, str] = {}  # on hybrid CPUs, such as {"cpu_atom": "16-23"}

    def zone_of_cpus(self) -> dict[int, int]:
        return {cpu: core.zone for core in self.cores for cpu in core.cpus}

    def whole_cores(self, cpus: set[int]) -> set[int]:
        """The CPUs of the cores whose threads are all among `cpus`."""
        return {cpu for core in self.cores if cpus.issuperset(core.cpus) for cpu in core.cpus}


def zone_name(zone: int) -> str:
    return f"node-{zone}"

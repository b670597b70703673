"""The inventory of a kubelet that runs no pod."""

from collections.abc import Collection, Iterable, Mapping

from nodetopo.model.base.cpuset import format_cpulist
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.quantity import MEMORY, Amounts, format_quantity
from nodetopo.model.topology.hardware import Hardware, NumaZone, zone_name
from nodetopo.model.topology.inventory import Device, Inventory, ZoneMemory
from nodetopo.model.topology.policies import Policies


def idle_inventory(
    hardware: Hardware,
    policies: Policies,
    reserved_cpus: Collection[int] = (),
    reserved_memory: Mapping[int, Amounts] | None = None,
    devices: Iterable[Device] = (),
) -> Inventory:
    """`reserved_memory` is by zone. Raises InputError for a reservation of something that the hardware lacks."""
    cpus, reserved = set(hardware.zone_of_cpus()), reserved_memory or {}
    if missing := set(reserved_cpus) - cpus:
        raise InputError(f"the reserved CPUs {format_cpulist(missing)} do not exist")
    if missing := reserved.keys() - {zone.id for zone in hardware.zones}:
        raise InputError(f"memory is reserved in {zone_name(min(missing))}, which does not exist")
    memory = tuple(_idle_memory(zone, reserved.get(zone.id, {})) for zone in hardware.zones)
    return Inventory(
        hardware,
        policies,
        tuple(sorted(cpus.difference(reserved_cpus))) if policies.pins_cpus else (),
        memory if policies.pins_memory else (),
        tuple(devices),
    )


def _idle_memory(zone: NumaZone, reserved: Amounts) -> ZoneMemory:
    allocatable = {name: zone.memory.get(name, 0) - reserved.get(name, 0) for name in (MEMORY, *zone.memory, *reserved)}
    allocatable[MEMORY] -= sum(size for name, size in zone.memory.items() if name != MEMORY)
    for name, size in allocatable.items():
        if size < 0:
            taken = "hugepages and reservations" if name == MEMORY else "reservations"
            raise InputError(
                f"{zone_name(zone.id)} has {format_quantity(name, -size)} too little {name} for its {taken}"
            )
    return ZoneMemory(zone.id, allocatable, allocatable)

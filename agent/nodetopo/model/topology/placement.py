"""Each container's holdings by zone."""

from collections.abc import Iterable, Mapping

from nodetopo.model.base.quantity import CPU, Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.topology.inventory import Holding, Inventory, MemoryBlock


class Placement(Value, frozen=True):
    holding: Holding
    zones: Mapping[int, Amounts]  # a device that is attached to several zones counts in each
    aligned: bool  # one zone is local to everything that it holds


def counted_blocks(holdings: Iterable[Holding]) -> list[MemoryBlock]:
    """Each memory block once: a pod-level allocation contains those of the pod's containers."""
    with_memory = [holding for holding in holdings if holding.memory]
    pod_level = {(holding.namespace, holding.pod) for holding in with_memory if not holding.container}
    return [
        block
        for holding in with_memory
        if not holding.container or (holding.namespace, holding.pod) not in pod_level
        for block in holding.memory
    ]


def take(block: MemoryBlock, room: Mapping[int, dict[str, int]]) -> dict[int, int]:
    """Take the block out of `room`, lowest zone first as the kubelet does. Returns each zone's share."""
    shares, left = {}, block.size
    for zone in sorted(block.zones):
        if zone in room:
            there = room[zone].get(block.resource, 0)
            shares[zone] = min(left, there)
            room[zone][block.resource] = there - shares[zone]
            left -= shares[zone]
    return shares


def place(inventory: Inventory) -> tuple[Placement, ...]:
    zone_of_cpu = inventory.hardware.zone_of_cpus()
    existing = {zone.id for zone in inventory.hardware.zones}
    zones_of_device = {(each.resource, each.id): existing.intersection(each.zones) for each in inventory.devices}
    # The kubelet records a zone's total only, so blocks that span zones share that out in turn.
    pods_room, containers_room = (
        {
            zone.zone: {resource: amount - zone.free.get(resource, 0) for resource, amount in zone.allocatable.items()}
            for zone in inventory.memory
        }
        for _ in range(2)
    )
    placements = []
    for holding in inventory.holdings:
        shares: list[tuple[int, str, int]] = []
        local: list[set[int]] = []  # for each thing held, the zones that it is wholly local to
        for cpu in holding.cpus:
            if cpu in zone_of_cpu:
                shares.append((zone_of_cpu[cpu], CPU, 1000))
                local.append({zone_of_cpu[cpu]})
        for block in holding.memory:
            if len(block.zones) == 1:
                shares.append((block.zones[0], block.resource, block.size))
            else:
                room = containers_room if holding.container else pods_room
                shares += [(zone, block.resource, size) for zone, size in take(block, room).items()]
            local.append(set(block.zones) if len(block.zones) == 1 else set())
        for resource, devices in holding.devices.items():
            for attached in filter(None, (zones_of_device.get((resource, device)) for device in devices)):
                shares += [(zone, resource, 1) for zone in attached]
                local.append(attached)
        zones: dict[int, dict[str, int]] = {}
        for zone, resource, amount in sorted(share for share in shares if share[0] in existing):
            amounts = zones.setdefault(zone, {})
            amounts[resource] = amounts.get(resource, 0) + amount
        placements.append(Placement(holding, zones, aligned=not local or bool(set.intersection(*local))))
    return tuple(placements)

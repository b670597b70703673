"""Each container's holdings by zone."""

from collections.abc import Iterable, Mapping

from nodetopo.model.base.quantity import CPU, Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.topology.inventory import Holding, Inventory, MemoryBlock


class Placement(Value, frozen=True):
    holding: Holding
    zones: Mapping[int, Amounts]  # a device that is attached to several zones counts in each
    aligned: bool  # one zone is known to be local to everything that it holds, DRA devices included
    alignment_unknown: bool = False  # `aligned` is false only because the zone of a DRA device is unknown
    dra_zones: Mapping[str, int | None] = {}  # by driver/pool/device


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
    devices = {(each.resource, each.id): each for each in inventory.devices}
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
        for resource, names in holding.devices.items():
            for device in filter(None, (devices.get((resource, name)) for name in names)):
                if attached := existing.intersection(device.zones):
                    shares += [(zone, resource, device.count) for zone in attached]
                    local.append(attached)
        dra_zones = {name: inventory.dra_zones.get(name) for claim in holding.claims for name in claim.devices}
        local += [{zone} for zone in dra_zones.values() if zone is not None]
        zones: dict[int, dict[str, int]] = {}
        for zone, resource, amount in sorted(share for share in shares if share[0] in existing):
            amounts = zones.setdefault(zone, {})
            amounts[resource] = amounts.get(resource, 0) + amount
        together = not local or bool(set.intersection(*local))
        unknown = together and None in dra_zones.values() and len(existing) > 1
        placements.append(Placement(holding, zones, together and not unknown, unknown, dra_zones))
    return tuple(placements)

"""Device bundles. A plugin that shares a GPU by the MiB has tens of thousands of ids, which differ in nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from nodetopo.model.topology.inventory import Device, Holding

H = TypeVar("H", bound=Holding)

MOST_SINGLE_IDS = 256  # of one resource


def bundle(devices: Sequence[Device], holdings: Sequence[H]) -> tuple[tuple[Device, ...], tuple[H, ...]]:
    """For a resource with very many ids, those with the same zones, health and holders become one Device.

    The devices come back sorted.
    """
    sizes = Counter(device.resource for device in devices)
    if not (crowded := {resource for resource, size in sizes.items() if size > MOST_SINGLE_IDS}):
        return _in_order(devices), tuple(holdings)
    holders: dict[str, dict[str, tuple[int, ...]]] = {resource: {} for resource in crowded}
    for index, holding in enumerate(holdings):
        for resource in crowded.intersection(holding.devices):
            by_id, alone = holders[resource], (index,)
            for name in holding.devices[resource]:
                by_id[name] = by_id.get(name, ()) + alone
    alike: dict[tuple[str, tuple[int, ...], bool, tuple[int, ...]], list[Device]] = {}
    for each in devices:
        if each.resource in crowded:
            key = each.resource, each.zones, each.healthy, holders[each.resource].get(each.id, ())
            alike.setdefault(key, []).append(each)
    kept = [device for device in devices if device.resource not in crowded]
    held = [{name: ids for name, ids in each.devices.items() if name not in crowded} for each in holdings]
    for (resource, zones, healthy, indexes), members in alike.items():
        count, first = sum(each.count for each in members), min(each.id for each in members)
        kept.append(Device(resource, f"{first}+{count - 1}" if count > 1 else first, zones, healthy, count))
        for index in indexes:
            held[index][resource] = tuple(sorted([*held[index].get(resource, ()), kept[-1].id]))
    return _in_order(kept), _with_devices(holdings, held)


def _in_order(devices: Sequence[Device]) -> tuple[Device, ...]:
    return tuple(sorted(devices, key=lambda each: (each.resource, each.id)))


def _with_devices(holdings: Sequence[H], held: Sequence[Mapping[str, tuple[str, ...]]]) -> tuple[H, ...]:
    return tuple(replace(holding, devices=devices) for holding, devices in zip(holdings, held, strict=True))

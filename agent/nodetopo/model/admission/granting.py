"""From what the managers counted out to the inventory that results."""

from collections.abc import Iterator
from itertools import count, pairwise

from msgspec.structs import replace

from nodetopo.model.admission.devices import attachment
from nodetopo.model.admission.managers import Grant, Run, blocks_of
from nodetopo.model.admission.masks import mask_of
from nodetopo.model.admission.memory import memory_of
from nodetopo.model.base.cpuset import members_of
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.inventory import Device, Holding, Inventory
from nodetopo.model.topology.placement import counted_blocks

_Heap = tuple[str, int]  # a resource, and the zones that its devices are attached to


def after(inventory: Inventory, pod: Pod, run: Run) -> Inventory:
    """The inventory once the pod's app containers run, or once it is rejected."""
    if memory := run.memory_left():
        inventory = replace(inventory, memory=memory.zones())
    if run.rejection:
        return inventory
    spans = list(_spans(run.grants))
    devices, ids = _identified(inventory, spans) if any(spans) else (inventory.devices, {})
    holdings = []
    for grant, taken in zip(run.grants, spans, strict=True):
        held: dict[str, tuple[str, ...]] = {}
        for heap, span in taken.items():
            names = (name for place, name in ids[heap].items() if place in span)
            held[heap[0]] = tuple(sorted((*held.get(heap[0], ()), *names)))
        ask, blocks = grant.ask, blocks_of(grant) if grant.ask.kind != "init" else ()
        if grant.cpus or blocks or held:
            cpus = members_of(grant.cpus)
            holdings.append(Holding(pod.namespace, pod.name, pod.kubelet_uid, ask.name, ask.kind, cpus, blocks, held))
    return replace(inventory, devices=devices, holdings=(*inventory.holdings, *holdings))


def release(inventory: Inventory, *uids: str) -> Inventory:
    """The inventory without the pods that the kubelet knows by these UIDs."""
    kept = tuple(holding for holding in inventory.holdings if holding.uid not in uids)
    if len(kept) == len(inventory.holdings):
        return inventory
    memory = memory_of(inventory)
    blocks = counted_blocks(holding for holding in inventory.holdings if holding.uid in uids)
    memory.give_back(
        [(mask_of(block.zones), block.resource, block.size) for block in blocks],
        mask_of(zone for holding in kept for block in holding.memory for zone in block.zones),
    )
    return replace(inventory, memory=memory.zones(), holdings=kept)


def _spans(grants: list[Grant]) -> Iterator[dict[_Heap, range]]:
    """Which of each heap's free devices each container holds. Later containers start on those of an init container."""
    kept: dict[_Heap, int] = {}
    for grant in grants:
        taken = {}
        for resource, stock in grant.devices.items():
            for attached, share in stock.items():
                start = kept.get((resource, attached), 0)
                taken[resource, attached] = range(start, start + share)
                kept[resource, attached] = start if grant.ask.kind == "init" else start + share
        yield taken


def _identified(
    inventory: Inventory, spans: list[dict[_Heap, range]]
) -> tuple[tuple[Device, ...], dict[_Heap, dict[int, str]]]:
    """The devices, with bundles split where a span ends; and the ids of each heap's free ones, by their place in it."""
    ends: dict[_Heap, set[int]] = {}
    for taken in spans:
        for heap, span in taken.items():
            ends.setdefault(heap, set()).add(span.stop)
    held, places = inventory.held_devices(), dict.fromkeys(ends, 0)
    in_use = {device.id for device in inventory.devices}
    ids: dict[_Heap, dict[int, str]] = {heap: {} for heap in ends}
    devices = []
    for device in inventory.devices:
        heap = device.resource, attachment(device.zones)
        if heap not in ends or not device.healthy or (device.resource, device.id) in held:
            devices.append(device)
            continue
        first, last = places[heap], places[heap] + device.count
        places[heap] = last
        for start, stop in pairwise([first, *sorted(end for end in ends[heap] if first < end < last), last]):
            name = (
                device.id if stop == last else next(new for n in count() if (new := f"{device.id}.{n}") not in in_use)
            )
            in_use.add(name)
            ids[heap][start] = name
            devices.append(device if stop - start == device.count else replace(device, id=name, count=stop - start))
    return tuple(devices), ids

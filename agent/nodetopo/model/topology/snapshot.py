"""One node at one moment. The topology object, the metrics and the report are renderings of a snapshot."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from nodetopo.model.base.quantity import CPU, Amounts, is_memory, total
from nodetopo.model.base.value import Value
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import PENDING, RUNNING, Pod
from nodetopo.model.topology.fingerprint import Informer, Method, fingerprint, method_covers, scheduler_counts
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.placement import Placement, place


class Options(Value, frozen=True):
    fingerprint: bool = True
    method: Method = "all"
    informer: Informer = "dedicated"
    node_wide: bool = True
    excluded: frozenset[str] = frozenset()
    namespace: str = ""  # only its pods take anything from the zones


class Supply(Value, frozen=True):
    capacity: Amounts = {}
    allocatable: Amounts = {}
    available: Amounts = {}


class Zone(Value, frozen=True):
    id: int
    supply: Supply
    costs: Mapping[int, int] = {}
    memory_group: tuple[int, ...] = ()


class Fingerprint(Value, frozen=True):
    value: str  # the hash
    method: Method  # which pods it covers
    informer: Informer  # the scheduler setting that it is made for
    pods: tuple[str, ...]  # the covered pods, as namespace/name


class Snapshot(Value, frozen=True):
    name: str
    node_uid: str  # empty without an API server
    inventory: Inventory
    pods: tuple[Pod, ...]
    zones: tuple[Zone, ...]
    node_wide: Supply  # of the resources that the kubelet does not pin
    placements: tuple[Placement, ...]
    fingerprint: Fingerprint | None
    lacking: frozenset[str] = frozenset()  # namespace/name of the pods whose holdings the zones may lack
    accounted: tuple[str, ...] | None = None  # as in the report
    namespace: str = ""
    ending: tuple[str, ...] = ()  # likewise


class Unsettled(Value, frozen=True):
    """Pods on which the API server and the kubelet do not agree yet."""

    missing: frozenset[str] = frozenset()  # UIDs of pods whose holdings the inventory lacks
    starting: frozenset[str] = frozenset()  # UIDs of pods that have been Pending for a moment only
    unwatched: frozenset[tuple[str, str]] = frozenset()  # namespace and name of pods that only the kubelet knows
    obscured: frozenset[str] = frozenset()  # UIDs of pods that may hold more than the inventory can ever show
    unlisted: frozenset[str] = frozenset()  # UIDs of admitted pods that the kubelet does not list


_SETTLED = Unsettled()


def build_snapshot(
    name: str,
    inventory: Inventory,
    pods: Collection[Pod],
    node: Node | None,
    options: Options,
    unsettled: Unsettled = _SETTLED,
    earlier: Snapshot | None = None,
) -> Snapshot:
    """`earlier` is one with the same options. Most scans find its inventory unchanged, and so keep its zones."""
    same = earlier if earlier and earlier.inventory == inventory else None
    missing = [(pod.namespace, pod.name) for pod in pods if pod.uid in unsettled.missing]
    return Snapshot(
        name=name,
        node_uid=node.uid if node else "",
        inventory=same.inventory if same else inventory,
        pods=tuple(pods),
        zones=same.zones if same else _zones(inventory, options.excluded),
        node_wide=_node_wide(inventory, pods, node, options),
        placements=same.placements if same else place(inventory),
        fingerprint=_fingerprint(inventory, pods, options, unsettled) if options.fingerprint else None,
        lacking=frozenset(map("/".join, [*unsettled.unwatched, *missing])),
        accounted=_accounted(inventory, pods, options, unsettled) if node else None,
        namespace=options.namespace,
        ending=tuple(sorted(unsettled.unlisted)),
    )


def _accounted(inventory: Inventory, pods: Collection[Pod], options: Options, unsettled: Unsettled) -> tuple[str, ...]:
    """A pod that holds all that it asks for is admitted, even before the kubelet tells the API server."""
    holders = {holding.uid for holding in inventory.holdings if holding.cpus or holding.memory or holding.devices}
    return tuple(
        sorted(
            pod.uid
            for pod in pods
            if (pod.acknowledged or pod.kubelet_uid in holders)
            and pod.uid not in unsettled.missing
            and pod.uid not in unsettled.obscured
            and options.namespace in ("", pod.namespace)
        )
    )


def in_view_of(snapshot: Snapshot, pods: Collection[Pod]) -> Snapshot:
    """The snapshot as it may be published when `pods` are newer than its zones.

    A pod that the zones lack is in the fingerprint because the scheduler leaves it out. Once it runs the scheduler
    counts it, so it has to go, or the two would match.
    """
    signed = snapshot.fingerprint
    if not (signed and snapshot.lacking):
        return snapshot
    overtaken = snapshot.lacking & {f"{pod.namespace}/{pod.name}" for pod in pods if pod.phase == RUNNING}
    names = (name.partition("/")[::2] for name in signed.pods if name not in overtaken)
    return replace(snapshot, fingerprint=_sign(names, signed.method, signed.informer))


def with_newcomers(snapshot: Snapshot, pods: Collection[Pod]) -> Snapshot:
    """The snapshot with the pods that were bound since, as pods that its zones lack."""
    known, signed = {pod.uid for pod in snapshot.pods}, snapshot.fingerprint
    if not signed:
        return snapshot
    new = [pod for pod in pods if pod.uid not in known and not pod.finished and method_covers(pod, signed.method)]
    if not new:
        return snapshot
    lacking = {f"{pod.namespace}/{pod.name}" for pod in new}
    names = (name.partition("/")[::2] for name in lacking.union(signed.pods))
    return replace(
        snapshot, fingerprint=_sign(names, signed.method, signed.informer), lacking=snapshot.lacking | lacking
    )


def _sign(pods: Iterable[tuple[str, str]], method: Method, informer: Informer) -> Fingerprint:
    names = sorted(pods)
    return Fingerprint(fingerprint(names), method, informer, tuple(map("/".join, names)))


def _fingerprint(inventory: Inventory, pods: Collection[Pod], options: Options, unsettled: Unsettled) -> Fingerprint:
    """The scheduler's own set of pods, except that it must differ for a pod which the zones may lack.

    So a Pending pod, which the scheduler leaves out, is in until it is admitted; a running one, which the scheduler
    counts, is out while it is missing. An admitted pod stays in while it is starting, which saves the two writes of
    taking it out and putting it back.
    """

    def covered(pod: Pod) -> bool:
        if pod.phase == PENDING:
            open_ended = not pod.acknowledged or pod.uid in unsettled.missing or pod.uid in unsettled.starting
            return open_ended and method_covers(pod, options.method)
        return pod.uid not in unsettled.missing and scheduler_counts(pod, options.method, options.informer)

    unwatched = unsettled.unwatched
    if options.method != "all":
        unwatched &= {
            (each.namespace, each.pod) for each in inventory.holdings if each.cpus or each.memory or each.devices
        }
    names = unwatched.union((pod.namespace, pod.name) for pod in pods if covered(pod))
    return _sign(names, options.method, options.informer)


def _zones(inventory: Inventory, excluded: frozenset[str]) -> tuple[Zone, ...]:
    capacity, allocatable, available = (Counter[tuple[int, str]]() for _ in range(3))
    if inventory.policies.pins_cpus:
        offered, free = set(inventory.allocatable_cpus), inventory.free_cpus()
        if inventory.policies.whole_cores_only:  # the rest of a core with a reserved or held thread is not to be had
            offered, free = inventory.hardware.whole_cores(offered), inventory.hardware.whole_cores(free)
        for cpu, zone in inventory.hardware.zone_of_cpus().items():
            capacity[zone, CPU] += 1000
            allocatable[zone, CPU] += 1000 * (cpu in offered)
            available[zone, CPU] += 1000 * (cpu in free)
    sizes = {zone.id: zone.memory for zone in inventory.hardware.zones}
    for memory in inventory.memory:
        for resource in {*memory.allocatable, *sizes[memory.zone]}:
            key = memory.zone, resource
            allocatable[key] = memory.allocatable.get(resource, 0)
            available[key] = memory.free.get(resource, 0)
            # Hugepages can be given back to the kernel after the kubelet has counted them.
            capacity[key] = max(sizes[memory.zone].get(resource, 0), allocatable[key])
    held = inventory.held_devices()
    for device in inventory.devices:
        for zone in sizes.keys() & device.zones:
            capacity[zone, device.resource] += device.count
            if device.healthy:
                allocatable[zone, device.resource] += device.count
                available[zone, device.resource] += 0 if (device.resource, device.id) in held else device.count

    # The scheduler passes a resource that no zone lists, so one without a healthy device is listed as zero.
    exhausted = {each.resource for each in inventory.devices} - {
        each.resource for each in inventory.devices if each.healthy
    }
    resources = sorted(exhausted.union(resource for _, resource in capacity) - excluded)
    groups = {memory.zone: memory.group for memory in inventory.memory}
    return tuple(
        Zone(
            zone.id,
            Supply(*({name: each[zone.id, name] for name in resources} for each in (capacity, allocatable, available))),
            zone.distances,
            groups.get(zone.id, ()),
        )
        for zone in inventory.hardware.zones
    )


def _node_wide(inventory: Inventory, pods: Collection[Pod], node: Node | None, options: Options) -> Supply:
    """Under single-numa-node the scheduler refuses any pod that asks for CPU or memory which no zone lists."""
    policies, hardware = inventory.policies, inventory.hardware
    if not options.node_wide or policies.topology_manager_policy != "single-numa-node":
        return Supply()
    installed = total([*(zone.memory for zone in hardware.zones), {CPU: 1000 * len(hardware.zone_of_cpus())}])
    capacity, allocatable = (node.capacity, node.allocatable) if node else (installed, installed)
    unpinned = sorted(
        resource
        for resource in allocatable.keys() - options.excluded
        if (resource == CPU and not policies.pins_cpus) or (is_memory(resource) and not policies.pins_memory)
    )
    requested = total(pod.demand.requested for pod in pods if not pod.finished) if unpinned else {}
    return Supply(
        {resource: capacity.get(resource, allocatable[resource]) for resource in unpinned},
        {resource: allocatable[resource] for resource in unpinned},
        {resource: max(allocatable[resource] - requested.get(resource, 0), 0) for resource in unpinned},
    )

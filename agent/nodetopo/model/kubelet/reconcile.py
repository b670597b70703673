"""From everything that one scan has read to the kubelet's inventory."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from nodetopo.model.base.cpuset import format_cpulist
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import some
from nodetopo.model.base.value import Value
from nodetopo.model.kubelet.checkpoints import Checkpoints, DeviceZones
from nodetopo.model.kubelet.free_memory import is_half_written, zone_memory
from nodetopo.model.kubelet.holdings import Holders, Listing, find_holders
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.bundles import bundle
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.inventory import Device, Holding, Inventory, MemoryBlock
from nodetopo.model.topology.nrt import MAX_ZONES
from nodetopo.model.topology.placement import counted_blocks
from nodetopo.model.topology.policies import Policies


class PodResources(Value, frozen=True):
    """The replies to List and GetAllocatableResources."""

    listing: Listing = {}
    listed_devices: DeviceZones = {}
    cpus: tuple[int, ...] = ()
    memory: tuple[MemoryBlock, ...] = ()
    healthy_devices: DeviceZones = {}


class Readings(Value, frozen=True):
    """What one scan has read, in the order of reading, on which `find_holders` relies."""

    pods: tuple[Pod, ...]
    hardware: Hardware
    policies: Policies
    podresources: PodResources
    checkpoints: Checkpoints
    kubelet_version: tuple[int, ...] = ()  # major and minor, if known
    dra_zones: Mapping[str, int] = {}  # by driver/pool/device


class Reconciled(Value, frozen=True):
    inventory: Inventory
    holders: Holders
    half_written: bool
    warnings: tuple[str, ...]
    contradiction: str = ""  # between the configuration that was read and what the kubelet does


def reconcile(readings: Readings, namespace: str = "") -> Reconciled:
    """The inventory that one scan shows. With a `namespace`, only its pods take anything from the zones."""
    offer, checkpoints = readings.podresources, readings.checkpoints
    policies = _policies_in_force(readings)
    holders = find_holders(readings.pods, offer.listing, checkpoints, policies, offer.healthy_devices)
    holdings = tuple(holding for holding in holders.holdings if namespace in ("", holding.namespace))
    devices, holdings = bundle(_devices(readings, holdings), holdings)
    allocatable: dict[int, dict[str, int]] = {
        zone.id: dict.fromkeys(zone.memory, 0) for zone in readings.hardware.zones if policies.pins_memory
    }
    for block in offer.memory:
        if block.zones and block.zones[0] in allocatable:
            allocatable[block.zones[0]][block.resource] = block.size
    existing = {zone.id for zone in readings.hardware.zones}
    inventory = Inventory(
        hardware=readings.hardware,
        policies=policies,
        allocatable_cpus=offer.cpus,
        memory=zone_memory(allocatable, counted_blocks(holdings), checkpoints.memory),
        devices=devices,
        holdings=holdings,
        dra_zones={name: zone for name, zone in readings.dra_zones.items() if zone in existing},
    )
    half_written = bool(checkpoints.memory and is_half_written(checkpoints.memory))
    warnings = tuple(_warnings(readings, inventory))
    return Reconciled(inventory, holders, half_written, warnings, _contradiction(readings.policies, policies))


def _contradiction(told: Policies, in_force: Policies) -> str:
    """Only the CPU and memory managers show their policies. If one is not as told, the rest may not be either."""
    differences = [
        f"{setting} is {configured}, but the kubelet runs with {actual}"
        for setting, configured, actual in (
            ("cpuManagerPolicy", told.cpu_manager_policy, in_force.cpu_manager_policy),
            ("memoryManagerPolicy", told.memory_manager_policy, in_force.memory_manager_policy),
        )
        if configured != actual
    ]
    if not differences:
        return ""
    return (
        f"in the kubelet's configuration {', and '.join(differences)}, so its topologyManagerPolicy is in doubt too. "
        "Move the kubelet's flags into its file, or read /configz; see --kubelet-config-uri"
    )


def _policies_in_force(readings: Readings) -> Policies:
    """Command-line flags override a configuration file, so what the managers do has the last word."""
    told, offer, files = readings.policies, readings.podresources, readings.checkpoints
    for manager, configured, offered, saved in (
        ("CPU", told.pins_cpus, offer.cpus, files.cpu),
        ("memory", told.pins_memory, offer.memory, files.memory),
    ):
        if configured and not offered and not (saved and saved.policy.lower() == "none"):
            raise UnavailableError(f"the kubelet's {manager} manager is static, but offers nothing yet")
    has_zoned_devices = any(any(zones.values()) for zones in offer.healthy_devices.values())
    can_misalign = len(readings.hardware.zones) > 1 and bool(offer.cpus or offer.memory or has_zoned_devices)
    return replace(
        told,
        topology_manager_policy_assumed=told.topology_manager_policy_assumed and can_misalign,
        unconfirmed=told.unconfirmed and (can_misalign or bool(offer.cpus)),
        cpu_manager_policy="static" if offer.cpus else "none",
        memory_manager_policy="Static" if offer.memory else "None",
        feature_gates=_gates_in_force(told.feature_gates, readings.kubelet_version),
    )


def _gates_in_force(gates: Mapping[str, bool], version: tuple[int, ...]) -> Mapping[str, bool]:
    """Spell out what AllAlpha or AllBeta does to the one gate that changes how pods are pinned."""
    if not gates.keys() & {"AllAlpha", "AllBeta"}:
        return gates
    alpha = gates.get("AllAlpha", False) and version < (1, 37)
    beta = gates.get("AllBeta", False) and (not version or version >= (1, 37))
    return {"PodLevelResourceManagers": alpha or beta, **gates}


def _devices(readings: Readings, holdings: tuple[Holding, ...]) -> list[Device]:
    """The healthy devices, and the others that are held."""
    offer, saved = readings.podresources, readings.checkpoints.devices
    devices = [Device(resource, *each) for resource, zones in offer.healthy_devices.items() for each in zones.items()]
    unhealthy: dict[str, set[str]] = {}
    for holding in holdings:
        for resource, ids in holding.devices.items():
            healthy = offer.healthy_devices.get(resource, {})
            unhealthy.setdefault(resource, set()).update(name for name in ids if name not in healthy)
    for resource, names in unhealthy.items():
        listed, recorded = offer.listed_devices.get(resource, {}), saved.zones.get(resource, {}) if saved else {}
        devices += [Device(resource, name, listed.get(name, recorded.get(name, ())), healthy=False) for name in names]
    # Without a trace of it, a resource whose plugin has ended would pass for one that the kubelet does not check.
    vanished = (saved.resources if saved else frozenset()) - offer.healthy_devices.keys() - unhealthy.keys()
    return devices + [Device(resource, "none", healthy=False, count=0) for resource in vanished]


def _warnings(readings: Readings, inventory: Inventory) -> Iterator[str]:
    if inventory.policies.topology_manager_policy_assumed:
        yield (
            "the kubelet's file names no topologyManagerPolicy, so none is published, though a flag may set another. "
            "Name it in the file, even if it is none, or read /configz; see --kubelet-config-uri"
        )
    elif inventory.policies.unconfirmed:
        yield (
            "the kubelet's command line cannot be seen, and may override its file. So a pod that another policy, scope "
            "or full-pcpus-only would reject is unknown. Read /configz, or run the agent with hostPID"
        )
    zones = {zone.id for zone in inventory.hardware.zones}
    if high := [zone for zone in zones if zone >= MAX_ZONES]:
        yield f"zones {format_cpulist(high)} are left out of the object: the scheduler takes ids below {MAX_ZONES} only"
    astray: dict[tuple[str, int], list[str]] = {}
    for device in inventory.devices:
        for zone in set(device.zones) - zones:
            astray.setdefault((device.resource, zone), []).append(device.id)
    for (resource, zone), ids in sorted(astray.items()):
        yield f"{resource} {some(ids)}: left out, as zone {zone} does not exist"
    if cpus := set(inventory.allocatable_cpus) - inventory.hardware.zone_of_cpus().keys():
        yield f"CPUs {format_cpulist(cpus)} are left out: the kubelet offers them, but they are offline or in no zone"
    if unknown := {zone for block in readings.podresources.memory for zone in block.zones} - zones:
        yield f"the memory of zones {format_cpulist(unknown)} is left out: the kubelet offers it, but sysfs lacks them"

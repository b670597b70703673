"""ResourceSlices: the devices that drivers offer, and each one's zone."""

import re
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from nodetopo.model.base.quantity import Quantity, parse_milli
from nodetopo.model.base.value import Value
from nodetopo.model.dra.capacities import Capacity, CapacityJson, to_capacities
from nodetopo.model.objects.meta import Meta

STANDARD_ZONE = "resource.kubernetes.io/numaNode"

# In order of trust. An attribute without a domain is in its driver's.
_ZONE_ATTRIBUTES = (STANDARD_ZONE, "dra.net/numaNode", "dra.cpu/numaNodeID", "{}/numaNode", "{}/numa")
_PCI_ATTRIBUTES = (
    "resource.kubernetes.io/pciBusID",
    "dra.net/pciAddress",
    "{}/pciAddress",
    "{}/pciAddr",
    "{}/pcieBusID",
)
_PCI_ADDRESS = re.compile(r"(?:0*([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")

TraitKind = Literal["plain", "version", "capacity", "other"]


class Trait(NamedTuple):
    """An attribute or a capacity. Devices share the instances that are equal."""

    name: str  # with its domain
    kind: TraitKind
    value: int | bool | str | tuple[int, ...]  # a capacity in thousandths


class DeviceTaint(Value, frozen=True):
    effect: str = ""
    key: str = ""
    value: str = ""

    @property
    def repels(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")


Counter = tuple[str, int]  # a name that is unique on the node, and an amount in thousandths


class DraDevice(Value, frozen=True):
    driver: str
    pool: str
    name: str
    zone: int | None = None  # by its attributes
    pci_address: str = ""  # as sysfs spells it
    traits: tuple[Trait, ...] = ()
    taints: tuple[DeviceTaint, ...] = ()  # those that keep claims off it
    shared: bool = False  # several claims can hold it at once
    unmodelled: str = ""  # what else decides whether a claim can have it, such as "binding conditions"
    capacities: tuple[Capacity, ...] = ()
    consumes: tuple[Counter, ...] = ()  # a partition takes these from the counters that it shares with others
    slice_name: str = ""
    position: int = 0  # in its slice

    @property
    def id(self) -> str:
        return f"{self.driver}/{self.pool}/{self.name}"

    def attribute(self, name: str) -> Hashable:
        """None if it lacks that one. Values of different types are never equal."""
        found = next((each for each in self.traits if each.name == name and each.kind != "capacity"), None)
        return (found.kind, type(found.value).__name__, found.value) if found else None


class ResourceSlice(Value, frozen=True):
    driver: str
    pool: str
    generation: int
    slice_count: int  # of the pool, at this generation
    node: str  # empty where several nodes reach the devices
    devices: tuple[DraDevice, ...]
    counters: tuple[Counter, ...] = ()

    @property
    def pool_id(self) -> str:
        return f"{self.driver}/{self.pool}"


class DevicePool(Value, frozen=True):
    id: str  # driver/pool
    devices: tuple[DraDevice, ...]
    fault: str = ""  # why it does not count: "incomplete" or "invalid"
    counters: tuple[Counter, ...] = ()


class _Attribute(Value, frozen=True, rename={"whole": "int", "truth": "bool"}):
    whole: int | None = None
    truth: bool | None = None
    string: str | None = None
    version: str | None = None
    ints: tuple[int, ...] = ()


class _Consumption(Value, frozen=True):
    counter_set: str = ""
    counters: dict[str, CapacityJson] = {}


class _CounterSet(Value, frozen=True):
    name: str = ""
    counters: dict[str, CapacityJson] = {}


class _Device(Value, frozen=True):
    name: str
    attributes: dict[str, _Attribute] = {}
    capacity: dict[str, CapacityJson] = {}
    taints: tuple[DeviceTaint, ...] = ()
    consumes_counters: tuple[_Consumption, ...] = ()
    allow_multiple_allocations: bool = False
    binding_conditions: tuple[str, ...] = ()


class _Pool(Value, frozen=True):
    name: str
    resource_slice_count: int
    generation: int = 0


class _Spec(Value, frozen=True):
    driver: str
    pool: _Pool
    node_name: str = ""
    devices: tuple[_Device, ...] | None = None
    shared_counters: tuple[_CounterSet, ...] = ()


class SliceJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec


def to_slice(wire: SliceJson) -> ResourceSlice:
    """A slice in compact form. Raises InputError for a capacity that is no quantity."""
    spec = wire.spec
    driver, pool = sys.intern(spec.driver), sys.intern(spec.pool.name)
    # Until Kubernetes 1.34 a counter set belongs to the slice of its devices. Since then it has a slice of its own.
    scopes = {each.name: wire.metadata.name if spec.devices else "" for each in spec.shared_counters}

    def counters(of_set: str, amounts: Mapping[str, CapacityJson]) -> Iterator[Counter]:
        for name, each in amounts.items():
            yield sys.intern(f"{driver}/{pool}/{scopes.get(of_set, '')}/{of_set}/{name}"), parse_milli(each.value)

    devices = []
    for position, each in enumerate(spec.devices or ()):
        consumes = tuple(one for used in each.consumes_counters for one in counters(used.counter_set, used.counters))
        devices.append(_device(driver, pool, each, consumes, (wire.metadata.name, position)))
    shared = tuple(one for each in spec.shared_counters for one in counters(each.name, each.counters))
    generation, count = spec.pool.generation, spec.pool.resource_slice_count
    return ResourceSlice(driver, pool, generation, count, sys.intern(spec.node_name), tuple(devices), shared)


def pools_of(slices: Iterable[ResourceSlice]) -> list[DevicePool]:
    """Each pool at its highest generation, by id."""
    by_pool: dict[str, list[ResourceSlice]] = {}
    for each in slices:
        by_pool.setdefault(each.pool_id, []).append(each)
    pools = []
    for pool, members in sorted(by_pool.items()):
        highest = max(each.generation for each in members)
        current = [each for each in members if each.generation == highest]
        devices = tuple(sorted((device for each in current for device in each.devices), key=_natural_order))
        if len({device.name for device in devices}) < len(devices):
            pools.append(DevicePool(pool, devices, "invalid"))
        else:
            complete = all(each.slice_count == len(current) for each in current)
            counters = tuple(counter for each in current for counter in each.counters)
            pools.append(DevicePool(pool, devices, "" if complete else "incomplete", counters))
    return pools


def current_devices(slices: Iterable[ResourceSlice]) -> list[DraDevice]:
    """The devices of the complete pools."""
    return [device for pool in pools_of(slices) if not pool.fault for device in pool.devices]


def _natural_order(device: DraDevice) -> tuple[int, str]:
    return len(device.name), device.name


def _device(driver: str, pool: str, wire: _Device, consumes: tuple[Counter, ...], place: tuple[str, int]) -> DraDevice:
    attributes = [_attribute(driver, name, each) for name, each in wire.attributes.items()]
    capacities = [_capacity(driver, name, each.value) for name, each in wire.capacity.items()]
    is_shared = wire.allow_multiple_allocations
    values = {trait.name: trait.value for trait in attributes}
    return DraDevice(
        driver,
        pool,
        sys.intern(wire.name),
        _zone(driver, values),
        _pci_address(driver, values),
        (*attributes, *capacities),
        tuple(taint for taint in wire.taints if taint.repels),
        is_shared,
        "binding conditions"
        if wire.binding_conditions
        else "partitions that are shared" * bool(is_shared and consumes),
        to_capacities(tuple(wire.capacity.items())),
        consumes,
        *place,
    )


def _qualified(driver: str, name: str) -> str:
    return sys.intern(name if "/" in name else f"{driver}/{name}")


@lru_cache(maxsize=1024)
def _attribute(driver: str, name: str, wire: _Attribute) -> Trait:
    name = _qualified(driver, name)
    if wire.version is not None:
        return Trait(name, "version", wire.version)
    plain = next((each for each in (wire.whole, wire.truth, wire.string) if each is not None), None)
    return Trait(name, "other", wire.ints) if plain is None else Trait(name, "plain", plain)


@lru_cache(maxsize=256)
def _capacity(driver: str, name: str, amount: Quantity) -> Trait:
    return Trait(_qualified(driver, name), "capacity", parse_milli(amount))


def _zone(driver: str, values: Mapping[str, object]) -> int | None:
    """A list starts with the device's own zone, and -1 is how the kernel says that it does not know."""
    for name in _ZONE_ATTRIBUTES:
        value = values.get(name.format(driver))
        zone = value[0] if isinstance(value, tuple) and value else value
        if isinstance(zone, str) and re.fullmatch("[0-9]{1,4}", zone):
            return int(zone)
        if type(zone) is int and zone >= 0:
            return zone
    return None


def _pci_address(driver: str, values: Mapping[str, object]) -> str:
    for name in _PCI_ATTRIBUTES:
        if found := _PCI_ADDRESS.fullmatch(str(values.get(name.format(driver))).lower()):
            return sys.intern(f"{found[1] or '0000'}:{found[2]}")
    return ""

"""One node's DRA devices: where they are, and which claims hold them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.dra.claims import ResourceClaim, Result
from nodetopo.model.dra.offers import Want, places
from nodetopo.model.dra.slices import Counter, DevicePool, DraDevice, ResourceSlice, pools_of
from nodetopo.model.objects.pods import Pod


class DeviceCount(NamedTuple):
    total: int
    free: int  # that no claim holds


class Promise(NamedTuple):
    """The claims of a pod that is planned for the node."""

    wants: tuple[Want, ...]
    pod: str = ""  # its UID. It is empty for claims that other pods can share


class NodeDevices(Value, frozen=True, dict=True, gc=True):
    """Sets of devices are masks of their places in `devices`."""

    devices: tuple[DraDevice, ...] = ()  # of the complete pools
    holders: tuple[tuple[ResourceClaim, ...], ...] = ()  # for each device
    faulty_pools: tuple[DevicePool, ...] = ()
    promises: tuple[Promise, ...] = ()
    counters: tuple[Counter, ...] = ()  # that partitions share

    @cached_property
    def held(self) -> int:
        """The devices of which no other claim can have any part."""
        return sum(
            1 << place
            for place, (device, claims) in enumerate(zip(self.devices, self.holders, strict=True))
            if claims and (not device.shared or any(each.consumed is None for each in _results(device, claims)))
        )

    @cached_property
    def has_shared(self) -> bool:
        return any(each.shared for each in self.devices)

    @cached_property
    def counters_left(self) -> Mapping[str, int]:
        left = dict(self.counters)
        for place in places(self.held) if left else ():
            for name, amount in self.devices[place].consumes:
                left[name] = left.get(name, 0) - amount
        return left

    def capacity_left(self, place: int) -> Mapping[str, int]:
        device = self.devices[place]
        left = {each.name: each.value for each in device.capacities}
        for result in _results(device, self.holders[place]):
            for name, amount in result.consumed or ():
                left[name] = left.get(name, 0) - amount
        return left

    def overbooked(self) -> int:
        """The devices that have been given to more claims than they can serve."""
        short, mask = {name for name, left in self.counters_left.items() if left < 0}, 0
        for place, (device, claims) in enumerate(zip(self.devices, self.holders, strict=True)):
            is_twice = len(claims) > 1 and self.held >> place & 1
            is_exhausted = device.shared and min(self.capacity_left(place).values(), default=0) < 0
            if claims and (is_twice or is_exhausted or any(name in short for name, _ in device.consumes)):
                mask |= 1 << place
        return mask

    def mask_of(self, claim: ResourceClaim) -> int:
        ids = claim.allocation.devices if claim.allocation else ()
        return sum(1 << place for place, each in enumerate(self.devices) if each.id in ids)

    def keeping(self, stays: Callable[[ResourceClaim], bool]) -> "NodeDevices":
        """The devices once the other claims have given theirs back."""
        holders = tuple(claims and tuple(filter(stays, claims)) for claims in self.holders)
        return self if holders == self.holders else replace(self, holders=holders)

    def with_zones(self, found: Mapping[str, int]) -> "NodeDevices":
        """Where a device's attributes tell no zone, it gets the one that the agent `found` for its id."""
        if not found or all(each.zone is not None for each in self.devices):
            return self
        devices = (replace(each, zone=found.get(each.id)) if each.zone is None else each for each in self.devices)
        return replace(self, devices=tuple(devices))

    def without(self, pod: Pod) -> "NodeDevices":
        """The devices once the pod is gone. A claim gives its devices back when its last pod goes."""
        if not self.devices:
            return self

        def remaining(claims: tuple[ResourceClaim, ...]) -> Iterator[ResourceClaim]:
            for claim in claims:
                if claim.namespace != pod.namespace or pod.name not in claim.reserved_for:
                    yield claim
                elif others := tuple(name for name in claim.reserved_for if name != pod.name):
                    yield replace(claim, reserved_for=others)

        holders = tuple(claims and tuple(remaining(claims)) for claims in self.holders)
        promises = tuple(each for each in self.promises if each.pod != pod.uid)
        return replace(self, holders=holders, promises=promises)

    def is_used_by(self, pod: Pod) -> bool:
        claims = (claim for claims in self.holders for claim in claims)
        is_holder = any(claim.namespace == pod.namespace and pod.name in claim.reserved_for for claim in claims)
        return is_holder or any(each.pod == pod.uid for each in self.promises)

    def zones(self) -> dict[str, int]:
        """The zone of each device that has one, by its id."""
        return {each.id: each.zone for each in self.devices if each.zone is not None}

    def counts(self) -> dict[int | None, dict[str, DeviceCount]]:
        """The total and free devices by zone and driver. Those whose zone is unknown are under None."""
        table: dict[int | None, dict[str, DeviceCount]] = {}
        for device, holders in zip(self.devices, self.holders, strict=True):
            drivers = table.setdefault(device.zone, {})
            total, free = drivers.get(device.driver, (0, 0))
            drivers[device.driver] = DeviceCount(total + 1, free + (not holders))
        return table


NO_DEVICES = NodeDevices()


def node_devices(slices: Iterable[ResourceSlice], claims: Iterable[ResourceClaim] = ()) -> NodeDevices:
    """From one node's slices. Claims that hold none of its devices are passed over."""
    pools = pools_of(slices)
    devices = tuple(device for pool in pools if not pool.fault for device in pool.devices)
    holders: dict[str, tuple[ResourceClaim, ...]] = {}
    for claim in claims:
        for device in set(claim.allocation.devices) if claim.allocation else ():
            holders[device] = (*holders.get(device, ()), claim)
    held = tuple(holders.get(device.id, ()) for device in devices)
    counters = tuple(counter for pool in pools if not pool.fault for counter in pool.counters)
    return NodeDevices(devices, held, tuple(pool for pool in pools if pool.fault), (), counters)


def _results(device: DraDevice, claims: Iterable[ResourceClaim]) -> Iterator[Result]:
    results = (each for claim in claims if claim.allocation for each in claim.allocation.results)
    return (each for each in results if each.device == device.id)

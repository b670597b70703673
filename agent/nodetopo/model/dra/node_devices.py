"""One node's DRA devices: where they are, and which claims hold them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.dra.claims import ResourceClaim
from nodetopo.model.dra.slices import DevicePool, DraDevice, ResourceSlice, pools_of
from nodetopo.model.objects.pods import Pod


class DeviceCount(NamedTuple):
    total: int
    free: int  # that no claim holds


class Promise(NamedTuple):
    """A request of a pod that is planned for the node. The scheduler will choose among its candidates."""

    candidates: int
    wanted: int
    claim: str  # namespace/name, if pods can share it
    pod: str = ""  # its UID


class NodeDevices(Value, frozen=True):
    """Sets of devices are masks of their places in `devices`."""

    devices: tuple[DraDevice, ...] = ()  # of the complete pools
    holders: tuple[tuple[ResourceClaim, ...], ...] = ()  # for each device
    faulty_pools: tuple[DevicePool, ...] = ()
    promises: tuple[Promise, ...] = ()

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
        promises = tuple(each for each in self.promises if each.claim or each.pod != pod.uid)
        return replace(self, holders=holders, promises=promises)

    def is_used_by(self, pod: Pod) -> bool:
        claims = (claim for claims in self.holders for claim in claims)
        return any(claim.namespace == pod.namespace and pod.name in claim.reserved_for for claim in claims)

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
    return NodeDevices(devices, held, tuple(pool for pool in pools if pool.fault))

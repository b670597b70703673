"""What a kubelet has to give out, and who holds what. The agent reads one; the admission model advances one."""

from collections.abc import Mapping

from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pods import ContainerKind
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.policies import Policies


class Device(Value, frozen=True):
    """A device plugin's device, or a bundle of interchangeable ones, which a container holds whole or not at all."""

    resource: str
    id: str  # as its plugin names it
    zones: tuple[int, ...] = ()  # the ids of the zones that it is attached to
    healthy: bool = True  # as its plugin says
    count: int = 1  # above 1 for a bundle, whose id is made up; 0 marks a plugin's resource that has no device left


class MemoryBlock(Value, frozen=True, order=True):
    resource: str
    size: int  # bytes, over all of its zones together
    zones: tuple[int, ...]  # the ids of the zones that it spans


class Claim(Value, frozen=True):
    """A DRA claim. The kubelet does not align it, so it counts towards no amount."""

    namespace: str
    name: str
    devices: tuple[str, ...] = ()  # driver/pool/device


class Holding(Value, frozen=True):
    """What one container holds. An init container's CPUs and devices may recur in the containers that reuse them."""

    namespace: str
    pod: str
    uid: str  # as the kubelet knows the pod; empty where that is unknown
    container: str  # empty for a pod-level allocation, which contains those of its containers
    kind: ContainerKind = "app"
    cpus: tuple[int, ...] = ()  # its exclusive CPUs
    memory: tuple[MemoryBlock, ...] = ()  # its pinned memory and hugepages
    devices: Mapping[str, tuple[str, ...]] = {}  # ids by resource
    claims: tuple[Claim, ...] = ()  # its DRA claims


class ZoneMemory(Value, frozen=True):
    zone: int  # the zone's id
    allocatable: Amounts  # what the kubelet may pin
    free: Amounts  # what no container holds
    group: tuple[int, ...] = ()  # the zones that its blocks span; empty while it has none


class Inventory(Value, frozen=True):
    hardware: Hardware
    policies: Policies
    allocatable_cpus: tuple[int, ...] = ()  # empty unless the CPU manager pins
    memory: tuple[ZoneMemory, ...] = ()  # empty unless the memory manager pins
    devices: tuple[Device, ...] = ()  # the kubelet tells of an unhealthy one only while a container holds it
    holdings: tuple[Holding, ...] = ()  # of unfinished pods; a container that holds nothing has none
    dra_zones: Mapping[str, int] = {}  # by driver/pool/device, where known; admission takes no notice of them

    def free_cpus(self) -> set[int]:
        return set(self.allocatable_cpus).difference(*(holding.cpus for holding in self.holdings))

    def held_devices(self) -> set[tuple[str, str]]:
        """The resource and id of each device or bundle that some container holds."""
        return {
            (resource, device)
            for holding in self.holdings
            for resource, devices in holding.devices.items()
            for device in devices
        }

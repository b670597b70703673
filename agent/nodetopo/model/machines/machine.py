"""A simulated node before any pod is on it, and the marks that set it apart from real ones."""

from collections import Counter
from collections.abc import Mapping

from nodetopo.model.base.quantity import CPU, STORAGE, Amounts, total
from nodetopo.model.base.value import Value
from nodetopo.model.dra.slices import DraDevice
from nodetopo.model.topology.inventory import Inventory

SIMULATED = "nodetopo.io/simulated"  # a label and a taint
RUN = "nodetopo.io/simulator"  # a label: which run the node belongs to


class Machine(Value, frozen=True):
    name: str
    labels: Mapping[str, str]
    inventory: Inventory  # idle
    reserved: Amounts  # for the system
    max_pods: int
    dra: tuple[DraDevice, ...] = ()
    tainted: bool = True  # so that a real cluster's own pods stay off it

    def node_labels(self) -> dict[str, str]:
        usual = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        return {**usual, **self.labels}

    def capacity(self) -> dict[str, int]:
        hardware = self.inventory.hardware
        devices = Counter(device.resource for device in self.inventory.devices)
        counts = {CPU: 1000 * len(hardware.zone_of_cpus()), "pods": self.max_pods, STORAGE: 1 << 40}
        return total([counts, devices, *(zone.memory for zone in hardware.zones)])

    def allocatable(self) -> dict[str, int]:
        """Hugepages are part of the memory's capacity, but not of what is allocatable."""
        capacity = self.capacity()
        return total([capacity, {key: -each for key, each in self.reserved.items()}, {"memory": -hugepages(capacity)}])


def hugepages(amounts: Amounts) -> int:
    return sum(amount for resource, amount in amounts.items() if resource.startswith("hugepages-"))

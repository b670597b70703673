"""Moves, and which of them a plan had rather make."""

from typing import NamedTuple

from nodetopo.model.base.quantity import CPU, MEMORY, is_extended
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.pinning import asks_of


class Relocation(NamedTuple):
    pod: ClusterPod
    to: str


class Moves(NamedTuple):
    """A way to make room on `node`."""

    node: str
    steps: tuple[Relocation, ...]

    def cost(self) -> tuple[int, int, int]:
        """Fewer moves, and then lower priorities."""
        priorities = [step.pod.priority for step in self.steps]
        return len(priorities), max(priorities, default=0), sum(priorities)


def lost_by_moving(pod: ClusterPod, source: NodeState, destination: NodeState) -> str:
    """What the pod has on its node, and its replacement would not have on a `destination` that admits it."""
    asks, before, after = asks_of(pod.demand), source.inventory, destination.inventory
    if asks.pins_nothing or not (before and after):
        return ""
    if asks.pod.cpus and before.policies.pins_cpus and not after.policies.pins_cpus:
        return "its exclusive CPUs"
    if asks.pod.memory and before.policies.pins_memory and not after.policies.pins_memory:
        return "its pinned memory"
    zones = destination.admission(asks).zones.values()
    is_aligned = bool(zones) and all(len(each) == 1 for each in zones)
    return "its alignment to one zone" if not is_aligned and source.is_aligned(pod) else ""


def size(pod: ClusterPod) -> tuple[int, int, int]:
    """Roughly, how hard the pod is to place."""
    requested = pod.demand.requested
    devices = sum(amount for name, amount in requested.items() if is_extended(name))
    return devices, requested.get(CPU, 0), requested.get(MEMORY, 0)

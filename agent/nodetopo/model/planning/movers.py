"""Which pods a plan may move, and which it had rather move."""

from typing import NamedTuple

from nodetopo.model.base.quantity import CPU, MEMORY, is_extended
from nodetopo.model.placement.cluster_pod import ClusterPod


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


def is_evicted(pod: ClusterPod) -> bool:
    """Whether a drain evicts the pod."""
    return not (pod.static or pod.terminating or pod.controller in ("DaemonSet", "Node"))


def is_recreated(pod: ClusterPod) -> bool:
    """Whether another would take the pod's place, and might go elsewhere."""
    return bool(pod.controller) and is_evicted(pod)


def size(pod: ClusterPod) -> tuple[int, int, int]:
    """Roughly, how hard the pod is to place."""
    requested = pod.demand.requested
    devices = sum(amount for name, amount in requested.items() if is_extended(name))
    return devices, requested.get(CPU, 0), requested.get(MEMORY, 0)

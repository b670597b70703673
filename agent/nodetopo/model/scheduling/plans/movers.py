"""Which pods a plan may move, and which it had rather move."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from nodetopo.model.base.quantity import CPU, MEMORY, is_extended
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.scheduling.cluster_pod import ClusterPod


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


class Budgets:
    """Disruption budgets. A plan does not count on a replacement being Ready in time to give its share back."""

    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self.in_the_way: set[str] = set()  # those that have refused something, as namespace/name
        self._by_namespace = defaultdict[str, list[DisruptionBudget]](list)
        for budget in budgets:
            self._by_namespace[budget.namespace].append(budget)

    def covering(self, pod: ClusterPod) -> list[DisruptionBudget]:
        return [each for each in self._by_namespace.get(pod.namespace, ()) if each.covers(pod.namespace, pod.labels)]

    def allow(self, pods: Iterable[ClusterPod]) -> bool:
        taken = Counter[str]()
        for pod in pods:
            for budget in self.covering(pod):
                name = f"{budget.namespace}/{budget.name}"
                taken[name] += 1
                if taken[name] > budget.allowed:
                    self.in_the_way.add(name)
                    return False
        return True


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

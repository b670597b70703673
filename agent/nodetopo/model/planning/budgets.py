"""Whether disruption budgets let pods go. Preemption and plans share it."""

from collections import Counter
from collections.abc import Iterable

from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.placement.cluster_pod import ClusterPod


class Budgets:
    """The disruption budgets, for one question."""

    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self.in_the_way: set[str] = set()  # those for which `allow` has said no, as namespace/name
        self._by_namespace: dict[str, list[DisruptionBudget]] = {}
        for budget in budgets:
            self._by_namespace.setdefault(budget.namespace, []).append(budget)
        self._covering: dict[str, list[DisruptionBudget]] = {}

    def covering(self, pod: ClusterPod) -> list[DisruptionBudget]:
        if pod.uid not in self._covering:
            self._covering[pod.uid] = [
                budget
                for budget in self._by_namespace.get(pod.namespace, ())
                if not pod.terminating and pod.name not in budget.disrupted and budget.covers(pod.namespace, pod.labels)
            ]
        return self._covering[pod.uid]

    def violations(self, victims: Iterable[ClusterPod]) -> int:
        """How many of the victims break a budget, as the scheduler counts them.

        Unlike an eviction, it ignores a budget with an empty selector, and a pod without labels.
        """
        taken, count = Counter[tuple[str, str]](), 0
        for pod in sorted(victims, key=lambda pod: (-pod.priority, pod.started)):
            budgets = [
                each for each in self.covering(pod) if each.selector and each.selector.requirements and pod.labels
            ]
            taken.update((budget.namespace, budget.name) for budget in budgets)
            count += any(taken[budget.namespace, budget.name] > budget.allowed for budget in budgets)
        return count

    def allow(self, pods: Iterable[ClusterPod]) -> bool:
        """Whether all may go at once: a replacement may not be Ready in time to give its share back."""
        taken = Counter[str]()
        for pod in pods:
            for budget in self.covering(pod):
                name = f"{budget.namespace}/{budget.name}"
                taken[name] += 1
                if taken[name] > budget.allowed:
                    self.in_the_way.add(name)
                    return False
        return True

"""Whether disruption budgets let pods go. Preemption and plans share it."""

from collections import Counter
from collections.abc import Iterable

from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.objects.pods import PENDING
from nodetopo.model.placement.cluster_pod import ClusterPod


class Budgets:
    """The disruption budgets, for one question."""

    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self.in_the_way: set[str] = set()  # those for which `allow` has said no, as namespace/name
        self._by_namespace: dict[str, list[DisruptionBudget]] = {}
        for budget in budgets:
            self._by_namespace.setdefault(budget.namespace, []).append(budget)
        self._covering: dict[str, list[DisruptionBudget]] = {}

    def copy(self) -> "Budgets":
        """The same budgets, with none `in_the_way` yet."""
        return Budgets(budget for budgets in self._by_namespace.values() for budget in budgets)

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

    def charged(self, pod: ClusterPod) -> list[DisruptionBudget]:
        """The budgets that an eviction of the pod must pass. The API server refuses it if there are several."""
        budgets = [] if pod.phase == PENDING else self.covering(pod)
        return [] if len(budgets) == 1 and not pod.ready and budgets[0].evicts_unready else budgets

    def allow(self, pods: Iterable[ClusterPod]) -> bool:
        """Whether all may be evicted at once: a replacement may not be Ready in time to give its share back."""
        taken = Counter[str]()
        for pod in pods:
            budgets = self.charged(pod)
            names = [f"{budget.namespace}/{budget.name}" for budget in budgets]
            taken.update(names)
            if budgets and (budgets[1:] or taken[names[0]] > budgets[0].allowed):
                self.in_the_way.update(names)
                return False
        return True

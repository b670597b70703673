"""A PodDisruptionBudget, reduced to what preemption and plans need."""

from collections.abc import Mapping
from typing import Any

from nodetopo.model.base.selectors import LabelSelector, Selector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class DisruptionBudget(Value, frozen=True):
    namespace: str
    name: str
    selector: Selector | None  # None covers no pod, and an empty one every pod of the namespace
    allowed: int  # evictions
    disrupted: frozenset[str] = frozenset()  # the names of pods that `allowed` has been charged for already
    never_allows: bool = False  # not even once all its pods are Ready
    evicts_unready: bool = False  # a pod that is not Ready may go now, at no charge
    healthy: int = 0  # the Ready pods that `allowed` was computed from

    def covers(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return namespace == self.namespace and self.selector is not None and self.selector.matches(labels)


class _Meta(Meta, frozen=True):
    generation: int = 0


class _Spec(Value, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class _Status(Value, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disrupted_pods: dict[str, Any] | None = None


class DisruptionBudgetJson(Value, frozen=True):
    metadata: _Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def to_budget(budget: DisruptionBudgetJson) -> DisruptionBudget:
    """As for the API server's evictions, a status that is older than the spec allows none."""
    meta, spec, selector, status = budget.metadata, budget.spec, budget.spec.selector, budget.status
    by_spec = spec.max_unavailable in (0, "0%") or spec.min_available == "100%"
    is_current = status.observed_generation >= meta.generation
    return DisruptionBudget(
        meta.namespace,
        meta.name,
        selector.selector() if selector else None,
        max(status.disruptions_allowed, 0) if is_current else 0,
        frozenset(status.disrupted_pods or ()),
        by_spec or 0 < status.expected_pods <= status.desired_healthy,
        spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or 0 < status.desired_healthy <= status.current_healthy,
        status.current_healthy if is_current else 0,
    )

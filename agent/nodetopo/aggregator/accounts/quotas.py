"""The headroom that ResourceQuotas leave a namespace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nodetopo.aggregator.accounts.sums import PodSums
from nodetopo.model.base.quantity import PODS, Amounts
from nodetopo.model.catalog.quotas import Quota, limited_resource


class _Bound(NamedTuple):
    resource: str
    hard: int
    used: int


def allowance(quotas: Iterable[Quota], pod_sums: PodSums) -> tuple[Amounts, Amounts]:
    """For each resource, the least that a quota allows, and the least headroom. `pod_sums` counts pending pods too."""
    allowed: dict[str, int] = {}
    headroom: dict[str, int] = {}
    for quota in quotas:
        for resource, hard, used in () if quota.scoped else _bounds(quota, pod_sums):
            left = max(hard - used, 0)
            allowed[resource] = min(allowed.get(resource, hard), hard)
            headroom[resource] = min(headroom.get(resource, left), left)
    return allowed, headroom


def _bounds(quota: Quota, pod_sums: PodSums) -> Iterator[_Bound]:
    for key, hard in quota.hard.items():
        if resource := limited_resource(key):
            amounts = pod_sums.limits if key.startswith("limits.") else pod_sums.requested
            counted = pod_sums.pods if resource == PODS else amounts.get(resource, 0)
            # The quota's own figure is what admission goes by, but it is absent or zero until its controller has run.
            yield _Bound(resource, hard, quota.used.get(key) or counted)

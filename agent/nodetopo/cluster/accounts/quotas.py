"""ResourceQuotas, and the headroom that they leave a namespace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nodetopo.cluster.accounts.sums import PodSums
from nodetopo.model.base.quantity import CPU, PODS, STORAGE, Amounts, Quantity, is_memory, parse_amount
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_PLAIN_KEYS = {CPU: CPU, STORAGE: STORAGE, PODS: PODS, "count/pods": PODS}


class Quota(Value, frozen=True):
    namespace: str
    name: str
    hard: Amounts  # by the quota's own keys
    used: Amounts
    scoped: bool


class _Scopes(Value, frozen=True):
    match_expressions: list[object] | None = None


class _Spec(Value, frozen=True):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _Scopes = _Scopes()


class _Status(Value, frozen=True):
    used: dict[str, Quantity] = {}


class QuotaJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Bound(NamedTuple):
    resource: str
    hard: int
    used: int


def to_quota(quota: QuotaJson) -> Quota:
    hard, used = (
        {key: parse_amount(limited_resource(key), quantity) for key, quantity in each.items()}
        for each in (quota.spec.hard, quota.status.used)
    )
    scoped = bool(quota.spec.scopes or quota.spec.scope_selector.match_expressions)
    return Quota(quota.metadata.namespace, quota.metadata.name, hard, used, scoped)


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


def limited_resource(key: str) -> str:
    """The resource of pods that a quota's key limits; empty for the other keys, such as those of volumes."""
    kind, _, name = key.partition(".")
    if kind in ("requests", "limits"):
        return "" if name == "storage" else name
    return key if is_memory(key) else _PLAIN_KEYS.get(key, "")

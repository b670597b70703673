"""ResourceQuotas, and the headroom that they leave a namespace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nodetopo.api import documents
from nodetopo.cluster.accounts.sums import PodSums
from nodetopo.model.base.quantity import CPU, PODS, STORAGE, Amounts, Quantity, base_unit, is_memory, parse_amount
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
        {key: parse_amount(_resource(key), quantity) for key, quantity in each.items()}
        for each in (quota.spec.hard, quota.status.used)
    )
    scoped = bool(quota.spec.scopes or quota.spec.scope_selector.match_expressions)
    return Quota(quota.metadata.namespace, quota.metadata.name, hard, used, scoped)


def allowance(quotas: Iterable[Quota], tally: PodSums) -> tuple[Amounts, Amounts]:
    """For each resource, the least that a quota allows, and the least headroom. `tally` has all unfinished pods."""
    allowed: dict[str, int] = {}
    headroom: dict[str, int] = {}
    for quota in quotas:
        for resource, hard, used in () if quota.scoped else _bounds(quota, tally):
            left = max(hard - used, 0)
            allowed[resource] = min(allowed.get(resource, hard), hard)
            headroom[resource] = min(headroom.get(resource, left), left)
    return allowed, headroom


def quota_answer(quota: Quota) -> documents.QuotaDocument:
    hard, used = (
        {key: base_unit(_resource(key), each[key]) for key in sorted(each)} for each in (quota.hard, quota.used)
    )
    return documents.QuotaDocument(quota.name, hard, used, quota.scoped)


def _bounds(quota: Quota, tally: PodSums) -> Iterator[_Bound]:
    for key, hard in quota.hard.items():
        if resource := _resource(key):
            amounts = tally.limits if key.startswith("limits.") else tally.requested
            counted = tally.pods if resource == PODS else amounts.get(resource, 0)
            # The quota's own figure is what admission goes by, but it is absent or zero until its controller has run.
            yield _Bound(resource, hard, quota.used.get(key) or counted)


def _resource(key: str) -> str:
    """The resource of pods that a quota's key limits; empty for the other keys, such as those of volumes."""
    kind, _, name = key.partition(".")
    if kind in ("requests", "limits"):
        return "" if name == "storage" else name
    return key if is_memory(key) else _PLAIN_KEYS.get(key, "")

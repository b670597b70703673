"""ResourceQuotas."""

from nodetopo.model.base.quantity import CPU, PODS, STORAGE, Amounts, Quantity, is_memory, parse_amount
from nodetopo.model.base.selectors import Operator, Requirement, Selector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_PLAIN_KEYS = {CPU: CPU, STORAGE: STORAGE, PODS: PODS, "count/pods": PODS}


class Quota(Value, frozen=True):
    namespace: str
    name: str
    hard: Amounts  # by the quota's own keys
    used: Amounts
    scopes: Selector = Selector()  # over the names of scopes, as if they were labels of a pod or claim

    @property
    def scoped(self) -> bool:
        return bool(self.scopes.requirements)


class _Scope(Value, frozen=True):
    scope_name: str
    operator: Operator
    values: tuple[str, ...] | None = None


class _ScopeSelector(Value, frozen=True):
    match_expressions: tuple[_Scope, ...] | None = None


class _Spec(Value, frozen=True):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _Status(Value, frozen=True):
    used: dict[str, Quantity] = {}


class QuotaJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def to_quota(quota: QuotaJson) -> Quota:
    spec = quota.spec
    hard, used = (
        {key: parse_amount(limited_resource(key), quantity) for key, quantity in each.items()}
        for each in (spec.hard, quota.status.used)
    )
    scopes = (
        *(Requirement(name, "Exists") for name in spec.scopes),
        *(
            Requirement(each.scope_name, each.operator, each.values)
            for each in spec.scope_selector.match_expressions or ()
        ),
    )
    return Quota(quota.metadata.namespace, quota.metadata.name, hard, used, Selector(scopes))


def limited_resource(key: str) -> str:
    """The resource of pods that a quota's key limits; empty for the other keys, such as those of volumes."""
    kind, _, name = key.partition(".")
    if kind in ("requests", "limits"):
        return "" if name == "storage" else name
    return key if is_memory(key) else _PLAIN_KEYS.get(key, "")

"""KWOK's ResourceUsage and ClusterResourceUsage objects, and which of them applies to a container."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

import msgspec

from nodetopo.kube.api import RESOURCE_USAGES
from nodetopo.model.base import quantity
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document
from nodetopo.model.objects.meta import Meta
from nodetopo.simulate.usage.expressions import Expression, Scope
from nodetopo.simulate.usage.values import NANO, Quantity

log = logging.getLogger(__name__)

API_VERSION = RESOURCE_USAGES.api_version
KINDS = ("ResourceUsage", "ClusterResourceUsage")

_LARGEST = (2**63 - 1) * NANO


class _Amount(Value, frozen=True, forbid_unknown_fields=True):
    value: quantity.Quantity | None = None
    expression: str | None = None


class _Entry(Value, frozen=True, forbid_unknown_fields=True):
    containers: tuple[str, ...] | None = None
    usage: dict[str, _Amount] | None = None


class _Selector(Value, frozen=True, forbid_unknown_fields=True):
    match_namespaces: frozenset[str] | None = None
    match_names: frozenset[str] | None = None


class _Spec(Value, frozen=True, forbid_unknown_fields=True):
    selector: _Selector | None = None
    usages: tuple[_Entry, ...] | None = None


class UsageJson(Value, frozen=True):
    metadata: Meta  # with a namespace for a ResourceUsage
    spec: _Spec


def read_usage(document: Document) -> UsageJson:
    """A usage object of one of KINDS, as a file holds it."""
    usage = document.convert(UsageJson)
    if not usage.metadata.name:
        raise document.error(("metadata", "name"), "missing")
    for index, entry in enumerate(usage.spec.usages or ()):
        for resource, amount in (entry.usage or {}).items():
            try:
                Quantity.parse(0 if amount.value is None else amount.value)
            except InputError as error:
                raise document.error(("spec", "usages", index, "usage", resource, "value"), str(error)) from None
    namespace = (usage.metadata.namespace or "default") if document.data["kind"] == "ResourceUsage" else ""
    return msgspec.structs.replace(usage, metadata=Meta(name=usage.metadata.name, namespace=namespace))


_compiled: WeakValueDictionary[str, Expression] = WeakValueDictionary()  # per-pod objects repeat their expressions


class Rate:
    """How much of one resource a container uses."""

    def __init__(self, origin: str, amount: _Amount) -> None:
        self._origin, self._reported = origin, False
        self._fixed = 0
        self._expression: Expression | None = None
        try:
            if amount.value is not None:
                self._fixed = Quantity.parse(amount.value).nano
            elif text := amount.expression:
                self._expression = _compiled[text] = _compiled.get(text) or Expression(text)
        except InputError as error:
            self._report(error)
        self.varies = bool(self._expression and self._expression.varies)

    def evaluate(self, scope: Scope) -> int:
        """A container's usage in billionths of a unit, and never negative."""
        try:
            return min(max(self._expression.evaluate(scope) if self._expression else self._fixed, 0), _LARGEST)
        except InputError as error:
            self._report(error)
            return 0

    def _report(self, error: InputError) -> None:
        if not self._reported:
            self._reported = True
            log.warning("%s counts as zero: %s", self._origin, error)


@dataclass(frozen=True)
class _Rule:
    selector: _Selector
    entries: list[tuple[tuple[str, ...], Mapping[str, Rate]]]

    def selects(self, namespace: str, pod: str) -> bool:
        namespaces, names = self.selector.match_namespaces, self.selector.match_names
        return (not namespaces or namespace in namespaces) and (not names or pod in names)

    def rates(self, container: str) -> Mapping[str, Rate] | None:
        named = (rates for containers, rates in self.entries if container in containers)
        return next(named, next((rates for containers, rates in self.entries if not containers), None))


class UsageRules:
    def __init__(self, objects: Iterable[UsageJson], previous: "UsageRules | None" = None) -> None:
        """Compile the rules, of which earlier ones win. What `previous` had unchanged is not compiled again."""
        known = previous._rules if previous else {}
        self._rules: dict[tuple[str, str], tuple[_Spec, _Rule]] = {}
        for usage in objects:
            key = usage.metadata.namespace, usage.metadata.name
            if key not in self._rules:
                unchanged = key in known and known[key][0] == usage.spec
                self._rules[key] = known[key] if unchanged else (usage.spec, _compile(usage))
        self._cluster_wide = [rule for (namespace, _), (_, rule) in self._rules.items() if not namespace]

    def rates(self, namespace: str, pod: str, container: str) -> Mapping[str, Rate]:
        if own := self._rules.get((namespace, pod)):
            return own[1].rates(container) or {}
        found = (rule.rates(container) for rule in self._cluster_wide if rule.selects(namespace, pod))
        return next((rates for rates in found if rates is not None), {})


def _compile(usage: UsageJson) -> _Rule:
    namespace, name = usage.metadata.namespace, usage.metadata.name
    title = f"ResourceUsage {namespace}/{name}" if namespace else f"ClusterResourceUsage {name}"
    entries: list[tuple[tuple[str, ...], Mapping[str, Rate]]] = [
        (
            entry.containers or (),
            {key: Rate(f"{title}: usages[{index}].usage.{key}", each) for key, each in (entry.usage or {}).items()},
        )
        for index, entry in enumerate(usage.spec.usages or ())
    ]
    return _Rule(usage.spec.selector or _Selector(), entries)

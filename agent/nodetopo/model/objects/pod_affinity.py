"""The rules by which a pod's place depends on other pods: affinity, anti-affinity and topology spread."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import LabelSelector, Operator, Requirement, Selector, check_label_key
from nodetopo.model.base.value import StrictValue, Value

REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))

_Positive = Annotated[int, msgspec.Meta(gt=0)]


class PodFilter(Value, frozen=True):
    """The pods that one term of a pod selects, and the topology key of its domains."""

    topology_key: str
    selector: Selector | None  # None selects no pod
    namespaces: frozenset[str]  # empty with no `namespace_selector` stands for the namespace of the term's pod
    namespace_selector: Selector | None = None

    def in_namespace(self, namespace: str) -> "PodFilter":
        """The filter of a pod of that namespace, with its namespaces spelled out."""
        if self.namespaces or self.namespace_selector:
            return self
        return msgspec.structs.replace(self, namespaces=frozenset([namespace]))

    def __str__(self) -> str:
        return "no pod" if self.selector is None else f"a pod with {self.selector}".removesuffix(" with ")


class AffinityTerm(StrictValue, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_keys(self.topology_key, self.label_selector, self.match_label_keys + self.mismatch_label_keys)

    def filter(self, labels: Mapping[str, str]) -> PodFilter:
        """`labels` are those of a pod that is being created, from which the API server fills in the label keys."""
        return PodFilter(
            self.topology_key,
            _with_keys(self.label_selector, labels, self.match_label_keys, self.mismatch_label_keys),
            frozenset(self.namespaces),
            self.namespace_selector.selector() if self.namespace_selector else None,
        )


class _PreferredTerm(Value, frozen=True, omit_defaults=True):
    namespaces: tuple[str, ...] = ()
    namespace_selector: Any = None


class _Preference(Value, frozen=True):
    pod_affinity_term: _PreferredTerm = _PreferredTerm()


class PodAffinity(StrictValue, frozen=True):
    required: tuple[AffinityTerm, ...] = msgspec.field(default=(), name=REQUIRED)
    preferred: tuple[_Preference, ...] = msgspec.field(default=(), name=PREFERRED)

    @property
    def crosses_namespaces(self) -> bool:
        terms: list[AffinityTerm | _PreferredTerm] = [*self.required, *(e.pod_affinity_term for e in self.preferred)]
        return any(term.namespaces or term.namespace_selector is not None for term in terms)


class SpreadConstraint(StrictValue, frozen=True):
    max_skew: _Positive
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: _Positive = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_keys(self.topology_key, self.label_selector, self.match_label_keys)

    def selector(self, labels: Mapping[str, str]) -> Selector | None:
        """`labels` are those of the constraint's own pod. None selects no pod."""
        return _with_keys(self.label_selector, labels, self.match_label_keys, ())


def _check_keys(topology_key: str, selector: LabelSelector | None, label_keys: Sequence[str]) -> None:
    for key in (topology_key, *label_keys):
        check_label_key(key)
    if label_keys and selector is None:
        raise InputError("matchLabelKeys and mismatchLabelKeys need a labelSelector")


def _with_keys(
    selector: LabelSelector | None, labels: Mapping[str, str], matching: Sequence[str], differing: Sequence[str]
) -> Selector | None:
    if selector is None:
        return None
    keys: dict[Operator, Sequence[str]] = {"In": matching, "NotIn": differing}
    added = (Requirement(key, operator, (labels[key],)) for operator in keys for key in keys[operator] if key in labels)
    return Selector(tuple(dict.fromkeys((*selector.selector().requirements, *added))))

"""Label selectors, as kubectl's `-l` text and as API objects, and the requirements of node affinity."""

import re
from collections.abc import Mapping
from typing import Literal

from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.value import StrictValue, Value

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}", re.ASCII)
_VALUE = re.compile(rf"(?:{_NAME})?", re.ASCII)
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_WORD = r"[^\s!=<>(),]"
_TERM = re.compile(
    rf"\s*+(?:!\s*+(?P<absent>{_WORD}++)|(?P<key>{_WORD}++)\s*+"
    rf"(?:(?P<sign>==?|!=|<|>)\s*+(?P<value>{_WORD}*+)|(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\))?)"
    r"\s*+(?:,(?!\s*+\Z)|\Z)"
)
_OPERATORS: dict[str, Operator] = {
    "": "Exists",
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


class Requirement(Value, frozen=True, forbid_unknown_fields=True):
    """An entry of `matchExpressions`. One that Kubernetes would refuse raises InputError, also while it is decoded."""

    key: str
    operator: Operator
    values: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check_label_key(self.key)
        values = self.values or ()
        if self.operator in ("In", "NotIn") and not values:
            raise InputError(f"the operator {self.operator} needs at least one value")
        if self.operator in ("Exists", "DoesNotExist") and values:
            raise InputError(f"the operator {self.operator} takes no values")
        if self.operator in ("Gt", "Lt") and (len(values) != 1 or _integer(values[0]) is None):
            raise InputError(f"the operator {self.operator} needs one whole number")

    def matches(self, labels: Mapping[str, str]) -> bool:
        value, values = labels.get(self.key), self.values or ()
        if self.operator in ("In", "NotIn"):
            return (value in values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        number, bound = _integer(value or ""), int(values[0])
        return number is not None and (number > bound if self.operator == "Gt" else number < bound)

    def __str__(self) -> str:
        values = self.values or ()
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(values) == 1:
            return self.key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator] + values[0]
        return f"{self.key} {self.operator.lower()} ({','.join(values)})"


class Selector(Value, frozen=True):
    """All of its requirements must hold, so an empty one matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


class LabelSelector(StrictValue, frozen=True):
    """A selector as API objects hold it."""

    match_labels: Mapping[str, str] | None = None
    match_expressions: tuple[Requirement, ...] | None = None

    def __post_init__(self) -> None:
        _check_values(self.selector())

    def selector(self) -> Selector:
        equal = (Requirement(key, "In", (value,)) for key, value in (self.match_labels or {}).items())
        return Selector((*equal, *(self.match_expressions or ())))


def check_label_key(key: str) -> None:
    if not _KEY.fullmatch(key):
        raise InputError(f"{quoted(key)} is not a label key")


def parse_selector(text: str) -> Selector:
    """Text such as `pool=gpu,zone in (a,b),!spot`."""
    requirements, position = [], len(text) - len(text.lstrip())
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise InputError(
                f"cannot read the label selector at {quoted(text[position:])}; "
                "write terms such as a=b, a!=b, a in (b,c), a notin (b), a or !a, with commas between"
            )
        requirements.append(_requirement(term))
        position = term.end()
    selector = Selector(tuple(requirements))
    _check_values(selector)
    return selector


def _requirement(term: re.Match[str]) -> Requirement:
    if term["absent"]:
        return Requirement(term["absent"], "DoesNotExist")
    operator = term["sign"] or term["word"] or ""
    listed = term["value"] if term["sign"] else term["values"]
    values = tuple(value.strip() for value in listed.split(",")) if operator else None
    return Requirement(term["key"], _OPERATORS[operator], values)


def _check_values(selector: Selector) -> None:
    """Not a rule of Requirement itself: `matchFields` compares node names, which may be longer."""
    for requirement in selector.requirements:
        for value in requirement.values or ():
            if not _VALUE.fullmatch(value):
                raise InputError(f"{quoted(value)} is not a label value")


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None

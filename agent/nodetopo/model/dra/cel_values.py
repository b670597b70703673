"""A device, and Kubernetes' functions on it, as CEL sees them."""

import operator
import re
from collections.abc import Callable, Iterator, KeysView, Mapping
from dataclasses import dataclass
from typing import Any

from celpy import celtypes
from celpy.evaluation import base_functions, operator_in

from nodetopo.model.base.quantity import parse_milli
from nodetopo.model.dra.slices import DraDevice, Trait

EVERYTHING = ""  # among the names that an expression has read

_LONGEST_SUM = 1024
_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
_NUMBER = "0|[1-9][0-9]*"
_SEMVER = re.compile(rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")


@dataclass(frozen=True)
class _Ordered:
    """Kubernetes compares these by methods, not by operators."""

    rank: tuple[Any, ...]


class _Quantity(_Ordered):
    pass


class _Version(_Ordered):
    pass


class _Watched(celtypes.MapType):
    """A map that notes in `read` which names an expression's result may depend on."""

    def __init__(self, read: set[str], domain: str | None) -> None:
        """Without a domain, it is the map of domains, where one that is absent reads as empty."""
        super().__init__()
        self._read, self._domain = read, domain

    def __getitem__(self, key: Any) -> Any:
        if self._domain is None:
            return dict.get(self, key, _Watched(self._read, key))
        self._read.add(f"{self._domain}/{key}")
        return super().__getitem__(key)

    def has(self, key: Any) -> bool:
        self._read.add(EVERYTHING if self._domain is None else f"{self._domain}/{key}")
        return dict.__contains__(self, key)

    def __iter__(self) -> Iterator[Any]:
        self._read.add(EVERYTHING)
        return super().__iter__()

    def __len__(self) -> int:
        self._read.add(EVERYTHING)
        return super().__len__()

    def keys(self) -> KeysView[Any]:  # type: ignore[override]
        self._read.add(EVERYTHING)
        return super().keys()


def device_variable(device: DraDevice, read: set[str]) -> celtypes.MapType:
    attributes, capacity = _Watched(read, None), _Watched(read, None)
    for trait in device.traits:
        domain, _, name = map(celtypes.StringType, trait.name.partition("/"))
        domains: Any = capacity if trait.kind == "capacity" else attributes
        domains.setdefault(domain, _Watched(read, domain))[name] = _value(trait)
    fields = {
        "driver": celtypes.StringType(device.driver),
        "allowMultipleAllocations": celtypes.BoolType(device.shared),
        "attributes": attributes,
        "capacity": capacity,
    }
    return celtypes.MapType({celtypes.StringType(name): value for name, value in fields.items()})


def _value(trait: Trait) -> Any:
    match trait.kind, trait.value:
        case "capacity", milli:
            return _Quantity((milli,))
        case "version", str(text):
            return _version(text)
        case _, bool(truth):
            return celtypes.BoolType(truth)
        case _, int(whole):
            return celtypes.IntType(whole)
        case _, str(text):
            return celtypes.StringType(text)
        case _, (*wholes,) if wholes:
            return celtypes.ListType(map(celtypes.IntType, wholes))
    raise ValueError(f"the attribute {trait.name} is of an unknown type")


def _version(text: str) -> _Version:
    if not (found := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text} is not a version such as 1.2.3")
    early = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in (found[4] or "").split(".")]
    return _Version((int(found[1]), int(found[2]), int(found[3]), not found[4], *early))


def _compare(one: _Ordered, other: _Ordered) -> int:
    if type(one) is not type(other):
        raise TypeError
    return (one.rank > other.rank) - (one.rank < other.rank)


def _add(one: Any, other: Any) -> Any:
    """Bounded, as each of a few nested bindings could double a string."""
    total = one + other
    if isinstance(total, str | bytes | list) and len(total) > _LONGEST_SUM:
        raise OverflowError("a sum is too long")
    return total


def _is_in(item: Any, container: Any) -> Any:
    if isinstance(container, _Watched) and isinstance(item, str):
        return celtypes.BoolType(container.has(item))
    return operator_in(item, container)


def _ordering(compare: Callable[[Any, Any], bool], usual: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """CEL orders false before true, which the library does not."""

    def ordered(one: Any, other: Any) -> Any:
        if isinstance(one, celtypes.BoolType) and isinstance(other, celtypes.BoolType):
            return celtypes.BoolType(compare(bool(one), bool(other)))
        return usual(one, other)

    return ordered


def _ascii(change: Callable[[bytes], bytes]) -> Callable[[str], celtypes.StringType]:
    return lambda text: celtypes.StringType(change(text.encode()).decode())


FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "_+_": _add,
    "_in_": _is_in,
    **{name: _ordering(compare, base_functions[name]) for name, compare in _ORDERINGS.items()},
    "quantity": lambda text: _Quantity((parse_milli(str(text)),)),
    "semver": _version,
    "compareTo": lambda one, other: celtypes.IntType(_compare(one, other)),
    "isGreaterThan": lambda one, other: celtypes.BoolType(_compare(one, other) > 0),
    "isLessThan": lambda one, other: celtypes.BoolType(_compare(one, other) < 0),
    "major": lambda version: celtypes.IntType(version.rank[0]),
    "minor": lambda version: celtypes.IntType(version.rank[1]),
    "patch": lambda version: celtypes.IntType(version.rank[2]),
    "lowerAscii": _ascii(bytes.lower),
    "upperAscii": _ascii(bytes.upper),
    "fieldOr": lambda domain, name, default: domain[name] if domain.has(name) else default,
}

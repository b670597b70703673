"""Kubernetes objects and quantities as CEL sees them under KWOK, where they are Go structs."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from celpy import celtypes
from celpy.adapter import json_to_cel

from nodetopo.model.base import quantity

NANO = 10**9
_NANO_PER_MILLI = 10**6


@dataclass(frozen=True, order=True)
class Quantity:
    nano: int

    @classmethod
    def parse(cls, text: quantity.Quantity) -> "Quantity":
        """Usage is finer than a request: the metrics API writes CPU as 1500000n."""
        milli = quantity.parse_milli(text)
        if abs(milli) > NANO:  # scaling it up could pass the largest quantity
            return cls(milli * _NANO_PER_MILLI)
        scaled = re.sub(r"[\d.]+", lambda digits: f"{Decimal(digits[0]) * _NANO_PER_MILLI:f}", str(text), count=1)
        return cls(quantity.parse_milli(scaled))

    def __add__(self, other: object) -> "Quantity":
        return Quantity(self.nano + other.nano) if isinstance(other, Quantity) else NotImplemented

    def __sub__(self, other: object) -> "Quantity":
        return Quantity(self.nano - other.nano) if isinstance(other, Quantity) else NotImplemented

    def __neg__(self) -> "Quantity":
        return Quantity(-self.nano)

    def __mul__(self, other: object) -> "Quantity":
        return self._scaled(_factor(other))

    def __truediv__(self, other: object) -> "Quantity":
        return self._scaled(1 / _factor(other))

    def _scaled(self, factor: Fraction) -> "Quantity":
        """KWOK truncates a product to thousandths."""
        return Quantity(math.trunc(self.nano * factor / _NANO_PER_MILLI) * _NANO_PER_MILLI)


def _factor(number: object) -> Fraction:
    if isinstance(number, celtypes.BoolType) or not isinstance(number, int | float):
        raise TypeError("a quantity is scaled by a number")
    # By way of its digits, so that 1 * 0.3 is not truncated to 299m.
    return Fraction(repr(float(number))) if isinstance(number, float) else Fraction(int(number))


class _ResourceList(celtypes.MapType):
    def __getitem__(self, key: Any) -> Any:
        return Quantity.parse(dict.get(self, key, 0))  # type: ignore[arg-type]


class Struct(celtypes.MapType):
    """A decoded JSON object, converted only as far as an expression looks into it."""

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            return _OMITTED[key]
        return _convert(key, dict.__getitem__(self, key))


_RESOURCE_LISTS = ("requests", "limits", "capacity", "allocatable", "overhead", "allocatedResources")
_TEXT_MAPS = ("annotations", "labels", "nodeSelector")
_TIMES = re.compile(r".*(Timestamp|Time|At)")
_ZEROES: list[tuple[Any, tuple[str, ...]]] = [
    (_ResourceList(), _RESOURCE_LISTS),
    (celtypes.MapType(), _TEXT_MAPS),
    (Struct(), ("spec", "status", "resources", "nodeInfo")),
    (celtypes.ListType(), ("ownerReferences", "finalizers", "taints", "addresses", "conditions", "containerStatuses")),
    (celtypes.ListType(), ("initContainers", "tolerations", "volumes", "command", "args", "env", "ports")),
    (celtypes.StringType(""), ("namespace", "generateName", "priorityClassName", "serviceAccountName", "value")),
    (celtypes.StringType(""), ("phase", "qosClass", "podIP", "hostIP", "hostname", "providerID", "podCIDR")),
    (celtypes.BoolType(False), ("hostNetwork", "unschedulable")),
]
_OMITTED = {field: zero for zero, fields in _ZEROES for field in fields}  # JSON leaves out what Go holds as empty


def is_omitted(value: object) -> bool:
    return any(value is zero for zero, _ in _ZEROES)


def _convert(field: str, value: Any) -> Any:
    if isinstance(value, list):
        return celtypes.ListType(_convert(field, each) for each in value)
    if isinstance(value, dict) and field not in _TEXT_MAPS:
        return _ResourceList(_keyed(value)) if field in _RESOURCE_LISTS else to_struct(value)
    if isinstance(value, str) and _TIMES.fullmatch(field):
        return celtypes.TimestampType(value)
    return json_to_cel(value)


def to_struct(decoded: Mapping[str, Any]) -> Struct:
    return Struct(_keyed(decoded))


def _keyed(decoded: Mapping[str, Any]) -> dict[Any, Any]:
    return {celtypes.StringType(key): each for key, each in decoded.items()}

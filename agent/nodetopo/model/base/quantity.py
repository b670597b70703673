"""Kubernetes quantities. Inside nodetopo an amount is an integer: millicores for CPU, else bytes or units."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from nodetopo.model.base.errors import InputError, quoted

Amounts = Mapping[str, int]
Quantity = str | int | float

CPU, MEMORY, STORAGE = "cpu", "memory", "ephemeral-storage"
PODS = "pods"  # a node's limit on their number

_LARGEST = (2**63 - 1) * 1000  # Kubernetes caps quantities here
_LONGEST = 200
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SYNTAX = re.compile(r"([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+)|([KMGTPE]i|[numkMGTPE])?)", re.ASCII)


def parse_milli(quantity: Quantity) -> int:
    """Thousandths of a unit, rounded away from zero as the API server does."""
    text = str(quantity).strip()
    if len(text) > _LONGEST or (milli := _milli(text)) is None:
        raise InputError(f"{quoted(quantity)} is not a quantity such as 500m, 2 or 4Gi")
    return milli


@lru_cache(maxsize=4096)
def _milli(text: str) -> int | None:
    if not (match := _SYNTAX.fullmatch(text)):
        return None
    sign, whole, fraction, exponent, suffix = match.groups("")
    digits = int(whole + fraction) * _BINARY.get(suffix, 1)
    power = (int(exponent) if exponent else _DECIMAL.get(suffix, 0)) + 3 - len(fraction)
    power = max(-2 * _LONGEST, min(power, _LONGEST))  # the result is the same beyond these, only slower
    milli: int = min(digits * 10**power if power >= 0 else -(-digits // 10**-power), _LARGEST)
    return -milli if sign == "-" else milli


def from_milli(resource: str, milli: int) -> int:
    return milli if resource == CPU else -(-milli // 1000)


def parse_amount(resource: str, quantity: Quantity) -> int:
    return from_milli(resource, parse_milli(quantity))


def parse_amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: parse_amount(resource, quantity) for resource, quantity in quantities.items()}


def format_quantity(resource: str, amount: int) -> str:
    """The exact amount in Kubernetes' notation."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and is_memory(resource):
        for suffix, size in reversed(_BINARY.items()):
            if amount % size == 0:
                return f"{amount // size}{suffix}"
    return str(amount)


def base_unit(resource: str, amount: int) -> int | float:
    """An amount as JSON and metrics give it: cores for CPU, else unchanged."""
    if resource != CPU:
        return amount
    return amount / 1000 if amount % 1000 else amount // 1000


def base_units(amounts: Amounts) -> dict[str, int | float]:
    return {resource: base_unit(resource, amounts[resource]) for resource in sorted(amounts)}


def total(parts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        for resource, amount in part.items():
            result[resource] = result.get(resource, 0) + amount
    return result


def greatest(parts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        for resource, amount in part.items():
            result[resource] = max(result.get(resource, amount), amount)
    return result


def is_memory(resource: str) -> bool:
    """Whether the kubelet's memory manager handles the resource."""
    return resource == MEMORY or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource

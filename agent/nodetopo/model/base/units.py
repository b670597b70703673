"""Amounts, times and lists as people read them. The numbers are rounded; -o json has the exact ones."""

from collections.abc import Sequence
from functools import lru_cache

from nodetopo.model.base.quantity import CPU, MEMORY, is_memory

UNKNOWN = "-"

_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SPANS = ((86400, "d"), (3600, "h"), (60, "m"))


@lru_cache(maxsize=4096)  # a table's columns repeat themselves
def amount(resource: str, value: float | None) -> str:
    """A quantity such as 250m, 1.5 or 62.3Gi, from cores, bytes or units as the JSON has them."""
    if value is None:
        return UNKNOWN
    if resource == CPU:
        return f"{round(value * 1000) or 1}m" if 0 < abs(value) < 0.9995 else _rounded(value)
    if not (is_memory(resource) or resource.endswith("storage")):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    power = 0
    while abs(value) >= 1023.5 and power < len(_BINARY) - 1:
        value, power = value / 1024, power + 1
    return _rounded(value) + _BINARY[power]


def resource_order(resource: str) -> tuple[bool, bool, bool, str]:
    """A sort key: CPU, memory, hugepages, then the rest."""
    return resource != CPU, resource != MEMORY, not is_memory(resource), resource


def duration(seconds: float) -> str:
    """A span of time in the largest unit that gives at least two, as kubectl's ages do."""
    return next((f"{int(seconds // span)}{unit}" for span, unit in _SPANS if seconds >= 2 * span), f"{int(seconds)}s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def _rounded(value: float) -> str:
    """A number with three significant digits, but every digit before the point."""
    decimals = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
    text = f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text

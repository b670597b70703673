"""Amounts, times and lists as people read them. The numbers are rounded; -o json has the exact ones."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from nodetopo.model.base.quantity import CPU, MEMORY, is_memory

UNKNOWN = "-"

_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_UNIT_STARTS = tuple(1023.5 * 1024**power for power in range(len(_BINARY) - 1))  # what would round to 1024
_SPANS = ((86400, "d"), (3600, "h"), (60, "m"))


def amount(resource: str, value: float | None) -> str:
    """A quantity such as 250m, 1.5 or 62.3Gi, from cores, bytes or units as the JSON has them."""
    if value is None:
        return UNKNOWN
    if resource == CPU:
        return f"{round(value * 1000) or 1}m" if 0 < abs(value) < 0.9995 else _rounded(value)
    if not (resource == MEMORY or is_memory(resource) or resource.endswith("storage")):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    power = bisect_right(_UNIT_STARTS, abs(value))
    return _rounded(value / (1 << 10 * power)) + _BINARY[power]


def amounts(values: Mapping[str, float]) -> str:
    """Such as "cpu 4, memory 8Gi"."""
    return ", ".join(f"{resource} {amount(resource, value)}" for resource, value in values.items())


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
    size = abs(value)
    return f"{value:.0f}" if size >= 100 else f"{value if size >= 1 else round(value, 2):.3g}"

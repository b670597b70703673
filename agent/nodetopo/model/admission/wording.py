"""Amounts and lists in a sentence."""

from collections.abc import Sequence
from functools import lru_cache

from nodetopo.model.base.cpuset import members_of
from nodetopo.model.base.quantity import CPU, format_quantity, is_memory
from nodetopo.model.topology.hardware import zone_name


@lru_cache(maxsize=1024)
def amount_of(resource: str, amount: int, *, round_up: bool = False) -> str:
    """Such as "10 CPUs", "1.5Gi memory" or "no example.com/gpu". Round needs up, so that they never look met."""
    if resource == CPU:
        return (
            "1 CPU" if amount == 1000 else f"{f'{amount / 1000:.3f}'.rstrip('0').rstrip('.') if amount else 'no'} CPUs"
        )
    if not amount:
        return f"no {resource}"
    size = _size(amount, round_up) if is_memory(resource) or resource.endswith("storage") else amount
    return f"{size} {resource}"


def listed(parts: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)


@lru_cache(maxsize=256)
def zone_names(zones: int) -> str:
    return listed([zone_name(zone) for zone in members_of(zones)])


def _size(amount: int, round_up: bool) -> str:
    if len(exact := format_quantity("memory", amount)) <= len("999Mi"):
        return exact
    power = min((amount.bit_length() - 1) // 10, 6)
    hundredths = -(-100 * amount // 1024**power) if round_up else 100 * amount // 1024**power
    return f"{hundredths / 100:g}{' KMGTPE'[power]}i" if power else exact

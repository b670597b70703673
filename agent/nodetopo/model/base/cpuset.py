"""The kernel's notations for a set of CPUs or NUMA nodes."""

import re
from collections.abc import Iterable
from functools import lru_cache

from nodetopo.model.base.errors import InputError, quoted

_MOST_CPUS = 65536
_SPAN = re.compile(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", re.ASCII)
_MASK = re.compile(r"[0-9a-fA-F]+(,[0-9a-fA-F]{8})*")


@lru_cache(maxsize=512)
def parse_cpulist(text: str) -> frozenset[int]:
    """Read a list such as "0-3,8"."""
    bits = 0
    for part in text.split(",") if text.strip() else ():
        span = _SPAN.fullmatch(part)
        low, high = (int(span[1]), int(span[2] or span[1])) if span else (1, 0)
        if not low <= high < _MOST_CPUS:
            raise InputError(f"{quoted(text)} is not a CPU list such as 0-3,8")
        bits |= (2 << high) - (1 << low)
    return frozenset(members_of(bits))


def parse_cpumap(text: str) -> frozenset[int]:
    """Read a mask such as "ff,00000000"."""
    if not _MASK.fullmatch(text.strip()):
        raise InputError(f"{quoted(text)} is not a CPU mask such as ff,00000000")
    return frozenset(members_of(int(text.replace(",", ""), 16)))


def format_cpulist(ids: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for member in sorted(set(ids)):
        if spans and spans[-1][1] == member - 1:
            spans[-1][1] = member
        else:
            spans.append([member, member])
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in spans)


def members_of(bits: int) -> tuple[int, ...]:
    """The positions of the bits that are set."""
    members = []
    while bits:
        lowest = bits & -bits
        members.append(lowest.bit_length() - 1)
        bits ^= lowest
    return tuple(members)

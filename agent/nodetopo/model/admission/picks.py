"""The kubelet's free choice among devices that suit it equally: it walks a Go map, or asks the plugin."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple


class Pick(NamedTuple):
    way: int
    is_last: bool
    matters: bool  # a later container's zones are chosen from what it leaves


class Picks:
    """One run follows `script`, which numbers the way to go at each choice, and takes the first way after its end."""

    def __init__(self, script: Sequence[int] = ()) -> None:
        self._script = script
        self.made: list[Pick] = []

    def pick(self, sizes: Sequence[int], count: int, *, matters: bool) -> tuple[int, ...]:
        """How many to take from each heap."""
        way = self._script[len(self.made)] if len(self.made) < len(self._script) else 0
        shares, *later = islice(_shares(sizes, count), way, way + 2)
        self.made.append(Pick(way, not later, matters))
        return shares

    def next(self, *, every: bool) -> "Picks | None":
        """The run after this one; unless `every`, the next that differs in a pick that matters."""
        for index, pick in reversed(list(enumerate(self.made))):
            if not pick.is_last and (every or pick.matters):
                return Picks([*(earlier.way for earlier in self.made[:index]), pick.way + 1])
        return None


def _shares(sizes: Sequence[int], count: int) -> Iterator[tuple[int, ...]]:
    """Each way to take `count` from heaps of these sizes, from the first heaps first."""
    if not sizes:
        yield ()
        return
    for share in range(min(sizes[0], count), max(count - sum(sizes[1:]), 0) - 1, -1):
        for rest in _shares(sizes[1:], count - share):
            yield share, *rest

"""What the model cannot foresee in one admission, such as the kubelet's free pick among equal devices."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple, TypeVar

_Way = TypeVar("_Way")


class Reach(IntEnum):
    """Whose admission a pick can change."""

    NOBODY = 0
    LATER_PODS = 1
    THIS_POD = 2


class Subject(NamedTuple):
    """What is picked, in the words of a verdict."""

    doubt: str  # the cause, where the verdict depends on the pick
    caveat: str  # where only the zones do; empty if they cannot
    too_many: str


DEVICES = Subject(
    "it depends on which devices the kubelet happens to pick",
    "the zones may differ, because the kubelet is free to pick other devices",
    "the kubelet can pick its devices in too many ways to try them all",
)


class Pick(NamedTuple):
    way: int
    is_last: bool
    reach: Reach
    subject: Subject


class Picks:
    """One run follows `script`, which has the alternative to take at each pick. After that it takes the first."""

    __slots__ = ("_script", "made")

    def __init__(self, script: Sequence[int] = ()) -> None:
        self._script = script
        self.made: list[Pick] = []

    def one_of(self, ways: Iterator[_Way], reach: Reach, subject: Subject) -> _Way:
        way = self._script[len(self.made)] if len(self.made) < len(self._script) else 0
        chosen, *later = islice(ways, way, way + 2)
        self.made.append(Pick(way, not later, reach, subject))
        return chosen

    def shares(self, sizes: Sequence[int], count: int, reach: Reach, subject: Subject) -> Sequence[int]:
        """How many to take from each heap, to have `count` or else all."""
        if len(sizes) > 1 and sum(sizes) > count:
            return self.one_of(_shares(sizes, count), reach, subject)
        return [min(size, count) for size in sizes]

    def departure(self) -> Subject:
        """The subject of the first pick in which this run differs from the previous one."""
        return self.made[len(self._script) - 1].subject

    def next(self, reach: Reach) -> "Picks | None":
        """The next run that differs in a pick of at least that reach."""
        for index in reversed(range(len(self.made))):
            if not (pick := self.made[index]).is_last and pick.reach >= reach:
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

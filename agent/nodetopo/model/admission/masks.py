"""Sets of zones or CPUs as bit masks, and the search for the best set of zones.

The kubelet lists every set of zones for every resource and tries every combination, which is hopeless from about ten
zones on. Here a resource describes its sets by what they must cover, and one branch-and-bound search finds the set that
the kubelet would.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from nodetopo.model.admission.verdict import UnknownError
from nodetopo.model.base.cpuset import members_of

HIGHEST_ZONE = 63  # the kubelet's masks have 64 bits

_MOST_IDS = 65536
_MOST_STEPS = 5_000

Distances = tuple[tuple[int, ...], ...]  # between zones, which are numbered from 0


def mask_of(members: Iterable[int]) -> int:
    mask = 0
    for member in members:
        if not 0 <= member < _MOST_IDS:
            raise UnknownError(f"the node reports a CPU or zone with the id {member}")
        mask |= 1 << member
    return mask


zone_ids = lru_cache(maxsize=1024)(members_of)


@lru_cache(maxsize=1024)
def each_zone(zones: int) -> tuple[int, ...]:
    """The mask of each zone in the set, from the lowest."""
    return tuple(1 << zone for zone in members_of(zones))


class Cover(NamedTuple):
    """A set of zones must touch supplies that add up to `amount`."""

    supplies: tuple[tuple[int, int], ...]  # the zones that each is attached to, and its size
    amount: int

    def spare(self, zones: int) -> int:
        return sum([supply for attached, supply in self.supplies if attached & zones]) - self.amount

    def losses(self, zones: int, among: int) -> dict[int, int]:
        """What `zones` would lose without each single zone of `among`."""
        losses: dict[int, int] = {}
        for attached, supply in self.supplies:
            if (last := attached & zones) & among and last.bit_count() == 1:
                losses[last] = losses.get(last, 0) + supply
        return losses

    def most_dropped(self, zones: int, among: int) -> int:
        """No more than this many zones of `among` can leave `zones`."""
        lost = [*accumulate(sorted(self.losses(zones, among).values()))]
        return among.bit_count() - len(lost) + bisect_right(lost, self.spare(zones))


def cover(supplies: Iterable[tuple[int, int]], amount: int) -> Cover:
    """Each supply is capped at the amount. Nodes with plenty then have equal covers, and share cached answers."""
    amount = max(amount, 0)
    return Cover(tuple([(zones, size if size < amount else amount) for zones, size in supplies if size > 0]), amount)


def touching(masks: Collection[int]) -> Cover:
    """Met by the sets that touch each of `masks`."""
    return Cover(tuple([(zones, 1) for zones in masks]), len(masks))


@lru_cache(maxsize=1024)
def containing(zones: int) -> Cover:
    return touching(each_zone(zones))


class Family(NamedTuple):
    """Every subset of `zones` that meets all the covers."""

    zones: int
    covers: tuple[Cover, ...]

    def has(self, zones: int) -> bool:
        for supplies, amount in self.covers:
            lacking = amount
            for attached, supply in supplies:
                if attached & zones:
                    lacking -= supply
            if lacking > 0:
                return False
        return bool(zones)

    def supplying(self) -> int:
        return reduce(or_, (zones for each in self.covers for zones, supply in each.supplies if supply), 0)

    def dispensable(self, zones: int, among: int) -> int:
        """The zones of `among` that `zones` could each do without."""
        for each in self.covers:
            spare = each.spare(zones)
            among &= ~sum(zone for zone, lost in each.losses(zones, among).items() if lost > spare)
        return among


@lru_cache(maxsize=1024)
def narrowest(family: Family) -> int:
    """The lowest of the family's sets with the fewest zones, or 0."""
    if not family.has(family.zones):
        return 0
    if single := next(filter(family.has, each_zone(family.zones)), 0):
        return single
    widths = range(2, family.zones.bit_count())
    return next(filter(None, (best_overlap([family], width) for width in widths)), family.zones)


def rank(zones: int, distances: Distances | None) -> tuple[int, int]:
    """The kubelet's order among sets of one width."""
    members = members_of(zones) if distances else ()
    return sum(distances[one][other] for one in members for other in members) if distances else 0, zones


def best_overlap(families: Sequence[Family], width: int, distances: Distances | None = None) -> int:
    """The best set of `width` zones that is the intersection of one set from each family, or 0."""
    common = -1
    for family in families:
        common &= family.zones
    if common.bit_count() < width or not all(family.has(family.zones) for family in families):
        return 0
    search = _Search(families, common, width, distances)
    search.visit(common, 0, search.whole)
    return search.best[1] if search.best else 0


_Sets = tuple[int, ...]  # one from each family


class _Search:
    """From the highest zone down, each is either dropped from some family's set, or kept in the intersection."""

    def __init__(self, families: Sequence[Family], common: int, width: int, distances: Distances | None) -> None:
        self.best: tuple[int, int] | None = None
        self.whole = tuple(family.zones for family in families)
        self._families, self._common, self._width, self._distances = families, common, width, distances
        self._steps = 0
        self._nearest = {
            zone: [0, *accumulate(sorted(far for other, far in enumerate(row) if other != zone))]
            for zone, row in enumerate(distances or ())
        }
        self._needless = [~family.supplying() for family in families]

    def visit(self, undecided: int, kept: int, sets: _Sets) -> None:
        """`sets` shows one way to do without the zones that have been dropped."""
        wanted = self._width - kept.bit_count()
        if self.best and self._bound(undecided, kept, wanted) >= self.best:
            return
        if undecided.bit_count() == wanted:
            found = rank(kept | undecided, self._distances)
            self.best = min(found, self.best or found)
        elif self._may_suffice(undecided, kept, sets):
            zone = 1 << undecided.bit_length() - 1
            dropped = self._common & ~undecided & ~kept
            without = self._drop(zone, sets) or (len(sets) > 1 and self._drop(dropped | zone, self.whole))
            if without:
                self.visit(undecided ^ zone, kept, without)
            if wanted:
                self.visit(undecided ^ zone, kept | zone, sets)

    def _bound(self, undecided: int, kept: int, wanted: int) -> tuple[int, int]:
        """A lower bound on the rank of every set that the search can still reach."""
        candidates = members_of(undecided)
        lowest = kept | mask_of(candidates[:wanted])
        if not (distances := self._distances):
            return 0, lowest
        members = members_of(kept)
        added = sorted(
            distances[zone][zone]
            + self._nearest[zone][max(wanted - 1, 0)]
            + sum(distances[zone][other] + distances[other][zone] for other in members)
            for zone in (candidates if wanted else ())
        )
        return rank(kept, distances)[0] + sum(added[:wanted]), lowest

    def _may_suffice(self, undecided: int, kept: int, sets: _Sets) -> bool:
        if len(sets) == 1:
            return self._can_drop(undecided.bit_count() - self._width + kept.bit_count(), undecided, sets)
        return self._can_drop(self._common.bit_count() - self._width, self._common & ~kept, self.whole)

    def _can_drop(self, count: int, among: int, sets: _Sets) -> bool:
        """False only if the families together certainly cannot."""
        for family, zones in zip(self._families, sets, strict=True):
            count -= min(each.most_dropped(zones, among) for each in family.covers)
            if count <= 0:
                return True
        return False

    def _drop(self, zones: int, sets: _Sets) -> _Sets | None:
        """Take each of `zones` out of one of the sets, if that can be done."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise UnknownError("there are too many sets of zones to compare")
        for index, needless in enumerate(self._needless):
            if zones & needless:
                sets, zones = _without(sets, index, zones & needless), zones & ~needless
        if not zones:
            return sets
        if zones.bit_count() > 1 and not self._can_drop(zones.bit_count(), zones, sets):
            return None
        able = [family.dispensable(each, zones) for family, each in zip(self._families, sets, strict=True)]
        hardest = min(each_zone(zones), key=lambda zone: sum(bool(zone & a) for a in able))
        options = (_without(sets, index, hardest) for index, each in enumerate(able) if each & hardest)
        return next(filter(None, (self._drop(zones ^ hardest, option) for option in options)), None)


def _without(sets: _Sets, index: int, zones: int) -> _Sets:
    return (*sets[:index], sets[index] & ~zones, *sets[index + 1 :])

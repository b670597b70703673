"""Sets of zones or CPUs as bit masks, and the search for the best set of zones.

The kubelet lists every set of zones for every resource and tries every combination, which is hopeless from about ten
zones on. Here a resource describes its sets by what they must cover, and one branch-and-bound search finds the set that
the kubelet would.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from nodetopo.model.admission.verdict import UnknownError

_MOST_STEPS = 20_000

Distances = Mapping[int, Mapping[int, int]]


def mask_of(members: Iterable[int]) -> int:
    mask = 0
    for member in members:
        mask |= 1 << member
    return mask


def members_of(mask: int) -> tuple[int, ...]:
    members = []
    while mask:
        lowest = mask & -mask
        members.append(lowest.bit_length() - 1)
        mask ^= lowest
    return tuple(members)


class Cover(NamedTuple):
    """A set of zones must touch supplies that add up to `amount`."""

    supplies: Mapping[int, int]  # by the zones that each is attached to
    amount: int

    def spare(self, zones: int) -> int:
        return sum(supply for attached, supply in self.supplies.items() if attached & zones) - self.amount

    def most_dropped(self, zones: int, among: int) -> int:
        """No more than this many zones of `among` can leave `zones`."""
        losses: dict[int, int] = {}
        for attached, supply in self.supplies.items():
            if (last := attached & zones) & among and last.bit_count() == 1:
                losses[last] = losses.get(last, 0) + supply
        spare = self.spare(zones)
        return among.bit_count() - sum(lost > spare for lost in accumulate(sorted(losses.values())))


def touching(masks: Iterable[int]) -> Cover:
    """Met by the sets that touch each of `masks`."""
    supplies = dict.fromkeys(masks, 1)
    return Cover(supplies, len(supplies))


def containing(zones: int) -> Cover:
    return touching(1 << zone for zone in members_of(zones))


class Family(NamedTuple):
    """Every subset of `zones` that meets all the covers."""

    zones: int
    covers: tuple[Cover, ...]

    def has(self, zones: int) -> bool:
        return bool(zones) and all(cover.spare(zones) >= 0 for cover in self.covers)

    def narrowest(self) -> int:
        """The lowest of the sets with the fewest zones, or 0."""
        widths = range(1, self.zones.bit_count() + 1) if self.has(self.zones) else ()
        return next(filter(None, (best_overlap([self], width) for width in widths)), 0)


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
    search = _Search(families, width, distances)
    search.visit(common, 0, tuple(family.zones for family in families))
    return search.best[1] if search.best else 0


class _Search:
    """From the highest zone down, each is either dropped from one family's set, or kept in the intersection."""

    def __init__(self, families: Sequence[Family], width: int, distances: Distances | None) -> None:
        self.best: tuple[int, int] | None = None
        self._families, self._width, self._distances = families, width, distances
        self._seen: set[object] = set()
        self._nearest = {
            zone: [0, *accumulate(sorted(far for other, far in row.items() if other != zone))]
            for zone, row in (distances or {}).items()
        }

    def visit(self, undecided: int, kept: int, sets: tuple[int, ...]) -> None:
        wanted = self._width - kept.bit_count()
        if self.best and self._bound(undecided, kept, wanted) >= self.best:
            return
        to_drop = undecided.bit_count() - wanted
        if not to_drop:
            found = rank(kept | undecided, self._distances)
            self.best = min(found, self.best or found)
        elif self._is_new(undecided, kept, sets) and self._most_dropped(undecided, sets) >= to_drop:
            zone = 1 << undecided.bit_length() - 1
            for index in self._droppers(zone, sets):
                self.visit(undecided ^ zone, kept, (*sets[:index], sets[index] ^ zone, *sets[index + 1 :]))
            if wanted:
                self.visit(undecided ^ zone, kept | zone, sets)

    def _bound(self, undecided: int, kept: int, wanted: int) -> tuple[int, int]:
        """Nothing that is still reachable ranks before this."""
        candidates = members_of(undecided)
        lowest = kept | mask_of(candidates[:wanted])
        if not (distances := self._distances):
            return 0, lowest
        members = members_of(kept)
        added = sorted(
            distances[zone][zone]
            + self._nearest[zone][max(wanted - 1, 0)]
            + sum(distances[zone][other] + distances[other][zone] for other in members)
            for zone in candidates
        )
        return rank(kept, distances)[0] + sum(added[:wanted]), lowest

    def _is_new(self, undecided: int, kept: int, sets: tuple[int, ...]) -> bool:
        """Zones are often alike, so many ways of dropping them leave the same choice for the rest."""
        state = [undecided, kept]
        for family, zones in zip(self._families, sets, strict=True):
            for cover in family.covers:
                state.append(cover.spare(zones))
                state += [
                    attached
                    for attached in cover.supplies
                    if attached & undecided and attached & zones & ~undecided  # safe, whatever else is dropped
                ]
                state.append(-1)
        before = len(self._seen)
        if before >= _MOST_STEPS:
            raise UnknownError("there are too many sets of zones to compare")
        self._seen.add(tuple(state))
        return len(self._seen) > before

    def _most_dropped(self, undecided: int, sets: tuple[int, ...]) -> int:
        return sum(
            min(cover.most_dropped(zones, undecided) for cover in family.covers)
            for family, zones in zip(self._families, sets, strict=True)
        )

    def _droppers(self, zone: int, sets: tuple[int, ...]) -> list[int]:
        """The families that can do without the zone, those that it costs least first."""
        costs = []
        for index, (family, zones) in enumerate(zip(self._families, sets, strict=True)):
            if not any(supply and attached & zone for c in family.covers for attached, supply in c.supplies.items()):
                return [index]
            spares = [(cover.spare(zones), cover.spare(zones ^ zone)) for cover in family.covers]
            if all(after >= 0 for _, after in spares):
                costs.append((max((before - after) / (before + 1) for before, after in spares), index))
        return [index for _, index in sorted(costs)]

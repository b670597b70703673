"""The topology manager's merge of what each resource can offer."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from nodetopo.model.admission.masks import Distances, Family, best_overlap, narrowest, rank


class Hints(NamedTuple):
    """The sets of zones that can serve one resource now."""

    families: tuple[Family, ...]  # none is empty
    preferred_width: int  # the fewest zones that could on an idle node
    by_socket: tuple[Family, ...] = ()  # under align-by-socket, the sets that are preferred at any width

    @property
    def narrowest(self) -> int:
        return min(map(narrowest, self.families), key=lambda zones: (zones.bit_count(), zones), default=0)


def offer(idle: Family, *families: Family) -> Hints:
    return Hints(
        tuple([each for each in families if each.has(each.zones)]), (narrowest(idle) or idle.zones).bit_count()
    )


class Affinity(NamedTuple):
    zones: int  # 0 leaves each manager to itself
    preferred: bool


@lru_cache(maxsize=1024)
def preferred_zones(hints: tuple[Hints, ...], distances: Distances | None) -> int:
    """The best set that serves every resource and that each of them prefers, or 0."""
    found = [_common_set(hints, {each.preferred_width for each in hints}, distances)]
    if cpus := next((each for each in hints if each.by_socket), None):
        others = tuple(each for each in hints if each is not cpus)
        if others:
            widths = {each.preferred_width for each in others}
            found.append(_common_set((cpus._replace(families=cpus.by_socket), *others), widths, distances))
        else:
            found += [best_overlap([each], narrowest(each).bit_count(), distances) for each in cpus.by_socket]
    width = min((zones.bit_count() for zones in found if zones), default=0)
    return _best([zones for zones in found if zones.bit_count() == width], distances)


def _common_set(hints: tuple[Hints, ...], widths: set[int], distances: Distances | None) -> int:
    """The best set that all the resources offer, if they agree on its width; or 0."""
    width, *others = widths
    if others:
        return 0
    joined = (
        Family(common, tuple(cover for family in families for cover in family.covers))
        for common, families in _combinations(hints)
    )
    return _best([best_overlap([family], width, distances) for family in joined], distances)


@lru_cache(maxsize=1024)
def fallback_zones(hints: tuple[Hints, ...], distances: Distances | None, every_zone: int) -> int:
    """What best-effort settles for: an intersection of the resources' sets, as wide as the neediest one if it can."""
    hints = tuple(each for each in hints if each.families)
    if not hints:
        return every_zone
    target = max(each.narrowest.bit_count() for each in hints)
    combinations = [families for _, families in _combinations(hints)]
    for width in (*range(target, 0, -1), *range(target + 1, every_zone.bit_count())):
        if zones := _best([best_overlap(families, width, distances) for families in combinations], distances):
            return zones
    return every_zone


def _combinations(hints: Sequence[Hints], common: int = -1) -> Iterator[tuple[int, tuple[Family, ...]]]:
    """Each choice of one family for each resource that has zones in common, with those zones."""
    if not hints:
        yield common, ()
        return
    for family in hints[0].families:
        if common & family.zones:
            for narrower, rest in _combinations(hints[1:], common & family.zones):
                yield narrower, (family, *rest)


def _best(candidates: list[int], distances: Distances | None) -> int:
    return min(filter(None, candidates), key=lambda zones: rank(zones, distances), default=0)

"""The topology manager's merge done the slow way, over every set of zones, to check the search against."""

from functools import reduce
from operator import and_


def sets_of(family):
    return {zones for zones in range(1, family.zones + 1) if not zones & ~family.zones and meets(family, zones)}


def meets(family, zones):
    return all(sum(n for on, n in cover.supplies if on & zones) >= cover.amount for cover in family.covers)


def order(distances):
    def key(zones):
        members = [zone for zone in range(zones.bit_length()) if zones >> zone & 1]
        return sum(distances[a][b] for a in members for b in members) if distances else 0, zones

    return key


def feasible(hints):
    return set().union(*map(sets_of, hints.families))


def preferred(all_hints, distances):
    def of(hints):
        return {zones for zones in feasible(hints) if zones.bit_count() == hints.preferred_width}

    return min(reduce(and_, map(of, all_hints)), key=order(distances), default=0)


def fallback(all_hints, distances, every_zone):
    lists = [each for each in map(feasible, all_hints) if each]
    target = max((min(zones.bit_count() for zones in each) for each in lists), default=0)
    merged = reduce(lambda so_far, each: {a & b for a in so_far for b in each}, lists, {every_zone}) - {0}

    def key(zones):
        width = zones.bit_count()
        return width > target, abs(width - target), order(distances)(zones)

    return min(merged, key=key, default=every_zone)

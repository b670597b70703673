"""The device manager. It counts devices and knows no ids, of which a node may have tens of thousands."""

from collections.abc import Mapping
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.hints import Hints, offer
from nodetopo.model.admission.masks import HIGHEST_ZONE, Family, cover, mask_of, touching
from nodetopo.model.admission.picks import DEVICES, Picks, Reach
from nodetopo.model.admission.verdict import UNEXPECTED_ADMISSION_ERROR, RejectedError, Verdict
from nodetopo.model.admission.wording import amount_of
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.topology.inventory import Inventory

Stock = dict[int, int]  # counts above 0, by the zones that the devices are attached to; 0 for none

_OWN_ZONES_SINCE = 1, 36  # from this version, hints cover only the zones that have such devices


class Installed(NamedTuple):
    """The devices of one resource, held or not."""

    resource: str
    counts: Mapping[int, int]  # unhealthy ones too, as far as the kubelet lists them
    unlisted: int  # unhealthy ones that only the Node tells of, so that their zones are unknown
    any_healthy: bool
    hinted_zones: int  # those that the manager's hints are made of


class Devices:
    """The free devices of one resource."""

    __slots__ = ("free", "has_zones", "installed", "reusable")

    def __init__(self, installed: Installed, free: Stock) -> None:
        self.installed, self.free = installed, free
        self.reusable: Stock = {}  # left by the pod's init containers
        self.has_zones = any(installed.counts)

    def copy(self) -> "Devices":
        return Devices(self.installed, self.free.copy())

    def available(self, zones: int) -> int:
        found = 0
        for stock in (self.free, self.reusable):
            for attached, count in stock.items():
                if attached & zones:
                    found += count
        return found

    def reused_zones(self) -> list[int]:
        return [zones for zones in self.reusable if zones]

    def single_zones(self, count: int, among: int) -> int:
        """The zones of `among` that can serve `count` devices alone."""
        candidates, zones = among & self.installed.hinted_zones, 0
        for attached in self.reused_zones() if self.reusable else ():
            candidates &= attached
        while candidates:
            zone = candidates & -candidates
            candidates ^= zone
            if self.available(zone) >= count:
                zones |= zone
        return zones

    def hints(self, count: int, everywhere: int = 0) -> Hints:
        """`everywhere` is how many of the unlisted devices to suppose on every zone, where they would count most."""
        zones = self.installed.hinted_zones
        installed = cover(self.installed.counts.items(), count - everywhere)
        available = cover([*self.free.items(), *self.reusable.items()], count)
        return offer(Family(zones, (installed,)), Family(zones, (available, touching(self.reused_zones()))))

    def allocate(self, ask: Ask, zones: int, picks: Picks, reach: Reach) -> Stock:
        count, free, reusable = ask.devices[self.installed.resource], self.free, self.reusable
        there = sum(free.values()) + sum(reusable.values())
        if there < count or not self.installed.any_healthy:
            raise RejectedError(lambda: self._too_few(ask, there))
        tiers = [(reusable, list(reusable))] if reusable else []
        if zones:
            tiers.append((free, [each for each in free if each & zones]))
            tiers.append((free, [each for each in free if each and not each & zones]))
        tiers.append((free, [0] if zones and 0 in free else [] if zones else list(free)))
        taken: Stock = {}
        for stock, heaps in tiers:
            if not count:
                break
            heaps.sort()
            shares = picks.shares([stock[each] for each in heaps], count, reach, DEVICES)
            for attached, share in zip(heaps, shares, strict=True):
                if share:
                    taken[attached] = taken.get(attached, 0) + share
                    take(stock, attached, share)
                    count -= share
        for attached, share in taken.items() if ask.kind == "init" else ():
            reusable[attached] = reusable.get(attached, 0) + share
        return taken

    def _too_few(self, ask: Ask, there: int) -> Verdict:
        resource = self.installed.resource
        count = ask.devices[resource]
        need = amount_of(resource, count) if count else f"a healthy {resource}, even to ask for 0"
        has = f"the node has {amount_of(resource, there)} free and healthy"
        return Verdict(False, UNEXPECTED_ADMISSION_ERROR, f"{ask.who} needs {need}", has)


def take(stock: Stock, attached: int, count: int) -> None:
    stock[attached] -= count
    if not stock[attached]:
        del stock[attached]


@lru_cache(maxsize=256)
def attachment(zones: tuple[int, ...]) -> int:
    """A plugin may name a zone that does not exist, such as -1. No hint then reaches its device."""
    return mask_of([zone if 0 <= zone <= HIGHEST_ZONE else HIGHEST_ZONE + 1 for zone in zones])


def devices_of(
    inventory: Inventory, unhealthy: Amounts, every_zone: int, version: tuple[int, ...]
) -> dict[str, Devices]:
    """The device manager's pools by resource. `unhealthy` is what the Node counts."""
    held = inventory.held_devices()
    stocks: dict[str, tuple[Stock, Stock]] = {}  # all, and the free
    listed: dict[str, int] = {}  # the unhealthy
    for device in inventory.devices:
        resource, attached = device.resource, attachment(device.zones)
        counts, free = stocks.get(resource) or stocks.setdefault(resource, ({}, {}))
        counts[attached] = counts.get(attached, 0) + device.count
        if not device.healthy:
            listed[resource] = listed.get(resource, 0) + device.count
        elif device.count and (resource, device.id) not in held:
            free[attached] = free.get(attached, 0) + device.count
    pools = {}
    for resource, (counts, free) in stocks.items():
        unlisted = max(unhealthy.get(resource, 0) - listed.get(resource, 0), 0)
        any_healthy = listed.get(resource, 0) < sum(counts.values())
        hinted = every_zone & reduce(or_, counts) if version >= _OWN_ZONES_SINCE else every_zone
        pools[resource] = Devices(Installed(resource, counts, unlisted, any_healthy, hinted), free)
    return pools

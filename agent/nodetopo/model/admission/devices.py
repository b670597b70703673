"""The device manager."""

from collections import Counter

from nodetopo.model.admission.asks import Ask
from nodetopo.model.admission.hints import Hints, offer
from nodetopo.model.admission.masks import HIGHEST_ZONE, Cover, Family, mask_of, touching
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.verdict import UNEXPECTED_ADMISSION_ERROR, RejectedError
from nodetopo.model.admission.wording import amount_of
from nodetopo.model.topology.inventory import Inventory

Stock = dict[int, list[str]]  # ids by the zones that they are attached to; 0 for none


class Devices:
    """Those of one resource."""

    def __init__(self, inventory: Inventory, resource: str, every_zone: int) -> None:
        self.resource, self._every_zone = resource, every_zone
        held = {name for holding in inventory.holdings if holding.devices for name in holding.devices.get(resource, ())}
        self._installed: dict[int, int] = {}
        self._any_healthy = False
        self.free: Stock = {}
        self.reusable: Stock = {}  # left by the pod's init containers
        for device in inventory.devices:
            if device.resource == resource:
                # A plugin may name a zone that does not exist, such as -1. No hint then reaches its device.
                zones = mask_of([zone if 0 <= zone <= HIGHEST_ZONE else HIGHEST_ZONE + 1 for zone in device.zones])
                self._installed[zones] = self._installed.get(zones, 0) + 1
                self._any_healthy |= device.healthy
                if device.healthy and device.id not in held:
                    self.free.setdefault(zones, []).append(device.id)
        self.has_zones = any(self._installed)

    def available(self, zones: int) -> int:
        return sum([len(ids) for stock in (self.free, self.reusable) for on, ids in stock.items() if on & zones])

    def reused_zones(self) -> list[int]:
        return [zones for zones, ids in self.reusable.items() if zones and ids]

    def single_zones(self, count: int) -> int:
        """The zones that can serve `count` devices alone."""
        candidates, zones = self._every_zone, 0
        for attached in self.reused_zones() if self.reusable else ():
            candidates &= attached
        while candidates:
            zone = candidates & -candidates
            candidates ^= zone
            zones |= zone if self.available(zone) >= count else 0
        return zones

    def hints(self, count: int) -> Hints:
        supplies = Counter({zones: len(ids) for zones, ids in self.free.items()})
        supplies.update({zones: len(ids) for zones, ids in self.reusable.items()})
        return offer(
            Family(self._every_zone, (Cover(self._installed, count),)),
            Family(self._every_zone, (Cover(supplies, count), touching(self.reused_zones()))),
        )

    def allocate(self, ask: Ask, zones: int, picks: Picks) -> Stock:
        count = ask.devices[self.resource]
        there = sum([len(ids) for stock in (self.reusable, self.free) for ids in stock.values()])
        if there < count or not self._any_healthy:
            need = amount_of(self.resource, count) if count else f"a healthy {self.resource}, even to ask for 0"
            raise RejectedError(
                UNEXPECTED_ADMISSION_ERROR,
                f"{ask.who} needs {need}; the node has {amount_of(self.resource, there)} free and healthy",
            )
        tiers = [(self.reusable, list(self.reusable))]
        if zones:
            tiers.append((self.free, [each for each in self.free if each & zones]))
            tiers.append((self.free, [each for each in self.free if each and not each & zones]))
        tiers.append((self.free, list(self.free)))
        taken: Stock = {}
        for stock, kinds in tiers:
            if count and (heaps := sorted([each for each in kinds if stock[each]])):
                sizes = [len(stock[each]) for each in heaps]
                if len(heaps) > 1 and sum(sizes) > count:
                    shares = picks.pick(sizes, count, matters=self.resource in ask.devices_of_later)
                else:
                    shares = tuple([min(size, count) for size in sizes])
                for attached, share in zip(heaps, shares, strict=True):
                    if share:
                        taken.setdefault(attached, []).extend(stock[attached][:share])
                        del stock[attached][:share]
                        count -= share
        for attached, ids in taken.items() if ask.kind == "init" else ():
            self.reusable.setdefault(attached, []).extend(ids)
        return taken

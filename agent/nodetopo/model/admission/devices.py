"""The device manager."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from nodetopo.model.admission.hints import Hints, offer
from nodetopo.model.admission.masks import Cover, Family, mask_of, touching
from nodetopo.model.admission.verdict import UNEXPECTED_ADMISSION_ERROR, RejectedError
from nodetopo.model.admission.wording import amount_of
from nodetopo.model.inventory import Inventory

Stock = dict[int, list[str]]  # ids by the zones that they are attached to; 0 for none


class Picks:
    """Among devices that suit it equally, the kubelet takes any: it walks a Go map, or asks the plugin.

    One run follows `script`, which numbers the way to go at each such point, and takes the first way after its end.
    """

    def __init__(self, script: Sequence[int] = ()) -> None:
        self._script = script
        self.made: list[tuple[int, bool]] = []  # the way taken, and whether there is one after it

    def pick(self, sizes: Sequence[int], count: int) -> tuple[int, ...]:
        """How many to take from each heap."""
        way = self._script[len(self.made)] if len(self.made) < len(self._script) else 0
        shares, *later = islice(_shares(sizes, count), way, way + 2)
        self.made.append((way, bool(later)))
        return shares

    def next(self) -> "Picks | None":
        for index in reversed(range(len(self.made))):
            way, more = self.made[index]
            if more:
                return Picks([*(earlier for earlier, _ in self.made[:index]), way + 1])
        return None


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
                zones = mask_of(device.zones)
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

    def allocate(self, who: str, count: int, zones: int, picks: Picks, *, init: bool) -> Stock:
        there = sum([len(ids) for stock in (self.reusable, self.free) for ids in stock.values()])
        if there < count or not self._any_healthy:
            need = amount_of(self.resource, count) if count else f"a healthy {self.resource}, even to ask for 0"
            raise RejectedError(
                UNEXPECTED_ADMISSION_ERROR,
                f"{who} needs {need}; the node has {amount_of(self.resource, there)} free and healthy",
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
                shares = sizes if sum(sizes) <= count else picks.pick(sizes, count) if len(heaps) > 1 else [count]
                for attached, share in zip(heaps, shares, strict=True):
                    if share:
                        taken.setdefault(attached, []).extend(stock[attached][:share])
                        del stock[attached][:share]
                        count -= share
        for attached, ids in taken.items() if init else ():
            self.reusable.setdefault(attached, []).extend(ids)
        return taken


def _shares(sizes: Sequence[int], count: int) -> Iterator[tuple[int, ...]]:
    """Each way to take `count` from heaps of these sizes, from the first heaps first."""
    if not sizes:
        yield ()
        return
    for share in range(min(sizes[0], count), max(count - sum(sizes[1:]), 0) - 1, -1):
        for rest in _shares(sizes[1:], count - share):
            yield share, *rest

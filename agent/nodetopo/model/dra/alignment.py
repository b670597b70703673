"""Narrows a pod's requests to the devices in the zones of the containers that use them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.dra.allocator import TooComplexError
from nodetopo.model.dra.device_requests import AllocatedClaim
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.dra.node_problem import NodeProblem
from nodetopo.model.dra.offers import Offer, Want, offers_of, places
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Container, Demand

_MOST_LAYOUTS = 64

_Key = tuple[int, int]  # the places of a claim, and of a request in it


class Near(NamedTuple):
    """Where a request's devices belong."""

    zones: frozenset[int]
    cpus: int  # the exclusive CPUs of the largest container that uses them


class Landing(NamedTuple):
    """Where a pod's containers get their CPUs."""

    demand: Demand
    zones: Mapping[str, Collection[int]]  # by container
    zone_cpus: Mapping[int, int]  # that each zone of the node has for pods

    def near(self, entries: Collection[str], request: str) -> Near | None:
        """`entries` name the claim, or an extended resource. None if no container, or no zone, is the right one."""
        users = [each for each in self.demand.containers if _uses(each, entries, request)]
        if not any(_uses(each, entries, None) for each in self.demand.containers):  # as with a network's claim
            users = list(self.demand.containers)
        users = [each for each in users if self.zones.get(each.name)]
        users = [each for each in users if each.kind != "init"] or users
        common = frozenset.intersection(*(frozenset(self.zones[each.name]) for each in users)) if users else None
        return Near(common, max(map(self.demand.exclusive_cpus, users))) if common else None

    def other_places(self, near: Near) -> Iterator[frozenset[int]]:
        """The sets of as many zones in which the containers could land if the node were idle."""
        sets = combinations(self.zone_cpus, len(near.zones))
        return (frozenset(each) for each in sets if sum(map(self.zone_cpus.__getitem__, each)) >= max(near.cpus, 1))


def _uses(container: Container, entries: Collection[str], request: str | None) -> bool:
    """With None, whether it uses any request of the claim."""
    named = any(use.name in entries and (request is None or use.request in ("", request)) for use in container.claims)
    return named or not container.requests.keys().isdisjoint(entries)


class Alignment(NamedTuple):
    wants: tuple[Want, ...]  # with the scheduler's alternatives, and narrowed as far as the free devices allow
    far: int = 0  # the devices that may be in another zone
    avoidable: str = ""  # a claim with such devices, although some zone of the idle node has enough for it
    is_certain: bool = True  # else that depends on which devices the planned pods get


def align(
    node: Node | None,
    devices: NodeDevices,
    wants: Sequence[Want],
    allocated: Iterable[AllocatedClaim],
    landing: Landing,
) -> Alignment:
    """`allocated` are the pod's claims whose devices stay as they are."""
    try:
        found = _Aligner(node, devices, wants, landing).alignment() if wants else Alignment(())
    except TooComplexError:
        found = Alignment(tuple(wants))
    for claim, entries in allocated:
        by_request: dict[str, list[int]] = {}
        zones = devices.zones()
        for result in claim.allocation.results if claim.allocation else ():
            if result.device in zones:
                by_request.setdefault(result.request.partition("/")[0], []).append(zones[result.device])
        for request, held in by_request.items():
            near = landing.near(entries, request)
            if near and (far := sum(zone not in near.zones for zone in held)):
                could_be_near = any(each.issuperset(held) for each in landing.other_places(near))
                found = found._replace(far=found.far + far)
                if could_be_near:
                    found = found._replace(avoidable=f"claim {min(entries)}", is_certain=True)
    return found


def device_zones(devices: NodeDevices, wants: Sequence[Want], allocated: Iterable[AllocatedClaim]) -> list[int]:
    """The zones that the pod's devices can come from."""
    mask = 0
    for offer in offers_of(wants):
        mask |= offer.sure & ~devices.held
    for claim, _ in allocated:
        mask |= devices.mask_of(claim)
    return sorted({zone for place in places(mask) if (zone := devices.devices[place].zone) is not None})


class _Aligner:
    def __init__(self, node: Node | None, devices: NodeDevices, wants: Sequence[Want], landing: Landing) -> None:
        self._node, self._devices, self._wants, self._landing = node, devices, tuple(wants), landing

    def alignment(self) -> Alignment:
        if any(options[1:] for want in self._wants for options in want.requests):
            if not (first := NodeProblem(self._node, self._devices, self._wants).first(self._wants)):
                return Alignment(self._wants)
            chosen = iter(first.choices)
            self._wants = tuple(
                want._replace(requests=tuple((options[next(chosen).option],) for options in want.requests))
                for want in self._wants
            )
        wanted = {
            (claim, index): near
            for claim, want in enumerate(self._wants)
            for index, (offer,) in enumerate(want.requests)
            if not (offer.doubt or want.claim.spec.unmodelled)
            and (near := self._landing.near(want.claim.entries, offer.request.main_name))
        }
        everywhere = {key: self._in_zones(near.zones) for key, near in wanted.items()}
        if not wanted or self._fits(self._devices, everywhere):
            return Alignment(self._narrowed(everywhere))
        required, kept = self._alignable(wanted), dict[_Key, int]()
        found = Alignment(self._wants)
        for key in sorted(wanted, key=lambda each: each not in required):
            if fits := self._fits(self._devices, kept | {key: everywhere[key]}):
                kept[key] = everywhere[key]
            elif key in required and not found.avoidable:
                found = found._replace(avoidable=self._wants[key[0]].claim.title, is_certain=fits is False)
        far = sum([self._keep_partly(key, everywhere[key], kept) for key in wanted if key not in kept])
        return found._replace(wants=self._narrowed(kept), far=far)

    def _keep_partly(self, key: _Key, near: int, kept: dict[_Key, int]) -> int:
        """Narrow the request to its near devices and as few others as it needs. Returns how many may be far."""
        offer = self._offer(key)
        free = offer.sure & ~self._devices.held
        others = [1 << place for place in places(free & ~near)]
        for far in range(max(offer.wanted - (free & near).bit_count(), 1), offer.request.count or 0):
            if self._fits(self._devices, kept | {key: (allowed := near | sum(others[:far]))}):
                kept[key] = allowed
                return far
        return offer.wanted

    def _alignable(self, wanted: Mapping[_Key, Near]) -> Collection[_Key]:
        """The requests that could all be aligned on the node if it were idle."""
        idle = replace(self._devices, holders=((),) * len(self._devices.devices), promises=())
        others = {
            near: list(map(self._in_zones, islice(self._landing.other_places(near), _MOST_LAYOUTS)))
            for near in wanted.values()
        }
        keys = [key for key, near in wanted.items() if any(self._fits(idle, {key: each}) for each in others[near])]
        nears = list({wanted[key]: None for key in keys})
        for layout in islice(product(*map(others.__getitem__, nears)), _MOST_LAYOUTS):
            if self._fits(idle, {key: layout[nears.index(wanted[key])] for key in keys}):
                return keys
        return ()

    def _in_zones(self, zones: frozenset[int]) -> int:
        """The mask of the zones' devices. A device with no known zone is as good as a near one."""
        return sum(1 << place for place, each in enumerate(self._devices.devices) if each.zone in (None, *zones))

    def _fits(self, devices: NodeDevices, allowed: Mapping[_Key, int]) -> bool | None:
        wants = self._narrowed(allowed)
        return NodeProblem(self._node, devices, wants).fits(wants)

    def _narrowed(self, allowed: Mapping[_Key, int]) -> tuple[Want, ...]:
        def narrowed(key: _Key) -> Offer:
            return self._offer(key).within(allowed[key]) if key in allowed else self._offer(key)

        return tuple(
            want._replace(requests=tuple((narrowed((claim, index)),) for index in range(len(want.requests))))
            for claim, want in enumerate(self._wants)
        )

    def _offer(self, key: _Key) -> Offer:
        return self._wants[key[0]].requests[key[1]][0]

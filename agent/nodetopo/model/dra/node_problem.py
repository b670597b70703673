"""From a node's devices and some claims to the numbers that the allocator works with."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from nodetopo.model.dra import allocator
from nodetopo.model.dra.allocator import Candidate, Claim, Cost, Option, Outcomes, Problem, Solution
from nodetopo.model.dra.capacities import consumption
from nodetopo.model.dra.claims import Constraint
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.dra.offers import Offer, Want, offers_of, places
from nodetopo.model.dra.slices import DraDevice
from nodetopo.model.objects.nodes import Node

_FIRST_RELEASE = (1, 34)  # of this API. Its allocator has habits with shared devices that later ones may lack

Wants = Sequence[Want]


class NodeProblem:
    """The methods that search raise TooComplexError."""

    def __init__(self, node: Node | None, devices: NodeDevices, *pods: Wants, hopeful: bool = False) -> None:
        """It can be asked about these pods' claims. A `hopeful` one takes every doubt in their favour.

        With a `node` it follows that node's scheduler. Without, it keeps to what the claims themselves say.
        """
        self._devices, self._hopeful = devices, hopeful
        self._is_first_release = node is not None and node.kubelet_version <= _FIRST_RELEASE
        self._slots: dict[Hashable, int] = {}
        self._free: list[int] = []
        wants = [want for each in (*(promise.wants for promise in devices.promises), *pods) for want in each]
        self._kinds = self._sorted_into_kinds(wants)
        self._problems = {id(each): self._problem(each) for each in (*(one.wants for one in devices.promises), *pods)}

    @cached_property
    def before(self) -> Outcomes:
        """What may be free once the pods that are planned for the node have their devices."""
        outcomes = Outcomes((tuple(self._free),))
        for promise in self._devices.promises:
            outcomes = allocator.after(self._problems[id(promise.wants)], outcomes)
        return outcomes

    def fits(self, wants: Wants) -> bool | None:
        """None if it depends on which devices the planned pods get."""
        verdicts = {allocator.solve(self._problems[id(wants)], free) is not None for free in self.before.states}
        return verdicts.pop() if len(verdicts) == 1 else None

    def first(self, wants: Wants) -> Solution | None:
        return allocator.solve(self._problems[id(wants)], self.before.states[0])

    def rounds(self, pods: Sequence[Wants]) -> int:
        return allocator.rounds([self._problems[id(each)] for each in pods], self.before)

    def picked(self, solution: Solution) -> list[list[DraDevice]]:
        """The devices of each request."""
        unused, every = [iter(kind) for kind in self._kinds], self._devices.devices
        return [[every[next(unused[kind], self._kinds[kind][0])] for kind in each.kinds] for each in solution.choices]

    def _sorted_into_kinds(self, wants: Sequence[Want]) -> list[list[int]]:
        """The places of the devices that the claims cannot tell apart, in the scheduler's order."""
        every, held = self._devices.devices, self._devices.held
        masks = list({mask: None for each in offers_of(wants) for mask in (each.matching, each.sure, each.maybe)})
        names = list({each.attribute: None for want in wants for each in want.claim.spec.constraints})
        named = 0
        for mask in masks:
            named |= mask
        # In a slice with a shared device, what the first release finds depends on each device's position.
        ordered = {each.slice_name for each in every if each.shared and self._is_first_release}
        kinds: dict[Hashable, list[int]] = {}
        for place in sorted(places(named), key=lambda each: (every[each].slice_name, every[each].position)):
            device = every[place]
            if device.shared or device.consumes or device.slice_name in ordered:
                kinds[place] = [place]
            else:
                values = [device.attribute(name) for name in names]
                kinds.setdefault((held >> place & 1, *[mask >> place & 1 for mask in masks], *values), []).append(place)
        return list(kinds.values())

    def _problem(self, wants: Wants) -> Problem:
        return tuple(
            Claim(
                tuple(tuple(self._option(offer, constraints) for offer in options) for options in want.requests),
                tuple(bool(each.distinct_attribute) for each in constraints),
            )
            for want in wants
            for constraints in [want.claim.spec.constraints]
        )

    def _option(self, offer: Offer, constraints: Sequence[Constraint]) -> Option:
        if self._hopeful and offer.unbounded:
            return Option(1, (Candidate(-1, (), (None,) * len(constraints)),))
        usable, candidates = offer.maybe if self._hopeful else offer.sure, []
        for number, kind in enumerate(self._kinds):
            if offer.matching >> kind[0] & 1 and (candidate := self._candidate(number, offer, constraints)):
                candidate = candidate if usable >> kind[0] & 1 else candidate._replace(is_refused=True)
                if not candidate.is_refused or (candidate.leaks and offer.request.count):
                    candidates += [candidate] * (1 if offer.request.count else len(kind))
        if offer.request.count is None and len(candidates) < offer.wanted:
            return Option(0, ())
        return Option(offer.wanted, tuple(candidates), takes_all=offer.request.count is None)

    def _candidate(self, number: int, offer: Offer, constraints: Sequence[Constraint]) -> Candidate | None:
        kind, values = self._kinds[number], list[Hashable]()
        place, device = kind[0], self._devices.devices[kind[0]]
        is_refused = False
        for constraint in constraints:
            value = device.attribute(constraint.attribute)
            if not constraint.applies_to(offer.request):
                values.append(None)
            elif value is None:
                values.append(None)
                is_refused = True
            else:  # the first release lets equal values pass for distinct
                is_lax = self._hopeful and self._is_first_release and constraint.distinct_attribute
                values.append(None if is_lax else value)
        if self._devices.held >> place & 1:
            return None
        if device.shared:
            cost = self._share_of(place, offer)
        else:
            counters = ((self._slot(name, self._devices.counters_left.get(name, 0)), n) for name, n in device.consumes)
            cost = ((self._slot(number, len(kind)), 1), *counters)
        repeats = not device.shared or self._is_first_release or self._hopeful
        if cost is None:
            return None
        # The first release forgets to give a partition's counters back when a taint or a constraint rules it out.
        leaks = cost[1:] if self._is_first_release and device.consumes and (constraints or device.taints) else ()
        needs = tuple(self._needs(device, offer))
        return Candidate(number, cost, tuple(values), repeats, needs, leaks, is_refused, device.shared)

    def _needs(self, device: DraDevice, offer: Offer) -> Iterator[Cost]:
        """For a request's Nth device, the first release also checks the capacity of the Nth device of that slice."""
        if not (self._is_first_release and (offer.request.capacity or self._devices.has_shared)):
            return
        by_position = {
            each.position: place
            for place, each in enumerate(self._devices.devices)
            if each.slice_name == device.slice_name
        }
        for position in range(offer.wanted):
            cost = self._share_of(by_position[position], offer) if position in by_position else None
            yield ((self._slot("nothing", 0), 1),) if cost is None else cost

    def _share_of(self, place: int, offer: Offer) -> Cost | None:
        taken = consumption(self._devices.devices[place].capacities, dict(offer.request.capacity))
        if taken is None:
            return None
        left = self._devices.capacity_left(place)
        return tuple((self._slot((place, name), left[name]), amount) for name, amount in taken.items())

    def _slot(self, name: Hashable, free: int) -> int:
        if name not in self._slots:
            self._slots[name] = len(self._free)
            self._free.append(free)
        return self._slots[name]

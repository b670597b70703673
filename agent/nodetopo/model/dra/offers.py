"""Which of a node's devices suit each request of a claim. Sets of devices are masks of their places."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from nodetopo.model.dra.capacities import consumption
from nodetopo.model.dra.claims import Request
from nodetopo.model.dra.device_requests import OpenClaim
from nodetopo.model.dra.slices import DevicePool, DraDevice

if TYPE_CHECKING:
    from nodetopo.model.dra.selectors import Selectors


class Offer(NamedTuple):
    """What one node has for one request, whether or not it is free."""

    request: Request
    matching: int  # by the selectors and the capacity that it asks for
    sure: int  # of those, the devices that it could be given
    maybe: int  # those, and any that it might
    doubt: str = ""  # why there might be more than `sure`
    unbounded: bool = False  # and even more than `maybe`
    hazard: str = ""  # why `sure` may not be enough

    @property
    def wanted(self) -> int:
        return self.request.count or self.matching.bit_count()

    def within(self, devices: int) -> "Offer":
        return self._replace(sure=self.sure & devices, maybe=self.maybe & devices)


class Want(NamedTuple):
    """A claim on one node."""

    claim: OpenClaim
    requests: tuple[tuple[Offer, ...], ...]  # each with its alternatives


def offers_of(wants: Iterable[Want]) -> list[Offer]:
    return [offer for want in wants for options in want.requests for offer in options]


def places(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class Matcher:
    """For one question."""

    def __init__(self, roaming: Sequence[DraDevice] = ()) -> None:
        """`roaming` are the devices that belong to no one node."""
        self.failure = ""  # of a selector, on a node so far. It may keep the scheduler from every other node too
        self._roaming, self._may_roam = roaming, dict[tuple[str, ...], bool]()

    def want(self, claim: OpenClaim, devices: Sequence[DraDevice], held: int, faulty: Sequence[DevicePool]) -> Want:
        """The scheduler evaluates no selector on a device that is `held`, unless it asks for all."""
        requests = (
            tuple(self._offer(each, devices, held, faulty) for each in options) for options in claim.spec.requests
        )
        return Want(claim, tuple(requests))

    def _offer(self, request: Request, devices: Sequence[DraDevice], held: int, faulty: Sequence[DevicePool]) -> Offer:
        matching = sure = maybe = 0
        doubt, hazard, capacity = "", "", dict(request.capacity)
        for place, device in enumerate(devices):
            match = self._match(request, device)
            if isinstance(match, str):
                if request.count is None or not held >> place & 1:
                    self.failure = doubt = hazard = match
            elif match and not ((capacity or device.shared) and consumption(device.capacities, capacity) is None):
                matching |= 1 << place
                if not device.taints or all(
                    any(each.tolerates(taint) for each in request.tolerations) for taint in device.taints
                ):
                    maybe |= 1 << place
                    if not device.unmodelled:
                        sure |= 1 << place
                    elif not held >> place & 1:
                        doubt = doubt or f"it depends on devices with {device.unmodelled}, which is not modelled"
        beyond = self._beyond(request, faulty)
        unbounded = bool(hazard or beyond)
        if request.count is None or any(pool.fault == "invalid" for pool in faulty):
            hazard = hazard or beyond
        return Offer(request, matching, sure, maybe, doubt or beyond, unbounded, hazard)

    def _beyond(self, request: Request, faulty: Sequence[DevicePool]) -> str:
        """Why the node's complete pools may not be all that the scheduler looks at."""
        for pool in faulty:
            return f"a pool of the node's devices is {pool.fault}"
        if request.selectors not in self._may_roam:
            self._may_roam[request.selectors] = any(self._match(request, each) for each in self._roaming)
        return (
            "it depends on devices that several nodes reach, which is not modelled" * self._may_roam[request.selectors]
        )

    def _match(self, request: Request, device: DraDevice) -> bool | str:
        return not request.selectors or self._selectors.match(request.selectors, device)

    @cached_property
    def _selectors(self) -> "Selectors":
        from nodetopo.model.dra.selectors import Selectors  # CEL is large, and most clusters never need it

        return Selectors()

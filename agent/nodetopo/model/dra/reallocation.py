"""Other devices for claims that the scheduler has just allocated: nearer to the pod's CPUs, or not given twice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.model.dra.alignment import Landing, align
from nodetopo.model.dra.allocator import TooComplexError
from nodetopo.model.dra.capacities import consumption
from nodetopo.model.dra.claims import DraCatalog, Result
from nodetopo.model.dra.device_requests import AllocatedClaim, OpenClaim, with_classes
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.dra.node_problem import NodeProblem
from nodetopo.model.dra.offers import Matcher, Want


class Reallocation(NamedTuple):
    results: Mapping[str, Sequence[Result]]  # by the name of each claim that changes
    far: int  # the devices that are then still in another zone
    avoidable: str  # as in `Alignment`


def reallocate(
    claims: Sequence[AllocatedClaim], devices: NodeDevices, catalog: DraCatalog, landing: Landing
) -> Reallocation | None:
    """`devices` does not count these claims as holders. None if the free ones cannot satisfy them at all.

    Each request keeps its alternative, on which the claim's configuration depends.
    """
    wants = [_want(each, devices, catalog) for each in claims]
    if not all(wants):
        return None
    found = align(None, devices, list(filter(None, wants)), (), landing)
    try:
        problem = NodeProblem(None, devices, found.wants)
        solution = problem.first(found.wants)
    except TooComplexError:
        return None
    if solution is None:
        return None
    picked, results = iter(problem.picked(solution)), dict[str, list[Result]]()
    for (claim, _), want in zip(claims, found.wants, strict=True):
        for (offer,) in want.requests:
            for device in next(picked):
                taken = consumption(device.capacities, dict(offer.request.capacity)) if device.shared else None
                result = Result(offer.request.name, device.id, None if taken is None else tuple(taken.items()))
                results.setdefault(claim.name, []).append(result)
    return Reallocation(results, found.far, found.avoidable)


def is_understood(allocated: AllocatedClaim, devices: NodeDevices, catalog: DraCatalog) -> bool:
    """Whether the model could have made the claim's allocation itself."""
    want, claim = _want(allocated, devices, catalog), allocated.claim
    if not (want and claim.allocation and claim.allocation.node):
        return False
    ids = {device.id: place for place, device in enumerate(devices.devices)}
    offers = {offer.request.name: offer for (offer,) in want.requests}
    return all(
        each.device in ids and each.request in offers and offers[each.request].sure >> ids[each.device] & 1
        for each in claim.allocation.results
    )


def _want(allocated: AllocatedClaim, devices: NodeDevices, catalog: DraCatalog) -> Want | None:
    claim = allocated.claim
    used = {each.request for each in claim.allocation.results} if claim.allocation else set()
    chosen = tuple(tuple(each for each in options if each.name in used) for options in claim.spec.requests)
    if claim.spec.unmodelled or any(len(each) != 1 for each in chosen):
        return None
    if isinstance(spec := with_classes(replace(claim.spec, requests=chosen), catalog), str):
        return None
    open_claim = OpenClaim(f"claim {min(allocated.entries)}", spec, allocated.entries)
    want = Matcher().want(open_claim, devices.devices, devices.held, ())
    return None if any(offer.hazard for (offer,) in want.requests) else want

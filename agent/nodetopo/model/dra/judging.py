"""Whether the scheduler can allocate a pod's claims on a node."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from nodetopo.model.admission import Verdict, listed
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.dra.claims import Allocation, DraCatalog, ResourceClaim
from nodetopo.model.dra.device_requests import (
    REASON,
    ClaimRequests,
    DeviceRequest,
    extended_resource_requests,
    oversized,
    too_large,
)
from nodetopo.model.dra.matching import TooManyKindsError, certain_rounds, possible
from nodetopo.model.dra.node_devices import NodeDevices, Promise
from nodetopo.model.dra.slices import DraDevice
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.hardware import zone_name

if TYPE_CHECKING:
    from nodetopo.model.dra.selectors import Selectors

_MOST_CONSUMERS = 256  # of one claim
_PROVIDED_SINCE = (1, 36)  # before it, a class provides an extended resource only behind a feature gate
_YES = Verdict(True)


class _Offer(NamedTuple):
    """What one node has for one request."""

    request: DeviceRequest
    wanted: int
    sure: int  # free devices that would do
    maybe: int  # those, and any that might
    doubt: str  # why there might be more than `sure`
    unbounded: bool  # and even more than `maybe`
    hazard: str  # why `sure` may not be enough


class ClaimAsks:
    """A pod's claims, prepared once for all the nodes that judge them. It is false if DRA has no say on the pod."""

    def __init__(
        self,
        namespace: str,
        resource_claims: Sequence[Any],
        requested: Amounts,
        catalog: DraCatalog,
        generated: Mapping[str, str] | None = None,
    ) -> None:
        """`generated` is for a pod that waits: the claims that were made for it, by their names in its spec."""
        self._catalog, self._has_claims = catalog, bool(resource_claims)
        self._requests = ClaimRequests(namespace, resource_claims, catalog, generated or {})
        self._extended = dict(extended_resource_requests(requested, catalog))
        self._roaming: dict[tuple[str, ...], bool] = {}
        self.failure = ""  # of a selector, on a node judged so far. It may keep the scheduler from every other node too
        self.shared = frozenset(each.shared_as for each in self._requests.open if each.shared_as)  # each gets one node

    def __bool__(self) -> bool:
        return self._has_claims or bool(self._extended)

    @property
    def allocated(self) -> list[ResourceClaim]:
        """The pod's claims that have their devices already."""
        return self._requests.allocated

    def provided(self, node: Node) -> frozenset[str]:
        """The pod's extended resources that are a DeviceClass's on this node, and so no matter for its totals."""
        return frozenset(name for name in self._extended if not node.allocatable.get(name))

    def judge(self, node: Node, devices: NodeDevices) -> Verdict:
        return self.count(node, devices, 1)[0]

    def count(self, node: Node, devices: NodeDevices, most: int) -> tuple[Verdict, int]:
        """The verdict, and how many such pods, up to `most`, are certain to get their devices one after another."""
        if refusal := self._requests.obstacle or self._bound_elsewhere(node):
            return refusal, 0
        for claim in self._requests.allocated:
            most = min(most, _MOST_CONSUMERS - len(claim.reserved_for))
        most = min(most, _MOST_CONSUMERS) if self.shared else most
        offers = self._offers(node, devices)
        try:
            if not (rounds := _rounds(offers, devices, max(most, 1))):
                return self._shortage(offers, devices), 0
        except TooManyKindsError:
            return Verdict(None, cause="its requests compete for devices in too many ways to try them all"), 0
        if claim_name := oversized([(each.request, each.wanted) for each in offers]):
            return too_large(claim_name), 0
        if cause := self._requests.unmodelled or next((each.hazard for each in offers if each.hazard), ""):
            return Verdict(None, cause=cause), 0
        if offers and self._catalog.problem:
            return self._unseen(), 0
        if self._extended and node.kubelet_version < _PROVIDED_SINCE and (names := self.provided(node)):
            cause = f"a DeviceClass provides {min(names)}, if the feature gate DRAExtendedResource is on"
            return Verdict(None, cause=cause), 0
        return _YES, min(rounds, most)

    def take(self, node: Node, devices: NodeDevices, uid: str = "") -> NodeDevices:
        """The node's devices with one more such pod planned there."""
        made = (Promise(each.maybe, each.wanted, each.request.shared_as, uid) for each in self._offers(node, devices))
        return replace(devices, promises=(*devices.promises, *made))

    def nearby(self, node: Node, devices: NodeDevices, zones: Collection[int]) -> tuple[int, int]:
        """How many of the pod's devices can be in `zones`, and how many it has in all."""
        near = sum([1 << place for place, each in enumerate(devices.devices) if each.zone in zones])
        return self._among(near, node, devices)

    def note(self, node: Node, devices: NodeDevices, zones: Collection[int]) -> str:
        """A caveat if the pod's CPUs land in `zones`, and too few of its devices can be there."""
        near = sum([1 << place for place, each in enumerate(devices.devices) if each.zone in (None, *zones)])
        found, wanted = self._among(near, node, devices)
        if not zones or found >= wanted:
            return ""
        where = listed([zone_name(zone) for zone in sorted(zones)])
        return f"its CPUs would be in {where}, which has too few free devices for its claims"

    def _among(self, near: int, node: Node, devices: NodeDevices) -> tuple[int, int]:
        found = wanted = 0
        own = {name for claim in self._requests.allocated if claim.allocation for name in claim.allocation.devices}
        for place, device in enumerate(devices.devices if own else ()):
            if device.id in own:
                found, wanted = found + (near >> place & 1), wanted + 1
        for offer in sorted(self._offers(node, devices), key=lambda each: each.sure.bit_count()):
            wanted += offer.wanted
            for _ in range(min(offer.wanted, (offer.sure & near).bit_count())):
                there = offer.sure & near
                found, near = found + 1, near ^ there & -there
        return found, wanted

    def _bound_elsewhere(self, node: Node) -> Verdict | None:
        for claim in self._requests.allocated:
            name = printable(claim.name)
            if claim.allocation and not _reaches(claim.allocation, node):
                return Verdict(False, REASON, f"the ResourceClaim {name} is allocated on another node")
            if len(claim.reserved_for) >= _MOST_CONSUMERS:
                return Verdict(False, REASON, f"the ResourceClaim {name} has as many pods as it can take")
        return None

    def _offers(self, node: Node, devices: NodeDevices) -> list[_Offer]:
        requests = self._requests.open
        if self._extended:
            requests = requests + [self._extended[name] for name in sorted(self.provided(node))]
        promised = {each.claim for each in devices.promises if each.claim}
        return [self._offer(request, devices) for request in requests if request.shared_as not in promised]

    def _offer(self, request: DeviceRequest, devices: NodeDevices) -> _Offer:
        sure = maybe = matching = 0
        doubt, hazard, unbounded = "", "", False
        for place, (device, holders) in enumerate(zip(devices.devices, devices.holders, strict=True)):
            free = not holders or device.shared
            if not (free or request.amount is None) or not (match := self._match(request, device)):
                continue
            matching += match is True
            if isinstance(match, str):
                self.failure = doubt = hazard = match
                unbounded = True
            elif not free or (device.tainted and not request.has_tolerations):
                continue
            elif feature := "shared capacity" if device.shared else "taints" if device.tainted else device.unmodelled:
                doubt = f"it depends on devices with {feature}, which is not modelled"
                unbounded |= device.shared
                maybe |= 1 << place
            else:
                sure |= 1 << place
        beyond = self._beyond(request, devices)
        if request.amount is None or any(pool.fault == "invalid" for pool in devices.faulty_pools):
            hazard = hazard or beyond
        wanted = request.amount or max(matching, 1)
        return _Offer(request, wanted, sure, sure | maybe, doubt or beyond, unbounded or bool(beyond), hazard)

    def _beyond(self, request: DeviceRequest, devices: NodeDevices) -> str:
        """Why the node's complete pools may not be all that the scheduler looks at."""
        for pool in devices.faulty_pools:
            return f"a pool of the node's devices is {pool.fault}"
        if request.selectors not in self._roaming:
            self._roaming[request.selectors] = any(self._match(request, each) for each in self._catalog.roaming)
        return (
            "it depends on devices that several nodes reach, which is not modelled" * self._roaming[request.selectors]
        )

    def _match(self, request: DeviceRequest, device: DraDevice) -> bool | str:
        return not request.selectors or self._selectors.match(request.selectors, device)

    @cached_property
    def _selectors(self) -> "Selectors":
        from nodetopo.model.dra.selectors import Selectors  # CEL is large, and most clusters never need it

        return Selectors()

    def _shortage(self, offers: list[_Offer], devices: NodeDevices) -> Verdict:
        """Not certain to fit: so no, unless something that the model cannot see may help."""
        if self._catalog.problem:
            return self._unseen()
        bounded = [each for each in offers if not each.unbounded]
        promised = [(each.candidates, each.wanted) for each in devices.promises]
        if possible([*promised, *((each.maybe, each.wanted) for each in bounded)]):
            doubt = next((each.doubt for each in offers if each.doubt), "")
            return Verdict(None, cause=doubt or "it depends on which devices the scheduler gives to the pods before it")
        for each in bounded:
            if (free := each.maybe.bit_count()) < each.wanted:
                out_of = f" of {each.wanted}" if each.request.amount is None and each.wanted > 1 else ""
                return Verdict(False, REASON, str(each.request), f"the node has {free or 'none'}{out_of} free")
        others = "with those of the pods before it, " if promised else ""
        return Verdict(False, REASON, f"{others}its claims together need more matching devices than are free")

    def _unseen(self) -> Verdict:
        return Verdict(None, "", "it is not known which DRA devices are free", self._catalog.problem)


def _rounds(offers: list[_Offer], devices: NodeDevices, most: int) -> int:
    """A shared claim is allocated for the first pod alone."""
    earlier = [(each.candidates, each.wanted) for each in devices.promises]
    if not certain_rounds([(each.sure, each.wanted) for each in offers], earlier, 1):
        return 0
    earlier += [(each.sure, each.wanted) for each in offers if each.request.shared_as]
    return (
        certain_rounds([(each.sure, each.wanted) for each in offers if not each.request.shared_as], earlier, most) or 1
    )


def _reaches(allocation: Allocation, node: Node) -> bool:
    if allocation.node:
        return allocation.node == node.name
    return not allocation.terms or any(term.matches(node) for term in allocation.terms)

"""Whether the scheduler can allocate a pod's claims on a node."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from nodetopo.model.admission import Verdict
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.dra.allocator import MOST_DEVICES, TooComplexError
from nodetopo.model.dra.claims import Allocation, DraCatalog
from nodetopo.model.dra.device_requests import (
    REASON,
    AllocatedClaim,
    ClaimRequests,
    OpenClaim,
    extended_resource_claims,
    too_large,
)
from nodetopo.model.dra.node_devices import NodeDevices, Promise
from nodetopo.model.dra.node_problem import NodeProblem
from nodetopo.model.dra.offers import Matcher, Want, offers_of
from nodetopo.model.objects.nodes import Node

_MOST_CONSUMERS = 256  # of one claim
_PROVIDED_SINCE = (1, 36)  # before it, a class provides an extended resource only behind a feature gate
_YES = Verdict(True)
_TOO_COMPLEX = Verdict(None, cause="its requests compete for devices in too many ways to try them all")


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
        self._extended = extended_resource_claims(requested, catalog) if catalog.classes else {}
        self.matcher = Matcher(catalog.roaming)
        self.shared = frozenset(each.shared_as for each in self._requests.open if each.shared_as)  # each gets one node
        self._last: tuple[NodeDevices | None, Node | None, tuple[Want, ...]] = None, None, ()

    def __bool__(self) -> bool:
        return self._has_claims or bool(self._extended)

    @property
    def failure(self) -> str:
        return self.matcher.failure

    @property
    def open(self) -> list[OpenClaim]:
        return self._requests.open

    @property
    def allocated(self) -> list[AllocatedClaim]:
        """The pod's claims that have their devices already."""
        return self._requests.allocated

    @property
    def objects(self) -> Mapping[str, frozenset[str]]:
        """The names of the pod's ResourceClaims, each with the names by which its containers refer to it."""
        return self._requests.objects

    @property
    def is_understood(self) -> bool:
        return not (self._requests.obstacle or self._requests.unmodelled or self._catalog.problem)

    @cached_property
    def shape(self) -> Hashable:
        """Equal for pods whose claims ask for the same devices."""
        asked = tuple((each.title, each.spec) for each in (*self.open, *self._extended.values()))
        return asked, tuple((each.claim.allocation, each.entries) for each in self.allocated), self.is_understood

    def provided(self, node: Node) -> frozenset[str]:
        """The pod's extended resources that are a DeviceClass's on this node, and so no matter for its totals."""
        return frozenset(name for name in self._extended if not node.allocatable.get(name))

    def wants(self, node: Node, devices: NodeDevices) -> tuple[Want, ...]:
        """The claims that must be allocated on the node. A planned pod may have done that for a shared one."""
        last_devices, last_node, wants = self._last
        if last_devices is not devices or last_node is not node:
            claims = [*self.open, *(self._extended[name] for name in sorted(self.provided(node)))]
            promised = {want.claim.shared_as for each in devices.promises if not each.pod for want in each.wants}
            wants = tuple(
                self.matcher.want(claim, devices.devices, devices.held, devices.faulty_pools)
                for claim in claims
                if not (claim.shared_as and claim.shared_as in promised)
            )
            self._last = devices, node, wants
        return wants

    def likeness(self, node: Node, devices: NodeDevices) -> Hashable:
        """Equal for nodes whose devices these claims cannot tell apart. None if that is not worth working out."""
        if devices.promises or devices.counters or devices.has_shared or devices.faulty_pools:
            return None
        wants = self.wants(node, devices)
        names = [each.attribute for want in wants for each in want.claim.spec.constraints]
        values = [[device.attribute(name) for device in devices.devices] for name in names]
        patterns = tuple(tuple(-1 if value is None else each.index(value) for value in each) for each in values)
        own = tuple(devices.mask_of(claim) for claim, _ in self.allocated)
        offers = tuple(offer[1:] for offer in offers_of(wants))
        return offers, patterns, own, devices.held, tuple(each.zone for each in devices.devices)

    def judge(self, node: Node, devices: NodeDevices) -> Verdict:
        return self.count(node, devices, 1)[0]

    def count(self, node: Node, devices: NodeDevices, most: int) -> tuple[Verdict, int]:
        """The verdict, and how many such pods, up to `most`, are certain to get their devices one after another."""
        if refusal := self._requests.obstacle or self._bound_elsewhere(node):
            return refusal, 0
        for claim, _ in self.allocated:
            most = min(most, _MOST_CONSUMERS - len(claim.reserved_for))
        wants = self.wants(node, devices)
        own = unshared(wants)
        try:
            problem = NodeProblem(node, devices, wants, own)
            if not problem.fits(wants):
                return self._shortage(node, devices, wants), 0
        except TooComplexError:
            return _TOO_COMPLEX, 0
        if cause := self._requests.unmodelled or next((each.hazard for each in offers_of(wants) if each.hazard), ""):
            return Verdict(None, cause=cause), 0
        if wants and self._catalog.problem:
            return self._unseen(), 0
        if self._extended and node.kubelet_version < _PROVIDED_SINCE and (names := self.provided(node)):
            cause = f"a DeviceClass provides {min(names)}, if the feature gate DRAExtendedResource is on"
            return Verdict(None, cause=cause), 0
        most = min(most, _MOST_CONSUMERS) if wants else most
        return _YES, problem.rounds([wants, *[own] * (most - 1)]) if own and most > 1 else most

    def _bound_elsewhere(self, node: Node) -> Verdict | None:
        for claim, _ in self.allocated:
            name = printable(claim.name)
            if claim.allocation and not _reaches(claim.allocation, node):
                return Verdict(False, REASON, f"the ResourceClaim {name} is allocated on another node")
            if len(claim.reserved_for) >= _MOST_CONSUMERS:
                return Verdict(False, REASON, f"the ResourceClaim {name} has as many pods as it can take")
        return None

    def _shortage(self, node: Node, devices: NodeDevices, wants: tuple[Want, ...]) -> Verdict:
        """Not certain to fit: so no, unless something that the model cannot see may help."""
        if self._catalog.problem:
            return self._unseen()
        alone = [(want,) for want in wants]
        hopeful = NodeProblem(node, devices, wants, *alone, hopeful=True)
        if hopeful.fits(wants) is not False:
            doubt = next((each.doubt for each in offers_of(wants) if each.doubt), "")
            doubt = doubt or "it depends on which devices the scheduler gives to the pods before it" * bool(
                devices.promises
            )
            return Verdict(
                None, cause=doubt or "it depends on how the scheduler's release treats shared or distinct devices"
            )
        for want in wants:
            if refusal := _too_few(want, devices):
                return refusal
        others = "with those of the pods before it, " if devices.promises else ""
        claim = next((each[0].claim for each in alone if hopeful.fits(each) is False), None)
        if claim is None or not (claim.spec.constraints or devices.has_shared or devices.counters):
            return Verdict(False, REASON, f"{others}its claims together need more matching devices than are free")
        lacking = "meet the constraints of" if claim.spec.constraints else "have enough capacity left for"
        return Verdict(False, REASON, f"{others}too few free devices {lacking} {claim.title}")

    def _unseen(self) -> Verdict:
        return Verdict(None, "", "it is not known which DRA devices are free", self._catalog.problem)


def unshared(wants: Sequence[Want]) -> tuple[Want, ...]:
    """A claim that pods share is allocated for the first of them alone."""
    return tuple(want for want in wants if not want.claim.shared_as)


def with_promise(devices: NodeDevices, wants: Sequence[Want], uid: str) -> NodeDevices:
    """The node's devices with a pod planned there, which has these claims."""
    if not wants:
        return devices
    shared = tuple(want for want in wants if want.claim.shared_as)
    promises = (each for each in (Promise(shared), Promise(unshared(wants), uid or "planned")) if each.wants)
    return replace(devices, promises=(*devices.promises, *promises))


def _too_few(want: Want, devices: NodeDevices) -> Verdict | None:
    """The refusal for a request that lacks devices even if it is alone."""
    if sum(min(offer.wanted for offer in options) for options in want.requests) > MOST_DEVICES:
        return too_large(want.claim.title)
    for options in want.requests:
        frees = [(offer.maybe & ~devices.held).bit_count() for offer in options]
        if all(free < max(offer.wanted, 1) and not offer.unbounded for free, offer in zip(frees, options, strict=True)):
            request, wanted = options[0].request, options[0].wanted
            needs = f"{request.count or 'all'} matching {'device' if request.count == 1 else 'devices'}"
            cause = f"{want.claim.title} needs {needs} of class {request.device_class}"
            cause += ", or an alternative" * bool(options[1:])
            out_of = f" of {wanted}" if request.count is None and wanted > 1 else ""
            return Verdict(False, REASON, printable(cause), f"the node has {frees[0] or 'none'}{out_of} free")
    return None


def _reaches(allocation: Allocation, node: Node) -> bool:
    if allocation.node:
        return allocation.node == node.name
    return not allocation.terms or any(term.matches(node) for term in allocation.terms)

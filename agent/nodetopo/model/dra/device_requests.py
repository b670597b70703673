"""What a pod's claims come to, whatever the node."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from nodetopo.model.admission import Verdict
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.dra.claims import ClaimSpec, DraCatalog, ResourceClaim

REASON = "DynamicResources"  # the scheduler's plugin

_MOST_DEVICES = 32  # of one claim
_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"


class DeviceRequest(NamedTuple):
    """One request of a claim that is yet to be allocated, with its class's selectors first."""

    claim: str  # in words, such as "claim gpu"
    device_class: str
    selectors: tuple[str, ...]
    amount: int | None  # None asks for all that match
    has_tolerations: bool = False
    shared_as: str = ""  # namespace/name, if the claim is not the pod's own

    def __str__(self) -> str:
        amount = "all" if self.amount is None else self.amount
        noun = "device" if self.amount == 1 else "devices"
        return printable(f"{self.claim} needs {amount} matching {noun} of class {self.device_class}")


class _PodClaim(Value, frozen=True):
    name: str = ""
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class ClaimRequests:
    def __init__(
        self, namespace: str, entries: Sequence[Any], catalog: DraCatalog, generated: Mapping[str, str]
    ) -> None:
        """`entries` is the spec's resourceClaims, and `generated` names the claims made for them from templates."""
        self._catalog = catalog
        self.open: list[DeviceRequest] = []
        self.allocated: list[ResourceClaim] = []
        self.obstacle: Verdict | None = None  # on every node
        self.unmodelled = ""  # a cause that turns each yes into unknown
        try:
            claims = msgspec.convert(entries, tuple[_PodClaim, ...])
        except msgspec.ValidationError as error:
            claims, self.obstacle = (
                (),
                Verdict(None, cause=printable(f"its resourceClaims are not understood: {error}")),
            )
        for name, entry in {each.resource_claim_name or f"/{each.name}": each for each in claims}.items():
            own = catalog.claims.get((namespace, generated.get(entry.name, "")))
            if entry.resource_claim_name:
                self._add_claim(entry.name, catalog.claims.get((namespace, name)), name, f"{namespace}/{name}")
            elif own:
                self._add_claim(entry.name, own, own.name, "")
            elif template := catalog.templates.get((namespace, entry.resource_claim_template_name or "")):
                self._add_spec(entry.name, template.spec, "")
            else:
                self._lacks(f"ResourceClaimTemplate {entry.resource_claim_template_name}")

    def _add_claim(self, entry: str, claim: ResourceClaim | None, name: str, shared_as: str) -> None:
        if not claim:
            self._lacks(f"ResourceClaim {name}")
        elif claim.deleting:
            self.obstacle = Verdict(False, REASON, printable(f"the ResourceClaim {name} is being deleted"))
        elif claim.allocation:
            self.allocated.append(claim)
        else:
            self._add_spec(entry, claim.spec, shared_as)

    def _add_spec(self, entry: str, spec: ClaimSpec, shared_as: str) -> None:
        claim = printable(f"claim {entry}")
        if spec.unmodelled:
            self.unmodelled = f"{claim} uses {spec.unmodelled}, which is not modelled"
        if sum(each.count or 0 for each in spec.requests) > _MOST_DEVICES:
            self.obstacle = too_large(claim)
        for each in spec.requests:
            if kind := self._catalog.classes.get(each.device_class):
                selectors = kind.selectors + each.selectors
                self.open.append(
                    DeviceRequest(claim, kind.name, selectors, each.count, each.has_tolerations, shared_as)
                )
            else:
                self._lacks(f"DeviceClass {each.device_class}")

    def _lacks(self, what: str) -> None:
        if problem := self._catalog.problem:
            self.obstacle = self.obstacle or Verdict(None, "", printable(f"the {what} is not known"), problem)
        else:
            self.obstacle = Verdict(False, REASON, printable(f"there is no {what}"))


def too_large(claim: str) -> Verdict:
    return Verdict(False, REASON, f"{claim} needs more than the {_MOST_DEVICES} devices that one claim can hold")


def oversized(counts: Sequence[tuple[DeviceRequest, int]]) -> str:
    """A claim whose requests come to too many devices on a node, or ""."""
    totals: dict[str, int] = {}
    for request, count in counts:
        totals[request.claim] = totals.get(request.claim, 0) + count
    return next((claim for claim, total in totals.items() if total > _MOST_DEVICES), "")


def extended_resource_requests(requested: Amounts, catalog: DraCatalog) -> Iterator[tuple[str, DeviceRequest]]:
    """The requested resources that a DeviceClass provides where a node lacks them."""
    for kind in catalog.classes.values():
        for name in (kind.extended_resource, _IMPLICIT_RESOURCE + kind.name):
            if count := requested.get(name):
                yield name, DeviceRequest(f"its request for {name}", kind.name, kind.selectors, count)

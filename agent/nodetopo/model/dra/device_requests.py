"""What a pod's claims come to, whatever the node."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from nodetopo.model.admission import Verdict
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.dra.allocator import MOST_DEVICES
from nodetopo.model.dra.claims import ClaimSpec, DraCatalog, Request, ResourceClaim

REASON = "DynamicResources"  # the scheduler's plugin

CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"  # with a class's name, an extended resource that it provides


class OpenClaim(NamedTuple):
    """A claim that is yet to be allocated. Its requests have their classes' selectors first."""

    title: str  # such as "claim gpu"
    spec: ClaimSpec
    entries: frozenset[str]  # the names by which the pod's containers refer to it
    shared_as: str = ""  # namespace/name, if the claim is not the pod's own


class AllocatedClaim(NamedTuple):
    claim: ResourceClaim
    entries: frozenset[str]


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
        self.open: list[OpenClaim] = []
        self.allocated: list[AllocatedClaim] = []
        self.objects: dict[str, frozenset[str]] = {}  # the ResourceClaims' names, each with its entries
        self.obstacle: Verdict | None = None  # on every node
        self.unmodelled = ""  # a cause that turns each yes into unknown
        try:
            claims = msgspec.convert(entries, tuple[_PodClaim, ...])
        except msgspec.ValidationError as error:
            claims, self.obstacle = (
                (),
                Verdict(None, cause=printable(f"its resourceClaims are not understood: {error}")),
            )
        by_claim: dict[str, list[_PodClaim]] = {}
        for each in claims:
            by_claim.setdefault(each.resource_claim_name or f"/{each.name}", []).append(each)
        for name, alike in by_claim.items():
            entry, names = alike[0], frozenset(each.name for each in alike)
            about = OpenClaim(printable(f"claim {entry.name}"), ClaimSpec(), names)
            if known := entry.resource_claim_name or generated.get(entry.name):
                self.objects[known] = names
            if entry.resource_claim_name:
                self._add_claim(
                    about._replace(shared_as=f"{namespace}/{name}"), catalog.claims.get((namespace, name)), name
                )
            elif own := catalog.claims.get((namespace, known or "")):
                self._add_claim(about, own, own.name)
            elif template := catalog.templates.get((namespace, entry.resource_claim_template_name or "")):
                self._add_spec(about, template.spec)
            else:
                self._lacks(f"ResourceClaimTemplate {entry.resource_claim_template_name}")

    def _add_claim(self, about: OpenClaim, claim: ResourceClaim | None, name: str) -> None:
        if not claim:
            self._lacks(f"ResourceClaim {name}")
        elif claim.deleting:
            self.obstacle = Verdict(False, REASON, printable(f"the ResourceClaim {name} is being deleted"))
        elif claim.allocation:
            self.allocated.append(AllocatedClaim(claim, about.entries))
        else:
            self._add_spec(about, claim.spec)

    def _add_spec(self, about: OpenClaim, spec: ClaimSpec) -> None:
        if spec.unmodelled:
            self.unmodelled = f"{about.title} uses {spec.unmodelled}, which is not modelled"
        if sum(min(each.count or 0 for each in options) for options in spec.requests) > MOST_DEVICES:
            self.obstacle = too_large(about.title)
        if isinstance(whole := with_classes(spec, self._catalog), str):
            self._lacks(f"DeviceClass {whole}")
        else:
            self.open.append(about._replace(spec=whole))

    def _lacks(self, what: str) -> None:
        if problem := self._catalog.problem:
            self.obstacle = self.obstacle or Verdict(None, "", printable(f"the {what} is not known"), problem)
        else:
            self.obstacle = Verdict(False, REASON, printable(f"there is no {what}"))


def with_classes(spec: ClaimSpec, catalog: DraCatalog) -> ClaimSpec | str:
    """The spec with each class's selectors before its request's; or the name of a class that is missing."""
    classes = catalog.classes
    if missing := [
        each.device_class for options in spec.requests for each in options if each.device_class not in classes
    ]:
        return missing[0]
    requests = (
        tuple(replace(each, selectors=classes[each.device_class].selectors + each.selectors) for each in options)
        for options in spec.requests
    )
    return replace(spec, requests=tuple(requests))


def too_large(claim: str) -> Verdict:
    return Verdict(False, REASON, f"{claim} needs more than the {MOST_DEVICES} devices that one claim can hold")


def extended_resource_claims(requested: Amounts, catalog: DraCatalog) -> dict[str, OpenClaim]:
    """The requested resources that a DeviceClass provides where a node lacks them. Of several, the newest does."""
    claims = {}
    for kind in sorted(
        sorted(catalog.classes.values(), key=lambda each: each.name, reverse=True), key=lambda each: each.created
    ):
        for name in (kind.extended_resource, CLASS_RESOURCE + kind.name):
            if count := requested.get(name):
                spec = ClaimSpec(((Request("", kind.name, kind.selectors, count),),))
                claims[name] = OpenClaim(printable(f"its request for {name}"), spec, frozenset([name]))
    return claims

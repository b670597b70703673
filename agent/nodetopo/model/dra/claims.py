"""ResourceClaims, their templates and DeviceClasses."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import Requirement
from nodetopo.model.base.value import SharedValue, Value
from nodetopo.model.dra.slices import DraDevice
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_spec import Term


class Request(Value, frozen=True):
    device_class: str
    selectors: tuple[str, ...] = ()  # in CEL
    count: int | None = 1  # None asks for all that match
    has_tolerations: bool = False


class ClaimSpec(SharedValue, frozen=True):
    """What a claim asks for. Claims from one template share the instance."""

    requests: tuple[Request, ...] = ()
    unmodelled: str = ""  # what it asks for beyond `requests`, such as "constraints"


class Allocation(Value, frozen=True):
    devices: tuple[str, ...]  # driver/pool/device, of those that it takes from others
    node: str = ""  # the one node that can use it, if it names one
    terms: tuple[Term, ...] = ()  # else a node must match one of these, if there are any


class ResourceClaim(Value, frozen=True):
    namespace: str
    name: str
    spec: ClaimSpec
    allocation: Allocation | None = None
    reserved_for: tuple[str, ...] = ()  # the names of pods in its namespace
    deleting: bool = False


class ClaimTemplate(Value, frozen=True):
    namespace: str
    name: str
    spec: ClaimSpec


class DeviceClass(Value, frozen=True):
    name: str
    selectors: tuple[str, ...] = ()
    extended_resource: str = ""  # that it provides on nodes which lack it


class DraCatalog(Value, frozen=True):
    """What a pod's claims refer to. Claims and templates are keyed by namespace and name."""

    classes: Mapping[str, DeviceClass] = {}
    claims: Mapping[tuple[str, str], ResourceClaim] = {}
    templates: Mapping[tuple[str, str], ClaimTemplate] = {}
    roaming: tuple[DraDevice, ...] = ()  # the devices that belong to no one node
    problem: str = ""  # why it may lack something, such as a missing permission


class _Cel(Value, frozen=True):
    expression: str


class _Selector(Value, frozen=True):
    cel: _Cel


class _Exactly(Value, frozen=True):
    device_class_name: str
    selectors: tuple[_Selector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: Annotated[int, msgspec.Meta(ge=0)] = 1
    admin_access: bool = False
    tolerations: tuple[Any, ...] = ()
    capacity: Any = None


class _Request(Value, frozen=True):
    exactly: _Exactly | None = None
    first_available: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if not self.exactly and not self.first_available:
            raise InputError("a request needs exactly or firstAvailable, as in resource.k8s.io/v1")


class _Devices(Value, frozen=True):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[Any, ...] = ()


class _ClaimSpec(Value, frozen=True):
    devices: _Devices = _Devices()


class _Result(Value, frozen=True):
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class _Results(Value, frozen=True):
    results: tuple[_Result, ...] = ()


class _NodeSelector(Value, frozen=True):
    node_selector_terms: tuple[Term, ...] = ()


class _Allocation(Value, frozen=True):
    devices: _Results = _Results()
    node_selector: _NodeSelector = _NodeSelector()


class _Consumer(Value, frozen=True):
    resource: str = ""
    name: str = ""


class _ClaimStatus(Value, frozen=True):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()


class _ClaimMeta(Meta, frozen=True):
    deletion_timestamp: str | None = None


class ClaimJson(Value, frozen=True):
    metadata: _ClaimMeta
    spec: _ClaimSpec = _ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()


class _TemplateSpec(Value, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()


class TemplateJson(Value, frozen=True):
    metadata: Meta
    spec: _TemplateSpec = _TemplateSpec()


class _ClassSpec(Value, frozen=True):
    selectors: tuple[_Selector, ...] = ()
    extended_resource_name: str = ""


class ClassJson(Value, frozen=True):
    metadata: Meta
    spec: _ClassSpec = _ClassSpec()


def to_claim(wire: ClaimJson) -> ResourceClaim:
    meta, status = wire.metadata, wire.status
    return ResourceClaim(
        sys.intern(meta.namespace),
        meta.name,
        _spec(wire.spec.devices),
        _allocation(status.allocation) if status.allocation else None,
        tuple(each.name for each in status.reserved_for if each.resource == "pods"),
        meta.deletion_timestamp is not None,
    )


def to_template(wire: TemplateJson) -> ClaimTemplate:
    return ClaimTemplate(sys.intern(wire.metadata.namespace), wire.metadata.name, _spec(wire.spec.spec.devices))


def to_class(wire: ClassJson) -> DeviceClass:
    return DeviceClass(wire.metadata.name, _expressions(wire.spec.selectors), wire.spec.extended_resource_name)


def _expressions(selectors: tuple[_Selector, ...]) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in selectors)


def _spec(devices: _Devices) -> ClaimSpec:
    """A claim's requests without what is not modelled, so that they never ask for more than the claim does."""
    requests, unmodelled = [], "constraints" if devices.constraints else ""
    for each in devices.requests:
        if not (exactly := each.exactly):
            unmodelled = "alternatives"
        elif exactly.admin_access:
            unmodelled = "admin access"
        elif exactly.allocation_mode not in ("", "ExactCount", "All"):
            unmodelled = "an unknown allocation mode"
        else:
            unmodelled = "shared capacity" if exactly.capacity else unmodelled
            count = None if exactly.allocation_mode == "All" else exactly.count or 1
            selectors = _expressions(exactly.selectors)
            requests.append(Request(exactly.device_class_name, selectors, count, bool(exactly.tolerations)))
    return ClaimSpec(tuple(requests), unmodelled).shared()


def _allocation(wire: _Allocation) -> Allocation:
    devices = tuple(
        f"{each.driver}/{each.pool}/{each.device}" for each in wire.devices.results if not each.admin_access
    )
    terms = wire.node_selector.node_selector_terms
    match terms:
        case [Term([], [Requirement(_, "In", [node])])]:
            return Allocation(devices, sys.intern(node))
    return Allocation(devices, terms=terms)

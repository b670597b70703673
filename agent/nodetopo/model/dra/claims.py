"""ResourceClaims, their templates and DeviceClasses."""

import sys
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.quantity import Quantity, parse_milli
from nodetopo.model.base.selectors import Requirement
from nodetopo.model.base.value import SharedValue, Value
from nodetopo.model.dra.slices import DeviceTaint, DraDevice
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_spec import Term

_SCHEDULING = {"kube-scheduler", "nodetopo"}  # field managers


class DeviceToleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: DeviceTaint) -> bool:
        matches = self.operator == "Exists" or self.value == taint.value
        return matches and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class Request(Value, frozen=True):
    name: str  # REQUEST, or REQUEST/ALTERNATIVE
    device_class: str
    selectors: tuple[str, ...] = ()  # in CEL
    count: int | None = 1  # None asks for all that match
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()  # by name, in thousandths

    @property
    def main_name(self) -> str:
        return self.name.partition("/")[0]


class Constraint(Value, frozen=True):
    """The devices of these requests all have the attribute, with one value, or each with another."""

    requests: tuple[str, ...] = ()  # empty for all
    match_attribute: str = ""
    distinct_attribute: str = ""

    @property
    def attribute(self) -> str:
        return self.match_attribute or self.distinct_attribute

    def applies_to(self, request: Request) -> bool:
        return not self.requests or request.name in self.requests or request.main_name in self.requests


class ClaimSpec(SharedValue, frozen=True):
    """What a claim asks for. Claims from one template share the instance."""

    requests: tuple[tuple[Request, ...], ...] = ()  # each with its alternatives, the preferred first
    constraints: tuple[Constraint, ...] = ()
    unmodelled: str = ""  # what else it asks for, such as "admin access"


class Result(NamedTuple):
    request: str
    device: str  # driver/pool/device
    consumed: tuple[tuple[str, int], ...] | None = None  # of a shared device's capacities. None takes all of the device


class Allocation(Value, frozen=True):
    results: tuple[Result, ...]  # those that take a device from others
    node: str = ""  # the one node that can use it, if it names one
    terms: tuple[Term, ...] = ()  # else a node must match one of these, if there are any
    by_scheduling: bool = False  # only the scheduler and the extender have written the claim's status

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(each.device for each in self.results)


class ResourceClaim(Value, frozen=True):
    namespace: str
    name: str
    spec: ClaimSpec
    allocation: Allocation | None = None
    reserved_for: tuple[str, ...] = ()  # the names of pods in its namespace
    deleting: bool = False
    version: int = 0  # its resourceVersion

    def is_left_over_for(self, pod: str) -> bool:
        """For a pod that waits: whether the allocation is that of an attempt to bind it, which has failed."""
        return bool(self.allocation and self.allocation.by_scheduling) and set(self.reserved_for) <= {pod}


class ClaimTemplate(Value, frozen=True):
    namespace: str
    name: str
    spec: ClaimSpec


class DeviceClass(Value, frozen=True):
    name: str
    selectors: tuple[str, ...] = ()
    extended_resource: str = ""  # that it provides on nodes which lack it
    created: str = ""  # its creationTimestamp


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


class _Capacity(Value, frozen=True):
    requests: dict[str, Quantity] = {}


class _Exactly(Value, frozen=True):
    device_class_name: str
    selectors: tuple[_Selector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: Annotated[int, msgspec.Meta(ge=0)] = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: _Capacity | None = None
    name: str = ""  # of an alternative


class _Request(Value, frozen=True):
    name: str = ""
    exactly: _Exactly | None = None
    first_available: tuple[_Exactly, ...] = ()

    def __post_init__(self) -> None:
        if not self.exactly and not self.first_available:
            raise InputError("a request needs exactly or firstAvailable, as in resource.k8s.io/v1")


class _Devices(Value, frozen=True):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[Constraint, ...] = ()


class _ClaimSpec(Value, frozen=True):
    devices: _Devices = _Devices()


class _Result(Value, frozen=True):
    driver: str
    pool: str
    device: str
    request: str = ""
    admin_access: bool = False
    share_id: str = msgspec.field(default="", name="shareID")
    consumed_capacity: dict[str, Quantity] = {}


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


class _Manager(Value, frozen=True):
    manager: str = ""
    subresource: str = ""


class _ClaimMeta(Meta, frozen=True):
    managed_fields: tuple[_Manager, ...] = ()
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


class _ClassMeta(Meta, frozen=True):
    creation_timestamp: str | None = None


class ClassJson(Value, frozen=True):
    metadata: _ClassMeta
    spec: _ClassSpec = _ClassSpec()


def to_claim(wire: ClaimJson) -> ResourceClaim:
    meta, status = wire.metadata, wire.status
    writers = {each.manager for each in meta.managed_fields if each.subresource == "status"}
    return ResourceClaim(
        sys.intern(meta.namespace),
        meta.name,
        _spec(wire.spec.devices),
        _allocation(status.allocation, bool(writers) and writers <= _SCHEDULING) if status.allocation else None,
        tuple(each.name for each in status.reserved_for if each.resource == "pods"),
        meta.deletion_timestamp is not None,
        int(meta.resource_version) if meta.resource_version.isdecimal() else 0,
    )


def to_template(wire: TemplateJson) -> ClaimTemplate:
    return ClaimTemplate(sys.intern(wire.metadata.namespace), wire.metadata.name, _spec(wire.spec.spec.devices))


def to_class(wire: ClassJson) -> DeviceClass:
    meta, spec = wire.metadata, wire.spec
    return DeviceClass(
        meta.name, _expressions(spec.selectors), spec.extended_resource_name, meta.creation_timestamp or ""
    )


def _expressions(selectors: tuple[_Selector, ...]) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in selectors)


def _spec(devices: _Devices) -> ClaimSpec:
    """A claim's requests without what is not modelled, so that they never ask for more than the claim does."""
    known = tuple(each for each in devices.constraints if each.match_attribute or each.distinct_attribute)
    requests, unmodelled = [], "an unknown constraint" * (len(known) < len(devices.constraints))
    for each in devices.requests:
        options = (
            [(each.name, each.exactly)]
            if each.exactly
            else [(f"{each.name}/{one.name}", one) for one in each.first_available]
        )
        if any(option.admin_access for _, option in options):
            unmodelled = "admin access"
        elif any(option.allocation_mode not in ("", "ExactCount", "All") for _, option in options):
            unmodelled = "an unknown allocation mode"
        else:
            requests.append(tuple(_request(name, option) for name, option in options))
    return ClaimSpec(tuple(requests), known, unmodelled).shared()


def _request(name: str, wire: _Exactly) -> Request:
    count = None if wire.allocation_mode == "All" else wire.count or 1
    capacity = _amounts(wire.capacity.requests) if wire.capacity else ()
    return Request(name, wire.device_class_name, _expressions(wire.selectors), count, wire.tolerations, capacity)


def _amounts(quantities: Mapping[str, Quantity]) -> tuple[tuple[str, int], ...]:
    return tuple((name, parse_milli(each)) for name, each in quantities.items())


def _allocation(wire: _Allocation, by_scheduling: bool) -> Allocation:
    results = tuple(
        Result(
            sys.intern(each.request),
            f"{each.driver}/{each.pool}/{each.device}",
            _amounts(each.consumed_capacity) if each.share_id else None,
        )
        for each in wire.devices.results
        if not each.admin_access
    )
    terms = wire.node_selector.node_selector_terms
    match terms:
        case [Term([], [Requirement(_, "In", [node])])]:
            return Allocation(results, sys.intern(node), (), by_scheduling)
    return Allocation(results, "", terms, by_scheduling)

"""The fields of the `nodes:` document."""

import re
from typing import Annotated, Any, get_args

import msgspec

from nodetopo.model.admission import unmodelled
from nodetopo.model.base.errors import quoted
from nodetopo.model.base.quantity import Quantity
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document, Path
from nodetopo.model.objects.demand import compute_demand
from nodetopo.model.topology.nrt import MAX_ZONES
from nodetopo.model.topology.policies import Policies, TopologyPolicy, TopologyScope

MOST_NODES = 10_000
MOST_CPUS = 8192

_ZONE_LIMIT, _USUAL_ZONE_LIMIT = "max-allowable-numa-nodes", 8
_CHOICES = {
    "topologyManagerPolicy": get_args(TopologyPolicy),
    "topologyManagerScope": get_args(TopologyScope),
    "cpuManagerPolicy": ("none", "static"),
    "memoryManagerPolicy": ("None", "Static"),
}
_OPTIONS = ("topologyManagerPolicyOptions", "cpuManagerPolicyOptions")
_COLLECTIONS = ("labels", "devices", "dra", "hugepages", "policies", "reserved", *_OPTIONS)
_EXAMPLE = "`zones: [{count: 2, cores: 16, memory: 64Gi, devices: {example.com/gpu: 1}}]`"
_ZoneId = Annotated[int, msgspec.Meta(ge=0, lt=MAX_ZONES)]


class Zones(Value, frozen=True, forbid_unknown_fields=True):
    cores: Annotated[int, msgspec.Meta(ge=0, le=MOST_CPUS)]
    memory: Quantity
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_ZONES)] = 1
    id: _ZoneId | None = None  # of the first
    socket: _ZoneId | None = None
    hugepages: dict[str, Any] = {}
    devices: dict[str, Any] = {}
    dra: dict[str, Any] = {}


class _Devices(Value, frozen=True, forbid_unknown_fields=True):
    resource: str
    count: Any = 1
    zones: tuple[_ZoneId, ...] = ()


class _Policies(Value, frozen=True, forbid_unknown_fields=True):
    """The kubelet's names, but with the defaults under which zones matter."""

    topology_manager_policy: str = "single-numa-node"
    topology_manager_scope: str = "container"
    topology_manager_policy_options: dict[str, Any] = {}
    cpu_manager_policy: str = "static"
    cpu_manager_policy_options: dict[str, Any] = {}
    memory_manager_policy: str = "Static"


class _Reserved(Value, frozen=True, forbid_unknown_fields=True):
    cpus: str | int | None = None
    memory: Quantity = "1Gi"


class NodeFields(Value, frozen=True, forbid_unknown_fields=True):
    name: str
    zones: Annotated[tuple[Zones, ...], msgspec.Meta(min_length=1, max_length=MAX_ZONES)]
    count: Annotated[int, msgspec.Meta(ge=0, le=MOST_NODES)] | None = None
    threads_per_core: Annotated[int, msgspec.Meta(ge=1, le=8)] = 2
    devices: tuple[_Devices, ...] = ()
    policies: _Policies = _Policies()
    reserved: _Reserved = _Reserved()
    max_pods: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 110
    labels: dict[str, Any] = {}


class _File(Value, frozen=True, forbid_unknown_fields=True):
    nodes: tuple[NodeFields, ...]


def read_groups(document: Document) -> tuple[NodeFields, ...]:
    # The likeliest slip is to put a zone's amounts on the node, where they could be the total or each zone's.
    groups = document.data["nodes"]
    for index, group in enumerate(groups if isinstance(groups, list) else ()):
        for field, value in group.items() if isinstance(group, dict) else ():
            if field == "zones" and not isinstance(value, list):
                raise document.error(("nodes", index, field), f"expected a list of zones, as in {_EXAMPLE}")
            if field in ("cores", "memory", "hugepages", "dra") or (field == "devices" and isinstance(value, dict)):
                raise document.error(("nodes", index, field), f"this belongs to a zone, as in {_EXAMPLE}")
    return Document(document.source, _without_blanks(document.data), document.node).convert(_File).nodes


def _without_blanks(value: object) -> object:
    """The value without collections that have nothing under their name: as in a manifest, those are empty."""
    if isinstance(value, list):
        return list(map(_without_blanks, value))
    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if each is not None or key not in _COLLECTIONS}
        return {key: each if key == "labels" else _without_blanks(each) for key, each in kept.items()}
    return value


def read_policies(document: Document, path: Path, given: _Policies, zones: int) -> Policies:
    fields = msgspec.to_builtins(given)
    for name, choices in _CHOICES.items():
        if fields[name] not in choices:
            raise document.error((*path, name), f"expected {' or '.join(choices)}, got {quoted(fields[name])}")
    if zones > _USUAL_ZONE_LIMIT:  # without it a real kubelet would not start
        fields["topologyManagerPolicyOptions"].setdefault(_ZONE_LIMIT, zones)
    for name in _OPTIONS:
        fields[name] = {option: str(value).lower() for option, value in fields[name].items()}
        for option, value in fields[name].items():
            if fault := _option_fault(name, option, value, max(zones, _USUAL_ZONE_LIMIT)):
                raise document.error((*path, name, option), fault)
    return msgspec.convert(fields, Policies)


def _option_fault(field: str, option: str, value: str, least_zones: int) -> str:
    in_force = {"cpuManagerPolicy": "static", "topologyManagerPolicy": "restricted", field: {option: value}}
    if unmodelled(msgspec.convert(in_force, Policies), compute_demand([]), cpus=True, aligned=True):
        return "not an option that can be simulated"
    if option != _ZONE_LIMIT:
        return "" if value in ("true", "false") else "expected true or false"
    return "" if re.fullmatch("[0-9]{1,4}", value) and int(value) >= least_zones else f"expected {least_zones} or more"

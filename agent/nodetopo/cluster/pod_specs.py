"""From a pod's spec as the API server sends it to the rules that its replicas share."""

import sys
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_json import ABSENT, RawContainer, RawSpec
from nodetopo.model.objects.pod_spec import ContainerJson, Port, host_ports
from nodetopo.model.objects.pod_volumes import DiskSources
from nodetopo.model.placement.scheduling_rules import SchedulingRules

# In the order in which `scheduling_rules` passes them on.
_VERBATIM = (
    *("nodeSelector", "affinity", "tolerations", "os", "topologySpreadConstraints", "schedulingGates"),
    *("resourceClaims", "overhead"),
)
_SCALARS = ("hostNetwork", "schedulerName", "priorityClassName", "activeDeadlineSeconds")


class _Container(RawContainer, frozen=True):
    ports: msgspec.Raw = ABSENT


class _ClaimReference(Value, frozen=True):
    claim_name: str = ""


class _EmptyDir(Value, frozen=True):
    medium: str = ""


class _Volume(DiskSources, frozen=True):
    name: str = ""
    persistent_volume_claim: _ClaimReference | None = None
    ephemeral: msgspec.Raw = ABSENT
    empty_dir: _EmptyDir | None = None
    host_path: Value | None = None


class _SchedulingGroup(Value, frozen=True):
    pod_group_name: str = ""


class SchedulingSpec(RawSpec, frozen=True):
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    priority: int = 0
    preemption_policy: str = ""
    host_network: bool = False
    scheduler_name: str = ""
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    node_selector: msgspec.Raw = ABSENT
    affinity: msgspec.Raw = ABSENT
    tolerations: msgspec.Raw = ABSENT
    os: msgspec.Raw = ABSENT
    topology_spread_constraints: msgspec.Raw = ABSENT
    scheduling_gates: msgspec.Raw = ABSENT
    resource_claims: msgspec.Raw = ABSENT
    scheduling_group: _SchedulingGroup = _SchedulingGroup()


_NO_DISKS = msgspec.structs.astuple(DiskSources())
_decode_ports = msgspec.json.Decoder(tuple[Port, ...] | None).decode


def scheduling_rules(spec: SchedulingSpec) -> tuple[SchedulingRules, tuple[str, ...]]:
    """The pod's rules, and the names of its claims. This runs for every pod event, so it only gathers a cache key."""
    ports: tuple[bytes, ...] = ()
    for container in spec.containers:
        if b"hostPort" in (raw := bytes(container.ports)):
            ports += (raw,)
    for container in spec.init_containers:
        if container.restart_policy == "Always" and b"hostPort" in (raw := bytes(container.ports)):
            ports += (raw,)
    claims: tuple[str, ...] = ()
    volumes: tuple[bytes, ...] = ()
    for volume in spec.volumes:
        if volume.persistent_volume_claim:  # its name differs from replica to replica
            claims += (sys.intern(volume.persistent_volume_claim.claim_name),)
        elif volume.ephemeral is not ABSENT or msgspec.structs.astuple(volume)[: len(_NO_DISKS)] != _NO_DISKS:
            volumes += (msgspec.json.encode(volume),)
    rules = _shared_rules(
        ports,
        volumes,
        (spec.host_network, spec.scheduler_name, spec.priority_class_name, spec.active_deadline_seconds),
        bytes(spec.node_selector),
        bytes(spec.affinity),
        bytes(spec.tolerations),
        bytes(spec.os),
        bytes(spec.topology_spread_constraints),
        bytes(spec.scheduling_gates),
        bytes(spec.resource_claims),
        bytes(spec.overhead),
    )
    return rules, claims


def local_volumes(spec: SchedulingSpec) -> Iterator[str]:
    """The kind of each volume that ends with the pod or stays on its node, as `safeguards` takes them."""
    for volume in spec.volumes:
        if volume.empty_dir:
            yield "Memory" if volume.empty_dir.medium.startswith(("Memory", "HugePages")) else "emptyDir"
        elif volume.host_path:
            yield "hostPath"
        elif volume.ephemeral is not ABSENT:
            yield "ephemeral"


@lru_cache(maxsize=4096)
def _shared_rules(
    ports: tuple[bytes, ...], volumes: tuple[bytes, ...], scalars: tuple[object, ...], *verbatim: bytes
) -> SchedulingRules:
    containers = [ContainerJson("", ports=_decode_ports(each) or ()) for each in ports]
    spec: dict[str, object] = {"containers": [ContainerJson("", ports=host_ports(containers, ()))]}
    spec |= {"volumes": [msgspec.Raw(each) for each in volumes]} if volumes else {}
    spec |= {name: value for name, value in zip(_SCALARS, scalars, strict=True) if value}
    spec |= {name: msgspec.Raw(raw) for name, raw in zip(_VERBATIM, verbatim, strict=True) if raw != b"null"}
    return SchedulingRules(msgspec.json.encode(spec))

"""From a pod as the API server sends it to a `Pod`."""

import sys
from functools import lru_cache

import msgspec

from nodetopo.model.base.value import Value
from nodetopo.model.objects.demand import ContainerSpec, Quantities, Resources, compute_demand
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_groups import GroupAnnotations
from nodetopo.model.objects.pods import ALIGN_DEVICES, PENDING, ContainerKind, Demand, Pod

# Resources stay undecoded: replicas repeat them byte for byte, so the bytes are a cheap cache key.
ABSENT = msgspec.Raw(b"null")
_Asked = tuple[str, ContainerKind, bytes]
_Granted = tuple[str, bytes, bytes]
_PodLevel = tuple[bytes, bytes, bytes]  # asked for, running with, allocated
_NO_POD_LEVEL: _PodLevel = (b"null", b"null", b"null")


class PodAnnotations(GroupAnnotations, frozen=True):
    mirror_of: str = msgspec.field(default="", name="kubernetes.io/config.mirror")
    align_devices: str = msgspec.field(default="", name=ALIGN_DEVICES)


class PodMeta(Meta, frozen=True):
    annotations: PodAnnotations = PodAnnotations()


class RawContainer(Value, frozen=True):
    name: str
    restart_policy: str = ""
    resources: msgspec.Raw = ABSENT


class RawSpec(Value, frozen=True):
    node_name: str = ""
    init_containers: tuple[RawContainer, ...] = ()
    containers: tuple[RawContainer, ...] = ()
    resources: msgspec.Raw = ABSENT
    overhead: msgspec.Raw = ABSENT


class ContainerStatus(Value, frozen=True):
    name: str = ""
    resources: msgspec.Raw = ABSENT
    allocated_resources: msgspec.Raw = ABSENT


class Condition(Value, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class PodStatus(Value, frozen=True):
    phase: str = PENDING
    start_time: str | None = None
    conditions: msgspec.Raw = ABSENT  # seldom needed
    resources: msgspec.Raw = ABSENT
    allocated_resources: msgspec.Raw = ABSENT
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()

    def all_conditions(self) -> list[Condition]:
        return _decode_conditions(self.conditions) or []

    def condition(self, kind: str) -> Condition:
        return next((each for each in self.all_conditions() if each.type == kind), Condition())


class PodJson(Value, frozen=True):
    metadata: PodMeta
    spec: RawSpec = RawSpec()
    status: PodStatus = PodStatus()


def to_pod(pod: PodJson) -> Pod:
    return Pod(*pod_fields(pod))


def decode_pod(raw: bytes) -> Pod:
    return to_pod(msgspec.json.decode(raw, type=PodJson))


def pod_fields(pod: PodJson) -> tuple[str, str, str, str, str, Demand, str, bool]:
    """The fields of `Pod` in order, for it and its subclasses."""
    meta, status = pod.metadata, pod.status
    return (
        meta.uid,
        sys.intern(meta.namespace),
        meta.name,
        sys.intern(pod.spec.node_name),
        sys.intern(status.phase),
        _demand(pod.spec, status),
        meta.annotations.mirror_of or meta.uid,
        status.start_time is not None or status.phase != PENDING,
    )


def _demand(spec: RawSpec, status: PodStatus) -> Demand:
    """The pod's demand. This runs for every pod event, so it only gathers the cache key."""
    containers: list[_Asked] = []
    for each in spec.init_containers:
        containers.append((each.name, "sidecar" if each.restart_policy == "Always" else "init", bytes(each.resources)))
    for each in spec.containers:
        containers.append((each.name, "app", bytes(each.resources)))
    statuses: list[_Granted] = []
    for seen in status.init_container_statuses + status.container_statuses:
        statuses.append((seen.name, bytes(seen.resources), bytes(seen.allocated_resources)))
    infeasible = (
        b"Infeasible" in bytes(status.conditions) and status.condition("PodResizePending").reason == "Infeasible"
    )
    pod_level = _NO_POD_LEVEL
    if spec.resources is not ABSENT:
        pod_level = bytes(spec.resources), bytes(status.resources), bytes(status.allocated_resources)
    return _shared_demand(tuple(containers), tuple(statuses), pod_level, bytes(spec.overhead), infeasible)


_decode_conditions = msgspec.json.Decoder(list[Condition] | None).decode
_decode_quantities = msgspec.json.Decoder(Quantities | None).decode
_decode_resources = msgspec.json.Decoder(Resources | None).decode


@lru_cache(maxsize=4096)
def _shared_demand(
    containers: tuple[_Asked, ...],
    statuses: tuple[_Granted, ...],
    pod_level: _PodLevel,
    overhead: bytes,
    infeasible: bool,
) -> Demand:
    granted = {name: (_decode_resources(seen), _decode_quantities(given) or {}) for name, seen, given in statuses}
    return compute_demand(
        [
            ContainerSpec(name, kind, _decode_resources(asked) or Resources(), *granted.get(name, (None, {})))
            for name, kind, asked in containers
        ],
        pod_level=_decode_resources(pod_level[0]) or Resources(),
        pod_running_with=_decode_resources(pod_level[1]),
        pod_allocated=_decode_quantities(pod_level[2]),
        overhead=_decode_quantities(overhead),
        resize_infeasible=infeasible,
    )

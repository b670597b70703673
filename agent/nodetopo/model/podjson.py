"""From a pod as the API server sends it to a `Pod`."""

import sys
from functools import lru_cache

import msgspec

from nodetopo.model.demand import ContainerSpec, Quantities, Resources, compute_demand
from nodetopo.model.meta import Meta
from nodetopo.model.pods import PENDING, ContainerKind, Demand, Pod
from nodetopo.model.value import Value

# Resources stay undecoded: replicas repeat them byte for byte, so the bytes are a cheap cache key.
_ABSENT = msgspec.Raw(b"null")
_Shape = tuple[str, ContainerKind, bytes, bytes, bytes]


class _Annotations(Value, frozen=True):
    mirror_of: str = msgspec.field(default="", name="kubernetes.io/config.mirror")


class _PodMeta(Meta, frozen=True):
    annotations: _Annotations = _Annotations()


class _Container(Value, frozen=True):
    name: str
    restart_policy: str = ""
    resources: msgspec.Raw = _ABSENT


class _Spec(Value, frozen=True):
    node_name: str = ""
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()
    resources: msgspec.Raw = _ABSENT
    overhead: msgspec.Raw = _ABSENT


class _ContainerStatus(Value, frozen=True):
    name: str = ""
    resources: msgspec.Raw = _ABSENT
    allocated_resources: msgspec.Raw = _ABSENT


class _Condition(Value, frozen=True):
    type: str = ""
    reason: str = ""


class _Status(Value, frozen=True):
    phase: str = PENDING
    start_time: str | None = None
    conditions: tuple[_Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class PodJson(Value, frozen=True):
    metadata: _PodMeta
    spec: _Spec = _Spec()
    status: _Status = _Status()


_NO_STATUS = _ContainerStatus()


def to_pod(pod: PodJson) -> Pod:
    meta, status = pod.metadata, pod.status
    return Pod(
        uid=meta.uid,
        namespace=sys.intern(meta.namespace),
        name=meta.name,
        node=sys.intern(pod.spec.node_name),
        phase=sys.intern(status.phase),
        demand=_demand(pod.spec, status),
        kubelet_uid=meta.annotations.mirror_of or meta.uid,
        acknowledged=status.start_time is not None or status.phase != PENDING,
    )


def decode_pod(raw: bytes) -> Pod:
    return to_pod(msgspec.json.decode(raw, type=PodJson))


def _demand(spec: _Spec, status: _Status) -> Demand:
    statuses = {each.name: each for each in status.init_container_statuses + status.container_statuses}

    def shape(container: _Container, kind: ContainerKind) -> _Shape:
        seen = statuses.get(container.name, _NO_STATUS)
        return container.name, kind, bytes(container.resources), bytes(seen.resources), bytes(seen.allocated_resources)

    shapes = [shape(each, "sidecar" if each.restart_policy == "Always" else "init") for each in spec.init_containers]
    shapes += [shape(each, "app") for each in spec.containers]
    infeasible = any(each.reason == "Infeasible" and each.type == "PodResizePending" for each in status.conditions)
    return _shared_demand(tuple(shapes), bytes(spec.resources), bytes(spec.overhead), infeasible)


_decode_resources = msgspec.json.Decoder(Resources | None).decode
_decode_quantities = msgspec.json.Decoder(Quantities | None).decode


@lru_cache(maxsize=1024)
def _shared_demand(shapes: tuple[_Shape, ...], pod_level: bytes, overhead: bytes, infeasible: bool) -> Demand:
    containers = [
        ContainerSpec(
            name, kind, _decode_resources(spec) or Resources(), _decode_resources(seen), _decode_quantities(given) or {}
        )
        for name, kind, spec, seen, given in shapes
    ]
    return compute_demand(
        containers,
        pod_level=_decode_resources(pod_level) or Resources(),
        overhead=_decode_quantities(overhead),
        resize_infeasible=infeasible,
    )

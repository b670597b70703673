"""The pods and nodes that the simulator acts on. Each keeps its whole JSON, which usage expressions may look into."""

from typing import Any

import msgspec

from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.nodes import Node, NodeJson, to_node
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.objects.pod_spec import ContainerJson, Port, host_ports
from nodetopo.model.objects.pods import Pod

DURATION = "nodetopo.io/duration"  # an annotation: the pod succeeds after this long

_EMPTY = msgspec.Raw(b"{}")


class _Binding(Value, frozen=True):
    node_name: str = ""


class Undecoded(Value, frozen=True):
    raw_metadata: msgspec.Raw = msgspec.field(name="metadata")
    spec: msgspec.Raw = _EMPTY
    status: msgspec.Raw = _EMPTY

    @property
    def metadata(self) -> Meta:
        return msgspec.json.decode(self.raw_metadata, type=Meta)

    @property
    def node_name(self) -> str:
        return msgspec.json.decode(self.spec, type=_Binding).node_name

    def encode(self) -> bytes:
        metadata = msgspec.json.decode(self.raw_metadata)
        metadata.pop("managedFields", None)  # often half of the object
        return msgspec.json.encode({"metadata": metadata, "spec": self.spec, "status": self.status})


class SeenNode(Value, frozen=True):
    node: Node
    raw: bytes


class SeenPod(Value, frozen=True):
    pod: Pod
    raw: bytes
    version: str
    order: tuple[bool, str]  # of admission: pods that were running before a restart, and then the oldest
    deleting: bool
    has_finalizers: bool
    ready: bool
    duration: str
    host_ports: tuple[Port, ...]

    def json(self) -> dict[str, Any]:
        return msgspec.json.decode(self.raw, type=dict[str, Any])


class _PodMeta(Meta, frozen=True):
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None
    finalizers: tuple[str, ...] = ()
    annotations: dict[str, str] = {}


class _Condition(Value, frozen=True):
    type: str = ""
    status: str = ""


class _PodStatus(Value, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class _PodSpec(Value, frozen=True):
    init_containers: tuple[ContainerJson, ...] = ()
    containers: tuple[ContainerJson, ...] = ()


class _Pod(Value, frozen=True):
    metadata: _PodMeta
    spec: _PodSpec
    status: _PodStatus


def see_node(wire: Undecoded) -> SeenNode:
    raw = wire.encode()
    return SeenNode(to_node(msgspec.json.decode(raw, type=NodeJson)), raw)


def see_pod(wire: Undecoded) -> SeenPod:
    raw = wire.encode()
    pod, fields = decode_pod(raw), msgspec.json.decode(raw, type=_Pod)
    return SeenPod(
        pod,
        raw,
        version=fields.metadata.resource_version,
        order=(not pod.acknowledged, fields.metadata.creation_timestamp),
        deleting=bool(fields.metadata.deletion_timestamp),
        has_finalizers=bool(fields.metadata.finalizers),
        ready=_Condition("Ready", "True") in fields.status.conditions,
        duration=fields.metadata.annotations.get(DURATION, ""),
        host_ports=host_ports(fields.spec.containers, fields.spec.init_containers),
    )

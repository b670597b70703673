"""The objects of storage.k8s.io: classes, and what CSI drivers say of their nodes, capacity and attachments."""

import sys
from collections.abc import Mapping
from typing import ClassVar

import msgspec

from nodetopo.model.base.quantity import Quantity, parse_amount
from nodetopo.model.base.selectors import LabelSelector, Requirement, Selector
from nodetopo.model.base.value import SharedValue, Value
from nodetopo.model.catalog.volumes import VolumeTopology
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_volumes import MIGRATED_PROVISIONERS

_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class StorageClass(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    provisioner: str  # empty if its volumes are made by hand
    waits_for_consumer: bool = False
    topology: VolumeTopology = VolumeTopology()  # its allowedTopologies
    default_since: str | None = None  # the creation time of a default class; empty if it is yet to be created


class NodeDriver(SharedValue, frozen=True):
    name: str
    limit: int | None = None  # of attached volumes
    topology_keys: tuple[str, ...] = ()


class CsiNode(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    drivers: tuple[NodeDriver, ...]


class CsiDriver(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    attaches: bool = True
    reports_capacity: bool = False


class StorageCapacity(Value, frozen=True):
    namespace: str
    name: str
    storage_class: str
    nodes: Selector | None  # None selects no node
    free: int | None
    largest: int | None  # of one volume


class Attachment(Value, frozen=True):
    """A VolumeAttachment. It is known by its PersistentVolume, as its own long name is of no use."""

    namespace: ClassVar[str] = ""

    name: str  # empty for a pod's inline volume
    node: str


class _ClassAnnotations(Value, frozen=True, omit_defaults=True):
    default: str = msgspec.field(default="", name="storageclass.kubernetes.io/is-default-class")
    beta_default: str = msgspec.field(default="", name="storageclass.beta.kubernetes.io/is-default-class")


class _ClassMeta(Meta, frozen=True, omit_defaults=True):
    annotations: _ClassAnnotations = _ClassAnnotations()
    creation_timestamp: str = ""


class _LabelValues(Value, frozen=True):
    key: str
    values: tuple[str, ...]


class _TopologyTerm(Value, frozen=True):
    match_label_expressions: tuple[_LabelValues, ...] = ()


class StorageClassJson(Value, frozen=True):
    metadata: _ClassMeta
    provisioner: str
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()


class _NodeDriverJson(Value, frozen=True):
    name: str
    allocatable: Mapping[str, int] = {}
    topology_keys: tuple[str, ...] | None = None


class _CsiNodeSpec(Value, frozen=True):
    drivers: tuple[_NodeDriverJson, ...] | None = None


class CsiNodeJson(Value, frozen=True):
    metadata: Meta
    spec: _CsiNodeSpec = _CsiNodeSpec()


class _CsiDriverSpec(Value, frozen=True):
    attach_required: bool = True
    storage_capacity: bool = False


class CsiDriverJson(Value, frozen=True):
    metadata: Meta
    spec: _CsiDriverSpec = _CsiDriverSpec()


class StorageCapacityJson(Value, frozen=True):
    metadata: Meta
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class _AttachmentSource(Value, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Value, frozen=True):
    node_name: str
    source: _AttachmentSource = _AttachmentSource()


class AttachmentJson(Value, frozen=True):
    metadata: Meta
    spec: _AttachmentSpec


def to_storage_class(wire: StorageClassJson) -> StorageClass:
    meta = wire.metadata
    terms = tuple(
        Selector(tuple(Requirement(each.key, "In", each.values) for each in term.match_label_expressions))
        for term in wire.allowed_topologies
        if term.match_label_expressions
    )
    return StorageClass(
        meta.name,
        "" if wire.provisioner == _NO_PROVISIONER else MIGRATED_PROVISIONERS.get(wire.provisioner, wire.provisioner),
        wire.volume_binding_mode == "WaitForFirstConsumer",
        VolumeTopology(terms if wire.allowed_topologies else None),
        meta.creation_timestamp if "true" in (meta.annotations.default, meta.annotations.beta_default) else None,
    )


def to_csi_node(wire: CsiNodeJson) -> CsiNode:
    drivers = (
        NodeDriver(each.name, each.allocatable.get("count"), each.topology_keys or ()).shared()
        for each in wire.spec.drivers or ()
    )
    return CsiNode(sys.intern(wire.metadata.name), tuple(drivers))


def to_csi_driver(wire: CsiDriverJson) -> CsiDriver:
    return CsiDriver(wire.metadata.name, wire.spec.attach_required, wire.spec.storage_capacity)


def to_storage_capacity(wire: StorageCapacityJson) -> StorageCapacity:
    free, largest = (
        None if each is None else parse_amount("storage", each) for each in (wire.capacity, wire.maximum_volume_size)
    )
    return StorageCapacity(
        sys.intern(wire.metadata.namespace),
        wire.metadata.name,
        sys.intern(wire.storage_class_name),
        wire.node_topology.selector() if wire.node_topology else None,
        free,
        free if largest is None else largest,
    )


def to_attachment(wire: AttachmentJson) -> Attachment:
    return Attachment(sys.intern(wire.spec.source.persistent_volume_name), sys.intern(wire.spec.node_name))

"""PersistentVolumes and their claims. There may be tens of thousands, so what many have in common is shared."""

import sys
from collections.abc import Mapping
from typing import ClassVar

import msgspec

from nodetopo.model.base.quantity import Quantity, parse_amount
from nodetopo.model.base.selectors import Selector
from nodetopo.model.base.value import SharedValue, Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_spec import NodeSelector
from nodetopo.model.objects.pod_volumes import (
    AccessMode,
    ClassAnnotations,
    DiskSources,
    VolumeClaimSpec,
    VolumeClaimTemplate,
)

# The labels that tie a volume to a cloud's zone or region, each with the label that has replaced it.
ZONE_LABELS = {
    f"{domain}/{part}": f"topology.kubernetes.io/{part}"
    for domain in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for part in ("zone", "region")
}
_NO_LABELS: Mapping[str, str] = {}


class StorageTraits(SharedValue, frozen=True):
    """What a claim asks of a volume, or what a volume offers."""

    storage_class: str | None  # None is a claim's that names no class
    size: int
    access_modes: frozenset[AccessMode]
    volume_mode: str
    attributes_class: str

    @property
    def is_for_one_node(self) -> bool:
        return not self.access_modes & {"ReadOnlyMany", "ReadWriteMany"}


class VolumeTopology(SharedValue, frozen=True):
    """The nodes that reach a volume."""

    terms: tuple[Selector, ...] | None = None  # a node must match one; None stands for every node
    zones: tuple[tuple[str, frozenset[str]], ...] = ()  # each of ZONE_LABELS that the volume has, with its values

    def reaches(self, labels: Mapping[str, str]) -> bool:
        return self.terms is None or any(term.matches(labels) for term in self.terms)


class Volume(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    traits: StorageTraits
    topology: VolumeTopology
    driver: str = ""  # the CSI driver that attaches it, if any
    handle: int = 0  # a hash of the driver's id for it, which two PersistentVolumes can have in common
    claim_namespace: str = ""  # with `claim_name`, the claim that it is bound to or kept for
    claim_name: str = ""
    is_free: bool = False  # any claim may take it
    labels: Mapping[str, str] = _NO_LABELS  # of a free one


class VolumeClaim(Value, frozen=True):
    namespace: str
    name: str
    traits: StorageTraits
    selector: Selector | None = None
    volume_name: str = ""
    is_bound: bool = False
    selected_node: str = ""  # for which its volume is being provisioned
    fault: str = ""  # why no pod can use it, such as "is being deleted"
    exists: bool = True  # False if it is created with the pod


class _VolumeMeta(Meta, frozen=True, omit_defaults=True):
    labels: dict[str, str] = {}
    annotations: ClassAnnotations = ClassAnnotations()
    deletion_timestamp: str | None = None


class _CsiSource(Value, frozen=True):
    driver: str
    volume_handle: str = ""


class _NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = None


class _VolumeSpec(DiskSources, frozen=True):
    capacity: dict[str, Quantity] = {}
    access_modes: tuple[AccessMode, ...] = ()
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    claim_ref: Meta | None = None
    node_affinity: _NodeAffinity = _NodeAffinity()
    csi: _CsiSource | None = None


class _Status(Value, frozen=True):
    phase: str = ""  # empty in a manifest


class VolumeJson(Value, frozen=True):
    metadata: _VolumeMeta
    spec: _VolumeSpec = _VolumeSpec()
    status: _Status = _Status()


class _ClaimAnnotations(ClassAnnotations, frozen=True):
    bind_completed: str | None = msgspec.field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str = msgspec.field(default="", name="volume.kubernetes.io/selected-node")


class _ClaimMeta(Meta, frozen=True, omit_defaults=True):
    annotations: _ClaimAnnotations = _ClaimAnnotations()
    deletion_timestamp: str | None = None


class VolumeClaimJson(Value, frozen=True):
    metadata: _ClaimMeta
    spec: VolumeClaimSpec = VolumeClaimSpec()
    status: _Status = _Status()


def to_volume(wire: VolumeJson) -> Volume:
    meta, spec, phase = wire.metadata, wire.spec, wire.status.phase
    annotated = meta.annotations.storage_class
    traits = StorageTraits(
        spec.storage_class_name if annotated is None else annotated,
        parse_amount("storage", spec.capacity.get("storage", 0)),
        frozenset(spec.access_modes),
        spec.volume_mode,
        spec.volume_attributes_class_name,
    )
    if spec.csi:
        driver, handle = spec.csi.driver, spec.csi.volume_handle
    else:
        driver, handle = (disk.driver, disk.id) if (disk := spec.disk) else ("", "")
    can_bind = phase not in ("Released", "Failed") and meta.deletion_timestamp is None
    claim = spec.claim_ref if spec.claim_ref and can_bind else Meta()
    is_free = can_bind and not spec.claim_ref and phase in ("", "Available")
    return Volume(
        sys.intern(meta.name),
        traits.shared(),
        _topology(spec.node_affinity.required, meta.labels),
        sys.intern(driver),
        hash(handle),
        sys.intern(claim.namespace),
        sys.intern(claim.name),
        is_free,
        meta.labels if is_free else _NO_LABELS,
    )


def to_volume_claim(wire: VolumeClaimJson) -> VolumeClaim:
    meta, spec = wire.metadata, wire.spec
    fault = "has lost its volume" if wire.status.phase == "Lost" else ""
    return VolumeClaim(
        sys.intern(meta.namespace),
        sys.intern(meta.name),
        _asked(spec, meta.annotations),
        spec.selector.selector() if spec.selector else None,
        sys.intern(spec.volume_name),
        bool(spec.volume_name) and meta.annotations.bind_completed is not None,
        sys.intern(meta.annotations.selected_node),
        fault or ("" if meta.deletion_timestamp is None else "is being deleted"),
        exists=bool(meta.uid),
    )


def claim_from_template(namespace: str, name: str, template: VolumeClaimTemplate) -> VolumeClaim:
    spec = template.spec
    selector = spec.selector.selector() if spec.selector else None
    traits = _asked(spec, template.metadata.annotations)
    return VolumeClaim(namespace, name, traits, selector, spec.volume_name, exists=False)


def _asked(spec: VolumeClaimSpec, annotations: ClassAnnotations) -> StorageTraits:
    return StorageTraits(
        spec.storage_class_name if annotations.storage_class is None else annotations.storage_class,
        parse_amount("storage", spec.resources.requests.get("storage", 0)),
        frozenset(spec.access_modes),
        spec.volume_mode,
        spec.volume_attributes_class_name,
    ).shared()


def _topology(affinity: NodeSelector | None, labels: Mapping[str, str]) -> VolumeTopology:
    """The scheduler matches a volume against a node's labels alone, so a term's matchFields always hold."""
    terms = None
    if affinity:
        usable = (term for term in affinity.node_selector_terms if term.match_expressions or term.match_fields)
        terms = tuple(Selector(term.match_expressions) for term in usable)
    zones = tuple((key, frozenset(labels[key].split("__"))) for key in ZONE_LABELS if labels.get(key))
    return VolumeTopology(terms, zones).shared()

"""The NodeResourceTopology object, topology.node.k8s.io/v1alpha2, and its rendering from a snapshot."""

from collections.abc import Mapping
from typing import Any

import msgspec

from nodetopo.model.base.quantity import format_quantity
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta, OwnerReference
from nodetopo.model.topology import numa_placement
from nodetopo.model.topology.hardware import zone_name
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Snapshot, Supply, Zone

POLICY = "topologyManagerPolicy"
SCOPE = "topologyManagerScope"
MAX_NUMA_NODES = "topologyManagerMaxNUMANodes"
FINGERPRINT = "nodeTopologyPodsFingerprint"
FINGERPRINT_METHOD = "nodeTopologyPodsFingerprintMethod"
FINGERPRINT_INFORMER = "nodeTopologyPodsFingerprintInformer"
FINGERPRINT_ANNOTATION = "topology.node.k8s.io/fingerprint"  # other publishers' older form
AGENT_READY = "agentReady"  # "false" while the agent cannot vouch for the zones; absent otherwise
AGENT_CERTIFICATE = "nodetopo.io/agent-certificate-sha256"  # an annotation, as other publishers leave those alone
NODE_WIDE = "nodeWideResources"
MEMORY_GROUP = "memoryGroup"
PLACEMENT_METADATA = "topology.node.k8s.io/numaplacement-metadata"
PLACEMENT_VECTOR = "topology.node.k8s.io/numaplacement-vector"

MAX_ZONES = 64  # the scheduler indexes an array of this length by zone id

_LEGACY_POLICIES = {"single-numa-node": "SingleNUMANode", "restricted": "Restricted", "best-effort": "BestEffort"}


class Attribute(Value, frozen=True):
    name: str
    value: str


class Cost(Value, frozen=True):
    name: str
    value: int


class ZoneResource(Value, frozen=True):
    name: str
    capacity: str | int
    allocatable: str | int
    available: str | int


class ZoneJson(Value, frozen=True, omit_defaults=True):
    name: str
    type: str
    parent: str = ""
    resources: tuple[ZoneResource, ...] = ()
    costs: tuple[Cost, ...] = ()
    attributes: tuple[Attribute, ...] = ()


class _OwnedFields(Value, frozen=True, rename=lambda name: f"f:{name}"):
    zones: Value | None = None
    attributes: Value | None = None


class FieldManager(Value, frozen=True):
    manager: str = ""
    time: str = ""
    fields_v1: _OwnedFields = _OwnedFields()

    @property
    def publishes(self) -> bool:
        """Whether it wrote zones or attributes, and not only a label or, as a former publisher, the owner."""
        return self.fields_v1 != _OwnedFields()


class TopologyMeta(Meta, frozen=True):
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    managed_fields: tuple[FieldManager, ...] = ()

    @property
    def certificate(self) -> str:
        return self.annotations.get(AGENT_CERTIFICATE, "")


class TopologyJson(Value, frozen=True):
    metadata: TopologyMeta
    topology_policies: tuple[str, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    zones: tuple[ZoneJson, ...] = ()


def render(snapshot: Snapshot, *, ready: bool = True, certificate: str = "") -> TopologyJson:
    """The object in canonical order, so that equal snapshots give equal objects."""
    policies = snapshot.inventory.policies
    zones = {zone.id: zone for zone in snapshot.zones if zone.id < MAX_ZONES}
    count = max(zones, default=-1) + 1
    attributes = {
        POLICY: policies.topology_manager_policy,
        SCOPE: policies.topology_manager_scope,
        MAX_NUMA_NODES: policies.topology_manager_policy_options.get("max-allowable-numa-nodes", "8"),
        AGENT_READY: "" if ready else "false",
        **snapshot.inventory.hardware.core_types,
    }
    if snapshot.fingerprint:
        attributes[FINGERPRINT] = snapshot.fingerprint.value
        attributes[FINGERPRINT_METHOD] = snapshot.fingerprint.method
        attributes[FINGERPRINT_INFORMER] = snapshot.fingerprint.informer
    if snapshot.node_wide.allocatable:
        attributes[NODE_WIDE] = ",".join(snapshot.node_wide.allocatable)
    vectors: dict[int, str] = {}
    if snapshot.fingerprint and policies.topology_manager_policy == "single-numa-node":
        homes = numa_placement.container_zones(snapshot)
        if homes is not None and all(zone in zones for zone in homes.values()):
            attributes[PLACEMENT_METADATA], vectors = numa_placement.encode(homes, count)
    owner = OwnerReference("Node", snapshot.name, snapshot.node_uid)
    return TopologyJson(
        metadata=TopologyMeta(
            name=snapshot.name,
            annotations={AGENT_CERTIFICATE: certificate} if certificate else {},
            owner_references=(owner,) if owner.uid else (),
        ),
        topology_policies=(_legacy_policy(policies),),
        attributes=_attributes(attributes),
        # A gap in the ids crashes the scheduler, so an empty zone fills it.
        zones=tuple(
            _zone(zones[each], snapshot.node_wide, vectors.get(each, ""))
            if each in zones
            else ZoneJson(zone_name(each), "Node")
            for each in range(count)
        ),
    )


def manifest(topology: TopologyJson) -> dict[str, Any]:
    """The object as it is applied."""
    metadata: dict[str, object] = {"name": topology.metadata.name}
    if topology.metadata.annotations:
        metadata["annotations"] = topology.metadata.annotations
    if owners := topology.metadata.owner_references:
        metadata["ownerReferences"] = [
            {"apiVersion": "v1", "kind": owner.kind, "name": owner.name, "uid": owner.uid} for owner in owners
        ]
    return {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        **msgspec.to_builtins(topology),
        "metadata": metadata,
    }


def _legacy_policy(policies: Policies) -> str:
    name = _LEGACY_POLICIES.get(policies.topology_manager_policy)
    return f"{name}{policies.topology_manager_scope.title()}Level" if name else "None"


def _attributes(values: Mapping[str, str]) -> tuple[Attribute, ...]:
    return tuple(Attribute(name, value) for name, value in sorted(values.items()) if value)


def _zone(zone: Zone, node_wide: Supply, vector: str) -> ZoneJson:
    resources = [
        ZoneResource(name, *(format_quantity(name, each[name]) for each in msgspec.structs.astuple(supply)))
        for supply in (zone.supply, node_wide)
        for name in supply.allocatable
    ]
    return ZoneJson(
        name=zone_name(zone.id),
        type="Node",
        resources=tuple(sorted(resources, key=lambda resource: resource.name)),
        costs=tuple(Cost(zone_name(other), cost) for other, cost in sorted(zone.costs.items()) if other < MAX_ZONES),
        attributes=_attributes({MEMORY_GROUP: ",".join(map(zone_name, zone.memory_group)), PLACEMENT_VECTOR: vector}),
    )

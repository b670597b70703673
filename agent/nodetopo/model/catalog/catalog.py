"""All of a cluster's objects that a pod refers to, or that admission applies to it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nodetopo.model.base.value import Value
from nodetopo.model.catalog import classes, limit_ranges, namespaces, owners, quotas, storage, volumes, webhooks
from nodetopo.model.catalog.classes import PriorityClass, RuntimeClass
from nodetopo.model.catalog.limit_ranges import LimitRange
from nodetopo.model.catalog.namespaces import NAME_LABEL, Namespace
from nodetopo.model.catalog.object_set import ObjectSet
from nodetopo.model.catalog.owners import Deployment, Job, ReplicaOwner
from nodetopo.model.catalog.quotas import Quota
from nodetopo.model.catalog.storage import Attachment, CsiDriver, CsiNode, StorageCapacity, StorageClass
from nodetopo.model.catalog.volumes import Volume, VolumeClaim
from nodetopo.model.catalog.webhooks import WebhookConfiguration
from nodetopo.model.dra.claims import DraCatalog

_NONE: ObjectSet[Any] = ObjectSet()


class Catalog(Value, frozen=True):
    dra: DraCatalog = DraCatalog()
    namespaces: ObjectSet[Namespace] = _NONE
    limit_ranges: ObjectSet[LimitRange] = _NONE
    quotas: ObjectSet[Quota] = _NONE
    runtime_classes: ObjectSet[RuntimeClass] = _NONE
    priority_classes: ObjectSet[PriorityClass] = _NONE
    mutating_webhooks: ObjectSet[WebhookConfiguration] = _NONE
    validating_webhooks: ObjectSet[WebhookConfiguration] = _NONE
    volume_claims: ObjectSet[VolumeClaim] = _NONE
    volumes: ObjectSet[Volume] = _NONE
    storage_classes: ObjectSet[StorageClass] = _NONE
    csi_nodes: ObjectSet[CsiNode] = _NONE
    csi_drivers: ObjectSet[CsiDriver] = _NONE
    storage_capacities: ObjectSet[StorageCapacity] = _NONE
    attachments: ObjectSet[Attachment] = _NONE
    replica_sets: ObjectSet[ReplicaOwner] = _NONE
    stateful_sets: ObjectSet[ReplicaOwner] = _NONE
    replication_controllers: ObjectSet[ReplicaOwner] = _NONE
    jobs: ObjectSet[Job] = _NONE
    deployments: ObjectSet[Deployment] = _NONE

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        """A namespace that does not exist is taken to be created with its pods."""
        return found.labels if (found := self.namespaces.get(name)) else {NAME_LABEL: name}


class CatalogKind(NamedTuple):
    """How the objects of one of the catalog's fields are read."""

    api_version: str
    kind: str
    plural: str
    wire: type[Any]
    convert: Callable[[Any], Any]
    namespaced: bool = False


_STORAGE, _ADMISSION = "storage.k8s.io/v1", "admissionregistration.k8s.io/v1"
_REPLICA_OWNER = owners.OwnerJson, owners.to_replica_owner
_WEBHOOKS = webhooks.WebhookConfigurationJson, webhooks.to_webhook_configuration

# By the catalog's field.
CATALOG_KINDS = {
    "namespaces": CatalogKind("v1", "Namespace", "namespaces", namespaces.NamespaceJson, namespaces.to_namespace),
    "limit_ranges": CatalogKind(
        "v1", "LimitRange", "limitranges", limit_ranges.LimitRangeJson, limit_ranges.to_limit_range, namespaced=True
    ),
    "quotas": CatalogKind("v1", "ResourceQuota", "resourcequotas", quotas.QuotaJson, quotas.to_quota, namespaced=True),
    "runtime_classes": CatalogKind(
        "node.k8s.io/v1", "RuntimeClass", "runtimeclasses", classes.RuntimeClassJson, classes.to_runtime_class
    ),
    "priority_classes": CatalogKind(
        "scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", classes.PriorityClassJson, classes.to_priority_class
    ),
    "mutating_webhooks": CatalogKind(
        _ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", *_WEBHOOKS
    ),
    "validating_webhooks": CatalogKind(
        _ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", *_WEBHOOKS
    ),
    "volume_claims": CatalogKind(
        "v1",
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        volumes.VolumeClaimJson,
        volumes.to_volume_claim,
        namespaced=True,
    ),
    "volumes": CatalogKind("v1", "PersistentVolume", "persistentvolumes", volumes.VolumeJson, volumes.to_volume),
    "storage_classes": CatalogKind(
        _STORAGE, "StorageClass", "storageclasses", storage.StorageClassJson, storage.to_storage_class
    ),
    "csi_nodes": CatalogKind(_STORAGE, "CSINode", "csinodes", storage.CsiNodeJson, storage.to_csi_node),
    "csi_drivers": CatalogKind(_STORAGE, "CSIDriver", "csidrivers", storage.CsiDriverJson, storage.to_csi_driver),
    # These are namespaced, but a driver's capacity counts for the pods of every namespace.
    "storage_capacities": CatalogKind(
        _STORAGE, "CSIStorageCapacity", "csistoragecapacities", storage.StorageCapacityJson, storage.to_storage_capacity
    ),
    "attachments": CatalogKind(
        _STORAGE, "VolumeAttachment", "volumeattachments", storage.AttachmentJson, storage.to_attachment
    ),
    "replica_sets": CatalogKind("apps/v1", "ReplicaSet", "replicasets", *_REPLICA_OWNER, namespaced=True),
    "stateful_sets": CatalogKind("apps/v1", "StatefulSet", "statefulsets", *_REPLICA_OWNER, namespaced=True),
    "replication_controllers": CatalogKind(
        "v1", "ReplicationController", "replicationcontrollers", *_REPLICA_OWNER, namespaced=True
    ),
    "jobs": CatalogKind("batch/v1", "Job", "jobs", owners.OwnerJson, owners.to_job, namespaced=True),
    "deployments": CatalogKind(
        "apps/v1", "Deployment", "deployments", owners.OwnerJson, owners.to_deployment, namespaced=True
    ),
}

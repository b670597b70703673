"""The volumes of a pod that the scheduler looks at: claims, claim templates, and disks that the pod names itself."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from nodetopo.model.base.quantity import Quantity, parse_milli
from nodetopo.model.base.selectors import LabelSelector
from nodetopo.model.base.value import Value

AccessMode = Literal["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]

# The CSI drivers that have taken over from in-tree plugins. A node's attach limits go by these names.
_EBS, _GCE, _AZURE, _CINDER = (
    "ebs.csi.aws.com",
    "pd.csi.storage.gke.io",
    "disk.csi.azure.com",
    "cinder.csi.openstack.org",
)
_VSPHERE, _PORTWORX = "csi.vsphere.vmware.com", "pxd.portworx.com"
MIGRATED_PROVISIONERS = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/vsphere-volume": _VSPHERE,
    "kubernetes.io/portworx-volume": _PORTWORX,
}


class Disk(Value, frozen=True):
    """A disk of an in-tree volume plugin."""

    driver: str  # the CSI driver that attaches it, or else the plugin's name
    id: str
    read_only: bool = False
    monitors: frozenset[str] = frozenset()  # of a Ceph cluster

    def conflicts(self, other: "Disk") -> bool:
        """Whether the scheduler keeps two pods with these disks off one node."""
        if (self.driver, self.id) != (other.driver, other.id) or self.driver not in (_EBS, _GCE, "iscsi", "rbd"):
            return False
        same_cluster = self.driver != "rbd" or bool(self.monitors & other.monitors)
        return same_cluster and (self.driver == _EBS or not (self.read_only and other.read_only))


class _DiskSource(Value, frozen=True, omit_defaults=True):
    """Each plugin has one of the fields that name a disk."""

    volume_id: str = msgspec.field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = msgspec.field(default="", name="diskURI")
    volume_path: str = ""
    iqn: str = ""
    image: str = ""
    pool: str = "rbd"
    monitors: tuple[str, ...] = ()
    read_only: bool = False

    def disk(self, driver: str) -> Disk:
        name = self.volume_id or self.pd_name or self.disk_uri or self.volume_path or self.iqn
        return Disk(driver, name or f"{self.pool}/{self.image}", self.read_only, frozenset(self.monitors))


class DiskSources(Value, frozen=True, omit_defaults=True):
    """The in-tree sources that a pod's volume and a PersistentVolume have in common."""

    aws_elastic_block_store: _DiskSource | None = None
    gce_persistent_disk: _DiskSource | None = None
    azure_disk: _DiskSource | None = None
    cinder: _DiskSource | None = None
    vsphere_volume: _DiskSource | None = None
    portworx_volume: _DiskSource | None = None
    iscsi: _DiskSource | None = None
    rbd: _DiskSource | None = None

    @property
    def disk(self) -> Disk | None:
        drivers = _EBS, _GCE, _AZURE, _CINDER, _VSPHERE, _PORTWORX, "iscsi", "rbd"
        sources = zip(drivers, msgspec.structs.astuple(self), strict=False)
        return next((source.disk(driver) for driver, source in sources if source), None)


class _ClaimResources(Value, frozen=True):
    requests: Mapping[str, Quantity] = {}

    def __post_init__(self) -> None:
        parse_milli(self.requests.get("storage", 0))


class VolumeClaimSpec(Value, frozen=True, omit_defaults=True):
    storage_class_name: str | None = None  # None gets the default class
    access_modes: tuple[AccessMode, ...] = ()
    resources: _ClaimResources = _ClaimResources()
    selector: LabelSelector | None = None
    volume_mode: str = "Filesystem"
    volume_name: str = ""
    volume_attributes_class_name: str = ""


class ClassAnnotations(Value, frozen=True, omit_defaults=True):
    """The older way to name a StorageClass, which wins over the field."""

    storage_class: str | None = msgspec.field(default=None, name="volume.beta.kubernetes.io/storage-class")


class _TemplateMeta(Value, frozen=True, omit_defaults=True):
    name: str = ""
    annotations: ClassAnnotations = ClassAnnotations()


class VolumeClaimTemplate(Value, frozen=True):
    spec: VolumeClaimSpec
    metadata: _TemplateMeta = _TemplateMeta()


class ClaimReference(Value, frozen=True):
    claim_name: str


class Ephemeral(Value, frozen=True):
    volume_claim_template: VolumeClaimTemplate


class PodVolume(DiskSources, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimReference | None = None
    ephemeral: Ephemeral | None = None

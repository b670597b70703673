"""The checks, in the order in which a pod meets them. A check of the scheduler's is named after its filter plugin."""

from nodetopo.model.placement.checks.api_server import ApiServerAdmission
from nodetopo.model.placement.checks.check import Check
from nodetopo.model.placement.checks.claims import DynamicResources
from nodetopo.model.placement.checks.device_alignment import DeviceAlignment
from nodetopo.model.placement.checks.host_ports import NodePorts
from nodetopo.model.placement.checks.kubelet import KubeletAdmission
from nodetopo.model.placement.checks.node_affinity import NodeAffinity
from nodetopo.model.placement.checks.pod_affinity import InterPodAffinity
from nodetopo.model.placement.checks.quota import ResourceQuota
from nodetopo.model.placement.checks.resources import NodeResourcesFit
from nodetopo.model.placement.checks.taints import TaintToleration
from nodetopo.model.placement.checks.topology_spread import PodTopologySpread
from nodetopo.model.placement.checks.volume_binding import VolumeBinding
from nodetopo.model.placement.checks.volume_limits import NodeVolumeLimits
from nodetopo.model.placement.checks.volume_restrictions import VolumeRestrictions

CHECKS: tuple[type[Check], ...] = (
    ApiServerAdmission,
    ResourceQuota,
    NodeAffinity,
    TaintToleration,
    NodePorts,
    VolumeBinding,
    VolumeRestrictions,
    NodeVolumeLimits,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesFit,
    DynamicResources,
    KubeletAdmission,
    DeviceAlignment,
)
ZONE_CHECKS = (KubeletAdmission, DeviceAlignment)  # the scheduler and the autoscalers know neither

"""A pod in a cluster, with what scheduling, preemption and plans need to know of it."""

import math
from collections.abc import Mapping
from functools import lru_cache

import msgspec

from nodetopo.model.objects.pod_groups import Membership
from nodetopo.model.objects.pods import Pod
from nodetopo.model.objects.safeguards import Safeguards
from nodetopo.model.placement.scheduling_rules import NO_RULES, SchedulingRules

_LONGEST_CACHED_LABELS = 2048


class ClusterPod(Pod, frozen=True):
    encoded_labels: bytes = b"null"  # JSON, which replicas share
    rules: SchedulingRules = NO_RULES
    terminating: bool = False
    created: float = 0  # Unix time
    controller: str = ""  # the kind of its controlling owner
    controller_name: str = ""
    priority: int = 0
    preempts: bool = True
    scheduler_name: str = ""
    nominated_node: str = ""
    generated_claims: tuple[tuple[str, str], ...] = ()  # each DRA claim's name in the spec, and its ResourceClaim's
    volume_claims: tuple[str, ...] = ()  # the PersistentVolumeClaims that its spec names
    started: float = math.inf  # its status.startTime, as Unix time
    exited: bool = False  # all its containers have, although its phase does not say so yet
    ready: bool = True  # its condition, by which disruption budgets count it
    safeguards: Safeguards = Safeguards()
    member_of: Membership | None = None
    holds_room: bool = False  # the extender is making room for it on its `nominated_node`
    accepts_far_devices: bool = False  # by its annotation, DRA devices need not be in its CPUs' zone

    @property
    def labels(self) -> Mapping[str, str]:
        return decode_labels(self.encoded_labels)[1]

    @property
    def owner(self) -> str:
        """Its workload as KIND/NAME, or empty. A Deployment names its ReplicaSets after itself and a pod label."""
        suffix = f"-{self.labels.get('pod-template-hash')}"
        if self.controller == "ReplicaSet" and self.controller_name.endswith(suffix):
            return f"Deployment/{self.controller_name.removesuffix(suffix)}"
        return self.controller and f"{self.controller}/{self.controller_name}"

    @property
    def volume_count(self) -> int:
        """Its volumes that a node may have to attach."""
        return len(self.volume_claims) + len(self.rules.claim_templates) + len(self.rules.disks)

    @property
    def static(self) -> bool:
        return self.kubelet_uid != self.uid


def cluster_pod(pod: Pod) -> ClusterPod:
    return pod if isinstance(pod, ClusterPod) else ClusterPod(*(getattr(pod, name) for name in Pod.__struct_fields__))


def decode_labels(encoded: bytes) -> tuple[bytes, Mapping[str, str]]:
    """The one copy of these bytes that equal pods share, and what they say."""
    return _decoded(encoded) if len(encoded) <= _LONGEST_CACHED_LABELS else _decoded.__wrapped__(encoded)


@lru_cache(maxsize=4096)
def _decoded(encoded: bytes) -> tuple[bytes, Mapping[str, str]]:
    return encoded, msgspec.json.decode(encoded, type=dict[str, str] | None) or {}

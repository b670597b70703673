"""The three ways in which a pod says that it belongs to a group, and the PodGroups that give a group's size."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from nodetopo.model.base.value import SharedValue, Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.safeguards import EvictionAnnotations

GroupForm = Literal["kubernetes", "coscheduling", "kueue"]

COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
KUEUE_LABEL = "kueue.x-k8s.io/pod-group-name"
KUEUE_COUNT = "kueue.x-k8s.io/pod-group-total-count"


class GroupAnnotations(EvictionAnnotations, frozen=True):
    total_count: str = msgspec.field(default="", name=KUEUE_COUNT)
    serving: str = msgspec.field(default="", name="kueue.x-k8s.io/pod-group-serving")
    fast_admission: str = msgspec.field(default="", name="kueue.x-k8s.io/pod-group-fast-admission")


class GroupName(SharedValue, frozen=True):
    form: GroupForm
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"pod group {self.name}"


class Membership(SharedValue, frozen=True):
    group: GroupName
    total_count: int = 0  # Kueue's pods carry their group's size. It is 0 if that is no positive number


def membership(
    namespace: str, labels: Mapping[str, str], annotations: GroupAnnotations, pod_group_name: str
) -> Membership | None:
    """`pod_group_name` is that of spec.schedulingGroup."""
    if pod_group_name:
        return Membership(GroupName("kubernetes", namespace, pod_group_name)).shared()
    if name := labels.get(COSCHEDULING_LABEL):
        return Membership(GroupName("coscheduling", namespace, name)).shared()
    # Kueue marks the pods of StatefulSets and LeaderWorkerSets so. One may be created only once another runs.
    if (name := labels.get(KUEUE_LABEL)) and "true" not in (annotations.serving, annotations.fast_admission):
        count = annotations.total_count.strip()
        total = int(count) if count.isdecimal() and len(count) < 10 else 0
        return Membership(GroupName("kueue", namespace, name), total).shared()
    return None


class PodGroup(Value, frozen=True):
    namespace: str
    name: str
    minimum: int


class _Gang(Value, frozen=True):
    min_count: int = 1


class _Policy(Value, frozen=True):
    gang: _Gang = _Gang()


class _Spec(Value, frozen=True):
    min_member: int = 1  # scheduler-plugins'
    scheduling_policy: _Policy = _Policy()  # Kubernetes' own


class PodGroupJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()


def to_pod_group(wire: PodGroupJson) -> PodGroup:
    meta, spec = wire.metadata, wire.spec
    return PodGroup(meta.namespace, meta.name, max(spec.min_member, spec.scheduling_policy.gang.min_count, 1))

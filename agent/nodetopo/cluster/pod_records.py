"""A pod as the aggregator and the extender keep it. There may be 150,000, so what replicas have in common is shared."""

import math
import sys
from functools import lru_cache

import msgspec

from nodetopo.api.names import PLACEHOLDER_SCHEDULER
from nodetopo.cluster.pod_specs import SchedulingSpec, local_volumes, scheduling_rules
from nodetopo.kube.times import unix_time
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import OwnerReference
from nodetopo.model.objects.pod_groups import membership
from nodetopo.model.objects.pod_json import ABSENT, ContainerStatus, PodJson, PodMeta, PodStatus, pod_fields
from nodetopo.model.objects.pods import FAILED, PREFERRED, RUNNING, Restarting
from nodetopo.model.objects.room_conditions import CONDITION_PREFIX, RoomCondition, Strategy, held_node
from nodetopo.model.objects.safeguards import safeguards
from nodetopo.model.placement.cluster_pod import ClusterPod, decode_labels

_LONGEST_MESSAGE = 2000
_OWN_CONDITION = CONDITION_PREFIX.encode()
_STRATEGIES = {CONDITION_PREFIX + each: each for each in Strategy}
# Kubelets begin the message of every rejection alike; the reasons are for those of other makes.
_REJECTED = "Pod was rejected"
_REJECTIONS = ("TopologyAffinityError", "SMTAlignmentError", "UnexpectedAdmissionError", "OutOf")


class Refusal(Value, frozen=True):
    """Why a pod does not run: the scheduler's word while it has no node, and else the kubelet's."""

    reason: str
    message: str
    at: float | None  # Unix time


class PodRecord(ClusterPod, frozen=True):
    daemon_set: str = ""  # its owner's UID
    restarts: int = 0
    restarting: tuple[Restarting, ...] = ()
    refusal: Refusal | None = None
    ends_by: float = 0  # Unix time at which the grace period of a terminating pod is over
    room_conditions: tuple[RoomCondition, ...] = ()

    @property
    def is_placeholder(self) -> bool:
        """Whether it only asks an autoscaler for a node, on behalf of other pods."""
        return self.scheduler_name == PLACEHOLDER_SCHEDULER

    def room_condition(self, strategy: Strategy) -> RoomCondition | None:
        return next((each for each in self.room_conditions if each.strategy is strategy), None)


class _Meta(PodMeta, frozen=True):
    labels: msgspec.Raw = ABSENT
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class _ContainerStatus(ContainerStatus, frozen=True):
    restart_count: int = 0
    state: msgspec.Raw = ABSENT
    last_state: msgspec.Raw = ABSENT


class _ClaimStatus(Value, frozen=True):
    name: str = ""
    resource_claim_name: str = ""


class _Status(PodStatus, frozen=True):
    nominated_node_name: str = ""
    resource_claim_statuses: tuple[_ClaimStatus, ...] = ()
    reason: str = ""
    message: str = ""
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class PodRecordJson(PodJson, frozen=True):
    metadata: _Meta
    spec: SchedulingSpec = SchedulingSpec()
    status: _Status = _Status()


class _State(Value, frozen=True):
    reason: str = ""


class _Condition(Value, frozen=True):
    type: str = ""
    status: str = ""


_READY = _Condition("Ready", "True")
_decode_conditions = msgspec.json.Decoder(list[_Condition] | None).decode
_decode_state = msgspec.json.Decoder(dict[str, _State | None] | None).decode


def to_record(restart_threshold: int, pod: PodRecordJson) -> PodRecord:
    meta, spec, status = pod.metadata, pod.spec, pod.status
    controller = controller_name = daemon_set = ""
    for owner in meta.owner_references:
        if owner.controller:
            controller, controller_name = sys.intern(owner.kind), sys.intern(owner.name)
            daemon_set = sys.intern(owner.uid) if controller == "DaemonSet" else ""
    claims = status.resource_claim_statuses
    restarts = 0
    restarting: tuple[Restarting, ...] = ()
    for container in status.init_container_statuses + status.container_statuses:
        restarts += container.restart_count
        if container.restart_count > restart_threshold:
            restarting += (_restarting(container),)
    rules, volume_claims = scheduling_rules(spec)
    encoded_labels, labels = decode_labels(bytes(meta.labels))
    conditions = _room_conditions(status) if _OWN_CONDITION in bytes(status.conditions) else ()
    held = held_node(conditions) if conditions and not (spec.node_name or meta.deletion_timestamp) else ""
    return PodRecord(
        *pod_fields(pod),
        encoded_labels,
        rules,
        meta.deletion_timestamp is not None,
        _seconds(meta.creation_timestamp),
        controller,
        controller_name,
        spec.priority,
        spec.preemption_policy != "Never",
        sys.intern(spec.scheduler_name),
        sys.intern(held or status.nominated_node_name),
        tuple((sys.intern(each.name), each.resource_claim_name) for each in claims) if claims else (),
        volume_claims,
        _seconds(status.start_time) or math.inf,
        _has_exited(status),
        _is_ready(status),
        safeguards(meta.annotations, local_volumes(spec)),
        membership(meta.namespace, labels, meta.annotations, spec.scheduling_group.pod_group_name),
        bool(held),
        meta.annotations.align_devices == PREFERRED,
        daemon_set,
        restarts,
        restarting,
        _unscheduled(status) if not pod.spec.node_name else _rejected(pod) if status.phase == FAILED else None,
        _seconds(meta.deletion_timestamp),
        conditions,
    )


def _room_conditions(status: _Status) -> tuple[RoomCondition, ...]:
    return tuple(
        RoomCondition(
            strategy, each.status == "True", each.reason, _shared(each.message), _seconds(each.last_transition_time)
        )
        for each in status.all_conditions()
        if (strategy := _STRATEGIES.get(each.type))
    )


@lru_cache(maxsize=1024)
def _seconds(timestamp: str | None) -> float:
    return unix_time(timestamp) or 0


def _is_ready(status: _Status) -> bool:
    return status.phase == RUNNING and _READY in (_decode_conditions(status.conditions) or ())


def _has_exited(status: _Status) -> bool:
    """The kubelet reports this before it stops the pod's sandbox, and frees the pod's zones only after that."""
    containers = status.container_statuses
    return bool(containers) and all(b'"terminated":' in bytes(each.state) for each in containers)


def _restarting(container: _ContainerStatus) -> Restarting:
    now, last = (_reasons(each) for each in (container.state, container.last_state))
    state = ", ".join(f"{name}: {reason}" if reason else name for name, reason in now.items())
    return Restarting(container.name, container.restart_count, state, next(iter(last.values()), ""))


def _reasons(state: msgspec.Raw) -> dict[str, str]:
    return {name: each.reason for name, each in (_decode_state(state) or {}).items() if each is not None}


def _unscheduled(status: _Status) -> Refusal | None:
    told = status.condition("PodScheduled")
    if told.status != "False":
        return None
    return Refusal(sys.intern(told.reason), _shared(told.message), unix_time(told.last_transition_time))


def _rejected(pod: PodRecordJson) -> Refusal | None:
    status = pod.status
    if not (status.message.startswith(_REJECTED) or status.reason.startswith(_REJECTIONS)):
        return None
    at = unix_time(status.start_time or pod.metadata.creation_timestamp)
    return Refusal(sys.intern(status.reason), _shared(status.message), at)


@lru_cache(maxsize=256)
def _shared(message: str) -> str:
    return message[:_LONGEST_MESSAGE]

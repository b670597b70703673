"""The controllers of pods, reduced to what decides how they replace one."""

import sys
from typing import Literal

from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_ENDED_BY_SIGNAL = {137, 143}  # SIGKILL and SIGTERM


class ReplicaOwner(Value, frozen=True):
    """A ReplicaSet, a StatefulSet or a ReplicationController."""

    namespace: str
    name: str
    node_name: str = ""  # of its template, so that its pods pass no scheduler
    update_revision: str = ""  # a StatefulSet's. Its pods from the ordinal `partition` on are recreated with it
    partition: int = 0


class Job(Value, frozen=True):
    namespace: str
    name: str
    node_name: str = ""
    on_eviction: Literal["Count", "Ignore", "Fail"] = "Count"  # what its podFailurePolicy makes of an evicted pod
    failures_left: int = 6  # that it survives


class Deployment(Value, frozen=True):
    namespace: str
    name: str
    replicas: int = 1
    surges_first: bool = False  # a rolling update ends no old pod until a new one is available


class _PodSpec(Value, frozen=True):
    node_name: str = ""


class _Template(Value, frozen=True):
    spec: _PodSpec = _PodSpec()


class _RollingUpdate(Value, frozen=True):
    partition: int = 0
    max_unavailable: int | str = "25%"


class _Strategy(Value, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate = _RollingUpdate()


class _ExitCodes(Value, frozen=True):
    operator: str = "In"
    values: frozenset[int] = frozenset()


class _ConditionPattern(Value, frozen=True):
    type: str = ""
    status: str = "True"


class _FailureRule(Value, frozen=True):
    action: str = "Count"
    on_exit_codes: _ExitCodes | None = None
    on_pod_conditions: tuple[_ConditionPattern, ...] | None = None


class _FailurePolicy(Value, frozen=True):
    rules: tuple[_FailureRule, ...] = ()


class _Spec(Value, frozen=True):
    template: _Template = _Template()
    replicas: int = 1
    strategy: _Strategy = _Strategy()
    update_strategy: _Strategy = _Strategy()
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _FailurePolicy = _FailurePolicy()


class _Status(Value, frozen=True):
    update_revision: str = ""
    failed: int = 0


class OwnerJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def to_replica_owner(wire: OwnerJson) -> ReplicaOwner:
    spec, names = wire.spec, _names(wire)
    partition = spec.update_strategy.rolling_update.partition
    return ReplicaOwner(*names, spec.template.spec.node_name, wire.status.update_revision, partition)


def to_job(wire: OwnerJson) -> Job:
    spec, failed = wire.spec, wire.status.failed
    # It is not known which indexes have failed, so each may have had all of the failures.
    limit = min(each for each in (spec.backoff_limit, spec.backoff_limit_per_index) if each is not None)
    action = _on_eviction(spec.pod_failure_policy)
    return Job(*_names(wire), spec.template.spec.node_name, action, max(limit - failed, 0))


def to_deployment(wire: OwnerJson) -> Deployment:
    spec = wire.spec
    most = spec.strategy.rolling_update.max_unavailable
    unavailable = most if isinstance(most, int) else spec.replicas * int(most.removesuffix("%")) // 100
    return Deployment(*_names(wire), spec.replicas, spec.strategy.type == "RollingUpdate" and not unavailable)


def _names(wire: OwnerJson) -> tuple[str, str]:
    return sys.intern(wire.metadata.namespace), sys.intern(wire.metadata.name)


def _on_eviction(policy: _FailurePolicy) -> Literal["Count", "Ignore", "Fail"]:
    """The first rule that matches decides. A rule that ignores some exit codes need not match."""
    for rule in policy.rules:
        is_certain = _ConditionPattern("DisruptionTarget") in (rule.on_pod_conditions or ())
        codes = rule.on_exit_codes
        may_match = codes and (
            _ENDED_BY_SIGNAL & codes.values if codes.operator == "In" else _ENDED_BY_SIGNAL - codes.values
        )
        if is_certain and rule.action == "Ignore":
            return "Ignore"
        if (is_certain or may_match) and rule.action != "Ignore":
            return "Count" if rule.action == "Count" else "Fail"
    return "Count"

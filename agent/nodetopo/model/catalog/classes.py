"""RuntimeClasses and PriorityClasses, from which the API server fills in a new pod."""

from collections.abc import Mapping
from typing import ClassVar

from nodetopo.model.base.quantity import parse_amounts
from nodetopo.model.base.value import Value
from nodetopo.model.objects.demand import Quantities
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.pod_spec import Toleration


class RuntimeClass(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    overhead: Quantities = {}
    node_selector: Mapping[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class PriorityClass(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    value: int
    is_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


SYSTEM_CLASSES = {
    "system-cluster-critical": PriorityClass("system-cluster-critical", 2_000_000_000),
    "system-node-critical": PriorityClass("system-node-critical", 2_000_001_000),
}


class _Overhead(Value, frozen=True):
    pod_fixed: Quantities = {}


class _Scheduling(Value, frozen=True):
    node_selector: Mapping[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClassJson(Value, frozen=True):
    metadata: Meta
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()


class PriorityClassJson(Value, frozen=True):
    metadata: Meta
    value: int | str = 0  # in a manifest, every field of this name is read as text
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


def to_runtime_class(wire: RuntimeClassJson) -> RuntimeClass:
    parse_amounts(wire.overhead.pod_fixed)
    scheduling = wire.scheduling
    return RuntimeClass(wire.metadata.name, wire.overhead.pod_fixed, scheduling.node_selector, scheduling.tolerations)


def to_priority_class(wire: PriorityClassJson) -> PriorityClass:
    return PriorityClass(wire.metadata.name, int(wire.value), wire.global_default, wire.preemption_policy)

"""The parts of a pod's spec that decide where it can run."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import Requirement
from nodetopo.model.base.value import Value
from nodetopo.model.objects.nodes import Node, Taint

CLAIMED_VOLUMES = ("persistentVolumeClaim", "ephemeral")


class _Strict(Value, frozen=True, forbid_unknown_fields=True):
    """A part of the spec in which a misspelt field would silently change the answer."""


class ResourcesJson(_Strict, frozen=True):
    requests: Mapping[str, Any] = {}
    limits: Mapping[str, Any] = {}
    claims: tuple[Any, ...] = ()


class _Port(Value, frozen=True):
    host_port: int = 0
    container_port: int = 0


class ContainerJson(Value, frozen=True):
    name: str
    restart_policy: str = ""
    resources: ResourcesJson = ResourcesJson()
    ports: tuple[_Port, ...] = ()


class Toleration(_Strict, frozen=True):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int = 0

    def __post_init__(self) -> None:
        if self.operator == "Exists" and self.value:
            raise InputError("the operator Exists takes no value")
        if self.operator != "Exists" and not self.key:
            raise InputError("a toleration without a key needs the operator Exists")

    def tolerates(self, taint: Taint) -> bool:
        matches = self.operator == "Exists" or self.value == taint.value
        return matches and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class Term(_Strict, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        if any(each.key != "metadata.name" or each.operator not in ("In", "NotIn") for each in self.match_fields):
            raise InputError("matchFields takes only metadata.name, with In or NotIn")

    def matches(self, node: Node) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.matches(node.labels) for each in self.match_expressions)
            and all(each.matches({"metadata.name": node.name}) for each in self.match_fields)
        )

    def __str__(self) -> str:
        return " and ".join(map(str, self.match_expressions + self.match_fields)) or "an empty term"


class _NodeSelector(_Strict, frozen=True):
    node_selector_terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        if not self.node_selector_terms:
            raise InputError("nodeSelectorTerms needs at least one term")


_REQUIRED, _PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))


class _NodeAffinity(_Strict, frozen=True):
    required: _NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: Any = msgspec.field(default=None, name=_PREFERRED)


class _PodAffinity(Value, frozen=True):
    required: tuple[Any, ...] = msgspec.field(default=(), name=_REQUIRED)


class _Affinity(_Strict, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Named(Value, frozen=True):
    name: str = ""


class PodSpec(Value, frozen=True):
    containers: tuple[ContainerJson, ...]
    init_containers: tuple[ContainerJson, ...] = ()
    resources: ResourcesJson = ResourcesJson()
    overhead: Mapping[str, Any] = {}
    node_name: str = ""
    scheduler_name: str = ""
    node_selector: Mapping[str, str] = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    os: _Named = _Named()
    host_network: bool = False
    runtime_class_name: str = ""
    topology_spread_constraints: tuple[Any, ...] = ()
    scheduling_gates: tuple[_Named, ...] = ()
    resource_claims: tuple[Any, ...] = ()
    volumes: tuple[Mapping[str, Any], ...] = ()

    @property
    def required_terms(self) -> tuple[Term, ...]:
        required = self.affinity.node_affinity.required
        return required.node_selector_terms if required else ()

    def selector_matches(self, node: Node) -> bool:
        return self.node_selector.items() <= node.labels.items()

    def affinity_matches(self, node: Node) -> bool:
        terms = self.required_terms
        return not terms or any(term.matches(node) for term in terms)

    def os_matches(self, node: Node) -> bool:
        return self.os.name in ("", node.labels.get("kubernetes.io/os", "linux"))

    @property
    def depends_on_other_pods(self) -> bool:
        """Whether the pods around it, and not only their amounts, decide where it may run."""
        affinity, spread = self.affinity, self.topology_spread_constraints
        return bool(
            self.uses_host_ports
            or affinity.pod_affinity.required
            or affinity.pod_anti_affinity.required
            or any(not isinstance(each, dict) or each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in spread)
        )

    @property
    def claims_volumes(self) -> bool:
        return any(kind in volume for volume in self.volumes for kind in CLAIMED_VOLUMES)

    @property
    def host_ports(self) -> frozenset[int]:
        ports = [port for each in self.init_containers + self.containers for port in each.ports]
        return frozenset(port.host_port or port.container_port for port in ports if port.host_port or self.host_network)

    @property
    def uses_host_ports(self) -> bool:
        return bool(self.host_ports)

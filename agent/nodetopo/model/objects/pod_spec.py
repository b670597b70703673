"""The parts of a pod's spec that decide where it can run."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.selectors import Requirement
from nodetopo.model.base.value import StrictValue, Value
from nodetopo.model.objects.nodes import Node, Taint
from nodetopo.model.objects.pod_affinity import PREFERRED, REQUIRED, PodAffinity, SpreadConstraint
from nodetopo.model.objects.pod_volumes import PodVolume
from nodetopo.model.objects.pods import ClaimUse

_EVERY_ADDRESS = "0.0.0.0"


class ResourcesJson(StrictValue, frozen=True):
    requests: Mapping[str, Any] = {}
    limits: Mapping[str, Any] = {}
    claims: tuple[ClaimUse, ...] = ()


class Port(Value, frozen=True, omit_defaults=True):
    host_port: int = 0
    container_port: int = 0
    host_ip: str = msgspec.field(default=_EVERY_ADDRESS, name="hostIP")
    protocol: Literal["", "TCP", "UDP", "SCTP"] = "TCP"

    def collides(self, other: "Port") -> bool:
        """Whether two host ports cannot be used on one node."""
        if (self.host_port, self.protocol) != (other.host_port, other.protocol):
            return False
        return self.host_ip == other.host_ip or _EVERY_ADDRESS in (self.host_ip, other.host_ip)

    def __str__(self) -> str:
        address = "" if self.host_ip == _EVERY_ADDRESS else f" of {self.host_ip}"
        return f"{self.host_port}/{self.protocol}{address}"


class ContainerJson(Value, frozen=True, omit_defaults=True):
    name: str
    restart_policy: str = ""
    resources: ResourcesJson = ResourcesJson()
    ports: tuple[Port, ...] = ()


class Toleration(StrictValue, frozen=True):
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


class Term(StrictValue, frozen=True):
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


class NodeSelector(StrictValue, frozen=True):
    node_selector_terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        if not self.node_selector_terms:
            raise InputError("nodeSelectorTerms needs at least one term")


class _NodeAffinity(StrictValue, frozen=True):
    required: NodeSelector | None = msgspec.field(default=None, name=REQUIRED)
    preferred: Any = msgspec.field(default=None, name=PREFERRED)


class Affinity(StrictValue, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class _Named(Value, frozen=True):
    name: str = ""


class PodSpec(Value, frozen=True, omit_defaults=True):
    containers: tuple[ContainerJson, ...]
    init_containers: tuple[ContainerJson, ...] = ()
    resources: ResourcesJson = ResourcesJson()
    overhead: Mapping[str, Any] = {}
    node_name: str = ""
    scheduler_name: str = ""
    node_selector: Mapping[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    os: _Named = _Named()
    host_network: bool = False
    runtime_class_name: str = ""
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""
    active_deadline_seconds: int | None = None
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[_Named, ...] = ()
    resource_claims: tuple[Any, ...] = ()
    volumes: tuple[PodVolume, ...] = ()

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
    def hard_spread(self) -> tuple[SpreadConstraint, ...]:
        """The topology spread constraints that can keep the pod off a node."""
        return tuple(each for each in self.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule")


def host_ports(
    containers: Iterable[ContainerJson], init_containers: Iterable[ContainerJson], *, host_network: bool = False
) -> tuple[Port, ...]:
    """The host ports that a pod holds while it runs. With the host's network, every declared port is one."""
    sidecars = (each for each in init_containers if each.restart_policy == "Always")
    return tuple(
        Port(number, host_ip=port.host_ip or _EVERY_ADDRESS, protocol=port.protocol or "TCP")
        for container in (*sidecars, *containers)
        for port in container.ports
        if (number := port.host_port or host_network * port.container_port) > 0
    )

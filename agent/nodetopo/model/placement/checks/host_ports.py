"""Whether the pod's host ports are free, by protocol and address."""

from collections.abc import Iterable
from typing import Self

from nodetopo.model.objects.pod_spec import Port
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict, refused


class NodePorts(Check):
    counts_nominated = True

    def __init__(self, ports: tuple[Port, ...]) -> None:
        self._ports = ports

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        return cls(ports) if (ports := question.request.pod.rules.host_ports) else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        for pod in state.pods:
            if pod.rules.host_ports and (port := first_taken(self._ports, pod.rules.host_ports)):
                return refused("NodePorts", f"the host port {port} is taken", f"{pod.namespace}/{pod.name} has it")
        return None

    def room(self, state: NodeState, most: int) -> int:
        return 0 if self.verdict(state) else 1

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return bool(first_taken(self._ports, pod.rules.host_ports))


def first_taken(wanted: Iterable[Port], in_use: tuple[Port, ...]) -> Port | None:
    return next((port for port in wanted if any(map(port.collides, in_use))), None)

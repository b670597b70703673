"""The nodes on which a DaemonSet wants a pod."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.placement.checks.node_affinity import NodeAffinity
from nodetopo.model.placement.checks.taints import TaintToleration

OS_LABEL = "kubernetes.io/os"


@dataclass(frozen=True)
class DaemonSetNodes:
    """Equal for equal pod templates. One thread must own it."""

    spec: PodSpec

    def __contains__(self, node: Node) -> bool:
        """Whether or not the node is Ready."""
        affinity, taints = self._checks
        return not (affinity.on(node) or taints.lasting_refusal(node))

    @cached_property
    def _checks(self) -> tuple[NodeAffinity, TaintToleration]:
        return NodeAffinity(self.spec), TaintToleration(self.spec)


class _Template(Value, frozen=True):
    spec: PodSpec


class _Spec(Value, frozen=True):
    template: _Template


class TemplateJson(Value, frozen=True):
    """A DaemonSet, of which only the pod template matters."""

    metadata: Meta
    spec: _Spec


def nodes_of(daemon_set: TemplateJson) -> DaemonSetNodes:
    return DaemonSetNodes(daemon_set.spec.template.spec)


def should_have_agent(node: Node, agents: Collection[DaemonSetNodes]) -> bool:
    """If no DaemonSet of agents is known, they may run outside pods. Then every Linux node should have one."""
    return node.labels.get(OS_LABEL, "linux") == "linux" and (not agents or any(node in each for each in agents))

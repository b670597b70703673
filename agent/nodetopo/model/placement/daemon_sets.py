"""The nodes on which a DaemonSet wants a pod."""

from dataclasses import dataclass
from functools import cached_property

from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.placement.checks.node_affinity import NodeAffinity
from nodetopo.model.placement.checks.taints import TaintToleration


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

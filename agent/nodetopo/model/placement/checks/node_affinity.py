"""Whether the pod is meant for the node: by its nodeName, nodeSelector, node affinity and operating system."""

from typing import Self

from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict, refused


class NodeAffinity(Check):
    depends_on_pods = False

    def __init__(self, spec: PodSpec) -> None:
        self._spec = spec
        selector, affinity = map("=".join, spec.node_selector.items()), map(str, spec.required_terms)
        self._by_name = refused("NodeName", f"the pod's nodeName is {spec.node_name}")
        self._by_selector = refused("NodeAffinity", f"the pod's nodeSelector wants {' and '.join(selector)}")
        self._by_affinity = refused("NodeAffinity", f"the pod's node affinity wants {' or '.join(affinity)}")
        self._by_os = refused("PodOSNotSupported", f"the pod's os is {spec.os.name}")

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        spec = question.request.spec
        return cls(spec) if spec.node_name or spec.node_selector or spec.required_terms or spec.os.name else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        return self.on(state.node)

    def on(self, node: Node) -> NodeVerdict | None:
        spec = self._spec
        if spec.node_name and spec.node_name != node.name:
            return self._by_name
        if not spec.selector_matches(node):
            return self._by_selector
        if not spec.affinity_matches(node):
            return self._by_affinity
        return None if spec.os_matches(node) else self._by_os

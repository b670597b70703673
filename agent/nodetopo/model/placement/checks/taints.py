"""Whether the node takes the pod: by its taints, its readiness and a cordon."""

from typing import Self

from nodetopo.model.objects.nodes import CORDON, Node, Taint
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict, refused

_CONDITIONS = "node.kubernetes.io/"  # the prefix of the taints that stand for a node's conditions
_NOT_READY = refused("NodeNotReady", "the node is not Ready")
_CORDONED = refused("NodeUnschedulable", "the node is cordoned")


class TaintToleration(Check):
    depends_on_pods = False

    def __init__(self, spec: PodSpec) -> None:
        self._spec = spec
        self._refusals: dict[Taint, NodeVerdict | None] = {}

    @classmethod
    def prepare(cls, question: Question) -> Self:
        return cls(question.request.spec)

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        node = state.node
        if node.taints and (refusal := self.lasting_refusal(node)):
            return refusal
        if not node.ready:
            return _NOT_READY
        if node.cordoned and self._refusal(CORDON):
            return _CORDONED
        return self.refusal(node) if node.taints else None

    def lasting_refusal(self, node: Node) -> NodeVerdict | None:
        """The refusal by a taint that somebody has set, and not by one that stands for a passing condition."""
        lasting = (taint for taint in node.taints if not taint.key.startswith(_CONDITIONS))
        return next(filter(None, map(self._refusal, lasting)), None)

    def refusal(self, node: Node) -> NodeVerdict | None:
        """The refusal by any taint."""
        return next(filter(None, map(self._refusal, node.taints)), None)

    def _refusal(self, taint: Taint) -> NodeVerdict | None:
        if taint not in self._refusals:
            # A pod with a nodeName passes no scheduler, and the kubelet minds only NoExecute.
            repels = taint.effect == "NoExecute" or (taint.effect == "NoSchedule" and not self._spec.node_name)
            self._refusals[taint] = None
            if repels and not any(each.tolerates(taint) for each in self._spec.tolerations):
                cause = f"the pod does not tolerate the taint {taint.key}:{taint.effect}"
                self._refusals[taint] = refused("TaintToleration", cause, taint.value and f"its value is {taint.value}")
        return self._refusals[taint]

"""The checks of a node as a whole, which the scheduler makes and the kubelet repeats after its managers."""

from collections.abc import Sequence
from typing import Literal

from nodetopo.model.admission import Verdict, amount_of, listed
from nodetopo.model.base.quantity import CPU, MEMORY, PODS, STORAGE, Amounts, is_extended, total
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import Demand

# Why a verdict is unknown: the node has no current report; it depends on pods that are just starting or ending;
# or the model cannot tell even so.
Doubt = Literal["", "report", "history", "model"]

_ORDER = {CPU: 0, MEMORY: 1, STORAGE: 2}  # the kubelet names the first that is short, and any one of the rest


class NodeVerdict(Verdict, frozen=True, kw_only=True):
    """Whether a pod would run on a node."""

    doubt: Doubt = ""


def shortage(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> NodeVerdict | None:
    """The rejection of a pod that requests `asked`, on a node whose unfinished `pods` request `requested`."""
    if pods >= (most := allocatable.get(PODS, 0)):
        return NodeVerdict(False, f"OutOf{PODS}", "the node takes no more pods", f"its limit is {most}")
    left = {name: max(allocatable.get(name, 0) - requested.get(name, 0), 0) for name in asked}
    short = sorted((name for name in asked if asked[name] > left[name]), key=lambda n: (_ORDER.get(n, len(_ORDER)), n))
    if not short:
        return None
    needs = listed([amount_of(name, asked[name], round_up=True) for name in short])
    has = listed([amount_of(name, left[name]) for name in short])
    unrequested = " left" if any(allocatable.get(name) for name in short) else ""
    return NodeVerdict(False, f"OutOf{short[0]}", f"the pod requests {needs}", f"the node has {has}{unrequested}")


def room_for(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> int:
    """How many pods that each request `asked` the node's totals allow."""
    counts = [(allocatable.get(name, 0) - requested.get(name, 0)) // each for name, each in asked.items() if each]
    return max(min([allocatable.get(PODS, 0) - pods, *counts]), 0)


def checked_by_kubelet(asked: Amounts, allocatable: Amounts) -> Amounts:
    """An extended resource that the node lacks may be one of the whole cluster's, so the kubelet lets it pass."""
    return {name: amount for name, amount in asked.items() if name in allocatable or not is_extended(name)}


def kubelet_refusal(
    node: Node, others: Sequence[Demand], spec: PodSpec, demand: Demand, taken_port: int = 0
) -> NodeVerdict | None:
    """What the kubelet itself checks, in its order. `taken_port` is a host port of the pod's that is in use."""
    if not spec.os_matches(node):
        return NodeVerdict(False, "PodOSNotSupported", f"the pod is for {spec.os.name}")
    asked = checked_by_kubelet(demand.requested, node.allocatable)
    if short := shortage(node.allocatable, total(each.requested for each in others), len(others), asked):
        return short
    if not (spec.selector_matches(node) and spec.affinity_matches(node)):
        return NodeVerdict(False, "NodeAffinity", "the node does not match the pod's selector or affinity")
    if taken_port:
        return NodeVerdict(False, "NodePorts", f"the host port {taken_port} is taken")
    for taint in node.taints:
        if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in spec.tolerations):
            return NodeVerdict(False, "TaintToleration", f"the pod does not tolerate the taint {taint.key}")
    return None

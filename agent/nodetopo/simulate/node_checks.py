"""What the kubelet checks of the whole node, in its order, in case a pod was bound without the scheduler."""

from collections.abc import Sequence

import msgspec

from nodetopo.model.admission import shortage
from nodetopo.model.admission.room import checked_by_kubelet
from nodetopo.model.admission.verdict import Decision
from nodetopo.model.base.quantity import total
from nodetopo.model.base.value import Value
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.simulate.objects import SeenPod


class _Pod(Value, frozen=True):
    spec: PodSpec


def refusal(node: Node, running: Sequence[SeenPod], newcomer: SeenPod) -> Decision | None:
    try:
        spec = msgspec.json.decode(newcomer.raw, type=_Pod).spec
    except ValueError as error:  # a newer API server's
        return Decision(None, message=f"its spec is not understood: {error}")
    if spec.os.name not in ("", "linux"):
        return Decision(False, "PodOSNotSupported", f"the pod is for {spec.os.name}")
    if short := _shortage(node, running, newcomer):
        return short
    if not (spec.selector_matches(node) and spec.affinity_matches(node)):
        return Decision(False, "NodeAffinity", "the node does not match the pod's selector or affinity")
    for port in newcomer.host_ports:
        if any(port.collides(other) for each in running for other in each.host_ports):
            return Decision(False, "NodePorts", f"the host port {port.host_port} is taken")
    for taint in node.taints:
        if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in spec.tolerations):
            return Decision(False, "TaintToleration", f"the pod does not tolerate the taint {taint.key}")
    return None


def _shortage(node: Node, running: Sequence[SeenPod], newcomer: SeenPod) -> Decision | None:
    asked = checked_by_kubelet(newcomer.pod.demand.requested, node.allocatable)
    return shortage(node.allocatable, total(each.pod.demand.requested for each in running), len(running), asked)

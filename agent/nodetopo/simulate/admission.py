"""What a simulated kubelet does with a new pod. It asks its managers first, and then checks the node as a whole."""

from collections.abc import Sequence

from nodetopo.model.admission import Outcome, Verdict, outcomes
from nodetopo.model.base.quantity import total
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.placement.checks.host_ports import first_taken
from nodetopo.model.placement.totals import checked_by_kubelet, shortage
from nodetopo.model.topology.inventory import Inventory
from nodetopo.simulate.objects import SeenPod


def admit_pod(inventory: Inventory, node: Node, running: Sequence[SeenPod], seen: SeenPod, spec: PodSpec) -> Outcome:
    """Where a real kubelet is free to pick, this one takes the first choice."""
    outcome = next(outcomes(inventory, seen.pod))
    if outcome.admitted and (refusal := _refusal(node, running, seen, spec)):
        return Outcome(False, refusal.reason, refusal.cause, refusal.figures, inventory=inventory)
    return outcome


def _refusal(node: Node, running: Sequence[SeenPod], seen: SeenPod, spec: PodSpec) -> Verdict | None:
    """The kubelet's own checks, in its order, which is not the scheduler's."""
    if not spec.os_matches(node):
        return Verdict(False, "PodOSNotSupported", f"the pod is for {spec.os.name}")
    asked = checked_by_kubelet(seen.pod.demand.requested, node.allocatable)
    if short := shortage(node.allocatable, total(each.pod.demand.requested for each in running), len(running), asked):
        return short
    if not (spec.selector_matches(node) and spec.affinity_matches(node)):
        return Verdict(False, "NodeAffinity", "the node does not match the pod's selector or affinity")
    if taken := first_taken(seen.host_ports, tuple(port for each in running for port in each.host_ports)):
        return Verdict(False, "NodePorts", f"the host port {taken.host_port} is taken")
    for taint in node.taints:
        if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in spec.tolerations):
            return Verdict(False, "TaintToleration", f"the pod does not tolerate the taint {taint.key}")
    return None

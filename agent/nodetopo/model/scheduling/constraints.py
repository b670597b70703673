"""The scheduler's checks that have nothing to do with amounts."""

from nodetopo.model.base.errors import printable
from nodetopo.model.objects.nodes import Node, Taint
from nodetopo.model.objects.pod_spec import PodSpec, Toleration
from nodetopo.model.scheduling.node_checks import NodeVerdict

_PREFIX = "node.kubernetes.io/"
_CORDON = Taint(f"{_PREFIX}unschedulable", "NoSchedule")
_LONGEST = 300


class Constraints:
    """Which nodes a pod may go to. `daemon` is for the pod of a DaemonSet."""

    def __init__(self, spec: PodSpec, *, daemon: bool = False) -> None:
        self._spec = spec
        self._tolerations = spec.tolerations + _added_tolerations(spec, daemon=daemon)
        self._tolerated: dict[Taint, bool] = {}
        self._selector = _no("NodeAffinity", "the pod's nodeSelector wants", *map("=".join, spec.node_selector.items()))
        self._affinity = _no(
            "NodeAffinity", "the pod's node affinity wants", " or ".join(map(str, spec.required_terms))
        )

    def excludes(self, node: Node) -> NodeVerdict | None:
        """Why the pod is not meant for the node."""
        spec = self._spec
        if spec.node_name and spec.node_name != node.name:
            return _no("NodeName", "the pod's nodeName is", spec.node_name)
        if not spec.selector_matches(node):
            return self._selector
        if not spec.affinity_matches(node):
            return self._affinity
        if not spec.os_matches(node):
            return _no("PodOSNotSupported", "the pod's os is", spec.os.name)
        for taint in node.taints:
            if not taint.key.startswith(_PREFIX) and self._repels(taint):
                return _tainted(taint)
        return None

    def closed(self, node: Node) -> NodeVerdict | None:
        """Why the node does not take the pod for now."""
        if not node.ready:
            return NodeVerdict(False, "NodeNotReady", "the node is not Ready")
        if node.cordoned and self._repels(_CORDON):
            return NodeVerdict(False, "NodeUnschedulable", "the node is cordoned")
        return next((_tainted(taint) for taint in node.taints if self._repels(taint)), None)

    def _repels(self, taint: Taint) -> bool:
        # A pod with a nodeName passes no scheduler, and the kubelet minds only NoExecute.
        if taint.effect != "NoExecute" and (taint.effect != "NoSchedule" or self._spec.node_name):
            return False
        if taint not in self._tolerated:
            self._tolerated[taint] = any(each.tolerates(taint) for each in self._tolerations)
        return not self._tolerated[taint]


def _added_tolerations(spec: PodSpec, *, daemon: bool) -> tuple[Toleration, ...]:
    """The tolerations that the API server adds to every pod, and the DaemonSet controller to its own."""
    added = [Toleration(_PREFIX + key, "Exists", effect="NoExecute") for key in ("not-ready", "unreachable")]
    if daemon:
        keys = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
        keys += ["network-unavailable"] * spec.host_network
        added += [Toleration(_PREFIX + key, "Exists", effect="NoSchedule") for key in keys]
    return tuple(added)


def _tainted(taint: Taint) -> NodeVerdict:
    cause = _shortened(f"the pod does not tolerate the taint {taint.key}:{taint.effect}")
    return NodeVerdict(
        False, "TaintToleration", cause, _shortened(f"its value is {taint.value}") if taint.value else ""
    )


def _no(reason: str, cause: str, *wanted: str) -> NodeVerdict:
    return NodeVerdict(False, reason, f"{cause} {_shortened(' and '.join(wanted))}")


def _shortened(text: str) -> str:
    text = printable(text)
    return text[:_LONGEST] + "..." * (len(text) > _LONGEST)

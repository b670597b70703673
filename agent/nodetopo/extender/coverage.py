"""Which pods may go to a node that has no agent's report."""

from nodetopo.cluster.object_table import Table
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import DAEMONSETS
from nodetopo.model.catalog.classes import SYSTEM_CLASSES
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.daemon_sets import DaemonSetNodes, TemplateJson, nodes_of, should_have_agent
from nodetopo.model.placement.request import PodRequest

_CRITICAL = SYSTEM_CLASSES["system-cluster-critical"].value


def standing(request: PodRequest) -> tuple[bool, bool]:
    """What `Coverage.spares` depends on, besides what the pod asks for."""
    return request.is_daemon, request.is_daemon and request.pod.priority >= _CRITICAL


class Coverage:
    def __init__(self, cluster: ClusterState, watches: Watches) -> None:
        """It adds the watch of the agents' DaemonSets."""
        self._cluster = cluster
        self._daemon_sets = Table[DaemonSetNodes](cluster.lock, lambda *_: cluster.touch_all())
        watches.add_of_agents(DAEMONSETS, TemplateJson, nodes_of, self._daemon_sets)

    def spares(self, request: PodRequest, node: Node) -> bool:
        """Whether the pod passes although the node has no current report."""
        status = self._cluster.agent_of.get(node.name)
        last = status.report if status else None
        if not (last or self._covers(node)):
            return True
        has_started = bool(last) or node.name in self._cluster.topology_of
        is_daemon, is_critical = standing(request)
        if request.asks.wants_exclusive:  # the agent may be waiting for this very pod, as for the network's
            return is_critical or (is_daemon and not has_started)
        return is_daemon or not (last.inventory.policies.pins_memory if last else has_started)

    def _covers(self, node: Node) -> bool:
        return should_have_agent(node, self._daemon_sets.values()) or self._cluster.has_agent_pod(node.name)

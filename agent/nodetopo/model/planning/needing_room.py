"""Which pod of a workload a plan must make room for, and on which nodes."""

from collections.abc import Collection
from typing import NamedTuple

from nodetopo.model.placement.daemon_sets import DaemonSetNodes
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.workload_pods import WorkloadPods


class Need(NamedTuple):
    pods: WorkloadPods
    judge: Judge
    among: Collection[NodeState]
    lacking: int  # the workload's pods without a node. The plan is for one of them

    def fits_now(self) -> bool:
        return not self.lacking or any(self.judge.verdict(state).admitted for state in self.among)


def need_of(pods: WorkloadPods, snapshot: ClusterSnapshot, among: Collection[NodeState]) -> Need:
    workload = pods.workload
    if pods.pending:
        # Each of a DaemonSet's or a StatefulSet's pods has nodes of its own, so one that fits says nothing of the rest.
        shapes = {
            (request := PodRequest(pod)).shape: request for pod in sorted(pods.pending, key=lambda pod: -pod.created)
        }
        needs = (Need(pods, Judge(request, snapshot), among, len(pods.pending)) for request in shapes.values())
        first = next(needs)
        return next((need for need in needs if not need.fits_now()), first) if first.fits_now() else first
    judge = Judge(pods.next, snapshot)
    if workload.is_placed:
        return Need(pods, judge, among, 0)
    if not pods.request.is_daemon:
        return Need(pods, judge, among, max(workload.replicas - len(pods.running), int(not pods.running)))
    meant, served = DaemonSetNodes(pods.request.spec), set(pods.closed_nodes)
    lacking = [state for state in among if state.node in meant and state.node.name not in served]
    full = [state for state in lacking if state.node.ready and not judge.verdict(state).admitted]
    return Need(pods, judge, full or lacking, len(full or lacking) or int(not served))

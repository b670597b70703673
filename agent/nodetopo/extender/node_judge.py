"""The extender's verdict on a node: the kubelet's, with what only the extender knows."""

from collections.abc import Collection, Mapping

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.coverage import Coverage
from nodetopo.extender.rejections import Rejections
from nodetopo.extender.reservations import Reservations
from nodetopo.extender.stalls import Stalls
from nodetopo.model.placement.checks.check import Check
from nodetopo.model.placement.checks.device_alignment import DeviceAlignment
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.verdict import ADMITTED, NodeVerdict

_NO_SUCH_NODE = NodeVerdict(None, cause="the extender does not know the node yet", doubt="report")


class NodeJudge:
    """For the event loop's thread only."""

    def __init__(
        self,
        cluster: ClusterState,
        reservations: Reservations,
        coverage: Coverage,
        rejections: Rejections,
        stalls: Stalls,
        unknown_policy: UnknownVerdictPolicy,
    ) -> None:
        self._cluster, self._reservations, self._coverage = cluster, reservations, coverage
        self._rejections, self._stalls = rejections, stalls
        self.unknown_policy = unknown_policy
        self._last_binding: Judge | None = None

    def prepare(self, request: PodRequest, *, repeat: Collection[type[Check]] = (), binding: bool = False) -> Judge:
        """The pod's checks. They are good until the next await, as nominations may change."""
        if kept := self._reservations.kept(request.pod.uid):
            request = PodRequest(kept.pod)
        elif binding and (last := self._last_binding) and last.request is request and not self.nominated():
            return last  # without nominations, its checks look at nothing but the node
        snapshot, skip = self.snapshot(request.pod if binding else None), [DeviceAlignment] * binding  # bind aligns
        judge = Judge(request, snapshot, after_scheduler=True, repeat=repeat, skip=skip)
        if binding and not snapshot.nominated:
            self._last_binding = judge
        return judge

    def snapshot(self, binding: ClusterPod | None = None) -> ClusterSnapshot:
        """The cluster with the extender's own nominations. `binding` is the pod that is being bound, if any."""
        snapshot = self._cluster.snapshot()
        return snapshot.with_objects(snapshot.catalog, self._reservations.nominated(snapshot.nominated, binding))

    def nominated(self) -> Mapping[str, tuple[ClusterPod, ...]]:
        """By node, the waiting pods for which room is held."""
        return self._reservations.nominated(self._cluster.nominated, None)

    def verdict(self, judge: Judge, state: NodeState | None) -> NodeVerdict:
        if state is None:
            return _NO_SUCH_NODE
        verdict = judge.explained(state)
        if verdict.admitted is False:
            return verdict
        return self.fault(judge.request, state) or (ADMITTED if self.is_spared(judge.request, state) else verdict)

    def passes(self, judge: Judge, state: NodeState | None) -> bool:
        return self.unknown_policy.passes(self.verdict(judge, state))

    def fault(self, request: PodRequest, state: NodeState) -> NodeVerdict | None:
        """Why the node is closed to the pod, whatever its room."""
        return self._rejections.refusal(request, state) or self._stalls.refusal(state)

    def may_have_fault(self, state: NodeState) -> bool:
        """Whether the node may be closed to some pod."""
        return self._rejections.knows(state.node.name) or bool(self._stalls.refusal(state))

    def is_spared(self, request: PodRequest, state: NodeState) -> bool:
        """Whether the pod needs no verdict of this kubelet."""
        return state.inventory is None and self._coverage.spares(request, state.node)

"""Whether the kubelet's managers admit the pod, and leave their zones to the pods that are nominated to the node."""

from collections.abc import Sequence
from typing import Self

from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.claimed_devices import after
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.held_room import admits
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import NodeVerdict

_KEPT = NodeVerdict(False, "NominatedPods", "the room is kept for another pod that waits for the node")


class KubeletAdmission(Check):
    made_by_scheduler = False

    def __init__(self, question: Question) -> None:
        self._request, self._asks, self._snapshot = question.request, question.request.asks, question.snapshot

    @classmethod
    def prepare(cls, question: Question) -> Self:
        return cls(question)

    def verdict(self, state: NodeState) -> NodeVerdict:
        verdict = state.admission(self._asks)
        if verdict.admitted and state.watch_problem:
            cause = "the node may have pods that are out of sight"
            return NodeVerdict(None, "", cause, state.watch_problem, doubt="report")
        if verdict.admitted is not False and (ahead := self._nominated(state)) and not self._keeps_room(state, ahead):
            return _KEPT
        return verdict

    def room(self, state: NodeState, most: int) -> int:
        if state.watch_problem:
            return 0
        if ahead := self._nominated(state):
            most = int(self._keeps_room(state, ahead))  # for one replica, which is all that is certain
        return most and state.replicas(self._asks, most)

    def _nominated(self, state: NodeState) -> Sequence[ClusterPod]:
        if state.node.name not in self._snapshot.nominated:
            return ()
        ahead, pod = self._snapshot.nominated_ahead(state.node.name, self._request), self._request.pod
        if self._asks.pins_nothing:
            ahead = [each for each in ahead if each.holds_room]
        if pod.nominated_node != state.node.name:
            return ahead
        # Of two nominated pods of one priority the older goes first, or each would wait for the other.
        return [
            each for each in ahead if (-each.priority, each.created, each.uid) < (-pod.priority, pod.created, pod.uid)
        ]

    def _keeps_room(self, state: NodeState, ahead: Sequence[ClusterPod]) -> bool:
        """Whether each pod `ahead` that fits once the terminating pods are gone still does beside this one.

        The scheduler keeps a node's totals for nominated pods, but no zone. While the extender has yet to evict for a
        pod, it is not known which room that pod will need, so all is kept.
        """
        terminating, placed = {each.uid for each in state.pods if each.terminating}, {each.uid for each in state.pods}
        dra = self._snapshot.catalog.dra
        alone, shared = state.without(terminating), after(state, self._request, dra, "beside").without(terminating)
        for request in (PodRequest(each) for each in ahead if each.uid not in placed):
            if admits(alone, request, dra):
                if not admits(shared, request, dra):
                    return False
                alone, shared = after(alone, request, dra), after(shared, request, dra)
            elif request.pod.holds_room:
                return False
        return True

"""Whether the scheduler can allocate the pod's DRA claims on the node."""

from collections import Counter
from typing import Self

from msgspec.structs import astuple

from nodetopo.model.dra.device_requests import REASON
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import Change
from nodetopo.model.placement.verdict import NodeVerdict, refused, unknown

_UNALLOCATED = unknown("no scheduler allocates the claims of a pod that names its node")
_ELSEWHERE = refused(REASON, "a pod that shares its ResourceClaim goes to another node")
_SHARED = unknown("it shares a ResourceClaim with other pods, which keep its devices for as long as one of them runs")


class DynamicResources(Check):
    def __init__(self, question: Question, claims: ClaimAsks) -> None:
        request = question.request
        self.claims, self._catalog, self._scheduled = claims, question.snapshot.catalog.dra, request.is_scheduled
        # A claim that pods share is allocated for the first of them, and ties the others to that pod's node.
        self.spans_nodes = self.links_replicas = self.gathers_replicas = bool(claims.shared)
        self._sharers = Counter[str]()  # by node
        self._held_by_others = any(request.replaces in claim.reserved_for for claim, _ in claims.allocated)

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        return cls(question, claims) if (claims := question.request.claims(question.snapshot.catalog.dra)) else None

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        if self._is_elsewhere(state):
            return _ELSEWHERE
        verdict = self.claims.judge(state.node, state.devices)
        if verdict.admitted:
            return None if self._scheduled else _UNALLOCATED
        if self._held_by_others:
            return _SHARED
        return NodeVerdict(*astuple(verdict), doubt="" if verdict.admitted is False else "model")

    def room(self, state: NodeState, most: int) -> int:
        if self._is_elsewhere(state) or not self._scheduled:
            return 0
        return self.claims.count(state.node, state.devices, most)[1]

    def count(self, change: Change, sign: int) -> None:
        if change.request and self.claims.shared & change.request.claims(self._catalog).shared:
            self._sharers[change.node.name] += sign
            self._sharers = +self._sharers

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return state.devices.is_used_by(pod)

    def _is_elsewhere(self, state: NodeState) -> bool:
        return bool(self._sharers) and self._sharers.keys() != {state.node.name}

"""The one way to ask "can this pod go here?". `fit`, the plans, preemption, the extender and the demo all use it."""

from collections.abc import Collection, Iterable
from typing import Self, TypeVar

from msgspec.structs import replace

from nodetopo.model.placement.checks import CHECKS
from nodetopo.model.placement.checks.check import UNLIMITED, Check, Question
from nodetopo.model.placement.checks.device_alignment import DeviceAlignment
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import Change, ClusterSnapshot
from nodetopo.model.placement.verdict import ADMITTED, NodeVerdict

C = TypeVar("C", bound=Check)


class Judge:
    """The checks, prepared for one pod. It keeps counts as it moves between what-ifs, so one thread must own it.

    Its verdicts name containers by their positions. `PodRequest.with_names` gives the real names.
    """

    def __init__(
        self,
        request: PodRequest,
        snapshot: ClusterSnapshot,
        *,
        after_scheduler: bool = False,
        repeat: Collection[type[Check]] = (),
        skip: Collection[type[Check]] = (),
    ) -> None:
        """With `after_scheduler`, the checks that the API server and the scheduler have already made are skipped,
        but for those to `repeat`.
        """
        self.request, self.snapshot = request, snapshot
        question = Question(request, snapshot, after_scheduler)
        needed = (kind for kind in CHECKS if not (after_scheduler and kind.made_by_scheduler) or kind in repeat)
        prepared = (kind.prepare(question) for kind in needed if kind not in skip)
        self.checks = [check for check in prepared if check]
        self.node_checks = [check for check in self.checks if not check.spans_nodes]
        self.cluster_checks = [check for check in self.checks if check.spans_nodes]
        self.creation_checks = [check for check in self.checks if not check.is_per_node]
        self._after_scheduler = after_scheduler
        self._counted: Change | None = None
        self.at(snapshot)

    def at(self, snapshot: ClusterSnapshot) -> Self:
        """Move to another what-if of the same cluster. The work grows with the changes between the two."""
        assert snapshot.index is self.snapshot.index
        self.snapshot, target, missing = snapshot, snapshot.last_change, []
        while self._counted is not target and self.cluster_checks:
            if target and target.depth > (self._counted.depth if self._counted else 0):
                missing.append(target)
                target = target.earlier
            else:
                self._undo()
        for change in reversed(missing):
            self._count(change)
        return self

    def assume(self, state: NodeState, replicas: int) -> None:
        """Count replicas on the node for the checks that span nodes, until the next `at`. The node's state stays."""
        self._count(Change.after(self._counted, self.request.pod, state.node, replicas, self.request))

    def verdict(self, state: NodeState, checks: Iterable[Check] | None = None) -> NodeVerdict:
        """The first no of the checks; else their first doubt; else a yes, with the kubelet's zones."""
        doubt, admitted = None, ADMITTED
        for check in self.checks if checks is None else checks:
            if (verdict := check.verdict(state)) is None:
                continue
            if verdict.admitted:
                admitted = verdict
            elif verdict.admitted is False:
                return verdict
            else:
                doubt = doubt or verdict
        if checks is None and self.snapshot.nominated and (refusal := self._beside_nominated(state, 1)[0]):
            return refusal
        return doubt or admitted

    def explained(self, state: NodeState) -> NodeVerdict:
        """`verdict` for people: with the reason that the kubelet itself would give, and with a yes's caveats."""
        verdict = self.verdict(state)
        if verdict.admitted:
            caveats = (check.caveat(state, verdict) for check in self.checks)
            return replace(verdict, cause=caveat) if (caveat := next(filter(None, caveats), "")) else verdict
        if verdict.reason.startswith(("OutOf", "DynamicResources")):  # the kubelet asks its managers first
            managers = state.admission(self.request.asks)
            return managers if managers.admitted is False else verdict
        return verdict

    def room(self, state: NodeState, most: int = UNLIMITED, checks: Iterable[Check] | None = None) -> int:
        """How many replicas, up to `most`, are certain to run on the node one after another."""
        if self.snapshot.nominated:
            most = self._beside_nominated(state, most)[1]
        for check in self.checks if checks is None else checks:
            if most <= 0:
                break
            most = check.room(state, most)
        return max(most, 0)

    @property
    def is_monotonic(self) -> bool:
        """Whether a node that refuses the pod would also with more pods on it.

        Those can push the first of several containers to a luckier zone, or a pod's CPUs to the zone of its devices.
        """
        return len(self.request.demand.containers) == 1 and not self.check(DeviceAlignment)

    def check(self, kind: type[C]) -> C | None:
        """The check of that kind, if it applies to the pod."""
        return next((each for each in self.checks if isinstance(each, kind)), None)

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        """Whether that pod of the node may keep this one out by something other than what it requests."""
        return any(check.is_hindered_by(pod, state) for check in self.checks)

    def is_helped_by(self, pod: ClusterPod) -> bool:
        """Whether placing that pod could open a node to this one."""
        return any(check.is_helped_by(pod) for check in self.cluster_checks)

    def minds_from_afar(self, pod: ClusterPod, state: NodeState) -> bool:
        """Whether that pod of the node may change this one's verdict on other nodes."""
        return any(check.is_hindered_by(pod, state) or check.is_helped_by(pod) for check in self.cluster_checks)

    def _beside_nominated(self, state: NodeState, most: int) -> tuple[NodeVerdict | None, int]:
        """The scheduler repeats its checks with the node's nominated pods of equal or higher priority on it."""
        ahead = () if self._after_scheduler else self.snapshot.nominated_ahead(state.node.name, self.request)
        if not ahead:
            return None, most
        for pod in ahead:
            state = state.with_pod(pod)
            self._count(Change.after(self._counted, pod, state.node, 1, PodRequest(pod)))
        checks = [check for check in self.checks if check.counts_nominated]
        verdict = self.verdict(state, checks)
        for check in checks:
            most = max(most and check.room(state, most), 0)
        for _ in ahead:
            self._undo()
        if verdict.admitted is not False:
            return None, most
        return replace(verdict, cause=f"with the pods that are nominated to the node, {verdict.cause}"), 0

    def _count(self, change: Change) -> None:
        self._counted = change
        for check in self.cluster_checks:
            check.count(change, 1)

    def _undo(self) -> None:
        assert self._counted
        for check in self.cluster_checks:
            check.count(self._counted, -1)
        self._counted = self._counted.earlier

"""A node as its kubelet will find it. `fit`, plans, the extender and the simulator all judge a pod through it."""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from nodetopo.model.admission import Outcome, Possibilities, Verdict, outcomes
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import Amounts, total
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.dra.node_devices import NO_DEVICES, NodeDevices
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import Demand, Pod
from nodetopo.model.scheduling.claim_checks import with_claims, without_resources
from nodetopo.model.scheduling.cluster_pod import ClusterPod, cluster_pod
from nodetopo.model.scheduling.history import History, NodeReport
from nodetopo.model.scheduling.node_checks import (
    Doubt,
    NodeVerdict,
    checked_by_kubelet,
    kubelet_refusal,
    room_for,
    shortage,
)
from nodetopo.model.scheduling.pinning import asks_of, can_be_pinned, is_pinned_on
from nodetopo.model.scheduling.replay import Step, replay, steps_since, strangers
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.placement import place

__all__ = ["NodeReport", "NodeState", "NodeVerdict", "asks_of", "can_be_pinned"]

T = TypeVar("T")

NO_HISTORY = History()
NO_REPORT = "no agent's report tells of the node's zones"
_UNSETTLED = "it depends on pods that are starting or ending on the node"
_ADMITTED = NodeVerdict(True)
_MOST_ANSWERS = 12  # for each of 5,000 nodes
_generations = itertools.count()


class NodeState:
    """The agent's report, with the pods that it lacks replayed over it and those that have ended taken out.

    It never changes. All is worked out when first asked for, and kept; threads may share it.
    """

    def __init__(
        self,
        node: Node,
        pods: Iterable[Pod] = (),
        report: NodeReport | None = None,
        problem: str = "",
        history: History = NO_HISTORY,
        *,
        unseen: str = "",
        devices: NodeDevices = NO_DEVICES,
    ) -> None:
        """`problem` says why there is no report, and `unseen` why `pods` may lack some: then no answer is a yes."""
        if report and report.asked < history.forgotten:
            report, problem = None, "pods have changed since its last report"
        self.node, self.problem, self.unseen, self.devices = node, problem, unseen, devices
        self.inventory = report.inventory if report else None
        self.generation = next(_generations)
        self._report, self._history = report, history
        self._placed = tuple(map(cluster_pod, pods))
        self._answers: dict[Hashable, Any] = {}

    @cached_property
    def pods(self) -> tuple[ClusterPod, ...]:
        """The unfinished pods that are bound to the node or reserved on it."""
        unfinished = tuple(pod for pod in self._placed if not pod.finished)
        return self._placed if len(unfinished) == len(self._placed) else unfinished

    @cached_property
    def requested(self) -> Amounts:
        version = self.node.kubelet_version
        return total([*(pod.demand.on(version).requested for pod in self.pods), *self._strangers])

    @cached_property
    def in_flight(self) -> tuple[Pod, ...]:
        """The unfinished pods that the kubelet pins, or is about to, and that the report does not have yet."""
        return tuple(step.pod for step in self._steps if step.arrives and step.certain)

    @cached_property
    def possibilities(self) -> Possibilities:
        """Every inventory that the kubelet may have when it meets one more pod."""
        return self._settled if self._is_settled else replay(self._reported, self._steps)

    def prepare(self) -> None:
        """Work out now what every question needs, so that the first is as quick as the rest."""
        _ = self.possibilities, self.requested

    def forget_verdicts(self) -> None:
        """Empty the cache, for a caller with its own. A refusal holds kilobytes, in case its sentence is asked for."""
        self._answers = {}

    def inventories(self) -> tuple[Inventory, ...]:
        """The possible inventories; none where they are unknown."""
        return self.possibilities.inventories

    def zones_of(self, pod: Pod) -> frozenset[int]:
        """The zones in which the pod may hold something."""
        return frozenset(self._zones.get(pod.kubelet_uid, ()))

    def admission(self, demand: Demand) -> NodeVerdict:
        """The verdict of the kubelet's managers alone."""
        asks = asks_of(demand)
        verdict: NodeVerdict | None = self._answers.get(asks)
        if verdict is None:
            verdict = _ADMITTED if asks.pins_nothing else self._explained(demand, self.possibilities.judge(asks))
            self._keep(asks, verdict)
        return verdict

    def judge(self, demand: Demand, *, scheduled: bool = True, claims: ClaimAsks | None = None) -> NodeVerdict:
        """In the kubelet's order, so that the reason is its own: the managers first, then the node's totals.

        A pod that names its node is not `scheduled`, and meets only the kubelet's checks. The verdict on its DRA
        `claims` is not kept, as it depends on more than the node.
        """
        if claims:
            verdict = self.judge(self._unprovided(demand, claims), scheduled=scheduled)
            return with_claims(verdict, claims, self.node, self.devices, scheduled=scheduled)
        key = asks_of(demand), scheduled
        return self._answers.get(key) or self._keep(key, self._judged(demand, scheduled=scheduled))

    def replicas(self, demand: Demand, most: int, *, scheduled: bool = True, claims: ClaimAsks | None = None) -> int:
        """How many such pods, up to `most`, are certain to run one after another. Asking first speeds up `judge`."""
        if claims:
            most = self.replicas(self._unprovided(demand, claims), most) if scheduled else 0
            return most and claims.count(self.node, self.devices, most)[1]
        asks = asks_of(demand)
        key = asks, scheduled, most
        count: int | None = self._answers.get(key)
        if count is None:
            count = 0 if self.unseen else min(most, room_for(*self._totals(demand, scheduled=scheduled)))
            if count and not asks.pins_nothing:
                verdict, count = self.possibilities.count(asks, count)
                self._keep(asks, self._explained(demand, verdict))
            self._keep(key, count)
        return count

    def with_pod(self, pod: Pod, claims: ClaimAsks | None = None) -> "NodeState":
        """The state once the kubelet has met the pod, after all the others."""
        if any(each.uid == pod.uid for each in self.pods):
            return self
        pinned = self.inventory is not None and is_pinned_on(self.inventory, pod.demand)
        state = self._derived((*self.pods, cluster_pod(pod)), lambda each: each.admit(pod) if pinned else each)
        state.requested = total([self.requested, pod.demand.on(self.node.kubelet_version).requested])
        if claims:
            state.devices = claims.take(self.node, self.devices)
        return state

    def without(self, uids: Collection[str]) -> "NodeState":
        """The state once these pods are gone. Their DRA claims keep their devices, as others may share them."""
        gone = [pod for pod in self.pods if pod.uid in uids]
        if not gone:
            return self

        def released(possible: Possibilities) -> Possibilities:
            for pod in gone:
                possible = possible.release(pod.kubelet_uid)
            return possible

        return self._derived(tuple(pod for pod in self.pods if pod.uid not in uids), released)

    def play(self, pod: Pod, spec: PodSpec, taken_port: int = 0) -> Outcome:
        """What a simulated kubelet does with the pod, whose report is exact. It makes the first of its free picks."""
        assert self.inventory is not None
        outcome = next(outcomes(self.inventory, pod))
        others = [each.demand for each in self.pods]
        if outcome.admitted and (no := kubelet_refusal(self.node, others, spec, pod.demand, taken_port)):
            return Outcome(False, no.reason, no.cause, no.figures, inventory=self.inventory)
        return outcome

    def _derived(self, pods: tuple[ClusterPod, ...], change: Callable[[Possibilities], Possibilities]) -> "NodeState":
        state = NodeState(self.node, pods, self._report, self.problem, unseen=self.unseen, devices=self.devices)
        state._strangers = self._strangers
        state._steps = tuple(step for step in self._steps if any(pod.uid == step.pod.uid for pod in pods))
        state._settled = change(self._settled)
        state.possibilities = state._settled if self._is_settled else change(self.possibilities)
        state._is_settled = self._is_settled
        return state

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return tuple(steps_since(self._report, self._placed, self._history)) if self._report else ()

    @cached_property
    def _is_settled(self) -> bool:
        return all(step.arrives or step.certain for step in self._steps)

    @cached_property
    def _reported(self) -> Possibilities:
        if self.inventory is None:
            return Possibilities.unknown(NO_REPORT, printable(self.problem))
        return Possibilities.of(self.inventory, self.node)

    @cached_property
    def _settled(self) -> Possibilities:
        """The possible inventories for as long as the pods that are ending hold on."""
        return replay(self._reported, [step for step in self._steps if step.arrives or step.certain])

    @cached_property
    def _strangers(self) -> list[Amounts]:
        known = (*self._placed, *(stay.pod for stay in self._history.stays.values()))
        return strangers(self.inventory, known) if self.inventory else []

    @cached_property
    def _zones(self) -> dict[str, set[int]]:
        zones: dict[str, set[int]] = {}
        for inventory in self.inventories():
            for placement in place(inventory):
                zones.setdefault(placement.holding.uid, set()).update(placement.zones)
        return zones

    def _judged(self, demand: Demand, *, scheduled: bool) -> NodeVerdict:
        verdict = self.admission(demand)
        if verdict.admitted is False:
            return verdict
        totals = self._totals(demand, scheduled=scheduled)
        if not room_for(*totals):
            return shortage(*totals) or verdict
        if verdict.admitted and self.unseen:
            return self._out_of_sight()
        if verdict.admitted and not scheduled:
            for name, count in demand.requested.items():
                if count and name not in totals[3]:
                    return replace(verdict, cause=f"it would start without {name}, which the node lacks")
        return verdict

    def _unprovided(self, demand: Demand, claims: ClaimAsks) -> Demand:
        return without_resources(demand, claims.provided(self.node))

    def _totals(self, demand: Demand, *, scheduled: bool) -> tuple[Amounts, Amounts, int, Amounts]:
        allocatable = self.node.allocatable
        asked = demand.requested if scheduled else checked_by_kubelet(demand.requested, allocatable)
        return allocatable, self.requested, len(self.pods) + len(self._strangers), asked

    def _explained(self, demand: Demand, verdict: Verdict) -> NodeVerdict:
        """The verdict over all possibilities, with the kind of its doubt."""
        doubt: Doubt = ""
        if verdict.admitted and self.unseen:
            return self._out_of_sight()
        if verdict.admitted is None:
            settled = verdict if self._is_settled else self._settled.judge(asks_of(demand))
            if settled.admitted is False:  # until a pod has ended, which may take long
                verdict = settled
            elif self.inventory is None:
                doubt = "report"
            elif settled.admitted or any(step.arrives for step in self._steps):
                return NodeVerdict(None, "", _UNSETTLED, lambda: verdict.message, doubt="history")
            else:
                doubt = "model"
        return NodeVerdict(*astuple(verdict), doubt=doubt)

    def _out_of_sight(self) -> NodeVerdict:
        return NodeVerdict(None, "", "the node may have pods that are out of sight", self.unseen, doubt="report")

    def _keep(self, key: Hashable, answer: T) -> T:
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers = {}
        self._answers[key] = answer
        return answer

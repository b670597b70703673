"""The cluster as the strategies search it: with the room that is held, and soon without the pods that are ending."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.evictor import Evictor
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.reservations import Reservations
from nodetopo.extender.strategies.pod_tracker import PodTracker
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.held_room import admits_in_turn
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.waiting_pods import Assignment, by_node, with_assigned


class View(NamedTuple):
    snapshot: ClusterSnapshot
    nodes: list[str]  # those that are open to the pods


@dataclass(frozen=True)
class Outlook:
    """For some waiting pods. The views are worked out on the thread that first asks for them."""

    base: ClusterSnapshot  # with the pods that wait to be bound
    closed: Collection[str]
    ending: Sequence[ClusterPod]
    held: Mapping[str, Sequence[ClusterPod]]  # by node, the other pods whose room must be left to them
    unbound: Collection[str]  # the UIDs of those, and of the pods that wait to be bound

    @cached_property
    def now(self) -> View:
        return self._with_held(self.base)

    @cached_property
    def soon(self) -> View:
        return self._with_held(self.base.without_pod(*self.ending).without_ended_claims())

    def _with_held(self, snapshot: ClusterSnapshot) -> View:
        """A node on which room is still being made for another pod is closed."""
        closed = set(self.closed)
        for node, pods in self.held.items():
            if admits_in_turn(snapshot[node], pods, snapshot.catalog.dra):
                snapshot = with_assigned(snapshot, (Assignment(pod, node) for pod in pods))
            else:
                closed.add(node)
        return View(snapshot, [state.node.name for state in self.base if state.node.name not in closed])


class Outlooks:
    """For the event loop's thread only."""

    def __init__(
        self, cluster: ClusterState, tracker: PodTracker, reservations: Reservations, nodes: NodeJudge, evictor: Evictor
    ) -> None:
        self._cluster, self._tracker, self._reservations = cluster, tracker, reservations
        self._nodes, self._evictor = nodes, evictor

    def of(self, pods: Sequence[ClusterPod]) -> Outlook:
        """The first pod's priority counts."""
        snapshot, request = self._nodes.snapshot(), PodRequest(pods[0])
        queues = [name for name in self._reservations.queue_lengths if name in snapshot]
        names = [*queues, *(state.node.name for state in snapshot if not state.inventory)]
        states = list(filter(None, (self._state(name, request) for name in names)))
        held = {node: self._ahead(snapshot, node, pods) for node in snapshot.nominated if node in snapshot}
        queued = (pod.uid for state in states[: len(queues)] for pod in state.pods)
        return Outlook(
            (snapshot.with_node(*states) if states else snapshot).with_objects(snapshot.catalog, {}),
            {state.node.name for state in snapshot if self._nodes.fault(request, state)},
            [pod for pod in self.ending() if pod.node in snapshot],
            {node: ahead for node, ahead in held.items() if ahead},
            {*filter(self._reservations.is_under_way, queued), *(pod.uid for each in held.values() for pod in each)},
        )

    def ending(self) -> list[ClusterPod]:
        """The pods that have a node, and will soon be gone."""
        now = time.time()
        ending = {pod.uid: pod for pod in self._tracker.terminating() if now < pod.ends_by + timing.STUCK}
        evicted = filter(None, map(self._cluster.pod, self._evictor.evicted))
        return [*ending.values(), *(pod for pod in evicted if not (pod.terminating or pod.finished))]

    def has_room(
        self, assignments: Sequence[Assignment], without: Iterable[ClusterPod] = (), *, now: bool = False
    ) -> bool | None:
        """Whether the nodes admit the pods once those `without` have ended, and unless `now` also those ending.

        It leaves out the checks that span nodes, and so is quick. None if it is not known.
        """
        snapshot, pods = self._nodes.snapshot(), [pod for pod, _ in assignments]
        gone, verdicts = {pod.uid for pod in (*without, *(() if now else self.ending()))}, set()
        for node, arriving in by_node(assignments).items():
            if (state := self._state(node, PodRequest(arriving[0]))) is None:
                return False
            state, dra = (state if now else state.without_ended_claims()).without(gone), snapshot.catalog.dra
            ahead = self._ahead(snapshot, node, pods, arriving[0])
            verdicts.add(admits_in_turn(state, [*ahead, *arriving], dra))
        return False if False in verdicts else None if None in verdicts else True

    def _ahead(
        self, snapshot: ClusterSnapshot, node: str, pods: Sequence[ClusterPod], first: ClusterPod | None = None
    ) -> list[ClusterPod]:
        """The other pods for which room is held on the node. If `first` has its own there, only those before it."""
        own, kept = {pod.uid for pod in pods}, first and self._reservations.kept(first.uid)
        pod = kept.pod if kept and kept.pod.nominated_node == node else pods[0]
        ahead = (each for each in snapshot.nominated_ahead(node, PodRequest(pod)) if each.uid not in own)
        if kept and pod is kept.pod:
            return [each for each in ahead if (-each.priority, each.created) < (-pod.priority, pod.created)]
        return list(ahead)

    def _state(self, name: str, request: PodRequest) -> NodeState | None:
        state = self._reservations.planned(name)
        if state and not state.inventory:
            return (
                state.trusted()
                if self._nodes.unknown_policy.without_report or self._nodes.is_spared(request, state)
                else state
            )
        return state

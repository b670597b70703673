"""The one table of the room that the extender holds for pods which are not bound yet."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.changes import NodeChanges
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState

_ABOVE_ALL = 2**31

_Nominated = Mapping[str, tuple[ClusterPod, ...]]


class Owner(Enum):
    WAKER = auto()  # the pod was woken for this room. Only the waker heeds that, so as to wake no second pod for it
    PRE_BIND = auto()  # the filter passed only this node, to which the scheduler now ties the pod's volumes
    QUEUE = auto()  # the scheduler has chosen the node, and the pod waits for its turn there
    BINDING = auto()  # its binding is being written. The cluster's state has the pod on the node
    # The strategies' reservations last through the pod's attempts to be bound.
    PREEMPTION = auto()  # its victims, or its group's, are ending
    CONSOLIDATION = auto()  # pods are being moved for it
    MOVE = auto()  # it replaces a pod that was moved, or stands in for that replacement
    GROUP = auto()  # there is room for its group's minimum, and the members are being bound


_KEPT_FROM_ALL = (Owner.MOVE, Owner.GROUP)  # a pod of any priority would leave the work half done


class Reservation(NamedTuple):
    pod: ClusterPod  # with the node filled in
    owner: Owner
    expiry: asyncio.TimerHandle | None  # None for a binding, which lasts for as long as it may take effect


class Reservations:
    """A pod has at most one of a strategy's, and one of the others. For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, changes: NodeChanges) -> None:
        self.on_change: Callable[[str], None] = lambda _: None  # called at once with the name of the node
        self.queue_lengths = Counter[str]()  # of the nodes that have a queue
        self._cluster, self._changes = cluster, changes
        self._by_uid: dict[str, Reservation] = {}
        self._by_node: dict[str, dict[str, Reservation]] = {}  # each by UID, the oldest first
        self._bindings = 0
        self._before_bind: dict[str, tuple[ClusterPod, ...]] = {}  # by node, the pods that PRE_BIND holds room for
        self._kept: dict[str, Reservation] = {}  # the strategies', by UID, the oldest first
        self._merged: tuple[_Nominated, _Nominated] | None = None  # the scheduler's nominations, and all
        self._passed: set[str] = set()  # the UIDs of the waiting pods whose last filter passed
        self._planned: dict[str, tuple[tuple[object, ...], NodeState]] = {}

    def hold(self, pod: ClusterPod, node: str, owner: Owner, seconds: float | None) -> None:
        if earlier := self._by_uid.get(pod.uid):
            self.release(pod.uid, earlier.owner)
        expiry = (
            None if seconds is None else asyncio.get_running_loop().call_later(seconds, self.release, pod.uid, owner)
        )
        reservation = self._by_uid[pod.uid] = Reservation(replace(pod, node=node), owner, expiry)
        self._by_node.setdefault(node, {})[pod.uid] = reservation
        self._count(reservation, 1)

    def keep(self, pod: ClusterPod, node: str, owner: Owner, seconds: float) -> None:
        """Hold room for a strategy, or renew that. A node's pods get their room in the order of the first calls."""
        earlier = self._kept.get(pod.uid)
        expiry = asyncio.get_running_loop().call_later(seconds, self.give_up, pod.uid)
        if earlier and earlier.expiry and (earlier.pod.nominated_node, earlier.owner) == (node, owner):
            earlier.expiry.cancel()
            self._kept[pod.uid] = earlier._replace(expiry=expiry)
            return
        self.give_up(pod.uid)
        priority = _ABOVE_ALL if owner in _KEPT_FROM_ALL else pod.priority
        held = replace(pod, node="", nominated_node=node, holds_room=True, priority=priority, created=time.time())
        self._kept[pod.uid] = Reservation(held, owner, expiry)
        self._kept_changed(node)

    def give_up(self, uid: str) -> None:
        """End the strategy's reservation for the pod, if it has one."""
        if (kept := self._kept.pop(uid, None)) and kept.expiry:
            kept.expiry.cancel()
            self._kept_changed(kept.pod.nominated_node)

    def kept(self, uid: str) -> Reservation | None:
        """The strategy's reservation. Its pod has the node as its `nominated_node`."""
        return self._kept.get(uid)

    def kept_count(self) -> int:
        return len(self._kept)

    def hold_for_binding(self, pod: ClusterPod, node: str) -> bool:
        """False if the watch does not show the pod as waiting."""
        if assumed := self._cluster.assume(pod, node):
            self.hold(pod, node, Owner.BINDING, None)
        return assumed

    def cancel_binding(self, uid: str) -> None:
        """The binding has failed for certain. After one that succeeds, the watch takes over."""
        self._cluster.forget_assumed(uid)

    def release(self, uid: str, owner: Owner) -> None:
        """End the pod's reservation, if it is still this owner's."""
        if (reservation := self._by_uid.get(uid)) is None or reservation.owner is not owner:
            return
        node = self._by_uid.pop(uid).pod.node
        del self._by_node[node][uid]
        if not self._by_node[node]:
            del self._by_node[node]
            self._planned.pop(node, None)
        if reservation.expiry:
            reservation.expiry.cancel()
        self._count(reservation, -1)
        self._changes.note(node)

    def is_under_way(self, uid: str) -> bool:
        """Whether the scheduler has asked to bind the pod, and that is not over."""
        return uid in self._by_uid and self._by_uid[uid].owner in (Owner.QUEUE, Owner.BINDING)

    def node_before_bind(self, uid: str) -> str:
        """The node on which PRE_BIND holds room for the pod, if any."""
        held = self._by_uid.get(uid)
        return held.pod.node if held and held.owner is Owner.PRE_BIND else ""

    def note_filter(self, uid: str, *, passed: bool) -> None:
        (self._passed.add if passed else self._passed.discard)(uid)

    def forget(self, uid: str) -> None:
        """The pod no longer waits for a node."""
        self._passed.discard(uid)
        self.release(uid, Owner.PRE_BIND)
        self.give_up(uid)

    def nominated(self, by_scheduler: _Nominated, binding: ClusterPod | None) -> _Nominated:
        """By node, the waiting pods whose zones must be left to them. `binding` is the pod that is being bound, if any.

        From Kubernetes 1.35 every pod with a PreBind is nominated. Such equals are bound in the order of their calls.
        """
        if not (self._merged and self._merged[0] is by_scheduler):
            self._merged = by_scheduler, self._with_own(by_scheduler)
        nominated = self._merged[1]
        if not (binding and by_scheduler):
            return nominated

        def is_ahead(pod: ClusterPod) -> bool:
            return pod.holds_room or not (pod.uid in self._passed and pod.priority == binding.priority)

        return {node: tuple(filter(is_ahead, pods)) for node, pods in nominated.items()}

    def _with_own(self, by_scheduler: _Nominated) -> _Nominated:
        nominated = dict(self._before_bind)
        kept = (each.pod for each in self._kept.values())
        theirs = (pod for pods in by_scheduler.values() for pod in pods if pod.uid not in self._kept)
        for pod in (*theirs, *kept):
            if not self.node_before_bind(pod.uid):
                nominated[pod.nominated_node] = (*nominated.get(pod.nominated_node, ()), pod)
        return nominated

    def under_way(self) -> int:
        """Any thread may ask."""
        return sum(tuple(self.queue_lengths.values())) + self._bindings

    def is_next(self, uid: str, node: str) -> bool:
        return [pod.uid for pod in self._held(node, Owner.QUEUE)[:1]] == [uid]

    def planned(self, node: str, *, with_woken: bool = False) -> NodeState | None:
        """The node once its queue has been bound."""
        state = self._cluster.node_state(node)
        if not (state and node in self._by_node):
            return state
        queue = self._held(node, Owner.QUEUE)
        key = (state.generation, *(pod.uid for pod in queue))
        known, planned = self._planned.get(node) or ((), state)
        if not (known and key[: len(known)] == known):
            known, planned = key[:1], state
        for pod in queue[len(known) - 1 :]:
            planned = planned.with_pod(pod, is_due=True)
        self._planned[node] = key, planned
        for pod in self._held(node, Owner.WAKER) if with_woken else ():
            planned = planned.with_pod(pod)
        return planned

    def _kept_changed(self, node: str) -> None:
        self._merged = None
        self.on_change(node)
        self._changes.note(node)

    def _held(self, node: str, owner: Owner) -> list[ClusterPod]:
        return [each.pod for each in self._by_node.get(node, {}).values() if each.owner is owner]

    def _count(self, reservation: Reservation, sign: int) -> None:
        node = reservation.pod.node
        self._bindings += sign * (reservation.owner is Owner.BINDING)
        if reservation.owner is Owner.PRE_BIND:
            self._before_bind.pop(node, None)
            if held := self._held(node, Owner.PRE_BIND):  # no pod may take their room: their volumes cannot follow them
                self._before_bind[node] = tuple(replace(pod, node="", priority=_ABOVE_ALL) for pod in held)
            self._merged = None
            self.on_change(node)
        if reservation.owner is Owner.QUEUE:
            self.queue_lengths[node] += sign
            if not self.queue_lengths[node]:
                del self.queue_lengths[node]
            self.on_change(node)

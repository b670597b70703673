"""Requests by node, namespace and cluster. Each change takes constant time, and leaves what a recount would give."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from nodetopo.aggregator.accounts.sums import NO_ASKERS, NO_PODS, NOTHING, Askers, PodSums, added, askers, room
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.base.quantity import PODS, Amounts
from nodetopo.model.base.selectors import Selector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.nodes import Node

K = TypeVar("K")
V = TypeVar("V")


class NodeAccount(Value, frozen=True):
    sums: PodSums = NO_PODS
    askers: Askers = NO_ASKERS


class NamespaceAccount(Value, frozen=True):
    bound: PodSums = NO_PODS
    pending: PodSums = NO_PODS
    guess: Amounts = {}


class Totals(Value, frozen=True):
    pending: PodSums
    outside: PodSums  # bound, but not in the pool
    cordoned: int
    # Of the pool:
    ready: int
    pooled: PodSums
    guess: Amounts
    allocatable: Amounts
    free: Amounts


EMPTY_NODE, EMPTY_NAMESPACE = NodeAccount(), NamespaceAccount()


class Ledger:
    """The accounts of all pods. Not safe for threads. Its dicts change, but the values in them never do."""

    def __init__(self, selector: Selector) -> None:
        self.nodes: dict[str, Node] = {}  # that match the selector
        self.accounts: dict[str, NodeAccount] = {}  # by node name, whether or not there is such a Node
        self.namespaces: dict[str, NamespaceAccount] = {}
        self._selector = selector
        self._versions: dict[str, tuple[int, ...]] = {}  # of each node's kubelet
        self._askers: dict[str, dict[str, Askers]] = {}  # by namespace and node name
        self._pending = self._outside = self._pooled = NO_PODS
        self._cordoned = self._ready = 0
        self._guess = self._allocatable = self._free = NOTHING

    def totals(self) -> Totals:
        return Totals(
            self._pending,
            self._outside,
            self._cordoned,
            self._ready,
            self._pooled,
            self._guess,
            self._allocatable,
            self._free,
        )

    def set_node(self, name: str, node: Node | None, pods: Iterable[PodRecord]) -> None:
        """`pods` are those that are bound to the node."""
        if old := self.nodes.pop(name, None):
            self._pool(old, -1)
        self._set_version(name, node.kubelet_version if node else (), pods)
        if node and self._selector.matches(node.labels):
            self.nodes[name] = node
            self._pool(node, 1)

    def change_pod(self, old: PodRecord | None, new: PodRecord | None) -> None:
        """`old` and `new` are the same pod; None is for one that is not there."""
        old, new = (pod if pod and not (pod.finished or pod.is_placeholder) else None for pod in (old, new))
        if old and new and (old.node, old.namespace, old.demand) == (new.node, new.namespace, new.demand):
            return
        if old:
            self._count(old, -1)
        if new:
            self._count(new, 1)

    def _set_version(self, name: str, version: tuple[int, ...], pods: Iterable[PodRecord]) -> None:
        """A kubelet's version decides what a pod counts for while it is being resized."""
        if version == self._versions.get(name, ()):
            return
        resizing = [pod for pod in pods if pod.demand.since_1_37 and not pod.finished]
        for pod in resizing:
            self._count(pod, -1)
        _keep(self._versions, name, version or None)
        for pod in resizing:
            self._count(pod, 1)

    def _pool(self, node: Node, sign: int) -> None:
        self._cordoned += sign * node.cordoned
        if not node.ready:
            return
        self._ready += sign
        account = self.accounts.get(node.name, EMPTY_NODE)
        sums = account.sums
        self._pooled = self._pooled.plus(sums.pods, sums.requested, sums.limits, sign)
        self._outside = self._outside.plus(sums.pods, sums.requested, sums.limits, -sign)
        self._guess = added(self._guess, account.askers.guess(), sign)
        self._allocatable = added(self._allocatable, node.allocatable, sign)
        if not node.cordoned:
            self._free = added(self._free, room(node.allocatable, sums), sign)

    def _count(self, pod: PodRecord, sign: int) -> None:
        if pod.demand.since_1_37:
            pod = replace(pod, demand=pod.demand.on(self._versions.get(pod.node, ())))
        change = 1, pod.demand.requested, pod.demand.limits, sign
        was = self.namespaces.get(pod.namespace, EMPTY_NAMESPACE)
        if pod.node:
            asking = askers(pod.demand)
            self._count_on_node(pod, asking, sign)
            guess = _moved(was.guess, *self._count_askers(pod, asking, sign))
            now = NamespaceAccount(was.bound.plus(*change), was.pending, guess)
        else:
            self._pending = self._pending.plus(*change)
            now = NamespaceAccount(was.bound, was.pending.plus(*change), was.guess)
        _keep(self.namespaces, pod.namespace, now if now.bound.pods or now.pending.pods else None)

    def _count_on_node(self, pod: PodRecord, asking: Askers, sign: int) -> None:
        change = 1, pod.demand.requested, pod.demand.limits, sign
        was = self.accounts.get(pod.node, EMPTY_NODE)
        now = NodeAccount(was.sums.plus(*change), was.askers.plus(asking, sign))
        _keep(self.accounts, pod.node, now if now.sums.pods else None)
        node = self.nodes.get(pod.node)
        if node and node.ready:
            self._pooled = self._pooled.plus(*change)
            self._guess = _moved(self._guess, was.askers, now.askers)
            if not node.cordoned:
                self._free = added(self._free, _room_gained(node.allocatable, was.sums, now.sums, pod))
        else:
            self._outside = self._outside.plus(*change)

    def _count_askers(self, pod: PodRecord, asking: Askers, sign: int) -> tuple[Askers, Askers]:
        """The askers of the pod's namespace on its node, before and after."""
        by_node = self._askers.setdefault(pod.namespace, {})
        was = by_node.get(pod.node, NO_ASKERS)
        now = was.plus(asking, sign)
        _keep(by_node, pod.node, None if now == NO_ASKERS else now)
        _keep(self._askers, pod.namespace, by_node or None)
        return was, now


def _moved(guess: Amounts, was: Askers, now: Askers) -> Amounts:
    before, after = was.guess(), now.guess()
    return guess if before == after else added(added(guess, before, -1), after)


def _room_gained(allocatable: Amounts, was: PodSums, now: PodSums, pod: PodRecord) -> Amounts:
    """The change in `room`, of only the resources that the pod asks for."""
    most = allocatable.get(PODS, 0)
    gained = {PODS: min(was.pods, most) - min(now.pods, most)}
    for resource in pod.demand.requested:
        most = allocatable.get(resource, 0)
        gained[resource] = min(was.requested.get(resource, 0), most) - min(now.requested.get(resource, 0), most)
    return gained


def _keep(entries: dict[K, V], key: K, value: V | None) -> None:
    if value is None:
        entries.pop(key, None)
    else:
        entries[key] = value

"""Sorts the nodes into classes that must give a pod the same verdict. Most nodes of a pool are in one of a few.

The scheduler waits while thousands of nodes are looked up, so only one that has changed costs more than a lookup.
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

from cachetools import LRUCache

from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.extender.node_judge import NodeJudge
from nodetopo.extender.reservations import Reservations
from nodetopo.model.admission import NodeKind
from nodetopo.model.base.quantity import PODS, Amounts, is_extended
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest

_MOST_CLASSES = 50_000  # then all are forgotten, with those that no node is in any more
_MOST_CLAIM_SHAPES = 16


class NodeClass(NamedTuple):
    kind: NodeKind
    family: int  # equal for classes that differ only in their `amounts`, and in which CPUs are free
    amounts: tuple[int, ...]


class NodeClasses(Subscriber):
    """For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, reservations: Reservations, nodes: NodeJudge) -> None:
        self.classes: dict[int, NodeClass] = {}  # a node that is in a class of its own has no entry
        self.admitting: set[str] = set()  # the nodes whose kubelet has yet to admit a pod
        self.epoch = 0  # it changes when the classes are forgotten
        self._reservations, self._nodes = reservations, nodes
        self._numbers = itertools.count()
        self._known = defaultdict[Hashable, int](self._numbers.__next__)
        self._class_of: dict[str, int] = {}
        self._spare: dict[str, Amounts] = {}  # by node, what is left in its totals
        self._least: dict[int, Amounts] = {}  # by class, the least that any of its nodes has had left
        self._devices = LRUCache[Hashable, dict[str, int]](_MOST_CLAIM_SHAPES)  # by the claims' shape, and by node
        self._changed: set[str] = set()  # other threads only add to it
        cluster.subscribe(self)
        reservations.on_change = self.node_state_changed

    def node_state_changed(self, name: str) -> None:
        self._changed.add(name)

    def keys(self, request: PodRequest, claims: ClaimAsks, names: Sequence[str]) -> Sequence[Hashable]:
        """Each node's class for this pod: its number, or a tuple that begins with that."""
        self._catch_up()
        found = list(map(self._class_of.get, names))
        place = -1
        for _ in range(found.count(None)):
            place = found.index(None, place + 1)
            found[place] = self._classify(names[place])
        numbers, asked = cast(list[int], found), {PODS: 1, **request.demand.requested}
        columns: list[Sequence[Hashable]] = []
        if tight := {each for each in set(numbers) if each in self._least and _lacking(self._least[each], asked)}:
            pairs = zip(names, numbers, strict=True)
            columns.append([_lacking(self._spare[name], asked) if number in tight else () for name, number in pairs])
        if claims:
            known = self._devices.setdefault(claims.shape, {})
            for name in itertools.filterfalse(known.__contains__, names):
                state = self._reservations.planned(name)
                likeness = claims.likeness(state.node, state.devices) if state else None
                known[name] = next(self._numbers) if likeness is None else self._known[likeness]
            columns.append(list(map(known.__getitem__, names)))
        return list(zip(numbers, *columns, strict=True)) if columns else numbers

    def is_current(self, name: str, key: Hashable) -> bool:
        """Whether the node is still in the class that `keys` gave."""
        return name not in self._changed and self._class_of.get(name) == (key[0] if isinstance(key, tuple) else key)

    def _catch_up(self) -> None:
        if len(self._least) > _MOST_CLASSES:
            for each in (self.classes, self._known, self._class_of, self._devices, self._least):
                each.clear()
            self.epoch += 1
        while self._changed:
            name = self._changed.pop()
            self._class_of.pop(name, None)
            self._spare.pop(name, None)
            for by_node in self._devices.values():
                by_node.pop(name, None)
            self.admitting.discard(name)

    def _classify(self, name: str) -> int:
        if (state := self._reservations.planned(name)) is None:
            return -1
        used = {**state.requested, PODS: state.pod_count}
        self._spare[name] = spare = {
            each: amount - used.get(each, 0) for each, amount in state.node.allocatable.items()
        }
        if state.unadmitted:
            self.admitting.add(name)
        self._class_of[name] = number = self._number_of(state)
        if (least := self._least.setdefault(number, spare)) is not spare:
            self._least[number] = {each: min(_left(least, each), _left(spare, each)) for each in least.keys() | spare}
        return number

    def _number_of(self, state: NodeState) -> int:
        if self._nodes.may_have_fault(state) or (outline := state.outline()) is None:
            return next(self._numbers)
        family = self._known[outline.kind, state.has_arrivals]
        drivers = repr(state.devices.counts()) if state.devices.devices else ""
        number = self._known[family, outline.amounts, outline.free_cpus, drivers]
        if number not in self.classes:
            self.classes[number] = NodeClass(outline.kind, family, outline.amounts)
        return number


def _left(spare: Amounts, resource: str) -> int:
    """The kubelet lets a pod pass that asks for an extended resource which the node does not list."""
    return spare[resource] if resource in spare else sys.maxsize * is_extended(resource)


def _lacking(spare: Amounts, asked: Amounts) -> tuple[str, ...]:
    return tuple(
        [name for name, amount in asked.items() if spare.get(name, 0) < amount and _left(spare, name) < amount]
    )

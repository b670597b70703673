"""Whether the node's totals have room. The scheduler checks them, and the kubelet does so again."""

from typing import Self

from nodetopo.model.admission import listed
from nodetopo.model.base.quantity import Amounts, is_extended
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.totals import MOST_NAMED, checked_by_kubelet, room_for, shortage
from nodetopo.model.placement.verdict import NodeVerdict, unknown


class NodeResourcesFit(Check):
    made_by_scheduler = False
    counts_nominated = True

    def __init__(self, question: Question) -> None:
        request, snapshot = question.request, question.snapshot
        self._asked = {name: amount for name, amount in request.demand.requested.items() if amount}
        self._extended = [name for name in self._asked if is_extended(name)]
        self._claims = request.claims(snapshot.catalog.dra) if self._extended else None
        self._by_kubelet = question.after_scheduler or not request.is_scheduled
        self._doubt = None
        if self._extended and not self._by_kubelet:
            provided = self._claims.provided(Node("", "", {}, {})) if self._claims else frozenset()
            if unlisted := sorted({*self._extended} - snapshot.index.resources - provided):
                self._doubt = unknown(
                    f"no node lists {listed(unlisted[:MOST_NAMED])}, so the pod runs only if the scheduler is set to "
                    "ignore it"
                )
                self._asked = {name: amount for name, amount in self._asked.items() if name not in unlisted}

    @classmethod
    def prepare(cls, question: Question) -> Self:
        return cls(question)

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        totals = state.node.allocatable, state.requested, state.pod_count, self.asked_of(state.node)
        return self._doubt if room_for(*totals) else shortage(*totals)

    def room(self, state: NodeState, most: int) -> int:
        room = room_for(state.node.allocatable, state.requested, state.pod_count, self.asked_of(state.node))
        return 0 if self._doubt else min(room, most)

    def caveat(self, state: NodeState, admitted: NodeVerdict) -> str:
        lacking = [name for name in self._extended if name not in state.node.allocatable] if self._by_kubelet else ()
        return f"it would start without {lacking[0]}, which the node lacks" if lacking else ""

    def asked_of(self, node: Node) -> Amounts:
        """The requests that count against this node's totals."""
        if not self._extended:
            return self._asked
        asked = checked_by_kubelet(self._asked, node.allocatable) if self._by_kubelet else self._asked
        provided = self._claims.provided(node) if self._claims else ()
        return {name: amount for name, amount in asked.items() if name not in provided} if provided else asked

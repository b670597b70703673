"""Whether the node's totals have room. The scheduler checks them, and the kubelet does so again."""

from typing import Self

from nodetopo.model.admission import amount_of, listed
from nodetopo.model.base.quantity import CPU, MEMORY, PODS, STORAGE, Amounts, is_extended
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.verdict import NodeVerdict, unknown

_ORDER = {CPU: 0, MEMORY: 1, STORAGE: 2}  # the kubelet names the first that is short, and any one of the rest
_MOST_NAMED = 4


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
                    f"no node lists {listed(unlisted[:_MOST_NAMED])}, so the pod runs only if the scheduler is set to "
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


def shortage(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> NodeVerdict | None:
    """The rejection of a pod that requests `asked`, on a node whose unfinished `pods` request `requested`."""
    if pods >= (most := allocatable.get(PODS, 0)):
        return NodeVerdict(False, f"OutOf{PODS}", "the node takes no more pods", f"its limit is {most}")
    left = {name: max(allocatable.get(name, 0) - requested.get(name, 0), 0) for name in asked}
    short = sorted((name for name in asked if asked[name] > left[name]), key=lambda n: (_ORDER.get(n, len(_ORDER)), n))
    if not (short := short[:_MOST_NAMED]):
        return None
    needs = listed([amount_of(name, asked[name], round_up=True) for name in short])
    has = listed([amount_of(name, left[name]) for name in short])
    unrequested = " left" if any(allocatable.get(name) for name in short) else ""
    return NodeVerdict(False, f"OutOf{short[0]}", f"the pod requests {needs}", f"the node has {has}{unrequested}")


def room_for(allocatable: Amounts, requested: Amounts, pods: int, asked: Amounts) -> int:
    """How many pods that each request `asked` the node's totals allow. No amount in `asked` may be 0."""
    room = allocatable.get(PODS, 0) - pods
    for name, each in asked.items():
        if (count := (allocatable.get(name, 0) - requested.get(name, 0)) // each) < room:
            room = count
    return max(room, 0)


def checked_by_kubelet(asked: Amounts, allocatable: Amounts) -> Amounts:
    """An extended resource that the node lacks may be one of the whole cluster's, so the kubelet lets it pass."""
    return {name: amount for name, amount in asked.items() if name in allocatable or not is_extended(name)}

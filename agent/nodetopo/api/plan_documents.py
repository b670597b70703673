"""The documents of /api/v1/plan/ and of `nodetopo plan -o json`. Every field is always there; a null is unknown."""

from msgspec import field

from nodetopo.model.base.value import Value
from nodetopo.model.topology.report import BaseUnits


class Plan(Value, frozen=True, kw_only=True):
    fits: bool | None  # None if it is unknown
    message: str  # the answer in a sentence
    notes: tuple[str, ...] = ()  # what the answer rests on, or leaves out
    age: float = 0  # seconds for which one of the aggregator's watches has been broken


class Move(Value, frozen=True):
    """A pod to evict, so that its controller creates it again. It may come back to another zone of its own node."""

    namespace: str
    name: str
    source: str = field(name="from")  # the node that it leaves
    to: str  # a node that admits its replacement
    message: str = ""  # what it loses there


class ProtectedPod(Value, frozen=True):
    namespace: str
    name: str
    node: str
    message: str  # why it is left where it is


class AskedPod(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    requested: BaseUnits  # one pod's requests


class LargestPod(Value, frozen=True):
    """The pod that was asked about, cut down until it fits a node as it is."""

    node: str
    requested: BaseUnits  # its requests


class RoomPlan(Plan, frozen=True, kw_only=True):
    pod: AskedPod  # the pod that needs room
    node: str = ""  # where the pod fits after the moves
    moves: tuple[Move, ...] = ()  # in the order to carry out
    fewest: bool = False  # whether no plan has fewer moves
    steps: tuple[str, ...] = ()  # the shell commands that carry the moves out
    protected: tuple[ProtectedPod, ...] = ()  # the pods that may not move, and without which there is no plan
    largest: LargestPod | None = None  # if no move helps, the largest such pod that fits now
    unchecked: tuple[str, ...] = ()  # admission that only a dry run could show

    @property
    def needs_dry_run(self) -> bool:
        return bool(self.unchecked)

    @property
    def some_node(self) -> str:
        return self.node or (self.largest.node if self.largest else "")


class EvictedPod(Value, frozen=True):
    namespace: str
    name: str
    source: str = field(name="from")  # the node that it leaves
    fits: bool | None  # whether it is evicted and replaced; None if that is unknown
    to: str = ""  # a node that admits its replacement
    message: str = ""  # what blocks it, or what it loses


class DrainPlan(Plan, frozen=True, kw_only=True):
    items: list[EvictedPod]  # in the order to carry out, and then those that would be left waiting
    steps: tuple[str, ...] = ()  # the shell commands that drain the nodes, unless something blocks that


class ReadmittedPod(Value, frozen=True):
    namespace: str
    name: str
    node: str
    fits: bool | None  # whether the kubelet admits it again; None if that is unknown
    message: str = ""  # why not


class PolicyPlan(Plan, frozen=True, kw_only=True):
    items: list[ReadmittedPod]  # each running pod


class NodesPlan(Plan, frozen=True, kw_only=True):
    count: int | None  # the nodes to add; None where no number is known to do
    stranded: BaseUnits = {}  # what is left on a new node that takes no more of these pods
    unchecked: tuple[str, ...] = ()  # admission that only a dry run could show
    like: str = ""  # the node, or the node file's name for the machine

    @property
    def some_node(self) -> str:
        return self.like

    @property
    def needs_dry_run(self) -> bool:
        return bool(self.unchecked)

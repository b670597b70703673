"""What every check has."""

from collections.abc import Hashable
from typing import ClassVar, NamedTuple, Self

from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import Change, ClusterSnapshot
from nodetopo.model.placement.verdict import NodeVerdict

UNLIMITED = 2**31


class Question(NamedTuple):
    request: PodRequest
    snapshot: ClusterSnapshot  # a check reads its index and catalog, which leave out a what-if's changes
    after_scheduler: bool


class Check:
    """One rule, prepared for one pod."""

    made_by_scheduler: ClassVar[bool] = True  # or by the API server: either way before the extender is called
    counts_nominated: ClassVar[bool] = False  # the scheduler makes it a second time, with the nominated pods
    is_per_node: ClassVar[bool] = True  # else it gives one verdict for all nodes
    depends_on_pods: bool = True  # else no move or eviction can change its verdict
    spans_nodes: bool = False  # its verdict on a node depends on the pods of other nodes, so it must `count` them
    links_replicas: bool = False  # a replica on one node changes the room for the next on other nodes
    gathers_replicas: bool = False  # the first replica decides the `domain` that the others must go to

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        """The check, or None if it has nothing to say about the pod."""
        raise NotImplementedError

    @property
    def is_idle(self) -> bool:
        """Whether it passes any number of replicas on every node, until it counts another change."""
        return False

    def verdict(self, state: NodeState) -> NodeVerdict | None:
        """None if the node passes."""
        raise NotImplementedError

    def room(self, state: NodeState, most: int) -> int:
        """How many replicas, up to `most`, are certain to pass on the node one after another."""
        return 0 if self.verdict(state) else most

    def caveat(self, state: NodeState, admitted: NodeVerdict) -> str:
        """What a person should know about a node that has passed every check."""
        return ""

    def count(self, change: Change, sign: int) -> None:
        """Take in a what-if's change, or with a `sign` of -1 take back the last one."""

    def domain(self, node: Node) -> Hashable:
        """Where the other replicas can go once the first is on this node."""
        return node.name

    def is_hindered_by(self, pod: ClusterPod, state: NodeState) -> bool:
        return False

    def is_helped_by(self, pod: ClusterPod) -> bool:
        return False

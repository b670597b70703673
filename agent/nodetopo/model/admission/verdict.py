"""What admission answers."""

from collections.abc import Callable, Mapping

from nodetopo.model.base.value import Value
from nodetopo.model.topology.inventory import Inventory

TOPOLOGY_AFFINITY_ERROR = "TopologyAffinityError"
SMT_ALIGNMENT_ERROR = "SMTAlignmentError"
UNEXPECTED_ADMISSION_ERROR = "UnexpectedAdmissionError"
ADMISSION_HANGS = "AdmissionHangs"  # our word, as that kubelet says nothing more

Zones = Mapping[str, tuple[int, ...]]  # by container; one that is tied to no zone is absent
# In the order of admission: a pod's zones, and how many pods get them.
Landings = tuple[tuple[tuple[int, ...], int], ...]


class Verdict(Value, frozen=True):
    admitted: bool | None  # None is unknown
    reason: str = ""  # the kubelet's word for a rejection
    cause: str = ""  # why not, why unknown, or a caveat. It has no figure of the node's, so that nodes can be counted
    figures: str | Callable[[], str] = ""  # `detail`, or how to build it: a scheduler seldom asks
    zones: Zones = {}
    exact: bool = True  # False where the kubelet is free to choose so that `zones` or `reason` differ

    @property
    def detail(self) -> str:
        """What is particular to this node."""
        return self.figures if isinstance(self.figures, str) else self.figures()

    @property
    def message(self) -> str:
        return f"{self.cause}; {detail}" if (detail := self.detail) else self.cause


class Outcome(Verdict, frozen=True, kw_only=True):
    inventory: Inventory  # once the pod's app containers run, or once it is rejected


class RejectedError(Exception):
    """The kubelet rejects the pod. The verdict is built on demand, as counting replicas needs none."""

    def __init__(self, verdict: Callable[[], Verdict]) -> None:
        self.verdict = verdict


class UnknownError(Exception):
    """The model cannot tell what the kubelet would do. The message says why."""

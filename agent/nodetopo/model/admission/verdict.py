"""What admission answers."""

from collections.abc import Mapping

from nodetopo.model.base.value import Value
from nodetopo.model.topology.inventory import Inventory

TOPOLOGY_AFFINITY_ERROR = "TopologyAffinityError"
SMT_ALIGNMENT_ERROR = "SMTAlignmentError"
UNEXPECTED_ADMISSION_ERROR = "UnexpectedAdmissionError"

Zones = Mapping[str, tuple[int, ...]]  # by container; one that is tied to no zone is absent


class Decision(Value, frozen=True):
    admitted: bool | None  # None is unknown
    reason: str = ""  # the kubelet's word for a rejection
    message: str = ""  # up to the first "; " it is the same on every node with the same cause
    zones: Zones = {}
    exact: bool = (
        True  # False where another pick of devices, which is the kubelet's to make, may change zones or reason
    )


class Verdict(Decision, frozen=True, kw_only=True):
    inventory: Inventory  # once the pod's app containers run, or once it is rejected


class RejectedError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.decision = Decision(False, reason, message)


class UnknownError(Exception):
    """The model cannot tell what the kubelet would do. The message says why."""

"""What is known of a node that a pod might go to."""

from nodetopo.model.nodes import Node
from nodetopo.model.quantity import Amounts
from nodetopo.model.report import Report
from nodetopo.model.value import Value


class Candidate(Value, frozen=True):
    node: Node
    requested: Amounts  # by its unfinished pods
    pods: int
    report: Report | None = None  # a current one
    problem: str = ""  # why there is none

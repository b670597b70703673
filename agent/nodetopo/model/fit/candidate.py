"""What is known of a node that a pod might go to."""

from nodetopo.model.inventory import Inventory
from nodetopo.model.nodes import Node
from nodetopo.model.quantity import Amounts
from nodetopo.model.value import Value


class Candidate(Value, frozen=True):
    node: Node
    requested: Amounts  # by its unfinished pods
    pods: int
    inventory: Inventory | None = None  # from its agent's current report
    problem: str = ""  # why there is none

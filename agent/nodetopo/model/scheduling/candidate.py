"""What is known of a node that a pod might go to."""

from nodetopo.model.base.quantity import Amounts
from nodetopo.model.base.value import Value
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.inventory import Inventory


class Candidate(Value, frozen=True):
    node: Node
    requested: Amounts  # by its unfinished pods
    pods: int
    inventory: Inventory | None = None  # from its agent's current report
    problem: str = ""  # why there is none

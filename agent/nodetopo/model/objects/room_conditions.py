"""The conditions by which the extender tells what it does for a waiting pod.

They also record the node on which room is held, so that a new extender and the aggregator know of it. Only a program
that may write pods' status can set one.
"""

import re
from collections.abc import Iterable
from enum import StrEnum

from nodetopo.model.base.value import Value

CONDITION_PREFIX = "nodetopo.io/"

_HELD = re.compile(r"Room is held on ([a-z0-9.-]+)\. ")


class Strategy(StrEnum):
    """What the extender can do for a pod that fits nowhere. Each has a condition of its own."""

    POD_GROUP = "PodGroup"
    PREEMPTION = "Preemption"
    CONSOLIDATION = "Consolidation"
    AUTOSCALING = "Autoscaling"


class RoomCondition(Value, frozen=True):
    strategy: Strategy  # the condition's type, without nodetopo.io/
    active: bool  # whether the extender is acting. If not, the message says why
    reason: str  # one word for scripts
    message: str  # the same for people
    since: float = 0  # Unix time

    @classmethod
    def holding(cls, strategy: Strategy, reason: str, node: str, sentence: str) -> "RoomCondition":
        return cls(strategy, True, reason, f"Room is held on {node}. {sentence}")

    @property
    def held_node(self) -> str:
        found = _HELD.match(self.message) if self.active else None
        return found[1] if found else ""


def held_node(conditions: Iterable[RoomCondition]) -> str:
    return next(filter(None, (each.held_node for each in conditions)), "")

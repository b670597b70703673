"""The kinds of API object that a program cannot see."""

from typing import Literal

from nodetopo.model.base.value import Value

GapReason = Literal["NotInstalled", "Forbidden", "Unavailable", "Restricted"]


class Gap(Value, frozen=True):
    """Something that the aggregator cannot see, and so leaves out."""

    resource: str  # a plural such as "noderesourcetopologies", or "agents"
    reason: GapReason  # why it cannot be seen
    message: str  # the same for people

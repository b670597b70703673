"""Whether a pod would run on a node."""

from typing import Literal

from nodetopo.model.admission import Verdict
from nodetopo.model.base.errors import shortened

# Why a verdict is unknown: the node has no current report, or a watch is broken; it depends on pods that are just
# starting or ending; the model cannot tell even so; or the extender has seen the kubelet stall or contradict the model.
Doubt = Literal["", "report", "history", "model", "fault"]


class NodeVerdict(Verdict, frozen=True, kw_only=True):
    doubt: Doubt = ""


ADMITTED = NodeVerdict(True)


def refused(reason: str, cause: str, detail: str = "") -> NodeVerdict:
    """A no. Its text may hold users' names and labels."""
    return NodeVerdict(False, reason, shortened(cause, 400), shortened(detail))


def unknown(cause: str, detail: str = "") -> NodeVerdict:
    """The model cannot tell."""
    return NodeVerdict(None, "", shortened(cause, 400), shortened(detail), doubt="model")


def unwatched(what: str, problem: str) -> NodeVerdict:
    """Unknown, because the objects that would tell cannot be read."""
    return NodeVerdict(None, "", f"it depends on {what}, which cannot be read", problem, doubt="report")

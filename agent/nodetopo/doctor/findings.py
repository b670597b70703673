"""What `nodetopo doctor -o json` prints."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from nodetopo.api.documents import Advice
from nodetopo.model.base.units import some
from nodetopo.model.base.value import Value

Severity = Literal["error", "warning", "note"]  # a note alone leaves the exit status at 0


class Finding(Value, frozen=True):
    reason: str  # one word for scripts, as in a Kubernetes condition
    severity: Severity
    message: str
    remedy: str
    nodes: list[str] = []
    details: list[str] = []

    @classmethod
    def of(cls, advice: Advice, severity: Severity, nodes: list[str], details: Iterable[str] = ()) -> "Finding":
        """A finding in the words that the web page uses too."""
        return cls(advice.reason, severity, advice.message, advice.remedy, nodes, [*details])


class Check(Value, frozen=True):
    name: str
    findings: list[Finding]
    incomplete: str  # why some or all of it could not be done


class Diagnosis(Value, frozen=True):
    healthy: bool
    items: list[Check]


def by_remark(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """From pairs of a node and a remark, one line for each distinct remark, the most common first."""
    nodes = defaultdict(list)
    for node, remark in remarks:
        nodes[remark].append(node)
    return [f"{some(nodes[remark], 2)}: {remark}" for remark in sorted(nodes, key=lambda each: -len(nodes[each]))]

"""What `nodetopo doctor -o json` prints."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from nodetopo.api.documents import Advice
from nodetopo.model.base.units import some
from nodetopo.model.base.value import Value

Severity = Literal["error", "warning", "note"]


class Finding(Value, frozen=True):
    reason: str  # one word for scripts, as in a Kubernetes condition
    severity: Severity  # a note alone leaves the exit status at 0
    message: str  # what was found
    remedy: str  # what to do
    nodes: list[str] = []  # the nodes that it is about
    details: list[str] = []  # a line for each cause, workload or node
    command: str = ""  # a kubectl command that belongs to the remedy, to paste as it is

    @classmethod
    def of(cls, advice: Advice, severity: Severity, nodes: list[str], details: Iterable[str] = ()) -> "Finding":
        """A finding in the words that the web page uses too."""
        return cls(advice.reason, severity, advice.message, advice.remedy, nodes, [*details])


class Check(Value, frozen=True):
    name: str  # of the check
    findings: list[Finding]  # empty if it passed
    incomplete: str  # why some or all of it could not be done


class Diagnosis(Value, frozen=True):
    healthy: bool  # there is no error and no warning
    items: list[Check]  # in the order of checking


def by_remark(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """From pairs of a node and a remark, one line for each distinct remark, the most common first."""
    nodes = defaultdict(list)
    for node, remark in remarks:
        nodes[remark].append(node)
    return [f"{some(nodes[remark], 2)}: {remark}" for remark in sorted(nodes, key=lambda each: -len(nodes[each]))]

"""What keeps the pods of one manifest apart: host ports, and anti-affinity by host name."""

from collections.abc import Mapping

import msgspec

from nodetopo.model.base.selectors import LabelSelector, Selector
from nodetopo.model.base.value import Value
from nodetopo.model.manifests.workloads import Workload


class _HostTerm(Value, frozen=True, forbid_unknown_fields=True):
    """A term with any other field is not modelled."""

    topology_key: str
    label_selector: LabelSelector


class Separation:
    """Which pods a workload's pod shares no node with."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        spec = workload.spec
        terms = [_avoided(term) for term in spec.affinity.pod_anti_affinity.required]
        self._avoided = [selector for selector in terms if selector is not None]
        rules = {
            "pod affinity": spec.affinity.pod_affinity.required,
            "pod anti-affinity": None in terms,
            "topology spread constraints": any(map(_is_binding, spec.topology_spread_constraints)),
        }
        self.unmodelled = next((rule for rule, used in rules.items() if used), "")  # a rule that may forbid a placement

    def avoids(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return namespace == self._workload.namespace and any(each.matches(labels) for each in self._avoided)

    def clashes_with(self, other: "Separation") -> bool:
        mine, theirs = self._workload, other._workload
        return (
            bool(mine.spec.host_ports & theirs.spec.host_ports)
            or self.avoids(theirs.namespace, theirs.labels)
            or other.avoids(mine.namespace, mine.labels)
        )


def _avoided(term: object) -> Selector | None:
    try:
        read = msgspec.convert(term, _HostTerm)
    except msgspec.ValidationError:
        return None
    return read.label_selector.selector() if read.topology_key == "kubernetes.io/hostname" else None


def _is_binding(constraint: object) -> bool:
    return not isinstance(constraint, dict) or constraint.get("whenUnsatisfiable") != "ScheduleAnyway"

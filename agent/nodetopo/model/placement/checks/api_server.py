"""Whether the API server creates the pod at all. Quotas have a check of their own."""

from collections.abc import Iterator
from typing import Self

from nodetopo.model.base.quantity import parse_amounts
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.catalog.limit_ranges import Bounds
from nodetopo.model.placement.checks.check import Check, Question
from nodetopo.model.placement.claimed_volumes import new_claims
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.verdict import NodeVerdict, refused, unknown, unwatched

_NOT_UNDERSTOOD = unknown("the pod's spec has something that this version does not know")


class ApiServerAdmission(Check):
    is_per_node = False
    depends_on_pods = False

    def __init__(self, verdict: NodeVerdict) -> None:
        self._verdict = verdict

    @classmethod
    def prepare(cls, question: Question) -> Self | None:
        request, catalog = question.request, question.snapshot.catalog
        if request.pod.rules.spec is None:
            return cls(_NOT_UNDERSTOOD)
        verdicts = list(_verdicts(request, catalog)) if request.is_new else []
        return cls(min(verdicts, key=lambda each: each.admitted is None)) if verdicts else None

    def verdict(self, state: NodeState) -> NodeVerdict:
        return self._verdict


def _verdicts(request: PodRequest, catalog: Catalog) -> Iterator[NodeVerdict]:
    """Our own refusals come before a dry run's, as they name the rule. A quota's is left to the next check."""
    obstacle = request.obstacle
    if obstacle and obstacle.reason not in ("AdmissionDenied", "ExceededQuota"):
        yield obstacle
    if (namespace := catalog.namespaces.get(request.namespace)) and namespace.terminating:
        yield refused("NamespaceLifecycle", f"the namespace {namespace.name} is being deleted")
    if catalog.limit_ranges.problem and not request.passed_dry_run:
        yield unwatched("the namespace's LimitRanges", catalog.limit_ranges.problem)
    # Where its defaults are in doubt, so is whether the pod keeps to the bounds.
    for limit_range in (
        () if obstacle and obstacle.admitted is None else catalog.limit_ranges.in_namespace(request.namespace)
    ):
        for bounds in limit_range.bounds:
            for subject, wanted in _violations(request, catalog, bounds):
                yield refused("LimitRanger", f"the LimitRange {limit_range.name} wants {wanted} for {subject}")
    if obstacle and obstacle.reason == "AdmissionDenied":
        yield obstacle


def _violations(request: PodRequest, catalog: Catalog, bounds: Bounds) -> Iterator[tuple[str, str]]:
    demand = request.demand
    if bounds.subject == "Container":
        for each in request.asks.demand.containers:
            yield from ((f"container {each.name}", wanted) for wanted in bounds.violations(each.requests, each.limits))
    elif bounds.subject == "Pod":
        overhead = parse_amounts(request.spec.overhead)
        own = {name for each in demand.containers for name in each.requests}
        requests = {
            name: amount - overhead.get(name, 0)
            for name, amount in demand.requested.items()
            if name in own or amount != overhead.get(name)
        }
        limits = {name: amount and amount - overhead.get(name, 0) for name, amount in demand.limits.items()}
        yield from (("the pod", wanted) for wanted in bounds.violations(requests, limits))
    elif bounds.subject == "PersistentVolumeClaim":
        for claim in new_claims(request, catalog):
            size = {"storage": claim.traits.size}
            yield from (("each volume claim", wanted) for wanted in bounds.violations(size, size))

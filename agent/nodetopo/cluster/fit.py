"""POST /api/v1/fit."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from nodetopo.model.errors import InputError, quoted
from nodetopo.model.fit.answer import FitAnswer
from nodetopo.model.fit.candidate import Candidate
from nodetopo.model.fit.judging import judge
from nodetopo.model.fit.manifests import read_workloads
from nodetopo.model.selectors import parse_selector

_PARAMETERS = ("labelSelector", "namespace", "source")


def answer(manifest: bytes, query: Mapping[str, str], candidates: Iterable[Candidate]) -> FitAnswer:
    """`labelSelector` picks nodes, `namespace` is for workloads without one, and `source` names the input in errors."""
    if unknown := sorted(query.keys() - set(_PARAMETERS)):
        raise InputError(f"{quoted(unknown[0])} is no parameter of this route; it has {', '.join(_PARAMETERS)}")
    selector = parse_selector(query.get("labelSelector", ""))
    workloads = [
        replace(workload, namespace=workload.namespace or query.get("namespace") or "default")
        for workload in read_workloads(manifest, query.get("source") or "manifest")
    ]
    return judge(workloads, [candidate for candidate in candidates if selector.matches(candidate.node.labels)])

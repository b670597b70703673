"""POST /api/v1/fit."""

import asyncio
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from nodetopo.model.errors import UnavailableError
from nodetopo.model.fit.answer import FitAnswer
from nodetopo.model.fit.candidate import Candidate
from nodetopo.model.fit.judging import judge
from nodetopo.model.fit.manifests import read_workloads
from nodetopo.model.selectors import parse_selector

_MOST_WAITING = 16


def answer(manifest: bytes, query: Mapping[str, str], candidates: Iterable[Candidate]) -> FitAnswer:
    """`labelSelector` picks nodes, `namespace` is for workloads without one, and `source` names the input in errors."""
    selector = parse_selector(query.get("labelSelector", ""))
    workloads = [
        replace(workload, namespace=workload.namespace or query.get("namespace") or "default")
        for workload in read_workloads(manifest, query.get("source") or "manifest")
    ]
    return judge(workloads, [candidate for candidate in candidates if selector.matches(candidate.node.labels)])


class Fits:
    """Answers one question at a time on a thread of its own, so that probes and watches go on meanwhile."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="fit")
        self._waiting = 0

    async def answer(self, manifest: bytes, query: Mapping[str, str], candidates: Iterable[Candidate]) -> FitAnswer:
        if self._waiting >= _MOST_WAITING:
            raise UnavailableError(f"{self._waiting} other fit questions are waiting; ask again in a moment")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(answer, manifest, dict(query), list(candidates)))
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

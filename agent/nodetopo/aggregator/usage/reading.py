"""Takes each node's usage from its agent's report, or else from its kubelet."""

import asyncio
import contextlib
import logging
import threading
import time
from concurrent.futures import Future

from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.usage.samples import take_sample, zone_sample
from nodetopo.cluster.agents.fetching import MAX_REPLY_BYTES, NODE_SECONDS, TOO_LARGE, TOO_SLOW
from nodetopo.cluster.collector import ReportConsumer
from nodetopo.kube.api import NODES, Api, ApiError
from nodetopo.model.base.errors import InputError, printable
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.topology.report import Report
from nodetopo.model.usage.amounts import PEAK_SECONDS
from nodetopo.model.usage.stats_summary import SummaryReader

log = logging.getLogger(__name__)


class UsageReader(ReportConsumer):
    """For the collector's thread only."""

    def __init__(self, api: Api, state: AggregatorState) -> None:
        self._api, self._state, self._source = api, state, state.settings.usage_source
        self.has_fallback = self._source == "kubelet"
        self._summaries: dict[str, SummaryReader] = {}
        self._kubelet_due: dict[str, float] = {}  # on the monotonic clock

    def consume(self, report: Report, sent_at: float) -> bool:
        if self._source == "none":
            return True
        zones = {zone.name: zone_sample(zone.used, zone.idle_cpus) for zone in report.zones if zone.used is not None}
        if usage := report.usage:
            taken_at = time.monotonic() - max(sent_at - usage.sampled_at, 0)
            pods = self._state.cluster.pods_on(report.name)
            self._state.set_sample(report.name, take_sample(usage, zones, pods, taken_at))
            self._state.set_kubelet_failure(report.name, None)
        return usage is not None

    async def fall_back(self, name: str, next_turn: float) -> None:
        if time.monotonic() < self._kubelet_due.get(name, 0):
            return
        self._kubelet_due[name] = time.monotonic() + next_turn
        failure = await self._read_kubelet(name)
        if failure and not self.is_failing(name):
            log.warning("%s", failure.message)
        self._state.set_kubelet_failure(name, failure)

    def is_failing(self, name: str) -> bool:
        return name in self._state.kubelet_failures

    def forget(self, name: str) -> None:
        self._summaries.pop(name, None)
        self._kubelet_due.pop(name, None)

    async def _read_kubelet(self, name: str) -> Gap | None:
        summaries = self._summaries.setdefault(name, SummaryReader(PEAK_SECONDS))
        try:
            usage = summaries.read(await _read_summary(self._api, name), time.time())
            self._state.set_sample(name, take_sample(usage, {}, self._state.cluster.pods_on(name), time.monotonic()))
        except (ApiError, InputError) as error:
            forbidden = isinstance(error, ApiError) and error.status == 403
            message = printable(f"cannot read the usage of {name} from its kubelet: {error}")
            return Gap("nodes/proxy", "Forbidden" if forbidden else "Unavailable", message)
        return None


async def _read_summary(api: Api, node: str) -> bytes:
    """A kubelet's usage, or ApiError. `Api` blocks, so each read has its own thread for a hanging kubelet to keep."""
    outcome: Future[bytes] = Future()
    outcome.set_running_or_notify_cancel()

    def read() -> None:
        try:
            outcome.set_result(_summary(api, node))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=read, name="kubelet", daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(outcome), NODE_SECONDS)
    except TimeoutError:
        raise ApiError(0, TOO_SLOW) from None


def _summary(api: Api, node: str) -> bytes:
    deadline, body = time.monotonic() + NODE_SECONDS, bytearray()
    with contextlib.closing(api.stream(f"{NODES.path(node)}/proxy/stats/summary", {}, silence=NODE_SECONDS)) as stream:
        for piece in stream:
            body += piece
            if len(body) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                raise ApiError(0, TOO_LARGE if len(body) > MAX_REPLY_BYTES else TOO_SLOW)
    return bytes(body)

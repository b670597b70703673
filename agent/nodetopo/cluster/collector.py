"""Reads each node on its own schedule: once in each interval, and at once when it may have news."""

import asyncio
import contextlib
import logging
import time
import zlib

import aiohttp

from nodetopo.cluster.agents.fetching import AgentClient, read_summary
from nodetopo.cluster.agents.lanes import Lanes
from nodetopo.cluster.agents.reports import Contact, KeptReport, decode_report
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.usage.samples import take_sample
from nodetopo.kube.api import Api, ApiError
from nodetopo.kube.backoff import Backoff
from nodetopo.model.base.errors import InputError, UnavailableError, printable
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.usage.amounts import PEAK_SECONDS
from nodetopo.model.usage.stats_summary import SummaryReader

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.25  # between two reads of a node, however often its object changes


class _Schedule:
    """One node's."""

    def __init__(self, name: str, interval: float) -> None:
        self.news = asyncio.Event()
        self.contact = Contact(found=False)
        self.summaries = SummaryReader(PEAK_SECONDS)
        self.kubelet_due = 0.0
        self._interval, self._offset = interval, interval * zlib.crc32(name.encode()) / 2**32
        self._retries = Backoff(first=1, cap=2 * interval)

    def next_turn(self) -> float:
        """Seconds until then. The names spread the nodes over the interval."""
        return self._interval - (time.monotonic() - self._offset) % self._interval

    async def wait(self, *, retry: bool) -> None:
        if not retry:
            self._retries.reset()
        seconds = min(self._retries.delay(), self.next_turn()) if retry else self.next_turn()
        timer = asyncio.get_running_loop().call_later(seconds, self.news.set)
        await asyncio.sleep(_PAUSE_SECONDS)
        await self.news.wait()
        timer.cancel()


class Collector:
    def __init__(self, api: Api, state: ClusterState) -> None:
        self._api, self._state, self._settings = api, state, state.settings
        self._client = AgentClient(state.settings)
        self._lanes = Lanes()
        self._schedules: dict[str, _Schedule] = {}

    async def run(self) -> None:
        """Until it is cancelled. Start it after the first sync: a report is believed only for pods that are known."""
        loop = asyncio.get_running_loop()
        news: asyncio.Queue[str] = asyncio.Queue()

        def tell(name: str) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has just ended
                loop.call_soon_threadsafe(news.put_nowait, name)

        self._state.on_news = tell
        for name in self._state.view().nodes:
            news.put_nowait(name)
        async with self._client.session() as session, asyncio.TaskGroup() as tasks:
            while True:
                name = await news.get()
                if name not in self._schedules:
                    self._schedules[name] = _Schedule(name, self._settings.usage_interval)
                    tasks.create_task(self._follow(session, name, self._schedules[name]))
                self._schedules[name].news.set()

    async def _follow(self, session: aiohttp.ClientSession, name: str, schedule: _Schedule) -> None:
        """For as long as the node has something to read."""
        while True:
            before = schedule.contact
            async with self._lanes.turn(troubled=bool(before.failure or before.kubelet_failure)):
                schedule.news.clear()
                url = self._state.agent_url(name)
                if url is None or not (url or self._settings.usage_source == "kubelet"):
                    break
                sampled = await self._read(session, name, url, schedule)
            _log_change(name, before, schedule.contact)
            # An agent that has just started soon has more to tell.
            await schedule.wait(retry=bool(url and (not sampled or _problems(schedule.contact))))
        del self._schedules[name]
        self._state.set_contact(name, None)

    async def _read(self, session: aiohttp.ClientSession, name: str, url: str, schedule: _Schedule) -> bool:
        """Whether the agent gave all the usage that is wanted of it."""
        reading, failure, sampled = None, "", False
        if url:
            try:
                reading, sampled = await self._read_agent(session, name, url, schedule)
            except (UnavailableError, InputError) as error:
                failure = printable(f"cannot read {url}: {error}")
                reading = self._unexpired(schedule.contact.reading)
        gap = None if sampled else schedule.contact.kubelet_failure
        self._keep(name, schedule, Contact(bool(url), failure, reading, gap))
        if not sampled and self._settings.usage_source == "kubelet" and time.monotonic() >= schedule.kubelet_due:
            schedule.kubelet_due = time.monotonic() + schedule.next_turn() - _PAUSE_SECONDS
            gap = await self._read_kubelet(name, schedule)
            self._keep(name, schedule, Contact(bool(url), failure, reading, gap))
        return sampled

    async def _read_agent(
        self, session: aiohttp.ClientSession, name: str, url: str, schedule: _Schedule
    ) -> tuple[KeptReport, bool]:
        reply = await self._client.read(session, url)
        now = time.monotonic()
        reading, usage, zones = decode_report(reply.body, name, now)
        if self._settings.usage_source == "none":
            return reading, True
        if usage:
            taken_at = now - max(reply.sent_at - usage.sampled_at, 0)
            self._state.set_sample(name, take_sample(usage, zones, self._state.pods_on(name), taken_at))
        return reading, usage is not None

    async def _read_kubelet(self, name: str, schedule: _Schedule) -> Gap | None:
        try:
            usage = schedule.summaries.read(await read_summary(self._api, name), time.time())
            self._state.set_sample(name, take_sample(usage, {}, self._state.pods_on(name), time.monotonic()))
        except (ApiError, InputError) as error:
            forbidden = isinstance(error, ApiError) and error.status == 403
            message = printable(f"cannot read the usage of {name} from its kubelet: {error}")
            return Gap("nodes/proxy", "Forbidden" if forbidden else "Unavailable", message)
        return None

    def _keep(self, name: str, schedule: _Schedule, contact: Contact) -> None:
        schedule.contact = contact
        self._state.set_contact(name, contact)

    def _unexpired(self, reading: KeptReport | None) -> KeptReport | None:
        return reading if reading and time.monotonic() - reading.read_at < self._settings.usage_expiry else None


def _problems(contact: Contact) -> bool:
    return bool(contact.reading and contact.reading.problems)


def _log_change(name: str, before: Contact, now: Contact) -> None:
    if now.failure and not before.failure:
        log.warning("the agent of %s does not answer: %s", name, now.failure)
    elif before.failure and now.found and not now.failure:
        log.info("the agent of %s answers again", name)
    if now.kubelet_failure and not before.kubelet_failure:
        log.warning("%s", now.kubelet_failure.message)

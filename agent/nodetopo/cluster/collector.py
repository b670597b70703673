"""Reads each node on its own schedule: once in each interval, and at once when it may have news."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterator

import aiohttp
from msgspec.structs import replace

from nodetopo.cluster.agents.fetching import AgentClient, read_summary
from nodetopo.cluster.agents.lanes import Lanes
from nodetopo.cluster.agents.reports import Contact, KeptReport, decode_report
from nodetopo.cluster.agents.schedule import Schedule
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.usage.samples import take_sample
from nodetopo.kube.api import Api, ApiError
from nodetopo.model.base.errors import InputError, UnavailableError, printable
from nodetopo.model.objects.gaps import Gap

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.25  # between two reads of a node, however often its object changes
# In a large cluster the extender lets a node's news gather: replaying a pod costs it less than reading a report.
_GATHER_SECONDS = 1
_PROBE_SECONDS = 0.8
_MOST_PROBED_NODES = 100
# An agent is silent after 1.6 s. They are counted in steps, so that a stall of this process is not held against it.
_SILENT_STEPS, _STEP_SECONDS = 8, 0.2


class Collector:
    def __init__(self, api: Api, state: ClusterState) -> None:
        self._api, self._state, self._settings = api, state, state.settings
        self._client = AgentClient(state.settings)
        self._lanes = Lanes()
        self._schedules: dict[str, Schedule] = {}
        self._usage_source = "none" if state.settings.scheduling_only else state.settings.usage_source

    async def run(self) -> None:
        """Read agents until cancelled. Start it after the first sync: a report is believed only for known pods."""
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
                    self._schedules[name] = Schedule(name, self._settings.usage_interval)
                    tasks.create_task(self._follow(session, name, self._schedules[name]))
                self._schedules[name].hurry()

    async def _follow(self, session: aiohttp.ClientSession, name: str, schedule: Schedule) -> None:
        """Read the node for as long as it has something to read."""
        while True:
            before = schedule.contact
            async with self._lanes.turn(troubled=bool(before.failure or before.kubelet_failure)):
                schedule.news.clear()
                url = self._state.agent_url(name)
                if url is None or not (url or self._usage_source == "kubelet"):
                    break
                sampled = await self._read(session, name, url, schedule)
            _log_change(name, before, schedule.contact)
            if node_state := self._state.node_state(name):
                node_state.prepare()
            report = schedule.contact.report
            ready = bool(report and not report.problems and not schedule.contact.failure)
            # An agent that has just started soon has more to tell.
            schedule.plan(retry=bool(url and not (sampled and ready)), behind=ready and self._state.is_behind(name))
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._wait(session, name, url if ready else "", schedule)
            if ready and self._settings.scheduling_only and not self._is_small() and self._state.is_behind(name):
                await asyncio.sleep(_GATHER_SECONDS)
        del self._schedules[name]
        self._state.set_contact(name, None)

    async def _wait(self, session: aiohttp.ClientSession, name: str, url: str, schedule: Schedule) -> None:
        """Wait for the next read. A small cluster can afford to ask meanwhile whether the agent at `url` is well."""
        probed = url and self._is_small()
        while not await schedule.is_due(_PROBE_SECONDS if probed else math.inf):
            with self._minding_silence(name, schedule):
                if not await self._client.seems_well(session, url) or schedule.contact.silent:
                    return

    def _is_small(self) -> bool:
        return len(self._schedules) <= _MOST_PROBED_NODES

    @contextlib.contextmanager
    def _minding_silence(self, name: str, schedule: Schedule) -> Iterator[None]:
        """Stop trusting the node's report as soon as the request inside is overdue, long before it times out."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def step(left: int) -> None:
            nonlocal timer
            if left:
                timer = loop.call_later(_STEP_SECONDS, step, left - 1)
            elif schedule.contact.report:
                self._keep(name, schedule, replace(schedule.contact, silent=True))

        timer = loop.call_later(_STEP_SECONDS, step, _SILENT_STEPS - 1)
        try:
            yield
        finally:
            timer.cancel()

    async def _read(self, session: aiohttp.ClientSession, name: str, url: str, schedule: Schedule) -> bool:
        """Whether the agent gave all the usage that is wanted of it."""
        report, failure, sampled = None, "", False
        if url:
            try:
                report, sampled = await self._read_agent(session, name, url, schedule)
            except (UnavailableError, InputError) as error:
                failure = printable(f"cannot read {url}: {error}")
                report = self._unexpired(schedule.contact.report)
        gap = None if sampled else schedule.contact.kubelet_failure
        self._keep(name, schedule, Contact(bool(url), failure, report, gap))
        if not sampled and self._usage_source == "kubelet" and time.monotonic() >= schedule.kubelet_due:
            schedule.kubelet_due = time.monotonic() + schedule.next_turn() - _PAUSE_SECONDS
            gap = await self._read_kubelet(name, schedule)
            self._keep(name, schedule, Contact(bool(url), failure, report, gap))
        return sampled

    async def _read_agent(
        self, session: aiohttp.ClientSession, name: str, url: str, schedule: Schedule
    ) -> tuple[KeptReport, bool]:
        asked = self._state.tick()
        with self._minding_silence(name, schedule):
            reply = await self._client.read(session, url)
        now = time.monotonic()
        report, usage, zones = decode_report(reply.body, name, now, asked, self._state.known_uid)
        if (before := schedule.contact.report) and before.inventory == report.inventory:
            report = replace(report, inventory=before.inventory)  # which the node's state still holds
        if self._usage_source == "none":
            return report, True
        if usage:
            taken_at = now - max(reply.sent_at - usage.sampled_at, 0)
            self._state.set_sample(name, take_sample(usage, zones, self._state.pods_on(name), taken_at))
        return report, usage is not None

    async def _read_kubelet(self, name: str, schedule: Schedule) -> Gap | None:
        try:
            usage = schedule.summaries.read(await read_summary(self._api, name), time.time())
            self._state.set_sample(name, take_sample(usage, {}, self._state.pods_on(name), time.monotonic()))
        except (ApiError, InputError) as error:
            forbidden = isinstance(error, ApiError) and error.status == 403
            message = printable(f"cannot read the usage of {name} from its kubelet: {error}")
            return Gap("nodes/proxy", "Forbidden" if forbidden else "Unavailable", message)
        return None

    def _keep(self, name: str, schedule: Schedule, contact: Contact) -> None:
        schedule.contact = contact
        self._state.set_contact(name, contact)

    def _unexpired(self, report: KeptReport | None) -> KeptReport | None:
        return report if report and time.monotonic() - report.read_at < self._settings.usage_expiry else None


def _log_change(name: str, before: Contact, now: Contact) -> None:
    if now.failure and not before.failure:
        log.warning("the agent of %s does not answer: %s", name, now.failure)
    elif before.failure and now.found and not now.failure:
        log.info("the agent of %s answers again", name)
    if now.kubelet_failure and not before.kubelet_failure:
        log.warning("%s", now.kubelet_failure.message)

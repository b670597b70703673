"""Reads each node on its own schedule: once in each interval, and at once when it may have news."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import aiohttp
from msgspec.structs import replace

from nodetopo.cluster.agents.discovery import Endpoint
from nodetopo.cluster.agents.fetching import AgentClient
from nodetopo.cluster.agents.read_limits import ReadLimits
from nodetopo.cluster.agents.reports import AgentStatus, CachedReport, decode_report
from nodetopo.cluster.agents.schedule import Schedule
from nodetopo.cluster.state import ClusterState
from nodetopo.kube.api import Api
from nodetopo.model.base.errors import InputError, UnavailableError, printable
from nodetopo.model.topology.report import Report

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.25  # between two reads of a node, however often its object changes
_PROBE_SECONDS = 0.8
_MOST_PROBED_NODES = 100
# An agent is silent after 1.6 s. They are counted in steps, so that a stall of this process is not held against it.
_SILENT_STEPS, _STEP_SECONDS = 8, 0.2


@dataclass
class ReportConsumer:
    """What a program does with reports beyond judging pods. This class itself does nothing."""

    # In a large cluster, how long a node's changes may gather before its agent is read again.
    gather_seconds: float = 0
    has_fallback: bool = False  # whether `fall_back` can read a node without its agent

    def consume(self, report: Report, sent_at: float) -> bool:
        """Whether the report has all that is wanted. `sent_at` is Unix time on the node. Raises InputError."""
        return True

    async def fall_back(self, name: str, next_turn: float) -> None:
        """Read from elsewhere what the agent did not give. The node's next regular read is in `next_turn` seconds."""

    def is_failing(self, name: str) -> bool:
        """Whether the node's last `fall_back` failed."""
        return False

    def forget(self, name: str) -> None:
        """The node is no longer read."""


class Collector:
    def __init__(self, api: Api, state: ClusterState, consumer: ReportConsumer) -> None:
        self._state, self._settings, self._consumer = state, state.settings, consumer
        self._client = AgentClient(api, state.settings)
        self._limits = ReadLimits()
        self._schedules: dict[str, Schedule] = {}
        self._running: tuple[asyncio.AbstractEventLoop, aiohttp.ClientSession] | None = None

    async def run(self) -> None:
        """Read agents until cancelled. Start it after the first sync: a report is believed only for known pods."""
        loop = asyncio.get_running_loop()
        news: asyncio.Queue[str] = asyncio.Queue()

        def tell(name: str) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has just ended
                loop.call_soon_threadsafe(news.put_nowait, name)

        self._state.on_news = tell
        for name in self._state.node_names():
            news.put_nowait(name)
        async with self._client.session() as session, asyncio.TaskGroup() as tasks:
            self._running = loop, session
            while True:
                name = await news.get()
                if name not in self._schedules:
                    self._schedules[name] = Schedule(name, self._settings.usage_interval)
                    tasks.create_task(self._follow(session, name, self._schedules[name]))
                self._schedules[name].hurry()

    async def refresh(self, name: str) -> None:
        """Have the node's agent scan its kubelet, and take in that report. Another thread's event loop calls it."""
        if self._running:
            loop, session = self._running
            await asyncio.shield(
                asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._refresh(session, name), loop))
            )

    async def _refresh(self, session: aiohttp.ClientSession, name: str) -> None:
        if (schedule := self._schedules.get(name)) and (agent := self._state.agent_endpoint(name)) and agent.url:
            await self._read(session, name, agent, schedule, fresh=True)
            if not schedule.status.current()[0]:
                schedule.hurry()

    async def _follow(self, session: aiohttp.ClientSession, name: str, schedule: Schedule) -> None:
        """Read the node for as long as it has something to read."""
        while True:
            before = schedule.status
            async with self._limits.turn(failing=bool(before.failure) or self._consumer.is_failing(name)):
                schedule.news.clear()
                agent = self._state.agent_endpoint(name)
                if agent is None or not (agent.url or self._consumer.has_fallback):
                    break
                complete = await self._read(session, name, agent, schedule)
            _log_change(name, before, schedule.status)
            if node_state := self._state.node_state(name):
                node_state.prepare()
            report = schedule.status.report
            ready = bool(report and not report.problems and not schedule.status.failure)
            # An agent that has just started soon has more to tell.
            schedule.plan(
                retry=bool(agent.url and not (complete and ready)), behind=ready and self._state.is_behind(name)
            )
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._wait(session, name, agent if ready else Endpoint(), schedule)
            if ready and self._consumer.gather_seconds and not self._is_small() and self._state.is_behind(name):
                await asyncio.sleep(self._consumer.gather_seconds)
        del self._schedules[name]
        self._consumer.forget(name)
        self._state.set_agent_status(name, None)

    async def _wait(self, session: aiohttp.ClientSession, name: str, agent: Endpoint, schedule: Schedule) -> None:
        """Wait for the next read. A small cluster can afford to ask meanwhile whether the agent is well."""
        probed = agent.url and self._is_small()
        while not await schedule.is_due(_PROBE_SECONDS if probed else math.inf):
            with self._watching_for_silence(name, schedule):
                if not await self._client.seems_well(session, agent) or schedule.status.silent:
                    return

    def _is_small(self) -> bool:
        return len(self._schedules) <= _MOST_PROBED_NODES

    @contextlib.contextmanager
    def _watching_for_silence(self, name: str, schedule: Schedule) -> Iterator[None]:
        """Stop trusting the node's report as soon as the request inside is overdue, long before it times out."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def step(left: int) -> None:
            nonlocal timer
            if left:
                timer = loop.call_later(_STEP_SECONDS, step, left - 1)
            elif schedule.status.report:
                self._set_status(name, schedule, replace(schedule.status, silent=True))

        timer = loop.call_later(_STEP_SECONDS, step, _SILENT_STEPS - 1)
        try:
            yield
        finally:
            timer.cancel()

    async def _read(
        self, session: aiohttp.ClientSession, name: str, agent: Endpoint, schedule: Schedule, *, fresh: bool = False
    ) -> bool:
        """Whether the agent's report had all that the consumer wants."""
        report, failure, complete = None, "", False
        async with schedule.reading:
            try:
                if agent.url:
                    report, complete = await self._read_agent(session, name, agent, schedule, fresh=fresh)
            except (UnavailableError, InputError) as error:
                failure = printable(f"cannot read {agent.url}: {error}")
                report = self._unexpired(schedule.status.report)
            self._set_status(name, schedule, AgentStatus(bool(agent.url), failure, report))
        if not complete and self._consumer.has_fallback:
            await self._consumer.fall_back(name, schedule.next_turn() - _PAUSE_SECONDS)
        return complete

    async def _read_agent(
        self, session: aiohttp.ClientSession, name: str, agent: Endpoint, schedule: Schedule, *, fresh: bool
    ) -> tuple[CachedReport, bool]:
        asked = self._state.tick()
        with self._watching_for_silence(name, schedule):
            reply = await self._client.read(session, agent, fresh=fresh)
        report, cached = decode_report(reply.body, name, time.monotonic(), asked, self._state.known_uid)
        if (before := schedule.status.report) and before.inventory == cached.inventory:
            cached = replace(cached, inventory=before.inventory)  # which the node's state still holds
        return cached, self._consumer.consume(report, reply.sent_at)

    def _set_status(self, name: str, schedule: Schedule, status: AgentStatus) -> None:
        schedule.status = status
        self._state.set_agent_status(name, status)

    def _unexpired(self, report: CachedReport | None) -> CachedReport | None:
        return report if report and time.monotonic() - report.read_at < self._settings.usage_expiry else None


def _log_change(name: str, before: AgentStatus, now: AgentStatus) -> None:
    if now.failure and not before.failure:
        log.warning("the agent of %s does not answer: %s", name, now.failure)
    elif before.failure and now.found and not now.failure:
        log.info("the agent of %s answers again", name)

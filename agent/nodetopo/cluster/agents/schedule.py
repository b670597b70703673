"""When one node's agent is read next."""

import asyncio
import contextlib
import time
import zlib

from nodetopo.cluster.agents.reports import AgentStatus
from nodetopo.kube.backoff import Backoff


class Schedule:
    def __init__(self, name: str, interval: float) -> None:
        self.news = asyncio.Event()
        self.reading = asyncio.Lock()  # so that no report replaces one that was asked for later
        self.status = AgentStatus(found=False)
        self._interval, self._offset = interval, interval * zlib.crc32(name.encode()) / 2**32
        self._retries = Backoff(first=1, cap=2 * interval)
        self._polls = Backoff(first=0.5, cap=2 * interval)
        self._due = 0.0

    def next_turn(self) -> float:
        """Seconds until the next regular read. The names spread the nodes over the interval."""
        return self._interval - (time.monotonic() - self._offset) % self._interval

    def hurry(self) -> None:
        """The agent may have news, now or in a moment."""
        self._polls.reset()
        self.news.set()

    def plan(self, *, retry: bool, behind: bool) -> None:
        """After a read. An agent that had less to tell than is wanted of it is asked again, at growing intervals."""
        delays = [self.next_turn()]
        for wanted, backoff in ((retry, self._retries), (behind, self._polls)):
            if wanted:
                delays.append(backoff.delay())
            else:
                backoff.reset()
        self._due = time.monotonic() + min(delays)

    async def is_due(self, within: float) -> bool:
        """Wait for news or for the planned read, but no longer than `within` seconds."""
        left = self._due - time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(left, within)):
                await self.news.wait()
        return self.news.is_set() or left <= within

"""Bounded concurrency in which slow nodes keep no quick ones waiting."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_QUICK, _TROUBLED = 64, 32
_PROMPT_SECONDS = 0.5
_MOST_OVERDUE = 512


class Lanes:
    """A node whose last read failed queues with its like. One that turns slow leaves the quick lane as it waits."""

    def __init__(self) -> None:
        self._quick, self._troubled = asyncio.Semaphore(_QUICK), asyncio.Semaphore(_TROUBLED)
        self._overdue = 0

    @asynccontextmanager
    async def turn(self, *, troubled: bool) -> AsyncIterator[None]:
        lane, aside = self._troubled if troubled else self._quick, False

        def step_aside() -> None:
            nonlocal aside
            # The troubled may fill only half, or they would leave no room for nodes that are newly slow.
            if self._overdue < _MOST_OVERDUE // (2 if troubled else 1):
                aside = True
                self._overdue += 1
                lane.release()

        await lane.acquire()
        timer = asyncio.get_running_loop().call_later(_PROMPT_SECONDS, step_aside)
        try:
            yield
        finally:
            timer.cancel()
            if aside:
                self._overdue -= 1
            else:
                lane.release()

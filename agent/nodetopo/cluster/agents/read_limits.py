"""Limits how many agents are read at once, so that slow agents do not delay the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_HEALTHY, _FAILING = 64, 32
_SLOW_SECONDS = 0.5
_MOST_SLOW_READS = 512


class ReadLimits:
    """Agents whose last read failed have a limit of their own.

    A read that takes over 0.5 s no longer counts toward its limit. At most 512 such slow reads run at once.
    """

    def __init__(self) -> None:
        self._healthy, self._failing = asyncio.Semaphore(_HEALTHY), asyncio.Semaphore(_FAILING)
        self._slow_reads = 0

    @asynccontextmanager
    async def turn(self, *, failing: bool) -> AsyncIterator[None]:
        limit, is_slow = self._failing if failing else self._healthy, False

        def mark_slow() -> None:
            nonlocal is_slow
            # Failing agents get only half of the slow reads, which leaves room for agents that have just become slow.
            if self._slow_reads < _MOST_SLOW_READS // (2 if failing else 1):
                is_slow = True
                self._slow_reads += 1
                limit.release()

        await limit.acquire()
        timer = asyncio.get_running_loop().call_later(_SLOW_SECONDS, mark_slow)
        try:
            yield
        finally:
            timer.cancel()
            if is_slow:
                self._slow_reads -= 1
            else:
                limit.release()

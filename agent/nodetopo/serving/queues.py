"""Threads for work that would hold up the event loop, and with it the probes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nodetopo.serving.errors import BusyError

T = TypeVar("T")


class BoundedQueue:
    """One kind of work has its own threads, so that it cannot hold up the others."""

    def __init__(self, name: str, threads: int = 1, most_waiting: int = 32) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self._room = most_waiting

    async def run(self, work: Callable[[], T]) -> T:
        """The work's result, from one of the queue's threads. Raises BusyError if the queue is full."""
        if not self._room:
            raise BusyError
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            self._room += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

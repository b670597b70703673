"""An event loop for one thread, which another thread can end."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future


class StoppableLoop:
    def __init__(self, *works: Callable[[], Coroutine[None, None, None]]) -> None:
        self._works = works
        self._stop: Future[None] = Future()
        self._stop.set_running_or_notify_cancel()  # or a crash of the loop would cancel it
        self._ended = threading.Event()

    def run(self) -> None:
        """Run the works until `stop`, or until one of them raises."""
        try:
            asyncio.run(self._until_stopped())
        finally:
            self._ended.set()

    def stop(self, *, wait: float = 0) -> None:
        """Cancel the works, and give them `wait` seconds to end."""
        if not self._stop.done():
            self._stop.set_result(None)
            self._ended.wait(wait)

    async def _until_stopped(self) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work()) for work in self._works]
            await asyncio.wrap_future(self._stop)
            for task in tasks:
                task.cancel()

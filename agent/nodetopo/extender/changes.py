"""Brings the news that a node has changed from the cluster's threads to the extender's event loop."""

import asyncio
import contextlib


class NodeChanges:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._changed: set[str] = set()
        self._any = asyncio.Event()
        self._awaited: dict[str, asyncio.Event] = {}

    def attach(self) -> None:
        """Deliver to the running loop from now on."""
        self._loop = asyncio.get_running_loop()

    def tell(self, node: str) -> None:
        """Any thread may call it."""
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the loop has just ended
                self._loop.call_soon_threadsafe(self.note, node)

    def note(self, node: str) -> None:
        """`tell`, for the loop's own thread."""
        self._changed.add(node)
        self._any.set()
        if event := self._awaited.pop(node, None):
            event.set()

    async def next_of(self, node: str, seconds: float) -> None:
        """Wait for the node's next change, but no longer than that."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._awaited.setdefault(node, asyncio.Event()).wait()

    async def take(self) -> set[str]:
        """The nodes that have changed since the last call; it waits for the first. There is one taker."""
        await self._any.wait()
        self._any.clear()
        changed, self._changed = self._changed, set()
        return changed

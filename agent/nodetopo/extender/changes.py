"""Brings the news that a node has changed from the cluster's threads to the extender's event loop."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.model.placement.pinning import can_be_pinned

T = TypeVar("T")


def awaits_admission(pod: PodRecord) -> bool:
    return bool(pod.node) and not pod.acknowledged and can_be_pinned(pod.demand)


class NodeChanges(Subscriber):
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._on_settled: Callable[[str], None] = lambda _: None
        self._on_bound: Callable[[PodRecord], None] = lambda _: None
        self._unnoted, self._is_noting = deque[str](), False
        self._changed: set[str] = set()
        self._any = asyncio.Event()
        self._awaited: dict[str, asyncio.Event] = {}

    def attach(self, on_settled: Callable[[str], None], on_bound: Callable[[PodRecord], None]) -> None:
        """Deliver to the running loop from now on.

        `on_settled` gets the UID of each pod that stops waiting, and `on_bound` each that `awaits_admission`.
        """
        self._loop, self._on_settled, self._on_bound = asyncio.get_running_loop(), on_settled, on_bound

    def node_state_changed(self, name: str) -> None:
        self._unnoted.append(name)
        if not self._is_noting and self._loop:  # to wake the loop costs more than all else that a change does
            self._is_noting = True
            self._call_soon(self._note_all, None)

    def _note_all(self, _: None) -> None:
        self._is_noting = False
        while self._unnoted:
            self.note(self._unnoted.popleft())

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if old and not old.node and (not new or new.node or new.terminating or new.finished):
            self._call_soon(self._on_settled, old.uid)
        if new and not (old and old.node) and awaits_admission(new):
            self._call_soon(self._on_bound, new)

    def _call_soon(self, callback: Callable[[T], None], argument: T) -> None:
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the loop has just ended
                self._loop.call_soon_threadsafe(callback, argument)

    def note(self, node: str) -> None:
        """The node has changed. For the loop's own thread."""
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

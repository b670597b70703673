"""A controller's work queue. It holds each name at most once, and never gives one to two threads at once."""

import heapq
import math
import threading
import time
from collections.abc import Callable


class WorkQueue:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # an entry that `_due` does not confirm is left over
        self._busy: set[str] = set()
        self._stopped = False

    def add(self, name: str, delay: float = 0) -> None:
        """Of two requests for one name, the earlier time holds."""
        due = time.monotonic() + delay
        with self._changed:
            if due < self._due.get(name, math.inf):
                self._due[name] = due
                self._schedule(name)

    def work(self, handle: Callable[[str], float | None]) -> None:
        """Handle names until `stop`. `handle` returns the seconds after which to requeue the name, or None."""
        while (name := self._take()) is not None:
            try:
                if (delay := handle(name)) is not None:
                    self.add(name, delay)
            finally:
                with self._changed:
                    self._busy.remove(name)
                    self._schedule(name)
                    if self._stopped:
                        self._changed.notify_all()

    def stop(self, patience: float) -> None:
        """Wait that many seconds, at most, for the work in flight."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._busy, patience)

    def _schedule(self, name: str) -> None:
        if name in self._due and name not in self._busy:
            heapq.heappush(self._heap, (self._due[name], name))
            self._changed.notify()

    def _take(self) -> str | None:
        with self._changed:
            while not self._stopped:
                wait = self._heap[0][0] - time.monotonic() if self._heap else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, name = heapq.heappop(self._heap)
                if self._due.get(name) == due and name not in self._busy:
                    del self._due[name]
                    self._busy.add(name)
                    self._changed.notify()  # another thread must now watch the clock
                    return name
            return None

"""Runs the strategies' searches on a thread of their own, and says when one is worth repeating."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from cachetools import TTLCache

from nodetopo.extender import timing
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.strategies.pod_tracker import PodTracker
from nodetopo.model.objects.room_conditions import Strategy
from nodetopo.model.planning.search import OutOfTimeError
from nodetopo.serving.queues import BoundedQueue

T = TypeVar("T")

_MOST_REMEMBERED = 10_000


class Searches:
    """For the event loop's thread only."""

    def __init__(self, tracker: PodTracker, metrics: ExtenderMetrics) -> None:
        self._tracker, self._metrics = tracker, metrics
        self._queue, self._reviews = BoundedQueue("searches"), BoundedQueue("reviews")
        self._no_search = threading.Event()
        self._no_search.set()
        # How long the next search may take, after one that ran out of time.
        self._seconds: TTLCache[Hashable, float] = TTLCache(_MOST_REMEMBERED, timing.LONGER_SEARCH_MEMORY)
        # The cluster's version at the last search, and when the next may start.
        self._last: TTLCache[Hashable, tuple[int, float]] = TTLCache(_MOST_REMEMBERED, timing.SEARCH_ANYWAY)

    def close(self) -> None:
        self._queue.close()
        self._reviews.close()

    def is_due(self, key: Hashable) -> bool:
        version, not_before = self._last.get(key, (-1, 0))
        return version != self._tracker.version and time.monotonic() >= not_before

    def succeeded(self, key: Hashable) -> None:
        """The next pod of that kind need not wait."""
        self._last.pop(key, None)

    async def review(self, key: Hashable, work: Callable[[Callable[[], float]], T]) -> T:
        """Routine work that limits its own time, by the clock that it is given.

        No pod waits for it, so it has another thread and long pauses, and stands still while a search runs.
        """

        def clock() -> float:
            if not self._no_search.is_set():
                self._no_search.wait()
            return time.thread_time()

        version, started = self._tracker.version, time.monotonic()
        result = await self._reviews.run(lambda: work(clock))
        self._last[key] = version, time.monotonic() + 4 * (time.monotonic() - started)
        return result

    async def run(self, strategy: Strategy, key: Hashable, search: Callable[[Callable[[], None]], T]) -> T | None:
        """`search` gets a function that raises OutOfTimeError once its time is up. The result is then None.

        The next attempt gets twice the time, so that a large cluster cannot keep a pod from its answer for good.
        """
        allowed = self._seconds.pop(key, timing.SEARCH)

        def timed() -> T:
            deadline, calls = time.thread_time() + allowed, 0

            def check_time() -> None:
                nonlocal calls
                calls += 1
                if not calls % 4 and time.thread_time() > deadline:
                    raise OutOfTimeError

            self._no_search.clear()
            try:
                return search(check_time)
            finally:
                self._no_search.set()

        version, started = self._tracker.version, time.monotonic()
        try:
            return await self._queue.run(timed)
        except OutOfTimeError:
            version, self._seconds[key] = -1, min(2 * allowed, timing.LONGEST_SEARCH)
            return None
        finally:
            seconds = time.monotonic() - started
            self._metrics.searches.labels(strategy).observe(seconds)
            self._last[key] = version, time.monotonic() + max(timing.SEARCH_AGAIN, 4 * seconds * (version >= 0))

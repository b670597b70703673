"""Repeats work within a share of one core."""

import threading
import time
from collections.abc import Callable, Iterable

_SHORTEST_ROUND = 1.0
_CPU_SHARE = 0.25


def repeat_throttled(
    names: Callable[[], Iterable[str]], visit: Callable[[str], None], stopped: threading.Event
) -> None:
    """Repeat until `stopped`. It sleeps after each item, so the share holds however many items there are."""
    while True:
        began, spent = time.monotonic(), time.thread_time()
        for name in names():
            visit(name)
            before, spent = spent, time.thread_time()
            if stopped.wait((spent - before) * (1 / _CPU_SHARE - 1)):
                return
        if stopped.wait(max(began + _SHORTEST_ROUND - time.monotonic(), 0)):
            return

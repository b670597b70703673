"""Work that comes round again and again, kept within a share of one core."""

import threading
import time
from collections.abc import Callable, Iterable

_SHORTEST_ROUND = 1.0
_CPU_SHARE = 0.25


def go_round(names: Callable[[], Iterable[str]], visit: Callable[[str], None], stopped: threading.Event) -> None:
    """Go round until `stopped`. Each visit is followed by its own rest, so the share holds while the work grows."""
    while True:
        began, spent = time.monotonic(), time.thread_time()
        for name in names():
            visit(name)
            before, spent = spent, time.thread_time()
            if stopped.wait((spent - before) * (1 / _CPU_SHARE - 1)):
                return
        if stopped.wait(max(began + _SHORTEST_ROUND - time.monotonic(), 0)):
            return

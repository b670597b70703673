"""When to scan the kubelet, and when to write the topology object."""

import math
import threading
import time


class Budget:
    """A token bucket."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._gap, self._burst = 1 / per_second, burst
        self._full_at = 0.0

    def wait(self) -> float:
        """Seconds until the next token is available."""
        return max(self._full_at - time.monotonic() - (self._burst - 1) * self._gap, 0)

    def spend(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self._gap


class Notifier:
    """Wakes one thread. Notifications that come before it wakes count as one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due = math.inf

    def notify(self, *, within: float = 0) -> None:
        """Wake the thread at once, or after at most `within` seconds."""
        with self._changed:
            self._due = min(self._due, time.monotonic() + within)
            self._changed.notify()

    def wait(self, seconds: float = math.inf) -> bool:
        """Return whether there was a notification, and clear it."""
        end = time.monotonic() + seconds
        with self._changed:
            while (left := min(end, self._due) - time.monotonic()) > 0:
                self._changed.wait(min(left, threading.TIMEOUT_MAX))
            notified, self._due = self._due < math.inf, math.inf
        return notified

    def wait_for_quiet(self, quiet: float, *, at_most: float) -> None:
        deadline = time.monotonic() + at_most
        while self.wait(quiet) and time.monotonic() < deadline:
            pass

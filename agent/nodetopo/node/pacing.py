"""When to look and when to write."""

import math
import threading
import time


class Budget:
    """A token bucket."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._gap, self._burst = 1 / per_second, burst
        self._full_at = 0.0

    def wait(self) -> float:
        """Seconds until a token is there."""
        return max(self._full_at - time.monotonic() - (self._burst - 1) * self._gap, 0)

    def spend(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self._gap


class Doorbell:
    """Events only say "look again", so any number of them is one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due = math.inf

    def ring(self, *, within: float = 0) -> None:
        """With `within`, the look can wait that many seconds for another reason to come."""
        with self._changed:
            self._due = min(self._due, time.monotonic() + within)
            self._changed.notify()

    def wait(self, seconds: float = math.inf) -> bool:
        """Whether it has been rung, which is then forgotten."""
        end = time.monotonic() + seconds
        with self._changed:
            while (left := min(end, self._due) - time.monotonic()) > 0:
                self._changed.wait(min(left, threading.TIMEOUT_MAX))
            rung, self._due = self._due < math.inf, math.inf
        return rung

    def wait_for_quiet(self, quiet: float, *, at_most: float) -> None:
        deadline = time.monotonic() + at_most
        while self.wait(quiet) and time.monotonic() < deadline:
            pass

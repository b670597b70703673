"""When to look and when to write."""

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
        self._rung = threading.Event()

    def ring(self) -> None:
        self._rung.set()

    def wait(self, seconds: float | None) -> bool:
        rung = self._rung.wait(seconds)
        self._rung.clear()  # before the caller looks, so a ring that is lost here has been answered
        return rung

    def wait_for_quiet(self, quiet: float, *, at_most: float) -> None:
        deadline = time.monotonic() + at_most
        while self.wait(quiet) and time.monotonic() < deadline:
            pass

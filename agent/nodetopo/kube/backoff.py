"""Delays between retries."""

import random


class Backoff:
    """A delay that doubles up to a cap, with enough jitter that thousands of agents do not return at once."""

    def __init__(self, first: float = 0.25, cap: float = 4) -> None:
        self._first, self._cap = first, cap
        self._next = first

    def delay(self, at_least: float = 0) -> float:
        """The seconds to wait before the next try. `at_least` is the server's Retry-After."""
        base, self._next = self._next, min(self._next * 2, self._cap)
        return max(base * random.uniform(0.5, 1.5), min(at_least, 300) * random.uniform(1, 1.25))

    def reset(self) -> None:
        self._next = self._first

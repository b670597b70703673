"""The limits of one answer, so that it can neither fill the memory nor keep the others waiting for long."""

import time

from nodetopo.model.base.errors import InputError

ADVICE = "ask about fewer workloads, or pick nodes by label"

_MOST_BYTES = 32 << 20
_MOST_CPU_SECONDS = 15


class Allowance:
    """The time and the size that are left for one answer."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + _MOST_CPU_SECONDS
        self._bytes, self._items = _MOST_BYTES, 0

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise InputError(f"the answer takes more than the limit of {_MOST_CPU_SECONDS} CPU seconds; {ADVICE}")

    def spend(self, size: int) -> None:
        """Count one node's entry."""
        self._bytes -= size
        if self._bytes < 0:
            raise InputError(f"the answer is larger than the limit of {_MOST_BYTES >> 20} MiB; {ADVICE}")
        if not self._items % 16:  # reading the clock takes longer than a cached entry
            self.check_time()
        self._items += 1

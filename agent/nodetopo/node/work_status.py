"""The status of one of the agent's tasks: counts for the metrics, and the current error for the log and /readyz."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram

log = logging.getLogger(__name__)

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class WorkStatus:
    def __init__(self, registry: CollectorRegistry, work: str, what: str) -> None:
        prefix = f"nodetopo_agent_{work}"
        self.problem = ""
        self.forbidden = False  # the problem is a 403, of the API server or the kubelet
        self.busy_since: float | None = None
        self._what = what
        self._count = Counter(f"{prefix}s", f"{what}, failed ones included.", registry=registry)
        self._errors = Counter(f"{prefix}_errors", f"{what} that failed.", registry=registry)
        self._seconds = Histogram(
            f"{prefix}_duration_seconds", f"{what}, by the time taken.", registry=registry, buckets=_BUCKETS
        )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        started = self.busy_since = time.monotonic()
        try:
            yield
        except Exception as error:
            self._errors.inc()
            if str(error) != self.problem:
                log.warning("%s", error)
            self.problem, self.forbidden = str(error), getattr(error, "status", 0) == 403
            raise
        else:
            if self.problem:
                log.info("%s work again", self._what[0].lower() + self._what[1:])
            self.problem = ""
        finally:
            self.busy_since = None
            self._count.inc()
            self._seconds.observe(time.monotonic() - started)

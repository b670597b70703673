"""Samples the kubelet's /stats/summary, on a thread of its own so that a slow kubelet never delays the object."""

import contextlib
import threading
import time
from collections.abc import Callable

from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.usage.amounts import Usage
from nodetopo.model.usage.stats_summary import SummaryReader
from nodetopo.node.settings import AgentSettings
from nodetopo.node.work_status import WorkStatus

_LIFETIME_INTERVALS = 4
_LEAST_LIFETIME_SECONDS = 60


class UsageSampler:
    def __init__(self, summary: Callable[[], bytes], settings: AgentSettings, status: WorkStatus) -> None:
        self._summary, self._interval, self._status = summary, settings.usage_interval, status
        self._reader = SummaryReader(settings.usage_window)
        self._latest: Usage | None = None

    def latest(self) -> Usage | None:
        """The last good sample, until it expires."""
        usage, lifetime = self._latest, max(self._interval * _LIFETIME_INTERVALS, _LEAST_LIFETIME_SECONDS)
        return usage if usage and time.time() - usage.sampled_at < lifetime else None

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            with contextlib.suppress(UnavailableError, InputError), self._status.attempt():
                self._latest = self._reader.read(self._summary(), time.time())
            stopped.wait(self._interval)

"""The threads that keep a `ClusterState` current: one for each watch, the reviews and the collector."""

import gc
import logging
import threading
import time

from nodetopo.cluster.collector import Collector, ReportConsumer
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.workers import Workers

log = logging.getLogger(__name__)

_REVIEW_SECONDS = 0.5
_STUCK_SECONDS = 120
_YOUNG_OBJECTS = 20_000


class ClusterFollower:
    def __init__(self, state: ClusterState, watches: Watches, consumer: ReportConsumer, workers: Workers) -> None:
        """Raises InputError for a file of the settings that is unusable."""
        self.state, self.watches = state, watches
        if not state.settings.agent_url:
            self.watches.find_agents()
        self.collector = Collector(watches.api, state, consumer)
        self._collecting = StoppableLoop(self.collector.run)
        self._workers = workers
        self._stopped = threading.Event()
        self._reviewed_at = time.monotonic()

    def start(self) -> None:
        # With the default of 700, a search's what-ifs count as long-lived, and cause full collections of 0.3 s each.
        gc.set_threshold(_YOUNG_OBJECTS, 20, 20)
        for name, watch in self.watches.watches.items():
            self._workers.start(f"{name} watch", watch.run)
        self._workers.start("review", self._review)

    def stop(self) -> None:
        """A thread that is waiting for the API server ends when that answers."""
        self._stopped.set()
        self._collecting.stop()
        for watch in self.watches.watches.values():
            watch.stop()

    def unready(self) -> str:
        """Why there is nothing to answer with yet."""
        return self.watches.unready()

    def failures(self) -> tuple[str, ...]:
        """Why the process should be restarted."""
        waited = time.monotonic() - self._reviewed_at
        return self._workers.crashes + ((f"stuck for {waited:.0f} s",) if waited > _STUCK_SECONDS else ())

    def _review(self) -> None:
        while self.unready():
            self._reviewed_at = time.monotonic()
            if self._stopped.wait(0.02):
                return
        self.state.review()
        log.info("synced: %d nodes and %d pods", len(self.state.nodes.items), len(self.state.pods.items))
        self._workers.start("collector", self._collecting.run)
        while not self._stopped.wait(_REVIEW_SECONDS):
            self.state.review()
            self._reviewed_at = time.monotonic()

"""The aggregator's threads: one for each watch, the reviews, the collector and the server."""

import logging
import threading
import time

from nodetopo.aggregator.routes import Routes
from nodetopo.aggregator.server import AggregatorServer
from nodetopo.cluster.collector import Collector
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import Api
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.workers import Workers

log = logging.getLogger(__name__)

_REVIEW_SECONDS = 0.5
_STUCK_SECONDS = 120


class Aggregator:
    def __init__(self, api: Api, settings: ClusterSettings, options: ServerOptions) -> None:
        """It listens on `port` at once, and answers after `start`."""
        self._state = ClusterState(settings)
        self._sources = Watches(api, self._state)
        if not settings.agent_url:
            self._sources.find_agents()
        self._collecting = StoppableLoop(Collector(api, self._state).run)
        self._workers = Workers()
        self._stopped = threading.Event()
        self._reviewed_at = time.monotonic()
        self.routes = Routes(self._state, self._sources)
        server = AggregatorServer(self.routes, options, api, self._failures)
        self._serving, self.port = StoppableLoop(server.run), server.port

    def start(self) -> None:
        for name, watch in self._sources.watches.items():
            self._workers.start(f"{name} watch", watch.run)
        self._workers.start("review", self._review)
        self._workers.start("HTTP server", self._serving.run)

    def stop(self) -> None:
        """The port is free when it returns. A thread that is waiting for the API server ends when that answers."""
        if not self._stopped.is_set():
            self._stopped.set()
            self._collecting.stop()
            for watch in self._sources.watches.values():
                watch.stop()
            self._serving.stop(wait=1)

    def _failures(self) -> tuple[str, ...]:
        waited = time.monotonic() - self._reviewed_at
        return self._workers.crashes + ((f"stuck for {waited:.0f} s",) if waited > _STUCK_SECONDS else ())

    def _review(self) -> None:
        while self.routes.unready():
            self._reviewed_at = time.monotonic()
            if self._stopped.wait(0.02):
                return
        self._state.review()
        log.info("synced: %d nodes and %d pods", len(self._state.nodes.values()), len(self._state.pods.values()))
        self._workers.start("collector", self._collecting.run)
        while not self._stopped.wait(_REVIEW_SECONDS):
            self._state.review()
            self._reviewed_at = time.monotonic()

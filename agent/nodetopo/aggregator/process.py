"""The aggregator's threads: those that follow the cluster, and the server."""

import threading
from functools import partial

from nodetopo.aggregator.routes import Routes
from nodetopo.aggregator.server import AggregatorServer
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.usage.reading import UsageReader
from nodetopo.aggregator.watches import aggregator_watches
from nodetopo.cluster.process import ClusterFollower
from nodetopo.kube.api import Api
from nodetopo.serving import scrape_token
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.workers import Workers


class Aggregator:
    def __init__(self, api: Api, settings: AggregatorSettings, options: ServerOptions) -> None:
        """Listen on `port` at once, and answer after `start`."""
        self._api, self._settings = api, settings
        self._workers, self._stopped = Workers(), threading.Event()
        state = AggregatorState(settings)
        self.routes = Routes(state, aggregator_watches(api, state))
        self._cluster = ClusterFollower(state.cluster, self.routes.watches, UsageReader(api, state), self._workers)
        server = AggregatorServer(self.routes, options, api, self._cluster.failures)
        self._serving, self.port = StoppableLoop(server.run), server.port

    def start(self) -> None:
        self._cluster.start()
        self._workers.start("HTTP server", self._serving.run)
        if secret := self._settings.scrape_token_secret:
            self._workers.start("scrape token", partial(scrape_token.keep_current, self._api, secret, self._stopped))

    def stop(self) -> None:
        """The port is free when it returns."""
        self._stopped.set()
        self._cluster.stop()
        self._serving.stop(wait=1)

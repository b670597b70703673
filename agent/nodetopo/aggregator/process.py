"""The aggregator's threads: those that follow the cluster, and the server."""

from nodetopo.aggregator.routes import Routes
from nodetopo.aggregator.server import AggregatorServer
from nodetopo.cluster.process import ClusterFollower
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.kube.api import Api
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.workers import Workers


class Aggregator:
    def __init__(self, api: Api, settings: ClusterSettings, options: ServerOptions) -> None:
        """Listen on `port` at once, and answer after `start`."""
        self._workers = Workers()
        self._cluster = ClusterFollower(api, settings, self._workers)
        self.routes = Routes(self._cluster.state, self._cluster.watches)
        server = AggregatorServer(self.routes, options, api, self._cluster.failures)
        self._serving, self.port = StoppableLoop(server.run), server.port

    def start(self) -> None:
        self._cluster.start()
        self._workers.start("HTTP server", self._serving.run)

    def stop(self) -> None:
        """The port is free when it returns."""
        self._cluster.stop()
        self._serving.stop(wait=1)

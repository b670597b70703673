"""The extender's threads: the cluster's, and one event loop for the scheduler's calls."""

from dataclasses import replace

from nodetopo.cluster.collector import ReportConsumer
from nodetopo.cluster.process import ClusterFollower
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.extender import timing
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.server import probe_server, verb_server
from nodetopo.extender.settings import StrategySettings
from nodetopo.extender.verbs import Verbs
from nodetopo.kube.api import Api
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from nodetopo.serving.application import Program
from nodetopo.serving.loops import StoppableLoop
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.workers import Workers

# The scheduler's checks need these, which preemption repeats. The filter needs the claims.
_CATALOG = (
    *("namespaces", "volume_claims", "volumes", "storage_classes"),
    *("csi_nodes", "csi_drivers", "storage_capacities", "attachments"),
)
# Whether a pod may go, and whether its replacement would be created.
_FOR_MOVES = ("replica_sets", "stateful_sets", "replication_controllers", "jobs", "quotas", "limit_ranges")
_USUAL_STRATEGIES = StrategySettings()
_MOST_BODY_BYTES = 32 << 20  # without nodeCacheCapable, a request has whole nodes
_MOST_CONNECTIONS = 2048  # each bind that waits holds one


class Extender:
    def __init__(
        self,
        api: Api,
        settings: ClusterSettings,
        unknown_policy: UnknownVerdictPolicy,
        options: ServerOptions,
        probe_options: ServerOptions | None = None,
        lease: tuple[str, str] | None = None,
        strategies: StrategySettings = _USUAL_STRATEGIES,
    ) -> None:
        """Listen on `port` and `probe_port` at once, and answer after `start`. `lease` is the scheduler's."""
        self._workers, metrics = Workers(), ExtenderMetrics()
        state, consumer = ClusterState(settings), ReportConsumer(gather_seconds=timing.GATHER)
        self.cluster = cluster = ClusterFollower(state, Watches(api, state), consumer, self._workers)

        cluster.watches.add_catalog(_CATALOG + (_FOR_MOVES if strategies.consolidate_after is not None else ()))

        def unready() -> str:
            return cluster.unready() or cluster.watches.broken()

        metrics.ready.set_function(lambda: not unready())
        verbs = Verbs(api, cluster, unknown_policy, strategies, lease, metrics)
        program = Program(name="extender", failures=cluster.failures, unready=unready, most_body_bytes=_MOST_BODY_BYTES)
        for_scheduler = replace(program, most_connections=_MOST_CONNECTIONS, keep_alive=True)
        servers = [verb_server(for_scheduler, options, metrics, verbs)]
        if probe_options:
            servers.append(probe_server(program, probe_options, metrics))
        self.port, self.probe_port = servers[0].port, servers[-1].port
        self._loop = StoppableLoop(verbs.run, *(server.run for server in servers))

    def start(self) -> None:
        self.cluster.start()
        self._workers.start("HTTP server", self._loop.run)

    def stop(self) -> None:
        """The ports are free when it returns."""
        self.cluster.stop()
        self._loop.stop(wait=1)

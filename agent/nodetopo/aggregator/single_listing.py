"""The aggregator's answers from one list of the API server, for where none is installed. No agent is asked."""

from nodetopo.aggregator.routes import Routes
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import Api, ApiError


def list_once(api: Api, settings: ClusterSettings) -> Routes:
    """Routes over one listing. Raises ApiError without nodes or pods; any other absent kind is among `missing`."""
    state = ClusterState(settings)
    watches = Watches(api, state)
    # Pods come before the topology objects, so one that is ahead of them has been written a moment ago.
    for name, watch in watches.watches.items():
        try:
            watch.list()
        except ApiError as error:
            if name in watches.required:
                raise
            watch.note_failure(error)
    watches.wait_no_longer()
    state.presume_stale()
    return Routes(state, watches)

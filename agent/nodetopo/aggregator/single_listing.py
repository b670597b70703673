"""The aggregator's answers from one list of the API server, for where none is installed. No agent is asked."""

from collections.abc import Iterable

import msgspec

from nodetopo.aggregator.questions import Route
from nodetopo.aggregator.routes import Routes
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.watches import FOR_PLACEMENT, aggregator_watches
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import Api, ApiError, Query


class _ListedRoutes(Routes):
    """Volumes, classes and webhooks are listed only for a question that places pods."""

    has_catalog = False

    def answer(self, route: Route, query: Query, name: str, body: bytes) -> msgspec.Struct:
        if route.places_pods and not self.has_catalog:
            before, self.has_catalog = set(self.watches.watches), True
            self.watches.add_catalog(FOR_PLACEMENT)
            _list(self.watches, [name for name in self.watches.watches if name not in before])
        return super().answer(route, query, name, body)


def list_once(api: Api, settings: AggregatorSettings) -> Routes:
    """Routes over one listing. Raises ApiError without nodes or pods; any other absent kind is among `missing`."""
    state = AggregatorState(settings)
    watches = aggregator_watches(api, state, placement=False)
    # Pods come before the topology objects, so one that is ahead of them has been written a moment ago.
    _list(watches, watches.watches)
    watches.wait_no_longer()
    state.presume_stale()
    return _ListedRoutes(state, watches)


def _list(watches: Watches, names: Iterable[str]) -> None:
    for name in names:
        try:
            watches.watches[name].list()
        except ApiError as error:
            if name in watches.required:
                raise
            watches.watches[name].note_failure(error)

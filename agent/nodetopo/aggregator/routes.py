"""From a path and a query to an answer, for the server and for a command that has listed the cluster itself."""

import importlib
import pkgutil
from collections.abc import Iterator

import msgspec

from nodetopo.aggregator import answers
from nodetopo.aggregator.questions import Method, Question, Route
from nodetopo.aggregator.state import AggregatorState
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import Query
from nodetopo.model.base.errors import InputError, UnavailableError, quoted
from nodetopo.serving.errors import NotFoundError

PREFIX = "/api/v1/"


class Routes:
    """Any thread may ask. A method raises InputError, NotFoundError, or UnavailableError until the first sync."""

    def __init__(self, state: AggregatorState, watches: Watches) -> None:
        self.state, self.watches = state, watches
        self.unready = watches.unready
        self._by_path = {(route.method, PREFIX + route.path): route for route in declared_routes()}
        self.table = tuple(self._by_path.values())

    def get(self, path: str, query: Query | None = None) -> msgspec.Struct:
        return self._ask("GET", path, query or {}, b"")

    def post(self, path: str, body: bytes, query: Query | None = None) -> msgspec.Struct:
        return self._ask("POST", path, query or {}, body)

    def answer(self, route: Route, query: Query, name: str, body: bytes) -> msgspec.Struct:
        if unknown := query.keys() - set(route.parameters):  # a misspelt filter must not look like one that all passed
            known = ", ".join(route.parameters) or "none"
            raise InputError(f"{quoted(min(unknown))} is no parameter of this route; it has {known}")
        return route.answer(Question(self._synced(), self.watches, query, name, body))

    def _ask(self, method: Method, path: str, query: Query, body: bytes) -> msgspec.Struct:
        """What aiohttp's router does for the server."""
        whole = path.rstrip("/")
        collection, _, name = whole.rpartition("/")
        if route := self._by_path.get((method, f"{collection}/{{name}}")):
            return self.answer(route, query, name, body)
        if route := self._by_path.get((method, whole)):
            return self.answer(route, query, "", body)
        raise NotFoundError(f"there is no route {quoted(path)}")

    def _synced(self) -> AggregatorState:
        if reason := self.unready():
            raise UnavailableError(reason)
        return self.state


def declared_routes() -> Iterator[Route]:
    for module in pkgutil.iter_modules(answers.__path__, f"{answers.__name__}."):
        yield from getattr(importlib.import_module(module.name), "ROUTES", ())

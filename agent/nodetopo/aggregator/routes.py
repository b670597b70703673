"""From a path and a query to an answer, for the server and for a command that has listed the cluster itself."""

import importlib
import pkgutil
from collections.abc import Iterator

import msgspec

from nodetopo.aggregator import answers
from nodetopo.aggregator.answers import fit
from nodetopo.aggregator.answers.cluster import cluster_answer
from nodetopo.aggregator.answers.namespaces import namespace_answer, namespace_answers
from nodetopo.aggregator.answers.nodes import node_answer, node_detail
from nodetopo.aggregator.answers.outdated import outdated_answer
from nodetopo.aggregator.answers.pods import PARAMETERS as POD_PARAMETERS
from nodetopo.aggregator.answers.pods import pod_page
from nodetopo.aggregator.parameters import refuse_unknown
from nodetopo.aggregator.questions import SUMMARIES, Method, Question, Route
from nodetopo.api import documents
from nodetopo.cluster.rollouts.revisions import not_current
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.kube.api import DAEMONSETS, REVISIONS, Query
from nodetopo.model.base.errors import UnavailableError, quoted
from nodetopo.model.scheduling.fit_answer import FitAnswer
from nodetopo.serving.errors import NotFoundError

PREFIX = "/api/v1/"


class Routes:
    """Any thread may ask. A method raises InputError, NotFoundError, or UnavailableError until the first sync."""

    def __init__(self, state: ClusterState, sources: Watches) -> None:
        self.state, self.sources = state, sources
        self.unready = sources.unready
        unmoved = (
            Route("GET", "cluster", lambda _: self.cluster(), queue=SUMMARIES),
            Route("GET", "nodes", lambda asked: self.nodes(asked.query), ("labelSelector",)),
            Route("GET", "nodes/{name}", lambda asked: self.node(asked.name), queue=SUMMARIES),
            Route("GET", "namespaces", lambda _: self.namespaces()),
            Route("GET", "namespaces/{name}", lambda asked: self.namespace(asked.name)),
            Route("GET", "pods", lambda asked: self.pods(asked.query), POD_PARAMETERS),
            Route("GET", "outdated", lambda asked: self.outdated(asked.query), ("labelSelector", "namespace", "group")),
            Route(
                "POST",
                "fit",
                lambda asked: self.fit(asked.body, asked.query),
                ("labelSelector", "namespace", "source"),
                "fit",
            ),
        )
        self._by_path = {(route.method, PREFIX + route.path): route for route in (*unmoved, *_declared())}
        self.table = tuple(self._by_path.values())

    def get(self, path: str, query: Query | None = None) -> msgspec.Struct:
        return self._ask("GET", path, query or {}, b"")

    def post(self, path: str, body: bytes, query: Query | None = None) -> msgspec.Struct:
        return self._ask("POST", path, query or {}, body)

    def answer(self, route: Route, query: Query, name: str, body: bytes) -> msgspec.Struct:
        refuse_unknown(query, route.parameters)
        return route.answer(Question(self._synced(), self.sources, query, name, body))

    def _ask(self, method: Method, path: str, query: Query, body: bytes) -> msgspec.Struct:
        """What aiohttp's router does for the server."""
        whole = path.rstrip("/")
        collection, _, name = whole.rpartition("/")
        if route := self._by_path.get((method, f"{collection}/{{name}}")):
            return self.answer(route, query, name, body)
        if route := self._by_path.get((method, whole)):
            return self.answer(route, query, "", body)
        raise NotFoundError(f"there is no route {quoted(path)}")

    def cluster(self) -> documents.Cluster:
        return cluster_answer(self._synced().summary(), self.sources, simulated=self.state.settings.simulated)

    def nodes(self, query: Query) -> documents.Items[documents.NodeDocument]:
        view = self._synced().view()
        items = [node_answer(view, name, self.state.pods_on) for name in view.selected(query.get("labelSelector", ""))]
        return documents.Items(items, age=self.sources.age())

    def node(self, name: str) -> documents.NodeDetail:
        view = self._synced().view()
        if name not in view.nodes:
            selector = self.state.settings.node_selector
            among = f" among those that match {selector}" if selector.requirements else ""
            raise NotFoundError(f"there is no node {quoted(name)}{among}")
        return node_detail(view, name, self.state.pods_on, self.sources.age())

    def namespaces(self) -> documents.Items[documents.Namespace]:
        items = namespace_answers(self._synced().view(), self.state.quotas.values())
        return documents.Items(items, age=self.sources.age())

    def namespace(self, name: str) -> documents.Namespace:
        view = self._synced().view()
        quotas = [quota for quota in self.state.quotas.values() if quota.namespace == name]
        known = quotas or name in view.namespaces or name == self.state.settings.namespace
        if not (known or name in self.state.namespaces.values()):
            raise NotFoundError(f"no namespace {quoted(name)} is known")
        return msgspec.structs.replace(namespace_answer(view, name, quotas), age=self.sources.age())

    def pods(self, query: Query) -> documents.PodPage:
        view = self._synced().view()
        if query.get("state") == "rejected":
            pods = self.state.rejected()
        else:
            pods = self.state.pods_on(query["node"]) if query.get("node") else self.state.pods.values()
        return pod_page(view, pods, query, self.sources.age())

    def outdated(self, query: Query) -> documents.Outdated:
        view, state = self._synced().view(), self.state
        for kind in (DAEMONSETS, REVISIONS):  # an empty list would say that all is well
            if not (watched := self.sources.watches[kind.plural].state).synced:
                raise UnavailableError(watched.problem or f"{kind.plural} are not listed yet")
        groups = [*state.settings.node_groups, *state.groups.values()]
        pods = not_current(state.pods.values(), state.daemon_sets.values(), state.revisions.values())
        return outdated_answer(view, pods, groups, query, self.sources.age())

    def fit(self, manifest: bytes, query: Query | None = None) -> FitAnswer:
        view = self._synced().view()
        answer = fit.answer(manifest, query or {}, (fit.candidate(view, name) for name in view.nodes))
        return msgspec.structs.replace(answer, age=self.sources.age())

    def _synced(self) -> ClusterState:
        if reason := self.unready():
            raise UnavailableError(reason)
        return self.state


def _declared() -> Iterator[Route]:
    for module in pkgutil.iter_modules(answers.__path__, f"{answers.__name__}."):
        yield from getattr(importlib.import_module(module.name), "ROUTES", ())

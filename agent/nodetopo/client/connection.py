"""Where a command gets its answers: from an aggregator, or else from one listing of the API server."""

import argparse
import logging
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar, cast

import msgspec

from nodetopo.api.documents import Cluster, PodDocument, PodPage
from nodetopo.client import remote
from nodetopo.kube.api import ApiError, Query
from nodetopo.kube.client import Client, connect
from nodetopo.kube.credentials import NoCredentialsError, read_token
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import duration
from nodetopo.model.objects.gaps import Gap

if TYPE_CHECKING:
    from nodetopo.aggregator.routes import Routes

T = TypeVar("T")

_USUAL_SERVICE = "nodetopo/nodetopo-aggregator"

_PAGE = "5000"
_SERVICE = re.compile(r"([a-z0-9-]+)/([a-z0-9-]+)")
_ABSENT: dict[int, str] = {
    HTTPStatus.NOT_FOUND: "no aggregator is installed",
    HTTPStatus.FORBIDDEN: f"you may not get services/proxy for {_USUAL_SERVICE}",
}
_NO_TOKEN = """the aggregator asks for a bearer token, and {why}.
Pass the token of a service account that may get the non-resource URL /nodetopo:
  --aggregator-token-file <(kubectl create token nodetopo-viewer -n nodetopo --audience nodetopo)"""


class Connection:
    """Takes the flags of `asking.add_connection`. With --aggregator URL it needs no kubeconfig."""

    def __init__(self, args: argparse.Namespace, only_namespace: str = "") -> None:
        """`only_namespace` narrows the listing, for questions that need no other's pods."""
        self._args, self._only_namespace = args, only_namespace
        self.no_aggregator = ""  # why the answers come from the API server, without usage and the agents' reports
        self.aggregator_is_down = False  # installed, but not answering
        self.by_url = not _SERVICE.fullmatch(args.aggregator or _USUAL_SERVICE)
        self.age = 0.0  # of the oldest answer so far
        logging.getLogger("nodetopo").addHandler(logging.NullHandler())  # what a list lacks is in the answers
        self._remote = self._find_aggregator()

    @cached_property
    def api(self) -> Client:
        """Raises NoCredentialsError, an InputError, where there is no kubeconfig."""
        return connect(self._args.kubeconfig, self._args.context)

    @cached_property
    def cluster(self) -> Cluster:
        return self.get("/api/v1/cluster", Cluster)

    def get(self, path: str, kind: type[T], **query: str) -> T:
        """Empty parameters are left out."""
        return self._ask(path, kind, query, None)

    def post(self, path: str, body: bytes, kind: type[T], **query: str) -> T:
        """Empty parameters are left out."""
        return self._ask(path, kind, query, body)

    def fit(self, manifest: bytes, kind: type[T], **query: str) -> T:
        return self._ask("/api/v1/fit", kind, query, manifest)

    def pods(self, **query: str) -> list[PodDocument]:
        """Of every page."""
        pods: list[PodDocument] = []
        following = ""
        while True:
            page = self.get("/api/v1/pods", PodPage, **query, limit=_PAGE, **{"continue": following})
            pods += page.items
            if not (following := page.next):
                return pods

    def gaps(self, kinds: Collection[str]) -> list[Gap]:
        """Those of `kinds`, by their plurals, that the answers leave out in whole or in part."""
        narrowed_by_us = self._remote is None and self._only_namespace
        gaps = (gap for gap in self.cluster.missing if gap.resource in kinds)
        return [gap for gap in gaps if not (narrowed_by_us and gap.reason == "Restricted")]

    def remarks(self, missing: str, *, rests_on: Collection[str] = ()) -> Iterator[str]:
        """Sentences on what the answers lack: `missing` without an aggregator, kinds of object, or news."""
        for gap in self.gaps(rests_on) if rests_on else ():
            yield f"Incomplete: {gap.message}."
        if self.no_aggregator and missing:
            yield f"Read from the API server, because {self.no_aggregator}. Missing: {missing}."
        if self.age:
            yield f"This may be {duration(self.age)} old: the aggregator has lost its watch of the API server."

    def _ask(self, path: str, kind: type[T], query: Query, body: bytes | None) -> T:
        query = {name: value for name, value in query.items() if value}
        if self._remote is None:
            listed = self._listing.get(path, query) if body is None else self._listing.fit(body, query)
            return cast(T, listed)
        try:
            answer = msgspec.json.decode(self._remote.request(path, query, body), type=kind)
        except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
            raise UnavailableError(f"{self._remote.name} did not answer {path} as this version does: {error}") from None
        self.age = max(self.age, getattr(answer, "age", 0))
        return answer

    @cached_property
    def _listing(self) -> "Routes":
        # Imported late: a command that finds an aggregator starts sooner without them.
        from nodetopo.aggregator.single_listing import list_once
        from nodetopo.cluster.settings import ClusterSettings

        return list_once(self.api, ClusterSettings(namespace=self._only_namespace))

    def _find_aggregator(self) -> remote.Remote | None:
        named = self._args.aggregator
        service = _SERVICE.fullmatch(named or _USUAL_SERVICE)
        if not service:
            return remote.at_url(named, self._args.aggregator_ca_file, self._authorization)
        try:
            return remote.behind_proxy(self.api, service[1], service[2], self._authorization)
        except ApiError as error:
            if error.status == HTTPStatus.UNAUTHORIZED or (error.status == 0 and "timed out" not in str(error)):
                raise
            if named:
                raise UnavailableError(f"cannot reach the aggregator {named}: {error}") from None
            self.aggregator_is_down = error.status not in _ABSENT
            self.no_aggregator = _ABSENT.get(error.status, f"the aggregator {_USUAL_SERVICE} does not answer: {error}")
            return None

    def _authorization(self) -> str:
        if self._args.aggregator_token_file:
            return read_token(self._args.aggregator_token_file)
        try:
            authorization = self.api.credentials.authorization
        except NoCredentialsError:
            raise UnavailableError(_NO_TOKEN.format(why="there is no kubeconfig to take one from")) from None
        if not authorization.lower().startswith("bearer "):
            raise UnavailableError(
                _NO_TOKEN.format(why="your kubeconfig has none: a client certificate cannot stand in")
            )
        return authorization

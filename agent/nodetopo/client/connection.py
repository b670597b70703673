"""Where a command gets its answers: from an aggregator, or else from one listing of the API server."""

import argparse
import contextlib
import logging
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar, cast

import msgspec

from nodetopo.api.documents import Cluster, Items, NodeDocument, PodDocument, PodPage
from nodetopo.client import api_server, remote, services
from nodetopo.client.authorization import NoTokenError, authorization
from nodetopo.client.services import Absence, Obstacle, Service
from nodetopo.kube.api import NODES, RESOURCE_CLAIMS, RESOURCE_SLICES, ApiError, Query
from nodetopo.kube.client import KUBECTL_RETRIES, Client
from nodetopo.kube.credentials import in_pod, pod_namespace
from nodetopo.kube.login import entries
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.tokens import Account
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.units import duration
from nodetopo.model.objects.gaps import Gap

if TYPE_CHECKING:
    from nodetopo.aggregator.routes import Routes

T = TypeVar("T")

DRA_GAPS = (RESOURCE_SLICES.plural, RESOURCE_CLAIMS.plural)  # each hides DRA devices or their holders

_PAGE = "5000"
_SERVICE = re.compile(r"([a-z0-9-]+)/([a-z0-9-]+)")


class Connection:
    """A command's source of answers, by the flags of `asking.add_connection`. A URL needs no kubeconfig."""

    def __init__(self, args: argparse.Namespace, only_namespace: str = "") -> None:
        """`only_namespace` narrows the listing, for questions that need no other's pods."""
        self._args, self._only_namespace = args, only_namespace
        self.by_url = bool(args.aggregator) and not _SERVICE.fullmatch(args.aggregator)
        self.age = 0.0  # of the oldest answer so far
        self._bypassed_user = ""  # whom the kubeconfig acts as, once --aggregator-token-file has spoken instead
        if (args.as_user or args.as_group or args.as_uid) and (self.by_url or args.aggregator_token_file):
            other = "--aggregator URL" if self.by_url else "--aggregator-token-file"
            raise InputError(f"--as does not go with {other}: only the API server can act as another user")
        logging.getLogger("nodetopo").addHandler(logging.NullHandler())  # what a list lacks is in the answers
        self._source = self._find_aggregator()

    @property
    def absence(self) -> Absence | None:
        """Why the answers come from the API server, without usage and the agents' reports."""
        return self._source if isinstance(self._source, Absence) else None

    @property
    def aggregator(self) -> remote.Remote:
        """Raises UnavailableError where there is none."""
        if isinstance(self._source, Absence):
            raise UnavailableError(f"this needs the aggregator, and {self._source.cause}")
        return self._source

    @cached_property
    def api(self) -> Client:
        """The API server. Raises NoCredentialsError, an InputError, where there is no kubeconfig."""
        return api_server.connect(self._args, retries=KUBECTL_RETRIES)

    @property
    def namespace(self) -> str:
        """The namespace in which kubectl would create an object that names none."""
        if not self.by_url:
            return self.api.namespace
        # With a URL there may be no usable kubeconfig, and its credentials are not worth loading for this.
        with contextlib.suppress(ValueError):
            files, context = entries.chosen_context(LoginChoice.from_flags(self._args).files(), self._args.context)
            if context:
                return str(entries.required_entry(files, "context", context).fields.get("namespace", "default"))
        return pod_namespace() if in_pod() else "default"

    def api_with_node(self, node: str) -> Client | None:
        """The API server, unless there is none, or it lacks the aggregator's node and so is another cluster's."""
        try:
            self.api.request("GET", NODES.path(node), timeout=10)
        except InputError:
            return None
        except ApiError as error:
            return self.api if error.status == HTTPStatus.FORBIDDEN else None
        return self.api

    @cached_property
    def cluster(self) -> Cluster:
        return self.get("/api/v1/cluster", Cluster)

    def get(self, path: str, kind: type[T], **query: str) -> T:
        """A route's answer. Empty parameters are left out."""
        return self._ask(path, kind, query, None)

    def post(self, path: str, body: bytes, kind: type[T], **query: str) -> T:
        """A route's answer to a body. Empty parameters are left out."""
        return self._ask(path, kind, query, body)

    def nodes(self, selector: str = "") -> list[NodeDocument]:
        return self.get("/api/v1/nodes", Items[NodeDocument], labelSelector=selector).items

    def pods(self, **query: str) -> list[PodDocument]:
        """The pods of every page."""
        pods: list[PodDocument] = []
        following = ""
        while True:
            page = self.get("/api/v1/pods", PodPage, **query, limit=_PAGE, **{"continue": following})
            pods += page.items
            if not (following := page.next):
                return pods

    def gaps(self, kinds: Collection[str]) -> list[Gap]:
        """What the answers leave out, in whole or in part, of the kinds with these plurals."""
        narrowed_by_us = self.absence and self._only_namespace
        gaps = (gap for gap in self.cluster.missing if gap.resource in kinds)
        return [gap for gap in gaps if not (narrowed_by_us and gap.reason == "Restricted")]

    def remarks(self, missing: str, *, rests_on: Collection[str] = ()) -> Iterator[str]:
        """Sentences on what the answers lack: `missing` without an aggregator, kinds of object, or news."""
        for gap in self.gaps(rests_on) if rests_on else ():
            yield f"Incomplete: {gap.message}."
        if self.absence and missing:
            yield f"Read from the API server, because {self.absence.cause}. Missing: {missing}."
        yield from self.remarks_on_who_answered()
        if self.age:
            yield f"This may be {duration(self.age)} old: the aggregator has lost its watch of the API server."

    def remarks_on_who_answered(self) -> Iterator[str]:
        if isinstance(self._source, remote.Remote) and self._source.remark:
            yield self._source.remark
        if self._bypassed_user:
            yield f"The aggregator was asked with the token of --aggregator-token-file, not as {self._bypassed_user}."

    def _ask(self, path: str, kind: type[T], query: Query, body: bytes | None) -> T:
        query = {name: value for name, value in query.items() if value}
        if isinstance(source := self._source, Absence):
            return cast(T, self._listing.get(path, query) if body is None else self._listing.post(path, body, query))
        try:
            answer = msgspec.json.decode(source.request(path, query, body), type=kind)
        except NoTokenError as error:
            if self._args.aggregator:
                raise
            self._source = Absence(Obstacle.NO_TOKEN, str(error))
            return self._ask(path, kind, query, body)
        except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
            raise UnavailableError(f"{source.name} did not answer {path} as this version does: {error}") from None
        self.age = max(self.age, getattr(answer, "age", 0))
        return answer

    @cached_property
    def _listing(self) -> "Routes":
        # Imported late: a command that finds an aggregator starts sooner without them.
        from nodetopo.aggregator.settings import AggregatorSettings
        from nodetopo.aggregator.single_listing import list_once

        try:
            return list_once(self.api, AggregatorSettings(namespace=self._only_namespace))
        except ApiError as error:
            absence = self.absence
            if error.status == HTTPStatus.FORBIDDEN and absence and absence.obstacle in services.LACK_OF_RIGHTS:
                raise ApiError(error.status, f"{absence.cause}. Listing the cluster failed too: {error}") from None
            raise

    def _find_aggregator(self) -> remote.Remote | Absence:
        named = self._args.aggregator
        if self.by_url:
            return remote.at_url(named, self._args.aggregator_ca_file, self._authorization_for_url)
        if not named:
            return services.find_aggregator(self.api, self._authorization_for_proxy)
        service = Service(*named.split("/"))
        reached = services.reach(self.api, service, self._authorization_for_proxy)
        if isinstance(reached, Absence):
            cause = "there is no such Service" if reached.obstacle is Obstacle.NOT_INSTALLED else reached.cause
            raise UnavailableError(f"cannot reach the aggregator {named}: {cause}")
        return reached

    def _authorization_for_url(self, verified: bool) -> str:
        def viewers() -> Iterator[Account]:
            yield from services.viewers(self.api)

        return authorization(lambda: self.api, viewers(), self._args.aggregator_token_file, verified=verified)

    def _authorization_for_proxy(self, service: Service) -> str:
        """The API server's proxy encrypts its hop to a pod, but verifies no certificate."""
        if self._args.aggregator_token_file:
            self._bypassed_user = self.api.credentials.impersonation.user
        return authorization(lambda: self.api, [service.viewer], self._args.aggregator_token_file, verified=False)

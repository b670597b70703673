"""The argument FILE, - or KIND/NAME, and the request that it becomes."""

import argparse
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from nodetopo.api.fit_documents import FitAnswer
from nodetopo.api.plan_documents import NodesPlan, RoomPlan
from nodetopo.api.question import encode_question
from nodetopo.cli import inputs
from nodetopo.cli.workload_kinds import built_in_kind, served_kind
from nodetopo.client.connection import Connection
from nodetopo.client.dry_run import with_dry_runs
from nodetopo.kube.api import PODS, ApiError
from nodetopo.kube.credentials import NoCredentialsError
from nodetopo.model.base.errors import InputError, UnavailableError, printable, quoted
from nodetopo.model.manifests.workloads import FILE_LIMITS, Manifest, read_manifest

T = TypeVar("T", FitAnswer, RoomPlan, NodesPlan)

_OBJECT = re.compile(r"([A-Za-z][-A-Za-z0-9.]*)/([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)")
_FILE_SUFFIXES = (".yaml", ".yml", ".json")


class WorkloadArgument:
    """Make it before the connection, so that a wrong file needs no cluster."""

    def __init__(self, argument: str, args: argparse.Namespace) -> None:
        self._argument = argument
        self._namespace: str = args.namespace
        self._names_a_cluster = bool(args.kubeconfig or args.context)
        self._kind, self._name = _kind_and_name(argument)
        self._text = b"" if self._kind else inputs.read(argument, FILE_LIMITS.mebibytes << 20)
        # None until an object is fetched, and for a pod that the aggregator knows by its name.
        self.manifest = None if self._kind else self._read(self._text, self._namespace)

    def ask(self, connection: Connection, path: str, answer: type[T], **query: str) -> T:
        """POST to a route that reads its workloads with `asked_pods`."""
        namespace = self._namespace or connection.namespace
        if self.manifest is None:
            unanswered: Exception = InputError(f"{self._argument} is no file")
            if built_in_kind(self._kind) == PODS and not connection.absence:
                try:
                    return connection.post(path, b"", answer, **query, pod=self._name, namespace=namespace)
                except ApiError as error:
                    if error.status != HTTPStatus.NOT_FOUND:
                        raise
                    unanswered = UnavailableError(
                        f"the aggregator knows no pod {self._name} in the namespace {namespace}"
                    )
            try:
                self.manifest = self._read(self._fetch(connection, namespace), namespace)
            except NoCredentialsError as error:
                raise type(unanswered)(f"{unanswered}, and it cannot be fetched: {error}") from None
        elif namespace != (self._namespace or "default"):
            self.manifest = self._read(self._text, namespace)
        return self._post(connection, self.manifest, lambda body: connection.post(path, body, answer, **query))

    def _post(self, connection: Connection, manifest: Manifest, post: Callable[[bytes], T]) -> T:
        """With a URL, the kubeconfig may be slow to load or another cluster's. It is then used only for a reason."""
        if not connection.by_url:
            return post(encode_question(with_dry_runs(connection.api, manifest)))
        first = post(encode_question(manifest))
        wanted = first.needs_dry_run or self._names_a_cluster or self._kind
        if wanted and first.some_node and (api := connection.api_with_node(first.some_node)):
            tried = with_dry_runs(api, manifest)
            return first if tried.workloads == manifest.workloads else post(encode_question(tried))
        return first

    def _read(self, raw: bytes, namespace: str) -> Manifest:
        return read_manifest(raw, inputs.source(self._argument), namespace, FILE_LIMITS)

    def _fetch(self, connection: Connection, namespace: str) -> bytes:
        """The object's JSON, read with the caller's own credentials."""
        built_in = built_in_kind(self._kind)
        if not (found := (built_in, True) if built_in else served_kind(connection.api, self._kind)):
            raise InputError(
                f"{printable(self._argument)} is no file, and the cluster has no kind {quoted(self._kind)}"
            )
        kind, namespaced = found
        return connection.api.request("GET", kind.path(self._name, namespace if namespaced else ""))


def _kind_and_name(argument: str) -> tuple[str, str]:
    """Both empty for a file, and for what was meant to be one."""
    named = _OBJECT.fullmatch(argument)
    if not named or Path(argument).is_file():
        return "", ""
    kind = built_in_kind(named[1])
    meant_a_file = kind != PODS and (argument.endswith(_FILE_SUFFIXES) or (not kind and Path(named[1]).is_dir()))
    return ("", "") if meant_a_file else (named[1], named[2])

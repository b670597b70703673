"""A selector or name that matches nothing must not look like a cluster in which all is well."""

from http import HTTPStatus

from nodetopo.api.documents import Namespace
from nodetopo.client import remote
from nodetopo.client.connection import Connection
from nodetopo.kube.api import NAMESPACES, ApiError
from nodetopo.model.base.errors import UnavailableError, quoted


def require_nodes(connection: Connection, selector: str) -> None:
    """Raises UnavailableError unless some node matches."""
    if not connection.nodes(selector):
        raise UnavailableError(no_nodes(selector))


def no_nodes(selector: str) -> str:
    return f"no node matches {selector}" if selector else "the cluster has no nodes"


def require_namespace(connection: Connection, name: str) -> None:
    """Raises UnavailableError if the namespace is known not to exist. "" stands for all."""
    if not name:
        return
    path = remote.route("namespaces", name)
    try:
        if connection.absence:
            connection.api.request("GET", NAMESPACES.path(name))
        else:
            connection.get(path, Namespace)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            return
        if gaps := [] if connection.absence else connection.gaps([NAMESPACES.plural, "pods"]):
            raise UnavailableError(
                f"the aggregator knows no namespace {quoted(name, 255)}: {gaps[0].message}"
            ) from None
        raise UnavailableError(f"there is no namespace {quoted(name, 255)}") from None

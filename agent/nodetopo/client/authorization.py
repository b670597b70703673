"""The token that a command shows to an aggregator. A server that is not verified never gets the user's own."""

from collections.abc import Callable, Iterable
from http import HTTPStatus
from pathlib import Path

from msgspec.structs import replace

from nodetopo.kube import tokens
from nodetopo.kube.api import ApiError
from nodetopo.kube.client import KUBECTL_RETRIES, Client
from nodetopo.kube.credentials import Impersonation, NoCredentialsError, read_token
from nodetopo.kube.tokens import Account
from nodetopo.model.base.errors import UnavailableError


class NoTokenError(UnavailableError):
    """The aggregator asks for a token, and none can be had. The message is a clause, to follow "because"."""


def may_not_view(viewer: Account) -> str:
    """The viewer's ClusterRole has the name of its service account."""
    return f"you may not view the aggregator: ask an administrator to bind the ClusterRole {viewer.name} to you"


def authorization(
    connect: Callable[[], Client], viewers: Iterable[Account], token_file: Path | None, *, verified: bool
) -> str:
    """The Authorization header. `viewers` are the accounts to try, and `verified` is about the server's certificate."""
    given = read_token(token_file) if token_file else ""
    if given and (verified or tokens.claims(given).only_for_nodetopo):
        return given
    try:
        api = connect()
    except NoCredentialsError:
        raise NoTokenError(
            "the aggregator asks for a token, and there is no kubeconfig to get one with. Pass "
            f"--aggregator-token-file, with a token for the audience {tokens.AUDIENCE}"
        ) from None
    own = api.credentials
    if given:  # it may be valid at the API server, so only that gets it, in exchange for the viewer's
        as_bearer = replace(own, authorization=given, client_identity="", impersonation=Impersonation())
        api = Client(lambda: as_bearer, retries=KUBECTL_RETRIES)
    try:
        return _viewer_token(api, viewers)
    except (NoTokenError, ApiError):
        if verified and own.authorization.lower().startswith("bearer ") and not own.impersonation.user:
            return own.authorization
        raise


def _viewer_token(api: Client, viewers: Iterable[Account]) -> str:
    cause = ""
    for viewer in viewers:
        try:
            return f"Bearer {tokens.request_token(api, viewer)}"
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                cause = may_not_view(viewer)
            elif error.status == HTTPStatus.NOT_FOUND:
                cause = f"the aggregator asks for a token, and the service account {viewer} that has one is missing"
            else:
                raise ApiError(error.status, f"cannot get a token of {viewer}: {error}") from None
    raise NoTokenError(cause)

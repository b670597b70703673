"""Service account tokens for nodetopo's own audience. The API server does not accept them."""

import base64
from typing import NamedTuple

import msgspec

from nodetopo.kube.api import Api, ApiError, Kind
from nodetopo.model.base.value import Value

AUDIENCE = "nodetopo"
SHORTEST_SECONDS = 600  # the API server issues none for less

_SERVICE_ACCOUNTS = Kind("v1", "serviceaccounts")


class Account(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


USUAL_VIEWER = Account("nodetopo", "nodetopo-viewer")


def viewer_beside(namespace: str, name: str, component: str) -> Account:
    """The viewer account of the release that has this object. A release gives both the same prefix and suffix."""
    prefix, found, suffix = name.rpartition(component)
    return Account(namespace, f"{prefix}viewer{suffix}" if found else USUAL_VIEWER.name)


class Claims(Value, frozen=True):
    """What a token says of itself. Its signature is not checked."""

    aud: tuple[str, ...] | str = ()
    iat: float = 0
    exp: float = 0

    @property
    def only_for_nodetopo(self) -> bool:
        return self.aud in (AUDIENCE, (AUDIENCE,))


class _Issued(Value, frozen=True):
    token: str


class _TokenRequest(Value, frozen=True):
    status: _Issued


def claims(token: str) -> Claims:
    """The claims of a JSON Web Token. Any other token has none."""
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=Claims)
    except (IndexError, ValueError, RecursionError):
        return Claims()


def request_token(api: Api, account: Account, seconds: int = SHORTEST_SECONDS, secret: str = "") -> str:
    """A new token of the account. If a `secret` is named, deleting that revokes the token. Raises ApiError."""
    spec: dict[str, object] = {"audiences": [AUDIENCE], "expirationSeconds": seconds}
    if secret:
        spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Secret", "name": secret}
    body = msgspec.json.encode({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec})
    answer = api.request(
        "POST", f"{_SERVICE_ACCOUNTS.path(account.name, account.namespace)}/token", body=body, timeout=10
    )
    try:
        return msgspec.json.decode(answer, type=_TokenRequest).status.token
    except ValueError:
        raise ApiError(0, "the TokenRequest's answer is unreadable") from None

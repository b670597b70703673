"""Asking the API server whose a token is, and what they may do."""

from collections.abc import Sequence

import msgspec

from nodetopo.kube.api import Api, ApiError, Kind
from nodetopo.model.base.value import Value

TOKEN_REVIEWS = Kind("authentication.k8s.io/v1", "tokenreviews")
ACCESS_REVIEWS = Kind("authorization.k8s.io/v1", "subjectaccessreviews")
_SELF_REVIEWS = Kind("authorization.k8s.io/v1", "selfsubjectaccessreviews")


class User(Value, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class _Status(Value, frozen=True):
    authenticated: bool = False
    user: User = User()
    allowed: bool = False


class _Review(Value, frozen=True):
    status: _Status = _Status()


def authenticate(api: Api, token: str, audiences: Sequence[str] = ()) -> User | None:
    """The user whose token it is, if it is valid. Without `audiences` it must be meant for the API server."""
    status = _review(api, TOKEN_REVIEWS, "TokenReview", {"token": token, "audiences": audiences})
    return status.user if status.authenticated else None


def may_get(api: Api, user: User, path: str) -> bool:
    return _allowed(api, user, nonResourceAttributes={"verb": "get", "path": path})


def may(api: Api, user: User, verb: str, kind: Kind, subresource: str = "") -> bool:
    """Whether the user may do this in every namespace."""
    group = kind.api_version.rpartition("/")[0]
    action = {"verb": verb, "group": group, "resource": kind.plural, "subresource": subresource}
    return _allowed(api, user, resourceAttributes=action)


def may_caller(api: Api, verb: str, kind: Kind, namespace: str) -> bool:
    """Whether the user whose credentials `api` has may do this in the namespace."""
    action = {
        "verb": verb,
        "group": kind.api_version.rpartition("/")[0],
        "resource": kind.plural,
        "namespace": namespace,
    }
    return _review(api, _SELF_REVIEWS, "SelfSubjectAccessReview", {"resourceAttributes": action}).allowed


def _allowed(api: Api, user: User, **action: object) -> bool:
    spec = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra, **action}
    return _review(api, ACCESS_REVIEWS, "SubjectAccessReview", spec).allowed


def _review(api: Api, kind: Kind, name: str, spec: object) -> _Status:
    body = msgspec.json.encode({"apiVersion": kind.api_version, "kind": name, "spec": spec})
    try:
        return msgspec.json.decode(api.request("POST", kind.path(), body=body, timeout=5), type=_Review).status
    except ValueError:
        raise ApiError(0, f"the {name}'s answer is unreadable") from None

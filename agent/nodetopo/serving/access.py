"""--auth=kubernetes: the API server says who may read. It fails closed."""

import hashlib
import logging
import math
import threading
import time
from collections import OrderedDict
from http import HTTPStatus
from typing import NamedTuple

from nodetopo.kube import reviews
from nodetopo.kube.api import Api, ApiError
from nodetopo.kube.tokens import AUDIENCE, claims

log = logging.getLogger(__name__)

TOKEN_HEADER = "X-Nodetopo-Authorization"  # the API server's service proxy drops Authorization, but passes this

_REFUSED_SECONDS = 10
_MOST_REMEMBERED = 1024
_MOST_REVIEWS_AT_ONCE = 4


class Denial(NamedTuple):
    status: HTTPStatus
    message: str


class Access:
    def __init__(self, api: Api, *, allowed_seconds: float) -> None:
        """A yes is remembered for `allowed_seconds`, but not beyond the token's expiry."""
        self._api, self._allowed_seconds = api, allowed_seconds
        self._lock = threading.Lock()
        self._reviewing = threading.Semaphore(_MOST_REVIEWS_AT_ONCE)
        self._known: OrderedDict[tuple[bytes, str], tuple[float, Denial | None]] = OrderedDict()

    def check(self, authorization: str, path: str) -> Denial | None:
        """Why the bearer may not read `path`; None if it may. It may wait for the API server."""
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()) or not token.isascii():
            return Denial(HTTPStatus.UNAUTHORIZED, "a bearer token is required")
        # Two permissions cover all routes, so a client that walks through them costs no further reviews.
        guarded = "/metrics" if path == "/metrics" else "/nodetopo"
        key = hashlib.sha256(token.encode()).digest(), guarded
        with self._lock:
            expires, refusal = self._known.get(key, (0, None))
            if time.monotonic() < expires:
                self._known.move_to_end(key)
                return refusal
        if not self._reviewing.acquire(timeout=1):
            return Denial(HTTPStatus.TOO_MANY_REQUESTS, "too many tokens are waiting to be checked")
        try:
            refusal = self._review(token, guarded)
        except ApiError as error:
            log.warning("cannot check a token: %s", str(error).replace(token, "..."))
            return Denial(HTTPStatus.SERVICE_UNAVAILABLE, "the token cannot be checked just now")
        finally:
            self._reviewing.release()
        valid_seconds = (claims(token).exp or math.inf) - time.time()
        seconds = _REFUSED_SECONDS if refusal else min(self._allowed_seconds, valid_seconds)
        with self._lock:
            self._known[key] = time.monotonic() + seconds, refusal
            if len(self._known) > _MOST_REMEMBERED:
                self._known.popitem(last=False)
        return refusal

    def _review(self, token: str, guarded: str) -> Denial | None:
        user = reviews.authenticate(self._api, token, [AUDIENCE]) or reviews.authenticate(self._api, token)
        if user is None:
            return Denial(HTTPStatus.UNAUTHORIZED, "the token is not valid")
        if not reviews.may_get(self._api, user, guarded):
            return Denial(HTTPStatus.FORBIDDEN, f"{user.username} may not get the non-resource URL {guarded}")
        return None

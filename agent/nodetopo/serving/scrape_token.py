"""Keeps a short-lived token for Prometheus in a Secret, where the operator's monitors can take it from."""

import base64
import logging
import threading
import time

import msgspec

from nodetopo.kube import tokens
from nodetopo.kube.api import SECRETS, Api, ApiError, merge
from nodetopo.kube.backoff import Backoff
from nodetopo.model.base.value import Value

log = logging.getLogger(__name__)

LIFETIME_SECONDS = 12 * 3600
_RENEWED_AFTER = 1 / 3  # of its lifetime, so that scrapes go on through hours without a renewal
_CHECK_SECONDS = 60


class _Secret(Value, frozen=True):
    data: dict[str, bytes] | None = None


def keep_current(api: Api, name: str, stopped: threading.Event) -> None:
    """Call `renew` until `stopped`. Several replicas may do so at once."""
    backoff, problem = Backoff(first=1, cap=_CHECK_SECONDS), ""
    while not stopped.is_set():
        try:
            renew(api, name, time.time())
        except ApiError as error:
            if str(error) != problem:
                log.warning("cannot renew Prometheus' token in the Secret %s: %s", name, error)
            problem = str(error)
            stopped.wait(backoff.delay())
        else:
            problem = ""
            backoff.reset()
            stopped.wait(_CHECK_SECONDS)


def renew(api: Api, name: str, now: float) -> None:
    """Unless the Secret has a young token, give it one of the service account of the same name. Raises ApiError."""
    path = SECRETS.path(name, api.namespace)
    held = (msgspec.json.decode(api.request("GET", path), type=_Secret).data or {}).get("token", b"")
    claims = tokens.claims(held.decode(errors="replace"))
    if claims.only_for_nodetopo and now < claims.iat + (claims.exp - claims.iat) * _RENEWED_AFTER:
        return
    token = tokens.request_token(api, tokens.Account(api.namespace, name), LIFETIME_SECONDS, secret=name)
    merge(api, path, {"data": {"token": base64.b64encode(token.encode()).decode()}})
    log.info("renewed Prometheus' token in the Secret %s", name)

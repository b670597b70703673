"""An aggregator over HTTP: at its own URL, or behind the API server's service proxy."""

import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, urlsplit

from nodetopo.files import read_file
from nodetopo.kube.api import SERVICES, ApiError, Query
from nodetopo.kube.client import Client, describe
from nodetopo.kube.credentials import Credentials
from nodetopo.model.base.errors import InputError, UnavailableError, quoted
from nodetopo.serving.access import TOKEN_HEADER

_MOST_CA_BYTES = 1 << 20
_PROBE_SECONDS = 5
# Any web server may answer 401. Only the aggregator's own words make us hand over a token.
_CHALLENGE = "a bearer token is required"
_HINTS = {
    "issuer|self.signed": "if its CA is private, pass --aggregator-ca-file",
    "wrong.version|record.layer": "if it has no TLS, write http://",
    "closed connection|reset by peer": "if it has TLS, write https://",
}


class Remote:
    """It sends a token only once the aggregator has asked for one, and only where every hop has TLS."""

    def __init__(self, name: str, client: Client, prefix: str, authorization: Callable[[], str]) -> None:
        self.name = name
        self._client, self._prefix, self._authorization = client, prefix, authorization
        self._headers: Mapping[str, str] = {}

    def request(self, path: str, query: Query, body: bytes | None) -> bytes:
        """Raises InputError where the aggregator finds the request wrong, else an ApiError."""
        try:
            return self._client.request(
                "GET" if body is None else "POST",
                self._prefix + path,
                query,
                body,
                content_type="application/yaml",
                headers={"Accept-Encoding": "gzip", **self._headers},
            )
        except ApiError as error:
            if error.status != HTTPStatus.UNAUTHORIZED or self._headers or _CHALLENGE not in str(error):
                raise self._explained(error) from None
        if not self._client.credentials.server.startswith("https://") or "/services/http:" in self._prefix:
            raise UnavailableError(f"{self.name} asks for a token, and none is ever sent over plain HTTP")
        self._headers = {TOKEN_HEADER if self._prefix else "Authorization": self._authorization()}
        return self.request(path, query, body)

    def _explained(self, error: ApiError) -> Exception:
        said = str(error).removesuffix(f" ({error.status})")
        for authorization in self._headers.values():
            said = said.replace(authorization.rpartition(" ")[2], "...")
        if error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            return InputError(said)
        if error.status == 0 and not self._prefix:
            cause = describe(error)
            hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, cause, re.IGNORECASE)), "")
            return ApiError(0, f"cannot reach {self.name}: {cause}{hint}")
        if not said or said.startswith("<"):  # another server's error page
            said = f"HTTP status {error.status}"
        return ApiError(error.status, f"{self.name} answered: {said}" if error.status else said)


def at_url(url: str, ca_file: Path | None, authorization: Callable[[], str]) -> Remote:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
    except ValueError:
        usable = False
    if "@" in url:
        raise InputError("--aggregator must not hold a user or password; see --aggregator-token-file")
    if not usable:
        raise InputError(f"--aggregator {quoted(url)} is neither a URL such as http://HOST:8080 nor NAMESPACE/SERVICE")
    authority = read_file(ca_file, _MOST_CA_BYTES).decode(errors="replace") if ca_file else ""
    if ca_file and "BEGIN CERTIFICATE" not in authority:
        raise InputError(f"{ca_file} holds no PEM certificate")
    credentials = Credentials(url.rstrip("/"), authority=authority)
    return Remote(f"the aggregator at {credentials.server}", Client(lambda: credentials), "", authorization)


def behind_proxy(api: Client, namespace: str, service: str, authorization: Callable[[], str]) -> Remote:
    """Finds out whether it speaks HTTP or HTTPS. Raises the API server's ApiError if it answers neither."""
    failures = []
    for scheme in ("http", "https"):
        prefix = f"{SERVICES.path(f'{scheme}:{service}:http', namespace)}/proxy"
        try:
            api.request("GET", f"{prefix}/healthz", timeout=_PROBE_SECONDS)
        except ApiError as error:
            if error.status in (0, HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND):
                raise
            failures.append(error)
        else:
            return Remote(f"the aggregator {namespace}/{service}", api, prefix, authorization)
    raise next((error for error in failures if error.status != HTTPStatus.FORBIDDEN), failures[0])


def route(collection: str, name: str) -> str:
    if "/" in name or not name.strip("."):
        raise InputError(f"{quoted(name)} is not the name of a {collection.removesuffix('s')}")
    return f"/api/v1/{collection}/{quote(name, safe='')}"

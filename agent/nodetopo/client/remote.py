"""An aggregator over HTTP: at its own URL, or behind the API server's service proxy."""

import math
import ssl
import time
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, urlsplit

from nodetopo.files import read_file
from nodetopo.kube.api import ApiError, Query, RefusedError, TimedOutError, UnansweredError
from nodetopo.kube.client import KUBECTL_RETRIES, Client
from nodetopo.kube.credentials import Credentials
from nodetopo.kube.transport import describe
from nodetopo.model.base.errors import InputError, UnavailableError, quoted
from nodetopo.serving.access import TOKEN_HEADER
from nodetopo.serving.options import is_loopback

_ANSWER_SECONDS = 30
_NEW_TOKEN_SECONDS = 60  # a token that is refused later than this has expired, and another is fetched
_MOST_CA_BYTES = 1 << 20
# Any web server may answer 401, and only an aggregator's challenge makes us hand over a token.
_REALM = 'realm="nodetopo"'
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # OpenSSL's codes for an issuer that is unknown or self-signed
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_WHEN_BUSY = "Try again, ask for less with -l or -n, or give it more CPU"


class Remote:
    """Requests to one aggregator. A token is sent only once it has asked, and only where every hop has TLS."""

    def __init__(self, name: str, client: Client, prefix: str, authorization: Callable[[], str], *, tls: bool) -> None:
        """`prefix` is the path of the service proxy, if that is the way. `tls` is whether the aggregator serves it."""
        self.name = name
        self.remark = ""  # how it came to be chosen, where the user may have meant another
        self._client, self._prefix, self._authorization = client, prefix, authorization
        self._secure = tls and client.credentials.server.startswith("https://")
        self._headers: Mapping[str, str] = {}
        self._authorized_at = -math.inf

    def request(self, path: str, query: Query, body: bytes | None) -> bytes:
        """The answer's body. Raises InputError where the aggregator finds the request wrong, else an ApiError."""
        try:
            return self.forward(path, query, body)
        except RefusedError as error:
            raise self.explained(error) from None

    def forward(self, path: str, query: Query, body: bytes | None) -> bytes:
        """`request`, but a refusal is raised as it came."""
        try:
            return self._client.request(
                "GET" if body is None else "POST",
                self._prefix + path,
                query,
                body,
                content_type="application/yaml",
                timeout=_ANSWER_SECONDS,
                headers={"Accept-Encoding": "gzip", **self._headers},
            )
        except UnansweredError as error:
            raise self._unanswered(error) from None
        except RefusedError as error:
            if time.monotonic() < self._authorized_at + _NEW_TOKEN_SECONDS or not _asks_for_a_token(error):
                raise
        if not self._secure:
            raise UnavailableError(f"{self.name} asks for a token, and none is ever sent over plain HTTP")
        self._headers = {TOKEN_HEADER if self._prefix else "Authorization": self._authorization()}
        self._authorized_at = time.monotonic()
        return self.forward(path, query, body)

    def _unanswered(self, error: UnansweredError) -> ApiError:
        if isinstance(error, TimedOutError):
            return ApiError(0, f"{self.name} is busy or hung: it gave no answer in {_ANSWER_SECONDS}s. {_WHEN_BUSY}")
        if self._prefix:
            return error
        return ApiError(0, f"cannot reach {self.name}: {describe(error.network_error)}{_hint(error.network_error)}")

    def explained(self, error: RefusedError) -> Exception:
        said = error.said
        for authorization in self._headers.values():
            said = said.replace(authorization.rpartition(" ")[2], "...")
        if not said or said.startswith("<"):  # another server's error page
            said = f"HTTP status {error.status}"
        if error.by_api_server and self._prefix:
            return ApiError(error.status, f"the API server did not pass the request on to {self.name}: {said}")
        if error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            return InputError(said)
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            return ApiError(error.status, f"{self.name} is busy: {said}. {_WHEN_BUSY}")
        return ApiError(error.status, f"{self.name} answered: {said}")


def at_url(url: str, ca_file: Path | None, authorization: Callable[[bool], str]) -> Remote:
    """`authorization` is told whether the server is verified."""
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
    # A port-forward ends at a self-signed certificate. The API server and the kubelet have vouched for that way.
    verified = bool(ca_file) or not is_loopback(parts.hostname or "")
    credentials = Credentials(url.rstrip("/"), authority=authority, verify=verified)
    client = Client(lambda: credentials, retries=KUBECTL_RETRIES)
    name = f"the aggregator at {credentials.server}"
    return Remote(name, client, "", partial(authorization, verified), tls=parts.scheme == "https")


def route(collection: str, name: str) -> str:
    if "/" in name or not name.strip("."):
        raise InputError(f"{quoted(name)} is not the name of a {collection.removesuffix('s')}")
    return f"/api/v1/{collection}/{quote(name, safe='')}"


def _asks_for_a_token(error: RefusedError) -> bool:
    return error.status == HTTPStatus.UNAUTHORIZED and _REALM in error.challenge


def _hint(error: BaseException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _UNKNOWN_AUTHORITY:
        return "; if its CA is private, pass --aggregator-ca-file, and if it has none, name its NAMESPACE/SERVICE"
    if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
        return "; if it has no TLS, write http://"
    if isinstance(error, ConnectionResetError):
        return "; it may be busy with too many connections, so try again"
    return ""

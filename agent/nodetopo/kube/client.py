"""`Api` over HTTPS."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from urllib.parse import urlencode

import urllib3

from nodetopo import __version__
from nodetopo.kube.api import JSON, ApiError, Query, RefusedError, TimedOutError, UnansweredError, status_error
from nodetopo.kube.credentials import Credentials
from nodetopo.kube.transport import NETWORK_ERRORS, address_of, describe, header_dict, open_pool, proxy_for, root_cause
from nodetopo.model.base.errors import InputError

KUBECTL_RETRIES = 10

_CONNECT_SECONDS = 5
_TOKEN_SECONDS = 60
_LONGEST_RETRY_SECONDS = 60


class Client:
    def __init__(self, load: Callable[[], Credentials], *, retries: int = 0) -> None:
        """A request is sent up to `retries` more times while the server answers with Retry-After."""
        self._load, self._retries = load, retries
        self._lock = threading.Lock()
        self.credentials = load()
        self.namespace = self.credentials.namespace
        self._loaded_at = time.monotonic()
        self._pool = open_pool(self.credentials)

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: bytes | None = None,
        *,
        content_type: str = JSON,
        timeout: float = 30,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        sent = {"Content-Type": content_type, **(headers or {})}
        retries = self._retries
        while True:
            try:
                with self._failures():
                    return self._open(method, path, query, body, sent, timeout).read()
            except RefusedError as error:
                # A write that failed with 5xx may have been carried out.
                busy = error.status == HTTPStatus.TOO_MANY_REQUESTS or (error.status >= 500 and method == "GET")
                if not (retries and busy and 0 < error.retry_after <= _LONGEST_RETRY_SECONDS):
                    raise
                retries -= 1
                time.sleep(error.retry_after)

    def stream(self, path: str, query: Query, *, silence: float) -> "_Stream":
        with self._failures():
            return _Stream(self._open("GET", path, query, None, {}, _CONNECT_SECONDS * 2), silence)

    def _open(
        self, method: str, path: str, query: Query | None, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        if self.credentials.rotates:
            self._reload(older_than=_TOKEN_SECONDS)
        elif (expires_at := self.credentials.expires_at) and expires_at < time.time():
            self._reload(older_than=1)

        def send() -> urllib3.BaseHTTPResponse:
            credentials = self.credentials
            sent = {"Accept": f"{JSON}, */*", "User-Agent": f"nodetopo/{__version__}", **headers}
            if credentials.authorization and credentials.server.startswith("https://"):
                sent["Authorization"] = credentials.authorization
            return self._pool.urlopen(
                method,
                credentials.server + path + (f"?{urlencode(query)}" if query else ""),
                body=body,
                headers=header_dict([*sent.items(), *credentials.impersonation.headers()]),
                timeout=urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )

        refused = self.credentials
        response = send()
        # A challenge comes from behind the API server's proxy, so it is no reason to log in again.
        expired = response.status == HTTPStatus.UNAUTHORIZED and not (
            "/proxy/" in path and "WWW-Authenticate" in response.headers
        )
        if expired and self._reload(older_than=1) != refused:
            response.drain_conn()
            response = send()
        if response.status >= 300:
            wait, challenge = (response.headers.get(name, "") for name in ("Retry-After", "WWW-Authenticate"))
            seconds = max(int(wait), 0.01) if wait.isdecimal() else 0  # "0" asks for a retry too
            raise status_error(response.read(), response.status, seconds, challenge)
        return response

    def _reload(self, *, older_than: float) -> Credentials:
        with self._lock:
            if time.monotonic() - self._loaded_at > older_than:
                with contextlib.suppress(InputError):  # a file in mid-rotation: the old credentials may still work
                    fresh, old = self._load(), self.credentials
                    # A changed current-context must neither move a running process nor end its impersonation.
                    if (fresh.server, fresh.impersonation) == (old.server, old.impersonation):
                        if (fresh.authority, fresh.client_identity) != (old.authority, old.client_identity):
                            self._pool = open_pool(fresh)
                        self.credentials = fresh
                self._loaded_at = time.monotonic()
            return self.credentials

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except NETWORK_ERRORS as error:
            self._pool.clear()  # its other idle connections are likely dead too
            proxy = proxy_for(self.credentials)
            way = f"{self.credentials.server}{f' through the proxy {address_of(proxy)}' if proxy else ''}"
            if isinstance(error, urllib3.exceptions.ReadTimeoutError):
                raise TimedOutError(f"the API server {way} did not answer in time", root_cause(error)) from error
            raise UnansweredError(f"cannot reach the API server {way}: {describe(error)}", root_cause(error)) from error


class _Stream:
    def __init__(self, response: urllib3.BaseHTTPResponse, silence: float) -> None:
        self._response = response
        self._socket: socket.socket | None = getattr(response.connection, "sock", None)
        self._socket = getattr(self._socket, "socket", self._socket)  # TLS inside an https:// proxy's TLS
        self._lock = threading.Lock()
        self._closed = False
        if self._socket:
            self._socket.settimeout(silence)

    def __iter__(self) -> Iterator[bytes]:
        try:
            while piece := self._response.read1(1 << 16):
                yield piece
        except urllib3.exceptions.ReadTimeoutError:
            return
        except NETWORK_ERRORS as error:
            if not self._closed:
                raise ApiError(0, f"lost the API server: {describe(error)}") from error
        finally:
            with self._lock:
                self._socket = None
            self._response.close()

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._closed = True
            # Once the body has ended the connection is back in the pool, and must not be closed here.
            if self._socket and self._response.connection:
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # beneath TLS, which another thread is reading

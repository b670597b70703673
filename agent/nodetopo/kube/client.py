"""`Api` over HTTPS."""

import contextlib
import http.client
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from ipaddress import ip_address, ip_network
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import urllib3

from nodetopo import __version__
from nodetopo.kube.api import JSON, ApiError, Query, status_error
from nodetopo.kube.credentials import Credentials, client_context, load_credentials
from nodetopo.model.base.errors import InputError

NETWORK_ERRORS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError)

_CONNECT_SECONDS = 5
_TOKEN_SECONDS = 60
# The kernel notices a dead peer within half a minute, with no request to the API server.
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_NODELAY": 1}
_SOCKET_OPTIONS = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value) for name, value in _KEEPALIVE.items() if hasattr(socket, name)
]


def connect(kubeconfig: str = "", context: str = "") -> "Client":
    """Raises InputError without usable credentials. It sends nothing yet."""
    return Client(partial(load_credentials, kubeconfig, context))


def describe(error: BaseException) -> str:
    """The root cause of a network error, without the layers around it."""
    while inner := error.__cause__ or next((arg for arg in error.args if isinstance(arg, BaseException)), None):
        error = inner
    return getattr(error, "verify_message", "") or getattr(error, "strerror", "") or str(error) or type(error).__name__


class Client:
    def __init__(self, load: Callable[[], Credentials]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self.credentials = load()
        self.namespace = self.credentials.namespace
        self._loaded_at = time.monotonic()
        self._pool = _pool(self.credentials)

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
        with self._failures():
            return self._open(method, path, query, body, sent, timeout).read()

    def stream(self, path: str, query: Query, *, silence: float) -> "_Stream":
        with self._failures():
            return _Stream(self._open("GET", path, query, None, {}, _CONNECT_SECONDS * 2), silence)

    def _open(
        self, method: str, path: str, query: Query | None, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        if self.credentials.rotates:
            self._reload(older_than=_TOKEN_SECONDS)

        def send() -> urllib3.BaseHTTPResponse:
            credentials = self.credentials
            sent = {"Accept": f"{JSON}, */*", "User-Agent": f"nodetopo/{__version__}", **headers}
            if credentials.authorization and credentials.server.startswith("https://"):
                sent["Authorization"] = credentials.authorization
            return self._pool.urlopen(
                method,
                credentials.server + path + (f"?{urlencode(query)}" if query else ""),
                body=body,
                headers=sent,
                timeout=urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )

        refused = self.credentials
        response = send()
        if response.status == 401 and self._reload(older_than=1) != refused:
            response.drain_conn()
            response = send()
        if response.status >= 300:
            wait = response.headers.get("Retry-After", "")
            raise status_error(response.read(), response.status, int(wait) if wait.isdecimal() else 0)
        return response

    def _reload(self, *, older_than: float) -> Credentials:
        with self._lock:
            if time.monotonic() - self._loaded_at > older_than:
                self._loaded_at = time.monotonic()
                with contextlib.suppress(InputError):  # a file in mid-rotation: the old credentials may still do
                    fresh, old = self._load(), self.credentials
                    if fresh.server == old.server:  # a changed current-context must not move a running process
                        if (fresh.authority, fresh.client_identity) != (old.authority, old.client_identity):
                            self._pool = _pool(fresh)
                        self.credentials = fresh
            return self.credentials

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except NETWORK_ERRORS as error:
            self._pool.clear()  # its other idle connections are likely dead too
            raise ApiError(0, f"cannot reach the API server {self.credentials.server}: {describe(error)}") from error


class _Stream:
    def __init__(self, response: urllib3.BaseHTTPResponse, silence: float) -> None:
        self._response = response
        self._socket: socket.socket | None = getattr(response.connection, "sock", None)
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
            # Once the body has ended the connection is back in the pool, and no longer ours to shut.
            if self._socket and self._response.connection:
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # beneath TLS, which another thread is reading


def _is_direct(host: str) -> bool:
    """As in Go, loopback never goes through a proxy, and NO_PROXY may hold networks."""
    if host == "localhost" or proxy_bypass(host):
        return True
    for network in ["127.0.0.0/8", "::1", *getproxies_environment().get("no", "").split(",")]:
        with contextlib.suppress(ValueError):
            if ip_address(host) in ip_network(network.strip(), strict=False):
                return True
    return False


def _pool(credentials: Credentials) -> urllib3.PoolManager:
    server = urlsplit(credentials.server)
    if server.scheme not in ("https", "http") or not server.hostname:
        raise InputError(f"the API server's address {credentials.server!r} is not an https:// URL")
    context = client_context(credentials.authority, verify=credentials.verify, identity=credentials.client_identity)
    if not credentials.verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    proxy = credentials.proxy or (not _is_direct(server.hostname) and getproxies_environment().get(server.scheme))
    if proxy and not proxy.startswith(("http://", "https://")):
        raise InputError("the proxy for the API server must be an http:// or https:// URL")
    manager = partial(urllib3.ProxyManager, proxy) if proxy else urllib3.PoolManager
    return manager(
        maxsize=32,
        ssl_context=context,
        cert_reqs=context.verify_mode,
        server_hostname=credentials.server_name or None,
        socket_options=_SOCKET_OPTIONS,
    )

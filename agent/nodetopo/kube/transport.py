"""Connections to a server: TLS, the proxy that kubectl would take, and what went wrong on the way."""

import contextlib
import http.client
import os
import socket
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3

from nodetopo.kube.credentials import Credentials, client_context
from nodetopo.model.base.errors import InputError

NETWORK_ERRORS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError)

_PORTS = {"http": 80, "https": 443}
_SOCKS = ("socks5", "socks5h")
# The kernel notices a dead peer within half a minute, with no request to the API server.
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_NODELAY": 1}
_SOCKET_OPTIONS = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value) for name, value in _KEEPALIVE.items() if hasattr(socket, name)
]


def root_cause(error: BaseException) -> BaseException:
    """A network error without the layers around it."""
    while inner := error.__cause__ or next((arg for arg in error.args if isinstance(arg, BaseException)), None):
        error = inner
    return error


def describe(error: BaseException) -> str:
    """The root cause of a network error, in words."""
    error = root_cause(error)
    return getattr(error, "verify_message", "") or getattr(error, "strerror", "") or str(error) or type(error).__name__


def open_pool(credentials: Credentials) -> urllib3.PoolManager:
    """Connections to the server, made on demand. Raises InputError for an unusable address, proxy or certificate."""
    context = client_context(credentials.authority, verify=credentials.verify, identity=credentials.client_identity)
    if not credentials.verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    options: dict[str, Any] = {
        "maxsize": 32,
        "ssl_context": context,
        "cert_reqs": context.verify_mode,
        "server_hostname": credentials.server_name or None,
        "socket_options": _SOCKET_OPTIONS,
    }
    if not (proxy := proxy_for(credentials)):
        return urllib3.PoolManager(**options)
    user, password = (unquote(part) if part else None for part in (proxy.username, proxy.password))
    if proxy.scheme in _SOCKS:
        from urllib3.contrib.socks import SOCKSProxyManager

        # As in Go, the proxy resolves the server's name under either scheme.
        return SOCKSProxyManager(f"socks5h://{address_of(proxy)}", user, password, **options)
    if proxy.scheme == "https":  # kubectl checks the proxy as it does the cluster
        options["proxy_ssl_context"] = client_context(credentials.authority, verify=credentials.verify)
        options["proxy_ssl_context"].load_default_certs()
    login = urllib3.make_headers(proxy_basic_auth=_as_sent(f"{user}:{password or ''}")) if user else None
    return urllib3.ProxyManager(f"{proxy.scheme}://{address_of(proxy)}", proxy_headers=login, **options)


def proxy_for(credentials: Credentials) -> SplitResult | None:
    """The kubeconfig's proxy-url, else the environment's proxy unless NO_PROXY spares the server."""
    if not (server := _split(credentials.server, *_PORTS)):
        raise InputError(f"the server's address {credentials.server!r} is not an https:// URL")
    url = credentials.proxy or ("" if _is_direct(server) else _variable(f"{server.scheme}_proxy"))
    if not url:
        return None
    if not (proxy := _split(url if "://" in url else f"http://{url}", *_PORTS, *_SOCKS)):
        source = "the kubeconfig's proxy-url" if credentials.proxy else f"{server.scheme.upper()}_PROXY"
        raise InputError(f"{source} must be an http://, https:// or socks5:// URL")  # it may hold a password
    return proxy


def address_of(url: SplitResult) -> str:
    """The host and port, without a user and password."""
    return url.netloc.rpartition("@")[2]


def header_dict(headers: list[tuple[str, str]]) -> urllib3.HTTPHeaderDict:
    """Headers in which a name may repeat."""
    return urllib3.HTTPHeaderDict([(name, _as_sent(value)) for name, value in headers])


def _as_sent(text: str) -> str:
    """A header's value in UTF-8: Python writes headers as Latin-1, and Go reads the bytes."""
    return text.encode().decode("latin-1")


def _split(url: str, *schemes: str) -> SplitResult | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    return None


def _variable(name: str) -> str:
    """A proxy variable of the environment. Go prefers the upper case, and Python's own lookup the lower."""
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_direct(server: SplitResult) -> bool:
    """Whether Go would skip the proxy: for loopback, and for NO_PROXY's networks, addresses and domains."""
    host, port = server.hostname or "", server.port or _PORTS[server.scheme]
    entries = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    return host == "localhost" or any(_spares(entry.strip(), host, port) for entry in entries)


def _spares(entry: str, host: str, port: int) -> bool:
    with contextlib.suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    if not (spared := _split(f"http://{entry}", "http")) or spared.port not in (None, port):
        return False
    name = (spared.hostname or "").removeprefix("*")
    return entry == "*" or host == name or host.endswith(name if name.startswith(".") else f".{name}")

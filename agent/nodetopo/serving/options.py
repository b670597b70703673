"""How a server listens, and the limits that every server keeps."""

import ipaddress
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodetopo.model.base.errors import UnavailableError

Auth = Literal["none", "kubernetes"]

PROBES = ("/healthz", "/readyz")  # they need neither TLS nor a token
MAX_HEADER_BYTES = 32 << 10
REQUEST_SECONDS = 5  # for a client to finish its handshake and its request
IDLE_SECONDS = 120  # between two requests. Clients close sooner, so that no request meets a closing connection


@dataclass(frozen=True)
class ServerOptions:
    address: str = "127.0.0.1"  # empty for every address, IPv4 and IPv6
    port: int = 8080
    certificate: Path | None = None
    key: Path | None = None
    auth: Auth = "none"
    client_authority: Path | None = None  # a client's certificate, if it sends one, must be signed by it


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def listen(options: ServerOptions) -> socket.socket:
    everywhere = options.address in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if everywhere or ":" in options.address else socket.AF_INET
    try:
        return socket.create_server(
            (options.address, options.port), family=family, dualstack_ipv6=everywhere, backlog=256
        )
    except OSError as error:
        where = f"{options.address or 'every address'}, port {options.port}"
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "it is no address of this machine"
        raise UnavailableError(f"cannot listen on {where}: {cause}; see --bind-address and --port") from None

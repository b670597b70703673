"""How a server listens, and the limits that every server keeps."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodetopo.model.base.errors import UnavailableError

PROBES = ("/healthz", "/readyz")  # open even with --auth
MAX_HEADER_BYTES = 32 << 10
REQUEST_SECONDS = 5  # for a client to finish its handshake and its request


@dataclass(frozen=True)
class ServerOptions:
    address: str = "127.0.0.1"  # empty for every address, IPv4 and IPv6
    port: int = 8080
    certificate: Path | None = None
    key: Path | None = None
    auth: Literal["none", "kubernetes"] = "none"
    client_authority: Path | None = None  # a client's certificate, if it sends one, must be signed by it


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

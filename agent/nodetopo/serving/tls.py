"""A server's certificate: a given one, which is reloaded when its files change, or one of its own."""

import contextlib
import hashlib
import os
import ssl
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.reloading import Reloaded

HANDSHAKE_BYTE = b"\x16"  # a TLS connection begins with it, and no HTTP request does
NEEDS_TLS = "this server answers only its probes over plain HTTP; use https://"


class ServerTls(NamedTuple):
    context: ssl.SSLContext
    own_digest: str = ""  # the SHA-256 of a self-signed certificate, in hexadecimal


def server_tls(options: ServerOptions) -> ServerTls | None:
    """None for plain HTTP. A server that checks tokens always has TLS."""
    if options.certificate and options.key:
        return ServerTls(_reloading(options.certificate, options.key, options.client_authority))
    return _self_signed(options.address) if options.auth == "kubernetes" else None


def _reloading(certificate: Path, key: Path, client_authority: Path | None) -> ssl.SSLContext:
    """A context that serves the newest good certificate at each handshake."""
    files = Reloaded(_load, certificate, key, *filter(None, [client_authority]))
    context = _load(certificate, key, client_authority)

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        connection.context = files.current()

    context.sni_callback = choose  # called with or without a server name
    return context


def _self_signed(address: str) -> ServerTls:
    names = dict.fromkeys(filter(None, ["localhost", "127.0.0.1", "::1", address]))
    command = [sys.executable, "-P", "-m", "nodetopo.serving.self_signing", *names]
    made = subprocess.run(command, capture_output=True, text=True, close_fds=False, check=False)
    if made.returncode:
        cause = made.stderr.strip().rpartition("\n")[2] or f"exit status {made.returncode}"
        raise UnavailableError(f"cannot make a certificate: {cause}; give one with --tls-cert-file")
    certificate, footer, key = made.stdout.partition(ssl.PEM_FOOTER)
    with _as_file(certificate + footer) as certificate_file, _as_file(key) as key_file:
        context = _load(certificate_file, key_file)
    return ServerTls(context, hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate + footer)).hexdigest())


@contextlib.contextmanager
def _as_file(text: str) -> Iterator[Path]:
    """A short text as a pipe. OpenSSL reads keys from files only, and the pods have no writable directory."""
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "w") as pipe:
            pipe.write(text)
        yield Path(f"/dev/fd/{reading}")
    finally:
        os.close(reading)


def _load(certificate: Path, key: Path, client_authority: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # our readers keep their connections and resume no session
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one on the terminal
    except OSError as error:
        raise InputError(f"cannot load the certificate {certificate} with the key {key}: {error.strerror}") from None
    if client_authority:
        context.verify_mode = ssl.CERT_OPTIONAL  # the kubelet's probes have none, so each route decides
        try:
            context.load_verify_locations(client_authority)
        except OSError as error:
            raise InputError(f"cannot load the clients' authority {client_authority}: {error.strerror}") from None
    return context

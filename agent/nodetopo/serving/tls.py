"""A server's certificate, reloaded when its files change."""

import ssl
from pathlib import Path

from nodetopo.model.base.errors import InputError
from nodetopo.serving.options import ServerOptions
from nodetopo.serving.reloading import Reloaded


def server_context(options: ServerOptions) -> ssl.SSLContext | None:
    """A context that serves the newest good certificate at each handshake; None without TLS."""
    if not (options.certificate and options.key):
        return None
    files = Reloaded(_load, options.certificate, options.key, *filter(None, [options.client_authority]))
    context = _load(options.certificate, options.key, options.client_authority)

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        connection.context = files.current()

    context.sni_callback = choose  # called with or without a server name
    return context


def _load(certificate: Path, key: Path, client_authority: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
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

"""A server's certificate, reloaded when its files change."""

import logging
import ssl
import threading
from pathlib import Path

from nodetopo.model.errors import InputError
from nodetopo.serving.options import ServerOptions

log = logging.getLogger(__name__)


def server_context(options: ServerOptions) -> ssl.SSLContext | None:
    """A context that serves the newest good certificate at each handshake; None without TLS."""
    if not (options.certificate and options.key):
        return None
    files = _Files(options.certificate, options.key)
    context = _load(options.certificate, options.key)

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        connection.context = files.current()

    context.sni_callback = choose  # called with or without a server name
    return context


class _Files:
    def __init__(self, certificate: Path, key: Path) -> None:
        self._paths = certificate, key
        self._lock = threading.Lock()
        self._stamp = self._read_stamp()
        self._context = _load(*self._paths)

    def current(self) -> ssl.SSLContext:
        with self._lock:
            if (stamp := self._read_stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._context = _load(*self._paths)
                    log.info("loaded a new certificate from %s", self._paths[0])
                except InputError as error:  # as between the writes of the two files
                    log.warning("%s; keeping the previous one", error)
            return self._context

    def _read_stamp(self) -> list[tuple[int, int, int]]:
        try:
            return [(each.st_ino, each.st_ctime_ns, each.st_size) for each in map(Path.stat, self._paths)]
        except OSError:
            return []


def _load(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one on the terminal
    except OSError as error:
        raise InputError(f"cannot load the certificate {certificate} with the key {key}: {error.strerror}") from None
    return context

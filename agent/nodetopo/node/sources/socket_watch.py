"""Notices when the kubelet or a device plugin ends or hangs. Neither writes a file then, or tells the API server."""

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A gRPC call a second would cost three millicores. An idle HTTP/2 connection costs nothing, and ends with its server.
# The probe is an empty SETTINGS frame, which must be acknowledged: gRPC servers hang up on frequent PINGs.
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEADER_BYTES, _SETTINGS, _GOAWAY, _ACK = 9, 4, 7, 1
_QUESTION, _ANSWER = (bytes([0, 0, 0, _SETTINGS, flags, 0, 0, 0, 0]) for flags in (0, _ACK))

_ASK_SECONDS = 1.0
_SILENCE_SECONDS = 1.5
_ECHO_SECONDS = (0, 0.2, 1)  # the kubelet learns of a plugin's end when we do, and may be slower to act on it

_Identity = tuple[Path, int, int]  # a server that starts again makes a new socket at the same path


@dataclass
class _Link:
    identity: _Identity
    connection: socket.socket
    asked_at: float  # on the monotonic clock
    awaited: bool = True
    greeted: bool = False  # the server speaks HTTP/2
    unread: bytes = b""


class SocketWatch:
    def __init__(self, kubelet: Path, plugin_dirs: Sequence[Path], on_change: Callable[[], None]) -> None:
        self.problem = ""  # while the kubelet is silent
        self._kubelet, self._plugin_dirs, self._on_change = kubelet, plugin_dirs, on_change
        self._selector = selectors.DefaultSelector()
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._links: dict[_Identity, _Link] = {}
        self._foreign: set[_Identity] = set()  # servers of some other protocol
        self._echoes: list[float] = []

    def connect(self, *, plugins: bool) -> None:
        """Connect to the sockets that are new. Call it before reading the kubelet, so that no end falls in between."""
        paths = [self._kubelet]
        for directory in self._plugin_dirs if plugins else ():
            with contextlib.suppress(OSError):
                paths += [path for path in directory.iterdir() if path.is_socket()]
        present = set(_identities(paths))
        with self._lock:
            self._foreign &= present
            for identity in self._links.keys() - present:
                self._drop(self._links[identity])
            for identity in present - self._links.keys() - self._foreign:
                self._open(identity)

    def run(self) -> None:
        """Watch the sockets until `stop`."""
        wait = 0.0
        while not self._stopped.is_set():
            ready = self._selector.select(wait)
            with self._lock:
                for key, _ in ready:
                    if key.data in self._links.values():
                        self._receive(key.data)
                now = time.monotonic()
                wait = min(self._probe_kubelet(now), self._repeat_notice(now))
        with self._lock:
            for link in list(self._links.values()):
                self._drop(link)

    def stop(self) -> None:
        self._stopped.set()

    def _open(self, identity: _Identity) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        try:
            connection.connect(str(identity[0]))
            connection.sendall(_PREFACE + _QUESTION)
        except OSError:  # nobody listens there any more; if it is the kubelet's, the scan says so
            connection.close()
            return
        self._links[identity] = _Link(identity, connection, time.monotonic())
        self._selector.register(connection, selectors.EVENT_READ, self._links[identity])

    def _drop(self, link: _Link) -> None:
        del self._links[link.identity]
        self._selector.unregister(link.connection)
        link.connection.close()

    def _receive(self, link: _Link) -> None:
        with contextlib.suppress(OSError):
            if (piece := link.connection.recv(4096)) and _read_frames(link, piece):
                return
        self._drop(link)
        if not link.greeted:
            self._foreign.add(link.identity)
        self._echoes = [time.monotonic() + delay for delay in _ECHO_SECONDS]

    def _probe_kubelet(self, now: float) -> float:
        """Probe the kubelet's socket if a probe is due. Returns the seconds until the next check."""
        link = next((each for each in self._links.values() if each.identity[0] == self._kubelet), None)
        if link and not link.awaited and now - link.asked_at >= _ASK_SECONDS:
            with contextlib.suppress(OSError):  # which the next read meets too
                link.connection.sendall(_QUESTION)
            link.awaited, link.asked_at = True, time.monotonic()
        left = link.asked_at + (_SILENCE_SECONDS if link.awaited else _ASK_SECONDS) - now if link else _ASK_SECONDS
        silent = left <= 0
        if silent != bool(self.problem):
            self.problem = f"the kubelet does not answer on {self._kubelet}; is it hanging?" if silent else ""
            self._on_change()
        return _ASK_SECONDS if silent else left

    def _repeat_notice(self, now: float) -> float:
        """Report a closed socket, and repeat that while the kubelet catches up. Returns the seconds until the next."""
        if self._echoes and self._echoes[0] <= now:
            self._echoes.pop(0)
            self._on_change()
        return self._echoes[0] - now if self._echoes else _SILENCE_SECONDS


def _identities(paths: Iterable[Path]) -> Iterable[_Identity]:
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            yield path, status.st_ino, status.st_mtime_ns


def _read_frames(link: _Link, piece: bytes) -> bool:
    """Whether to stay connected. A server that is stopping gracefully would wait for us to leave."""
    link.unread += piece
    while len(link.unread) >= _HEADER_BYTES:
        end, kind, flags = _HEADER_BYTES + int.from_bytes(link.unread[:3]), link.unread[3], link.unread[4]
        if kind == _GOAWAY or not (link.greeted or kind == _SETTINGS):
            return False
        if len(link.unread) < end:
            break
        link.unread, link.greeted = link.unread[end:], True
        if kind == _SETTINGS and flags & _ACK:
            link.awaited = False
        elif kind == _SETTINGS:
            link.connection.sendall(_ANSWER)
    return True

"""What long-running commands share: the log, and the signals that end them."""

import logging
import signal
import sys
import threading
import time

from nodetopo.model.base.errors import printable


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_logging(verbosity: int) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter("%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
    # Libraries stay quiet at any verbosity: their debug lines may hold tokens.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("nodetopo").setLevel(logging.DEBUG if verbosity >= 2 else logging.INFO)


def termination() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    ended = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: ended.set())
    return ended

"""What long-running commands share: the log, the API client, and the signals that end them."""

import argparse
import ctypes
import logging
import signal
import sys
import threading
import time
from functools import partial

from nodetopo.kube.client import Client
from nodetopo.kube.login import light
from nodetopo.kube.login.choice import LoginChoice
from nodetopo.model.base.errors import printable

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from malloc.h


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


def keep_heap_small() -> None:
    """By default glibc gives each thread a heap, and keeps large buffers there once it has seen one freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 128 << 10)


def connect(args: argparse.Namespace) -> Client:
    """A client. Raises NoCredentialsError outside a pod with no kubeconfig, and InputError for unusable ones."""
    return Client(partial(light.load_credentials, LoginChoice.from_flags(args)))


def termination() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    ended = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: ended.set())
    return ended

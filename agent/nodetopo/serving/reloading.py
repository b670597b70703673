"""Certificates and tokens, which are replaced while the program runs."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from nodetopo.model.base.errors import InputError

T = TypeVar("T")

log = logging.getLogger(__name__)


class Reloaded(Generic[T]):
    """The result of `load`, reloaded when its files change. While they are unusable, the last good result stays."""

    def __init__(self, load: Callable[..., T], *paths: Path) -> None:
        """Load the files. Raises InputError, as `load` does, if they are unusable now."""
        self._load, self._paths = load, paths
        self._lock = threading.Lock()
        self._stamp = self._read_stamp()
        self._value = load(*paths)

    def current(self) -> T:
        with self._lock:
            if (stamp := self._read_stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._value = self._load(*self._paths)
                    log.info("read %s again", self._paths[0])
                except InputError as error:  # as between the writes of a key and its certificate
                    log.warning("%s; keeping the previous one", error)
            return self._value

    def _read_stamp(self) -> list[tuple[int, int, int]]:
        try:
            return [(each.st_ino, each.st_ctime_ns, each.st_size) for each in map(Path.stat, self._paths)]
        except OSError:
            return []

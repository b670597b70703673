"""Changes in the kubelet's state directory."""

import logging
import select
import sys
import threading
from collections.abc import Callable, Collection
from pathlib import Path

if sys.platform == "linux":
    from inotify_simple import INotify, flags

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_IDLE_SECONDS = 30


class FileEvents:
    """Calls back when one of `paths` changes. It watches directories, as the kubelet replaces files by renaming."""

    def __init__(self, paths: Collection[Path], on_change: Callable[[], None]) -> None:
        self._directories = {path.parent for path in paths}
        self._names = {path.name for path in (*paths, *self._directories)} | {""}  # "": the directory, or an overflow
        self._on_change = on_change
        self._stopped = threading.Event()

    def run(self) -> None:
        try:
            self._listen()
        except OSError as error:
            log.info("looking at the kubelet every %d s, as there are no file events: %s", _POLL_SECONDS, error)
            while not self._stopped.wait(_POLL_SECONDS):
                self._on_change()

    def stop(self) -> None:
        self._stopped.set()

    def _listen(self) -> None:
        if sys.platform != "linux":
            raise OSError("they need Linux")
        mask = flags.MOVED_TO | flags.MOVED_FROM | flags.CREATE | flags.DELETE | flags.CLOSE_WRITE | flags.ATTRIB
        with INotify() as inotify:
            readable, watched = select.poll(), set[int]()
            readable.register(inotify)
            while not self._stopped.is_set():
                before, watched = watched, set()
                for directory in self._directories:  # again each time: a directory may have been created or replaced
                    try:
                        watched.add(inotify.add_watch(directory, mask))
                    except (FileNotFoundError, NotADirectoryError, PermissionError):
                        continue
                if watched - before:
                    self._on_change()
                seconds = _IDLE_SECONDS if len(watched) == len(self._directories) else _POLL_SECONDS
                if readable.poll(seconds * 1000) and any(each.name in self._names for each in inotify.read(0)):
                    self._on_change()

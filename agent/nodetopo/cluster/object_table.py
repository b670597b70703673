"""A watch's sink for any number of objects."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Table(Generic[T]):
    """Objects by UID. It reduces lists and repeated events to real changes, each with the old and the new object."""

    def __init__(
        self,
        lock: threading.Lock,
        on_change: Callable[[T | None, T | None], None] = lambda *_: None,
        on_listed: Callable[[], None] = lambda: None,
    ) -> None:
        self.items: dict[str, T] = {}
        self.listing = False  # the changes come from a list, so their real order is unknown
        self._lock, self._on_change, self._on_listed = lock, on_change, on_listed

    def replace(self, items: dict[str, T]) -> None:
        with self._lock:
            self.listing = True
            for uid in [uid for uid in self.items if uid not in items]:
                self._set(uid, None)
            for uid, item in items.items():
                self._set(uid, item)
            self.listing = False
            self._on_listed()

    def update(self, uid: str, item: T | None) -> None:
        with self._lock:
            self._set(uid, item)

    def values(self) -> list[T]:
        with self._lock:
            return list(self.items.values())

    def _set(self, uid: str, item: T | None) -> None:
        old = self.items.get(uid)
        if old != item:
            if item is None:
                del self.items[uid]
            else:
                self.items[uid] = item
            self._on_change(old, item)

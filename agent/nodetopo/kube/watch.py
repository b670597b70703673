"""List and watch one kind of object."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from nodetopo.kube.api import Api, ApiError, Kind, Stream
from nodetopo.kube.backoff import Backoff
from nodetopo.kube.decoding import Decoder, Wire
from nodetopo.kube.versions import as_served
from nodetopo.model.base.value import Value

T = TypeVar("T")

log = logging.getLogger(__name__)

_PAGE = "500"
_SILENCE_SECONDS = 75  # bookmarks come every minute
_SHORTEST_SECONDS = 1  # an empty watch that ends sooner has failed
_LONGEST_LINE = 32 << 20


class Sink(Protocol[T]):
    """Where a watch puts its objects, keyed by UID. It is called on the watch's thread."""

    def replace(self, items: dict[str, T]) -> None:
        """Take a complete list, which is now the sink's own. Whatever it lacks is gone."""

    def update(self, uid: str, item: T | None) -> None:
        """Take one object, or None if it is deleted or can no longer be read. Repeats and unknown UIDs happen."""


class WatchState(Value, frozen=True):
    synced: bool = False  # a complete list has arrived, at some time
    problem: str = ""
    status: int = 0  # the problem's HTTP status: 403 for a missing permission, 404 for a missing CRD
    broken_since: float | None = None  # on the monotonic clock


class Watch(Generic[Wire, T]):
    """Keeps a sink current with one kind of object.

    Objects are decoded as `wire`, then passed through `convert`. One that fails either is skipped and counted.
    """

    def __init__(
        self,
        api: Api,
        kind: Kind,
        wire: type[Wire],
        convert: Callable[[Wire], T],
        sink: Sink[T],
        *,
        namespace: str = "",
        field_selector: str = "",
        label_selector: str = "",
        from_cache: bool = False,
        longest_delay: float = 4,
        often_absent: bool = False,
        refused_delay: float = 0,
        on_state: Callable[[], None] = lambda: None,
    ) -> None:
        """`from_cache` lists from the API server's memory in one piece, which suits a few objects picked by field.

        `often_absent` is for a kind that a server may well lack, which is then worth no warning.
        `refused_delay` is the least wait, up to 5 minutes, after an answer that the kind is absent or forbidden.
        """
        self.kind = kind
        self.state = WatchState()
        self.version = ""  # everything up to it has reached the sink
        self.decoder = Decoder(wire, convert, kind.plural)
        self._api, self._sink, self._namespace = api, sink, namespace
        self._path = kind.path(namespace=namespace)
        selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._selectors = {name: value for name, value in selectors.items() if value}
        self._from_cache, self.often_absent, self._on_state = from_cache, often_absent, on_state
        self._unconfirmed_since: float | None = None  # an outage, until a list, an event or time proves it over
        self._backoff = Backoff(cap=longest_delay)
        self._refused_delay = refused_delay
        self._stopped, self._woken = threading.Event(), threading.Event()
        self._stream: Stream | None = None
        self._heard_at = 0.0

    def run(self) -> None:
        """List and watch, retrying every failure, until `stop`."""
        listed = False
        while not self._stopped.is_set():
            try:
                if not listed:
                    self.list()
                    listed = True
                self._watch()
            except ApiError as error:
                # After 410 the version is too old; after 504 "too large" it is too new for this server.
                expired = error.status in (410, 504)
                if expired or error.status == 404:
                    listed = self._from_cache = False
                if not self._stopped.is_set():
                    self.note_failure(error)
                at_least = self._refused_delay if error.status in (403, 404) else 0
                self._woken.wait(self._backoff.delay(max(error.retry_after, at_least)))
                self._woken.clear()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()
        if stream := self._stream:
            stream.close()

    def retry_now(self) -> None:
        """End the wait after a failure, for a caller who knows that the kind is served now."""
        self._woken.set()

    def reconnect(self) -> None:
        """Open a new connection from the same version, for a caller who has reason to think that this one is dead.

        One that has just been heard from is kept: to end it would look like a failure, and earn a delay.
        """
        if (stream := self._stream) and time.monotonic() - self._heard_at > _SHORTEST_SECONDS:
            stream.close()

    def list(self) -> None:
        """Fill the sink once. Raises ApiError."""
        if self.kind.older_versions:
            self._path = as_served(self._api, self.kind).path(namespace=self._namespace)
        query = {**self._selectors, **({"resourceVersion": "0"} if self._from_cache else {"limit": _PAGE})}
        items: dict[str, T] = {}
        while True:
            try:
                page = self.decoder.page(self._api.request("GET", self._path, query, timeout=70))
            except ApiError as error:
                if error.status != 410 or "continue" not in query:
                    raise
                query, items = self._selectors, {}  # too slow for pages: take it in one piece
                continue
            items.update(page.items)
            if not page.next or self._stopped.is_set():
                break
            query = {**self._selectors, "limit": _PAGE, "continue": page.next}
        if not page.next:
            self._sink.replace(items)
            self.version, self._unconfirmed_since = page.version, None
            if not self.state.synced:
                self._set_state(WatchState(synced=True))

    def note_failure(self, error: ApiError) -> None:
        """Put the error into `state`."""
        problem = f"cannot watch {self.kind.plural}: {self.kind.why_not_served if error.status == 404 else error}"
        # A server that accepts each watch and then fails it must not make the data look fresh.
        self._unconfirmed_since = self._unconfirmed_since or time.monotonic()
        self._set_state(WatchState(self.state.synced, problem, error.status, self._unconfirmed_since))

    def _watch(self) -> None:
        query = {
            **self._selectors,
            "watch": "true",
            "resourceVersion": self.version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(300, 600)),
        }
        started, version = time.monotonic(), self.version
        stream = self._api.stream(self._path, query, silence=_SILENCE_SECONDS)
        self._heard_at, self._stream = time.monotonic(), stream
        try:
            if self._stopped.is_set():
                return
            self._set_state(WatchState(synced=True))
            for line in split_lines(stream):
                self._heard_at = time.monotonic()
                event = self.decoder.event(line)
                if event.uid:
                    self._sink.update(event.uid, event.item)
                self.version = event.version or self.version
        finally:
            stream.close()
            lasted = time.monotonic() - started
            if lasted > 10:
                self._backoff.reset()
            if lasted > 10 or version != self.version:
                self._unconfirmed_since = None
        if lasted < _SHORTEST_SECONDS and version == self.version:
            self._stopped.wait(self._backoff.delay())

    def _set_state(self, state: WatchState) -> None:
        before, self.state = self.state, state
        if state.problem and (state.status != before.status or not before.problem):
            ordinary = state.status == 410 or (state.status == 404 and self.often_absent)
            log.log(logging.INFO if ordinary else logging.WARNING, "%s; retrying", state.problem)
        elif before.problem and not state.problem:
            log.info("watching %s again", self.kind.plural)
        if state != before:
            self._on_state()


def split_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The whole lines of a stream. A last one without its end was cut off, and comes again on the next connection."""
    partial = bytearray()
    for piece in pieces:
        *lines, rest = piece.split(b"\n")
        if lines and partial:
            lines[0] = bytes(partial) + lines[0]
            partial.clear()
        partial += rest
        yield from filter(None, lines)
        if len(partial) > _LONGEST_LINE:
            raise ApiError(410, f"a watch event is larger than {_LONGEST_LINE >> 20} MiB")


def list_objects(api: Api, kind: Kind, wire: type[Wire], **scope: Any) -> list[Wire]:
    """One list, without those that cannot be read. `scope` is that of a Watch. Raises ApiError."""
    store = Store[Wire]()
    Watch(api, kind, wire, lambda each: each, store, **scope).list()
    return [*store.items.values()]


class Store(Generic[T]):
    """A sink for a few objects. `items` is replaced and never changed, so any thread may read it."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.items: dict[str, T] = {}
        self._on_change = on_change

    def replace(self, items: dict[str, T]) -> None:
        if items != self.items:
            self.items = items
            self._on_change()

    def update(self, uid: str, item: T | None) -> None:
        if self.items.get(uid) != item:
            others = {key: value for key, value in self.items.items() if key != uid}
            self.items = others if item is None else {**others, uid: item}
            self._on_change()

    def first(self) -> T | None:
        return next(iter(self.items.values()), None)

"""List pages and watch lines. Each is decoded in one typed pass; a malformed one is decoded again in parts."""

import logging
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from nodetopo.kube.api import ApiError, status_error
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

log = logging.getLogger(__name__)


class HasMeta(Protocol):
    @property
    def metadata(self) -> Meta: ...


Wire = TypeVar("Wire", bound=HasMeta)
T = TypeVar("T")

_UNREADABLE = (ValueError, RecursionError)  # msgspec's errors and InputError are ValueErrors
_CHANGES = ("ADDED", "MODIFIED")


class Page(NamedTuple, Generic[T]):
    items: dict[str, T]
    version: str
    next: str


class Event(NamedTuple, Generic[T]):
    version: str
    uid: str = ""  # empty if no object changed
    item: T | None = None


class _ListMeta(Value, frozen=True):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _List(Value, Generic[T], frozen=True):
    metadata: _ListMeta
    items: list[T] | None = None


class _Line(Value, Generic[T], frozen=True):
    type: str
    object: T


class _AnyObject(Value, frozen=True):
    metadata: Meta = Meta()


_raw_list = msgspec.json.Decoder(_List[msgspec.Raw]).decode
_raw_line = msgspec.json.Decoder(_Line[msgspec.Raw]).decode


class Decoder(Generic[Wire, T]):
    def __init__(self, wire: type[Wire], convert: Callable[[Wire], T], plural: str) -> None:
        self.skipped = 0
        self._convert, self._plural = convert, plural
        self._object = msgspec.json.Decoder(wire).decode
        self._list: Callable[[bytes], _List[Any]] = msgspec.json.Decoder(_List[wire]).decode  # type: ignore[valid-type]
        self._line: Callable[[bytes], _Line[Any]] = msgspec.json.Decoder(_Line[wire]).decode  # type: ignore[valid-type]

    def page(self, body: bytes) -> Page[T]:
        try:
            listed = self._list(body)
            items = {each.metadata.uid: self._identified(each) for each in listed.items or ()}
        except _UNREADABLE:
            try:
                listed = _raw_list(body)
            except _UNREADABLE as error:
                raise ApiError(0, f"the list of {self._plural} is unreadable: {error}") from None
            events = map(self._read_alone, listed.items or ())
            items = {event.uid: event.item for event in events if event.item is not None}
        return Page(items, listed.metadata.resource_version, listed.metadata.next)

    def event(self, line: bytes) -> Event[T]:
        """The change in a watch's line. Raises ApiError for an ERROR event, and for a line that is no event."""
        try:
            typed: _Line[Wire] = self._line(line)
            meta = typed.object.metadata
            if typed.type in _CHANGES:
                return Event(meta.resource_version, meta.uid, self._identified(typed.object))
            if typed.type == "DELETED":
                return Event(meta.resource_version, meta.uid)
        except _UNREADABLE:
            pass
        try:
            raw = _raw_line(line)
        except _UNREADABLE as error:
            self.skipped += 1
            raise ApiError(410, f"a watch event is unreadable: {error}") from None  # only a new list is safe now
        if raw.type == "ERROR":
            raise status_error(bytes(raw.object))
        if raw.type in _CHANGES:
            return self._read_alone(raw.object)
        meta = _meta(raw.object)
        return Event(meta.resource_version, meta.uid if raw.type == "DELETED" else "")

    def _identified(self, wire: Wire) -> T:
        if not wire.metadata.uid:
            raise InputError("it has no UID")
        return self._convert(wire)

    def _read_alone(self, raw: msgspec.Raw) -> Event[T]:
        meta = _meta(raw)
        try:
            return Event(meta.resource_version, meta.uid, self._identified(self._object(raw)))
        except _UNREADABLE as error:
            self.skipped += 1
            log.warning("skipped %s %s: %s", self._plural, f"{meta.namespace}/{meta.name}".lstrip("/"), error)
            return Event(meta.resource_version, meta.uid)


def _meta(raw: msgspec.Raw) -> Meta:
    try:
        return msgspec.json.decode(raw, type=_AnyObject).metadata
    except _UNREADABLE:
        return Meta()

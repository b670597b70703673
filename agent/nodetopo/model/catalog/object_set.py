"""The objects of one kind at one moment."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar


class Named(Protocol):
    @property
    def namespace(self) -> str: ...

    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)
R = TypeVar("R")


class ObjectSet(Generic[T]):
    """It never changes. Its indexes are built when they are first used."""

    def __init__(self, items: Iterable[T] = (), problem: str = "") -> None:
        """`problem` says why objects may be missing or out of date, such as a missing permission."""
        self.problem = problem
        self._items = tuple(items)
        self._indexes: dict[object, Any] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def get(self, name: str, namespace: str = "") -> T | None:
        named = self._by_namespace.get(namespace)
        return named.get(name) if named else None

    def in_namespace(self, namespace: str) -> Collection[T]:
        return self._by_namespace.get(namespace, {}).values()

    def index(self, build: Callable[["ObjectSet[T]"], R]) -> R:
        """What `build` makes of the set, which is kept with it."""
        found: R = self._indexes[build] if build in self._indexes else self._indexes.setdefault(build, build(self))
        return found

    def with_objects(self, objects: Collection[T]) -> "ObjectSet[T]":
        """The set with these objects, which replace those of the same names."""
        if not objects:
            return self
        added = {(each.namespace, each.name): each for each in objects}
        kept = (each for each in self._items if (each.namespace, each.name) not in added)
        return ObjectSet((*kept, *added.values()), self.problem)

    @cached_property
    def _by_namespace(self) -> Mapping[str, Mapping[str, T]]:
        index: dict[str, dict[str, T]] = {}
        for each in self._items:
            index.setdefault(each.namespace, {})[each.name] = each
        return index

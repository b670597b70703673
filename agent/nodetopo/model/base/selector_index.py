"""Finds which of thousands of selectors match a set of labels, without trying each."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from nodetopo.model.base.selectors import Selector

T = TypeVar("T")


class SelectorIndex(Generic[T]):
    """Each selector is filed under the values of its first `In` requirement, such as a host name."""

    def __init__(self, entries: Iterable[tuple[Selector, T]]) -> None:
        self._filed: dict[str, dict[str, list[tuple[Selector, T]]]] = {}
        self._others: list[tuple[Selector, T]] = []
        for selector, item in entries:
            if first := next((each for each in selector.requirements if each.operator == "In"), None):
                for value in set(first.values or ()):
                    self._filed.setdefault(first.key, {}).setdefault(value, []).append((selector, item))
            else:
                self._others.append((selector, item))

    def matching(self, labels: Mapping[str, str]) -> list[T]:
        candidates = self._others.copy()
        for key, by_value in self._filed.items():
            if key in labels:
                candidates += by_value.get(labels[key], ())
        return [item for selector, item in candidates if selector.matches(labels)]

"""The base of immutable values, which read and write JSON with Kubernetes' camelCase names."""

from typing import Self, cast
from weakref import WeakValueDictionary

import msgspec


class Value(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Values never form cycles, so the garbage collector need not track them. Nobody changes a dict inside one."""


class StrictValue(Value, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a manifest in which a misspelt field would silently change the answer."""


class SharedValue(Value, frozen=True, weakref=True, gc=True):
    """A value that thousands of objects have in common."""

    def shared(self) -> Self:
        """The one copy of this value. It is freed with its last user."""
        return cast(Self, _COPIES.setdefault((type(self), *msgspec.structs.astuple(self)), self))


_COPIES = WeakValueDictionary[tuple[object, ...], SharedValue]()

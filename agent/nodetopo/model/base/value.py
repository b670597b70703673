"""The base of immutable values, which read and write JSON with Kubernetes' camelCase names."""

import msgspec


class Value(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Values never form cycles, so the garbage collector need not track them. Nobody changes a dict inside one."""

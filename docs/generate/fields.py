"""The JSON documents' fields. A field's meaning is the comment on its line."""

import inspect
import re
import typing
from collections.abc import Iterator

import msgspec

from docs.generate.markdown import sentence

_OBVIOUS = {"name", "namespace", "node", "pod", "container", "uid", "kind", "driver", "pool", "resource"}


def structs(kind: object) -> Iterator[type]:
    """The struct types in a type, at any depth, each before those inside it. Some come more than once."""
    if hasattr(typing.get_origin(kind) or kind, "__struct_fields__"):
        yield typing.cast(type, kind)
        for field in msgspec.structs.fields(typing.cast(type, kind)):
            yield from structs(field.type)
    else:
        for each in typing.get_args(kind):
            yield from structs(each)


def meanings(kind: type) -> dict[str, str]:
    """By JSON name. Raises ValueError for a field that needs a comment and has none."""
    comments: dict[str, str] = {}
    for base in reversed((typing.get_origin(kind) or kind).__mro__):
        if base.__module__.startswith("nodetopo."):
            comments |= dict(re.findall(r"(?m)^    (\w+): .*?  # (.+)$", inspect.getsource(base)))
    fields = msgspec.structs.fields(kind)
    if missing := [each.name for each in fields if each.name not in comments and each.name not in _OBVIOUS]:
        raise ValueError(f"{kind.__name__} has no comment on {', '.join(missing)}")
    return {each.encode_name: _for_json(comments.get(each.name, "")) for each in fields}


def _for_json(comment: str) -> str:
    def camel(found: re.Match[str]) -> str:
        return re.sub(r"_(\w)", lambda letter: letter[1].upper(), found[0])

    return comment and sentence(re.sub(r"`\w+`", camel, re.sub(r"\bNone\b", "null", comment)))

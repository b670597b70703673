"""A kubeconfig file, and its named clusters, contexts and users."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from nodetopo.model.base.errors import InputError, quoted

Fields = dict[str, Any]


class Entry(NamedTuple):
    name: str
    fields: Fields  # without those that are empty, which kubectl takes as absent
    file: Path  # relative paths start beside it


def chosen_context(paths: Iterable[Path], context: str) -> tuple[dict[Path, Fields], str]:
    """The files' contents, and the name of the context to use, which is empty if there is none. Raises InputError."""
    files = {path: read_kubeconfig(path) for path in dict.fromkeys(paths)}
    # For kubectl the first file's current-context counts; the `kubernetes` package would take the last's.
    current = next(filter(None, (content.get("current-context") for content in files.values())), "")
    return files, (context or current) if files else ""


def read_kubeconfig(path: Path) -> Fields:
    try:
        return msgspec.convert(yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}, Fields)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:  # its own text quotes the line, which may hold a secret
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path.name} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None


def find_entry(files: Mapping[Path, Fields], kind: str, name: str) -> Entry | None:
    """The cluster, context or user of this name. As in kubectl, the first file that has one gives all of it."""
    for path, content in files.items():
        for each in msgspec.convert(content.get(f"{kind}s") or [], list[Fields]):
            if each.get("name") == name:
                return Entry(name, without_empty(each.get(kind)), path)
    return None


def required_entry(files: Mapping[Path, Fields], kind: str, name: str) -> Entry:
    if not (entry := find_entry(files, kind, name)):
        raise InputError(f"it has no {kind} {quoted(name, 255)}")
    return entry


def without_empty(fields: object) -> Fields:
    return {key: value for key, value in msgspec.convert(fields or {}, Fields).items() if value}

"""YAML and JSON as people save them, with errors that name the file, the line and the cause."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

from nodetopo.model.base.errors import InputError, quoted, shortened

MAX_BYTES = 1 << 20
MAX_DEPTH = 64

T = TypeVar("T")
Path = tuple[str | int, ...]

_LONGEST_KEY, _LONGEST_CAUSE = 100, 1000  # in an error
_MOST_JSON_VALUES = 200  # in one stream
# Where YAML needs a space, text that was copied from a web page may have U+00A0, which YAML takes for a letter.
_PASTED_SPACE = re.compile(r"^[- ]*+(?:[-\w./]++:)?\xa0", re.MULTILINE)
_NO_BREAK_SPACE = "a no-break space (U+00A0); replace each with a plain space"
_MERGE = "tag:yaml.org,2002:merge"
_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_BaseLoader):  # type: ignore[misc]
    """Reads scalars as Kubernetes does: dates, "=" and 1:30 stay text, and so do keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def construct_number(self, node: yaml.ScalarNode) -> object:
        if ":" in node.value:
            return node.value
        return self.construct_yaml_int(node) if node.tag.endswith("int") else self.construct_yaml_float(node)


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


class DocumentError(InputError):
    """A mistake at a known line, counted from 1."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class SizeLimits(NamedTuple):
    """The most that one file may hold. Values and their text are counted with aliases expanded."""

    mebibytes: int = MAX_BYTES >> 20
    aliases: int = 200
    values: int = 200_000


_USUAL_LIMITS = SizeLimits()


class RepeatedKey(NamedTuple):
    path: Path  # ends in the key
    error: DocumentError


@dataclass(frozen=True)
class Document:
    source: str
    data: Any
    node: yaml.Node
    repeated: tuple[RepeatedKey, ...] = ()

    @property
    def warnings(self) -> list[str]:
        return [f"{key.error}; the last one counts" for key in self.repeated]

    def error(self, path: Path, cause: str) -> DocumentError:
        """An error at the deepest part of `path` that the document has."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == step]):
                line, node = found[-1][0].start_mark.line, found[-1][1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            else:
                break
        return _error(self.source, line, f"{path_text(path)}: {cause}" if path else cause)

    def at(self, path: Path) -> Any:
        data = self.data
        for step in path:
            data = data[step]
        return data

    def convert(self, kind: type[T], path: Path = ()) -> T:
        """The part of the document at `path`, checked against `kind`."""
        try:
            return msgspec.convert(self.at(path), kind)
        except msgspec.ValidationError as error:  # it has no fields: the place is only in its text
            cause, _, where = str(error).partition(" - at `")
            steps = [int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
            if unknown := re.search(r"unknown field `(.*)`", cause):
                steps, cause = [*steps, unknown[1]], "unknown field"
            raise self.error((*path, *steps), cause[:1].lower() + cause[1:]) from None


def path_text(path: Path) -> str:
    """Such as spec.containers[0].name."""
    return "".join(
        f"[{step}]" if isinstance(step, int) else f".{shortened(step, _LONGEST_KEY)}" for step in path
    ).lstrip(".")


def read_documents(
    raw: bytes, source: str, *, last_key_wins: bool = False, limits: SizeLimits = _USUAL_LIMITS
) -> list[Document]:
    """Each document that is not empty. `source` names the input in errors.

    A repeated key often hides a missing `---`, so it is an error. With `last_key_wins` it is among the `warnings`.
    """
    if len(raw) > limits.mebibytes << 20:
        raise InputError(f"{shortened(source)}: larger than the limit of {limits.mebibytes} MiB")
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start)
        raise _error(source, line, f"not {error.encoding.upper()} text; save it as UTF-8") from None
    text = text.replace("\ufeff", "")  # files joined with `cat` keep a byte order mark each
    try:
        parts = _parts(text)
        _check_limits(parts, source, limits)
        documents = [document for part in parts for document in _load(part, source) if document.data is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        if (pasted := _PASTED_SPACE.search(text)) and (first := text.count("\n", 0, pasted.end())) <= line:
            raise _error(source, first, _NO_BREAK_SPACE) from None
        raise _error(source, line, _syntax_cause(error, "".join(text.split("\n")[line : line + 1]))) from None
    except yaml.reader.ReaderError as error:
        line = text[: max(text.find(chr(max(error.character, 0))), 0)].count("\n")
        raise _error(source, line, f"not text: {error.reason}") from None
    if not last_key_wins and (repeated := [key for document in documents for key in document.repeated]):
        raise repeated[0].error
    return documents


def _error(source: str, line: int, cause: str) -> DocumentError:
    return DocumentError(f"{shortened(source)}:{line + 1}: {shortened(cause, _LONGEST_CAUSE)}", line + 1)


def _syntax_cause(error: yaml.MarkedYAMLError, line: str) -> str:
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indented with a tab; YAML needs spaces"
    if line.lstrip().startswith("```"):
        return "not valid YAML or JSON: remove the Markdown fence"
    if line.lstrip().startswith("*:"):
        return 'not valid YAML: write the key * in quotes, as "*"'
    if "{{" in line:
        return "an unrendered template; render it first, as with `helm template`"
    return f"not valid YAML or JSON: {' '.join(filter(None, (error.problem, error.context)))}"


def _parts(text: str) -> list[str]:
    """Make JSON palatable to the YAML parser, keeping line numbers: one part for each value of a stream."""
    parts: list[str] = []
    start, decoder, blank = 0, json.JSONDecoder(), re.compile(r"\s*")
    try:
        while (start := blank.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            if text[start] not in "{[" or len(parts) >= _MOST_JSON_VALUES:
                return [text]
            end = decoder.raw_decode(text, start)[1]
            value = re.sub(r"\\\\|\\ud[89ab]..\\ud[c-f]..", _join_surrogates, text[start:end], flags=re.IGNORECASE)
            parts.append("\n" * text.count("\n", 0, start) + value.replace("\t", " "))
            start = end
    except (ValueError, RecursionError):
        return [text]
    return parts


def _join_surrogates(match: re.Match[str]) -> str:
    return match[0] if match[0] == "\\\\" else str(json.loads(f'"{match[0]}"'))


def _load(text: str, source: str) -> Iterator[Document]:
    loader = _Loader(text)
    while loader.check_node():
        node = loader.get_node()
        repeated = tuple(_repeated_keys(node, (), source, set()))
        try:
            yield Document(source, loader.construct_document(node), node, repeated)
        except (ValueError, LookupError, TypeError) as error:  # a scalar that does not suit its tag
            raise _error(source, node.start_mark.line, f"a value cannot be read: {quoted(str(error))}") from None


@dataclass
class _Extent:
    """How much a value holds, with its aliases expanded."""

    values: int = 0
    characters: int = 0
    height: int = 0


def _check_limits(parts: list[str], source: str, limits: SizeLimits) -> None:
    """Walk the parser's events, which takes no recursion and expands no alias."""
    opened: list[tuple[str | None, _Extent]] = []  # each with the counts before it, and its height so far
    anchored: dict[str | None, _Extent] = {}
    aliases = values = characters = 0
    for event in (event for part in parts for event in yaml.parse(part, _Loader)):
        line = event.start_mark.line if event.start_mark else 0
        values, height = values + 1, 0
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and "\xa0" in event.value and _PASTED_SPACE.match(event.value):
                raise _error(source, line, _NO_BREAK_SPACE)
            characters += len(event.value)
            if event.anchor:
                anchored[event.anchor] = _Extent(characters=len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, _Extent(values, characters)))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            height = start.height + 1
            anchored[anchor] = _Extent(values - start.values, characters - start.characters, height)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _error(source, line, "an alias refers to its own parent")
            named = anchored.get(event.anchor, _Extent())
            values, characters, height = values + named.values, characters + named.characters, named.height
            aliases += 1
        if height and opened:
            opened[-1][1].height = max(opened[-1][1].height, height)
        if len(opened) + height > MAX_DEPTH:
            raise _error(source, line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if aliases > limits.aliases:
            raise _error(source, line, f"more than the limit of {limits.aliases} aliases")
        if values > limits.values:
            raise _error(source, line, f"more than the limit of {limits.values} values, with aliases expanded")
        if characters > limits.mebibytes << 20:
            raise _error(source, line, f"larger than the limit of {limits.mebibytes} MiB, with aliases expanded")


def _repeated_keys(node: yaml.Node, path: Path, source: str, visited: set[yaml.Node]) -> Iterator[RepeatedKey]:
    """The parser lets the last one win silently. What an alias names again is visited once."""
    if isinstance(node, yaml.ScalarNode) or node in visited:
        return
    visited.add(node)
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _repeated_keys(item, (*path, index), source, visited)
        return
    seen = set()
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error(source, key.start_mark.line, "a key is not text; is this an unrendered template?")
        if key.value in seen and key.tag != _MERGE:
            error = _error(source, key.start_mark.line, f"the key {quoted(key.value)} appears twice")
            yield RepeatedKey((*path, key.value), error)
        seen.add(key.value)
        yield from _repeated_keys(value, (*path, key.value), source, visited)

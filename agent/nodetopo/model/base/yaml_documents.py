"""YAML and JSON as people save them, with errors that name the file, the line and the cause."""

import codecs
import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import yaml

from nodetopo.model.base.errors import InputError, printable, quoted

MAX_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_ALIASES = 200
MAX_VALUES = 200_000  # with aliases expanded

T = TypeVar("T")
Path = tuple[str | int, ...]

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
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


@dataclass(frozen=True)
class Document:
    source: str
    data: Any
    node: yaml.Node

    def error(self, path: Path, cause: str) -> InputError:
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
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return _error(self.source, line, f"{where}: {cause}" if where else cause)

    def convert(self, kind: type[T], path: Path = ()) -> T:
        """The part of the document at `path`, checked against `kind`."""
        data = self.data
        for step in path:
            data = data[step]
        try:
            return msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `")
            steps = [int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
            if unknown := re.search(r"unknown field `(.*)`", cause):
                steps, cause = [*steps, unknown[1]], "unknown field"
            raise self.error((*path, *steps), cause[:1].lower() + cause[1:]) from None


def read_documents(raw: bytes, source: str) -> list[Document]:
    """Each document that is not empty. `source` names the input in errors."""
    if len(raw) > MAX_BYTES:
        raise InputError(f"{printable(source)}: larger than the limit of {MAX_BYTES >> 20} MiB")
    text = _decode(raw, source)
    try:
        return [document for part in _parts(text) for document in _load(part, source) if document.data is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        raise _error(source, line, _syntax_cause(error, "".join(text.split("\n")[line : line + 1]))) from None
    except yaml.reader.ReaderError as error:
        line = text[: max(text.find(chr(max(error.character, 0))), 0)].count("\n")
        raise _error(source, line, f"not text: {error.reason}") from None


def _error(source: str, line: int, cause: str) -> InputError:
    return InputError(printable(f"{source}:{line + 1}: {cause}"))


def _syntax_cause(error: yaml.MarkedYAMLError, line: str) -> str:
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indented with a tab; YAML needs spaces"
    if "nesting depth" in str(error.problem):  # the scanner reads ahead, so its own limit may come before ours
        return _TOO_DEEP
    if line.lstrip().startswith("```"):
        return "not valid YAML or JSON: remove the Markdown fence"
    if line.lstrip().startswith("*:"):
        return 'not valid YAML: write the key * in quotes, as "*"'
    if "{{" in line:
        return "an unrendered template; render it first, as with `helm template`"
    return f"not valid YAML or JSON: {' '.join(filter(None, (error.problem, error.context)))}"


def _decode(raw: bytes, source: str) -> str:
    encoding = next((name for bom, name in _BOMS if raw.startswith(bom)), "utf-8")
    if encoding == "utf-8" and b"\0" in raw[:2]:
        encoding = "utf-16-le" if raw[0] else "utf-16-be"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n")
        raise _error(source, line, f"not {encoding.upper()} text; save it as UTF-8") from None
    # Files joined with `cat` keep a byte order mark each.
    return re.sub("(?m)^\ufeff+", "", text.replace("\r\n", "\n").replace("\r", "\n"))


def _parts(text: str) -> list[str]:
    """Make JSON palatable to the YAML parser, keeping line numbers: one part for each value of a stream."""
    parts: list[str] = []
    start, decoder, blank = 0, json.JSONDecoder(), re.compile(r"\s*")
    try:
        while (start := blank.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            if text[start] not in "{[" or len(parts) >= MAX_ALIASES:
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


def _load(text: str, source: str) -> list[Document]:
    _check_limits(text, source)
    loader, documents = _Loader(text), []
    while loader.check_node():
        node = loader.get_node()
        _check_keys(node, source)
        try:
            documents.append(Document(source, loader.construct_document(node), node))
        except (ValueError, LookupError, TypeError) as error:  # a scalar that does not suit its tag
            raise _error(source, node.start_mark.line, f"a value cannot be read: {quoted(str(error))}") from None
    return documents


def _check_limits(text: str, source: str) -> None:
    """Walk the parser's events, which takes no recursion and expands no alias."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    aliases = values = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line if event.start_mark else 0
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _error(source, line, "an alias refers to its own parent")
            aliases += 1
            values += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise _error(source, line, _TOO_DEEP)
        if aliases > MAX_ALIASES:
            raise _error(source, line, f"more than the limit of {MAX_ALIASES} aliases")
        if values > MAX_VALUES:
            raise _error(source, line, f"more than the limit of {MAX_VALUES} values, with aliases expanded")


def _check_keys(root: yaml.Node, source: str) -> None:
    """YAML parsers let a repeated key win silently, which hides a missing `---`."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _error(source, key.start_mark.line, "a key is not text; is this an unrendered template?")
                if key.value in seen and key.tag != _MERGE:
                    raise _error(source, key.start_mark.line, f"the key {quoted(key.value)} appears twice")
                seen.add(key.value)
                waiting.append(value)

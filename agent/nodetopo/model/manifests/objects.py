"""The Kubernetes objects in a manifest, of whatever kind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document, Path

_TEXT_FIELDS = (
    "nodeSelector",
    "labels",
    "matchLabels",
    "name",
    "claimName",
    "namespace",
    "namespaces",
    "value",
    "values",
)
_LONGEST_NAME = 253


class ObjectNames(Value, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""


class _Typed(Value, frozen=True):
    api_version: str = ""
    kind: str = ""


class _Named(Value, frozen=True):
    metadata: ObjectNames = ObjectNames()


@dataclass(frozen=True)
class ManifestObject:
    document: Document
    path: Path
    api_version: str
    kind: str

    @property
    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = self.document.at(self.path)
        return data

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def is_built_in(self) -> bool:
        """Whether it is of one of Kubernetes' oldest groups. A custom resource's group has a dot."""
        return bool(self.api_version) and "." not in self.group

    def names(self) -> tuple[str, str]:
        """The object's namespace and name, either of which may be empty."""
        metadata = self.document.convert(_Named, self.path).metadata
        names = metadata.namespace, metadata.name or metadata.generate_name
        if max(map(len, (self.kind, *names))) > _LONGEST_NAME:
            raise self.document.error(self.path, f"its kind, name or namespace is over {_LONGEST_NAME} characters")
        return names


def objects_in(documents: Iterable[Document]) -> Iterator[ManifestObject]:
    """Lists are opened."""
    for written in documents:
        document = replace(written, data=_plain(written.data))
        yield from _objects(document, (), document.data, _Typed())


def _plain(data: Any, text: bool = False) -> Any:
    """Without nulls, which mean absent, and with unquoted numbers and booleans as text where text is meant."""
    if isinstance(data, dict):
        return {key: _plain(value, text or key in _TEXT_FIELDS) for key, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_plain(each, text) for each in data]
    if text and isinstance(data, int | float):
        return str(data).lower()
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _objects(document: Document, path: Path, data: Any, implied: _Typed) -> Iterator[ManifestObject]:
    """The items of a PodList and the like need not state their kind."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _objects(document, (*path, index), item, implied)
        return
    if not isinstance(data, dict):
        raise document.error(path, "not a Kubernetes object, which has apiVersion, kind and spec")
    if data.keys() <= {"Pulled", "Digest"}:  # empty, or what Helm prints before a chart from a registry
        return
    stated = document.convert(_Typed, path)
    found = stated if stated.kind else implied
    if not found.kind:
        raise document.error(path, "not a Kubernetes object: it has no kind")
    if found.kind.endswith("List") and isinstance(data.get("items"), list):
        item_type = _Typed(found.api_version, found.kind.removesuffix("List"))
        yield from _objects(document, (*path, "items"), data["items"], item_type)
    else:
        yield ManifestObject(document, path, found.api_version, found.kind)

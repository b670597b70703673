"""Named groups of nodes, from a file or from Cyclops' NodeGroup objects."""

from collections.abc import Iterator
from typing import Any

from nodetopo.model.base.errors import InputError, printable, quoted
from nodetopo.model.base.selectors import LabelSelector, Selector, parse_selector
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Document, Path, read_documents
from nodetopo.model.objects.meta import Meta


class NodeGroup(Value, frozen=True):
    name: str
    selector: Selector


class _Spec(Value, frozen=True):
    node_selector: LabelSelector


class NodeGroupJson(Value, frozen=True):
    metadata: Meta
    spec: _Spec


def to_group(group: NodeGroupJson) -> NodeGroup:
    return NodeGroup(group.metadata.name, group.spec.node_selector.selector())


def read_groups(raw: bytes, source: str) -> tuple[NodeGroup, ...]:
    """Each document maps names to selectors, lists entries with a name and a selector, or holds NodeGroups."""
    groups: dict[str, NodeGroup] = {}
    for document in read_documents(raw, source):
        for path, group in _groups(document, (), document.data):
            if not (group.name and group.name.isprintable()):
                raise document.error(path, "a group needs a name, without control characters")
            if groups.setdefault(group.name, group) is not group:
                raise document.error(path, f"the group {quoted(group.name)} appears twice")
    if not groups:
        raise InputError(f"{printable(source)}: no node groups; write lines such as `gpu: pool=gpu`")
    return tuple(groups.values())


def _groups(document: Document, path: Path, data: Any) -> Iterator[tuple[Path, NodeGroup]]:
    if isinstance(data, list):
        for index, entry in enumerate(data):
            yield (*path, index), _entry(document, (*path, index), entry)
    elif not isinstance(data, dict):
        raise document.error(path, "expected names with label selectors, such as `gpu: pool=gpu`, or NodeGroup objects")
    elif key := next((key for key in ("items", "nodeGroups", "groups") if isinstance(data.get(key), list)), None):
        if key != "items" and len(data) > 1:
            raise document.error((*path, key), "nothing may stand beside this list")
        yield from _groups(document, (*path, key), data[key])
    elif "apiVersion" in data:
        yield path, _entry(document, path, data)
    else:
        for name, selector in data.items():
            yield (*path, name), NodeGroup(name, _selector(document, (*path, name), selector))


def _entry(document: Document, path: Path, entry: Any) -> NodeGroup:
    fields = entry if isinstance(entry, dict) else {}
    if "apiVersion" in fields or "metadata" in fields:
        if fields.get("kind", "NodeGroup") != "NodeGroup":
            raise document.error((*path, "kind"), f"expected NodeGroup, got {quoted(fields['kind'])}")
        return to_group(document.convert(NodeGroupJson, path))
    key = "selector" if "selector" in fields else "nodeSelector"
    if fields.keys() != {"name", key}:
        raise document.error(path, "expected a name and a nodeSelector, and nothing else")
    return NodeGroup(document.convert(str, (*path, "name")), _selector(document, (*path, key), fields[key]))


def _selector(document: Document, path: Path, value: object) -> Selector:
    """A group's selector, given as text, as a LabelSelector, or as the plain labels of a pod's nodeSelector."""
    if not isinstance(value, str | dict):
        raise document.error(path, "expected a selector such as `pool=gpu`, or matchLabels and matchExpressions")
    if isinstance(value, dict) and any(isinstance(each, dict | list | None) for each in value.values()):
        return document.convert(LabelSelector, path).selector()
    labels = document.convert(dict[str, str], path) if isinstance(value, dict) else {}
    if misused := labels.keys() & {"matchLabels", "matchExpressions", "selector", "nodeSelector"}:
        raise document.error((*path, min(misused)), "write a selector's text straight after the group's name")
    try:
        return parse_selector(value) if isinstance(value, str) else LabelSelector(labels).selector()
    except InputError as error:
        raise document.error(path, str(error)) from None

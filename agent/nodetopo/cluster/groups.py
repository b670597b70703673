"""Named groups of nodes, from a file or from Cyclops' NodeGroup objects."""

from nodetopo.model.documents import Document, Path, read_documents
from nodetopo.model.errors import InputError, printable, quoted
from nodetopo.model.meta import Meta
from nodetopo.model.selectors import LabelSelector, Selector, parse_selector
from nodetopo.model.value import Value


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
    """Each document maps names to selectors, or is a NodeGroup or a List of them."""
    groups: dict[str, NodeGroup] = {}
    for document in read_documents(raw, source):
        for path, group in _groups(document):
            if not group.name:
                raise document.error(path, "a group needs a name")
            if groups.setdefault(group.name, group) is not group:
                raise document.error(path, f"the group {quoted(group.name)} appears twice")
    if not groups:
        raise InputError(f"{printable(source)}: no node groups; write lines such as `gpu: pool=gpu`")
    return tuple(groups.values())


def _groups(document: Document) -> list[tuple[Path, NodeGroup]]:
    data = document.data
    if not isinstance(data, dict):
        raise document.error((), "expected names with label selectors, such as `gpu: pool=gpu`, or NodeGroup objects")
    if "apiVersion" not in data:
        return [((name,), NodeGroup(name, _selector(document, name))) for name in data]
    paths: list[Path] = [()]
    if data.get("kind") in ("List", "NodeGroupList") and isinstance(data.get("items"), list):
        paths = [("items", index) for index in range(len(data["items"]))]
    elif data.get("kind") != "NodeGroup":
        raise document.error(("kind",), f"expected NodeGroup, got {quoted(data.get('kind'))}")
    return [(path, to_group(document.convert(NodeGroupJson, path))) for path in paths]


def _selector(document: Document, name: str) -> Selector:
    text = document.data[name]
    if isinstance(text, dict):
        return document.convert(LabelSelector, (name,)).selector()
    if not isinstance(text, str):
        raise document.error((name,), "expected a selector such as `pool=gpu`, or matchLabels and matchExpressions")
    try:
        return parse_selector(text)
    except InputError as error:
        raise document.error((name,), str(error)) from None

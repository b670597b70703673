"""nfd-topology-updater's configuration file."""

from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import read_documents


class _Config(Value, frozen=True, forbid_unknown_fields=True):
    exclude_list: dict[str, list[str] | None] | None = None


def excluded_resources(raw: bytes, source: str, node: str) -> frozenset[str]:
    """The resources that `excludeList` names under the node's name or under `*`."""
    excluded: set[str] = set()
    for document in read_documents(raw, source):
        by_node = document.convert(_Config).exclude_list or {}
        excluded.update(by_node.get(node) or (), by_node.get("*") or ())
    return frozenset(excluded)

"""What the files given to the simulator describe: nodes, and KWOK's usage objects."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import yaml

from nodetopo.model.base.errors import quoted
from nodetopo.model.base.yaml_documents import Document
from nodetopo.model.machines.machine import Machine
from nodetopo.model.machines.node_file import read_machines
from nodetopo.simulate.usage.rules import API_VERSION, KINDS, UsageJson, read_usage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scenario:
    machines: dict[str, Machine]
    usages: tuple[UsageJson, ...]


def read_scenario(documents: Iterable[Document]) -> Scenario:
    machines: dict[str, Machine] = {}
    usages: dict[tuple[str, str], UsageJson] = {}
    for document in _without_lists(documents):
        fields = document.data if isinstance(document.data, dict) else {}
        kind = fields.get("kind")
        if "nodes" in fields:
            machines = read_machines(document, machines)
        elif fields.get("apiVersion") != API_VERSION:
            raise document.error((), f"expected `nodes:`, or a {' or '.join(KINDS)} of {API_VERSION}")
        elif kind in KINDS:
            usage = read_usage(document)
            if usages.setdefault((usage.metadata.namespace, usage.metadata.name), usage) is not usage:
                raise document.error(("metadata", "name"), f"there is already a {kind} of this name")
        else:  # KWOK's bundles hold a Metric or a Stage beside the usage
            log.warning("%s", document.error(("kind",), f"{quoted(kind)} is ignored"))
    return Scenario(machines, tuple(usages.values()))


def _without_lists(documents: Iterable[Document]) -> Iterator[Document]:
    """`kubectl get -o yaml` wraps its objects in a List."""
    for document in documents:
        items = document.data.get("items") if isinstance(document.data, dict) else None
        node = next((value for key, value in document.node.value if key.value == "items"), None) if items else None
        if isinstance(node, yaml.SequenceNode):
            yield from (Document(document.source, *item) for item in zip(items or (), node.value, strict=True))
        else:
            yield document

"""The reference of the chart's values. A value's meaning is the comment on its line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from docs.generate.markdown import page, sentence, table

_VALUES = Path(__file__).resolve().parents[2] / "deploy/helm/nodetopo/values.yaml"
_AS_IN_A_POD = {
    *("affinity", "nodeSelector", "priorityClassName", "replicas", "resources", "tolerations"),
    *("podAnnotations", "podLabels"),
}


def reference() -> str:
    text = _VALUES.read_text()
    rows = _rows(yaml.compose(text), yaml.safe_load(text), text.splitlines(), "")
    introduction = (
        "The chart refuses a key that is not listed here. [Install](../tasks/install.md) says how to use them."
    )
    return page("Chart values", introduction, table(("Value", "Default", "Meaning"), rows))


def _rows(mapping: yaml.Node, values: dict[str, Any], lines: list[str], prefix: str) -> Iterator[tuple[str, str, str]]:
    for key, node in mapping.value:
        name, value = prefix + key.value, values[key.value]
        comment = lines[key.start_mark.line].partition(" # ")[2]
        if isinstance(node, yaml.MappingNode) and not node.flow_style and key.value not in _AS_IN_A_POD:
            yield from _rows(node, value, lines, f"{name}.")
        elif comment or key.value in _AS_IN_A_POD:
            yield f"`{name}`", f"`{json.dumps(value)}`", sentence(comment or "as in the workload's manifest")
        else:
            raise ValueError(f"{name} has no comment")

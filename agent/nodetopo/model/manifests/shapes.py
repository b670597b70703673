"""Finding pod specs, and requests for resources outside them, in an object whose kind is not known."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from nodetopo.model.base.quantity import CPU, is_extended, is_memory
from nodetopo.model.base.yaml_documents import Path

_PATTERN = re.compile(r"[*?|({]")  # a policy's rule about containers has their shape, but wildcards or anchors
_AMOUNT = re.compile(r"[\d.]+[A-Za-z]{0,2}")
_MACHINE_COUNTS = ("cores", "cpus", "guest")
_DEVICE_FIELDS = ("gpu", "gpus", "hostDevices")


class Shape(NamedTuple):
    path: Path
    is_pod_spec: bool  # else it asks for resources
    has_devices: bool = False


def shapes_in(data: Any, path: Path) -> Iterator[Shape]:
    """What looks like a pod spec or a request, in the order of the file. `path` leads to `data`."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from shapes_in(item, (*path, index))
    elif isinstance(data, dict):
        if _is_pod_spec(data, path):
            yield Shape(path, True)
            return
        for key, value in data.items():
            if asked := _asked(key, value):
                yield Shape((*path, key), False, key in _DEVICE_FIELDS or any(map(is_extended, asked)))
            elif key not in ("metadata", "status"):
                yield from shapes_in(value, (*path, key))


def _is_pod_spec(data: dict[str, Any], path: Path) -> bool:
    containers = data.get("containers")
    if not (isinstance(containers, list) and containers and all(map(_is_container, containers))):
        return False
    # Outside a template, `resources` are for a container that the operator adds, and these containers only join it.
    in_template = len(path) > 1 and path[-1] == "spec" and isinstance(path[-2], str)
    return in_template or not _asked("resources", data.get("resources"))


def _is_container(data: Any) -> bool:
    if not (isinstance(data, dict) and data.keys() & {"name", "image", "resources"}):
        return False
    return not any(_PATTERN.search(str(text)) for text in (data.get("name", ""), *data))


def _asked(key: str, value: Any) -> list[str]:
    """The names of what a field asks for: as a container's `resources` do, or as a virtual machine does."""
    if isinstance(value, dict) and "resources" in key.lower():
        lists = [value.get("requests"), value.get("limits"), value if key == "resources" else None]
        amounts = [pair for each in lists if isinstance(each, dict) for pair in each.items()]
        return [name for name, amount in amounts if _is_compute(name) and _is_amount(amount)]
    counted = key in _MACHINE_COUNTS + _DEVICE_FIELDS and _is_amount(value)
    named = (key in _DEVICE_FIELDS and isinstance(value, list)) or key == "instancetype"
    return [key] if counted or (named and value) else []


def _is_compute(name: str) -> bool:
    return name in (CPU, *_DEVICE_FIELDS) or is_memory(name) or is_extended(name)


def _is_amount(value: Any) -> bool:
    return isinstance(value, str | int | float) and bool(_AMOUNT.fullmatch(str(value)))

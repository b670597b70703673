"""Reads a role's name and replica count from the path between an object and one of its pod specs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec

from nodetopo.model.base.yaml_documents import Path
from nodetopo.model.manifests.objects import ManifestObject

_MOST_PODS = 2**31 - 1
_Count: Any = Annotated[int, msgspec.Meta(ge=0, le=_MOST_PODS)]
_COUNT_FIELDS = ("replicas", "minReplicas", "parallelism", "completions", "numOfHosts")
# Taken off the end of a field's name: headGroupSpec is the head's, and jobTemplate tells nothing.
_FILLER = re.compile(r"(?:^(?:job|pod|spec|template)s?)?(?:(?:Group|Job|Pod|Replica|Spec|Template)s?)*$")
_LONGEST_LABEL = 63


def holders(found: ManifestObject, spec: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each mapping from the object down to the pod's spec, both included."""
    for depth in range(len(found.path), len(spec) + 1):
        if isinstance(data := found.document.at(spec[:depth]), dict):
            yield spec[:depth], data


def role_names(found: ManifestObject, specs: Sequence[Path]) -> list[str]:
    """The innermost meaningful name on each path. Outer names are prefixed where it is not unique."""
    labels = [list(_labels(found, spec)) for spec in specs]
    innermost = Counter(each[-1] for each in labels if each)
    names = ["/".join(each if each and innermost[each[-1]] > 1 else each[-1:]) for each in labels]
    return [f"{name}#{names[:at].count(name) + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def replica_count(found: ManifestObject, spec: Path) -> int:
    """Counts along the path multiply: 3 jobs that each run 4 pods are 12."""
    pods = 1
    for path, data in holders(found, spec):
        given = {
            field: found.document.convert(_Count, (*path, field))
            for field in _COUNT_FIELDS
            if field in data and (found.is_built_in or not isinstance(data[field], dict))
        }
        if given.keys() & {"replicas", "minReplicas"}:
            pods *= max(given.get("replicas", 0), given.get("minReplicas", 0))
        else:
            pods *= min(given.get("parallelism", 1), given.get("completions", _MOST_PODS))
        pods *= given.get("numOfHosts", 1)
        if spec[len(path) : len(path) + 1] == ("workerTemplate",):  # a group's size includes its leader
            size = found.document.convert(_Count, (*path, "size")) if "size" in data else 1
            pods *= max(size - ("leaderTemplate" in data), 0)
    return min(pods, _MOST_PODS)


def _labels(found: ManifestObject, spec: Path) -> Iterator[str]:
    for depth in range(len(found.path), len(spec)):
        step = spec[depth]
        label = _FILLER.sub("", step[:_LONGEST_LABEL]) if isinstance(step, str) else ""
        if isinstance(step, int) and isinstance(item := found.document.at(spec[: depth + 1]), dict):
            label = _own_name(item) or _own_name(item.get("metadata"))
        if label:
            yield label[:_LONGEST_LABEL]


def _own_name(item: Any) -> str:
    names = (item.get(key) for key in ("name", "groupName", "role")) if isinstance(item, dict) else ()
    return next((name for name in names if isinstance(name, str)), "")

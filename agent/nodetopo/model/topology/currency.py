"""Whether topology objects describe the pods that are on their nodes now."""

from typing import Literal

from nodetopo.model.base.value import Value

TopologyState = Literal["current", "stale", "missing"]


class TopologyCounts(Value, frozen=True):
    current: int  # the object describes the node's pods
    stale: int  # it has not done so for `--topology-grace`
    missing: int  # the node has no object


class Difference(Value, frozen=True):
    """The pods in which a stale fingerprint and the node differ, as namespace/name."""

    missing: list[str]  # on the node, but not in the fingerprint
    extra: list[str]  # in the fingerprint, but no longer on the node

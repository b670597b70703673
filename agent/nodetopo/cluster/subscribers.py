"""How a program hears of changes to the cluster's state."""

from collections.abc import Collection

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.model.objects.nodes import Node


class Subscriber:
    """Override the methods of interest. All but `review` are called on any thread, with the state's lock held."""

    def node_changed(self, name: str, node: Node | None) -> None:
        """A Node was added, changed or deleted, whether or not it matches the node selector."""

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        """None stands for a pod that does not exist."""

    def topology_changed(self, name: str) -> None:
        """A node's topology object was added, changed or deleted."""

    def node_state_changed(self, name: str) -> None:
        """Verdicts on the node may have changed."""

    def review(self, changed: Collection[str]) -> None:
        """Called twice a second without the lock. Pods have come, gone or changed phase on the `changed` nodes."""

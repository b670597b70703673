"""A cache of this node's pods, its Node and its topology object, each kept current by one watch."""

from collections.abc import Callable
from typing import Any

from nodetopo.kube.api import NODES, PODS, TOPOLOGIES, Api
from nodetopo.kube.watch import Store, Watch
from nodetopo.model.objects.nodes import Node, NodeJson, to_node
from nodetopo.model.objects.pod_json import PodJson, to_pod
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.nrt import TopologyJson


class ApiView:
    def __init__(
        self, api: Api, name: str, on_node_or_pods: Callable[[], None], on_topology: Callable[[], None] | None
    ) -> None:
        """Without `on_topology` the object is not watched."""
        self._name = name
        self._pods, self._nodes = Store[Pod](on_node_or_pods), Store[Node](on_node_or_pods)
        self._topologies = Store[TopologyJson](on_topology or on_node_or_pods)
        by_name: dict[str, Any] = {"field_selector": f"metadata.name={name}", "from_cache": True}
        by_node: dict[str, Any] = {"field_selector": f"spec.nodeName={name}", "from_cache": True}
        self._pod_watch = Watch(api, PODS, PodJson, to_pod, self._pods, on_state=on_node_or_pods, **by_node)
        self._node_watch = Watch(api, NODES, NodeJson, to_node, self._nodes, on_state=on_node_or_pods, **by_name)
        self.watches: list[Watch[Any, Any]] = [self._pod_watch, self._node_watch]
        if on_topology:
            self._topology_watch = Watch(
                api, TOPOLOGIES, TopologyJson, lambda each: each, self._topologies, on_state=on_topology, **by_name
            )
            self.watches.append(self._topology_watch)

    def pods(self) -> tuple[Pod, ...] | None:
        """The node's pods; None until the first list."""
        return tuple(self._pods.items.values()) if self._pod_watch.state.synced else None

    def node(self) -> Node | None:
        return self._nodes.first()

    def topology(self) -> TopologyJson | None:
        return self._topologies.first()

    def has_seen(self, topology: TopologyJson) -> bool:
        """Whether the watch has reached this version of the object, or versions cannot be compared."""
        current = self.topology()
        wanted, reached = topology.metadata.resource_version, self._topology_watch.version
        if current and current.metadata.resource_version == wanted:
            return True
        return not (wanted.isdecimal() and reached.isdecimal()) or int(reached) >= int(wanted)

    def problems(self) -> list[str]:
        """Why the view may be out of date."""
        found = [
            watch.state.problem or f"waiting for the list of {watch.kind.plural}"
            for watch in self.watches
            if watch.state.problem or not watch.state.synced
        ]
        if not found and not self.node():
            found.append(f"there is no Node named {self._name}; see --node-name")
        return found

    def forbidden(self) -> list[str]:
        """The problems that come from a missing permission."""
        return [watch.state.problem for watch in self.watches if watch.state.status == 403]

    def reconnect(self) -> None:
        """One silent watch suggests that the others, which take the same path, are silent too."""
        for watch in self.watches:
            watch.reconnect()

"""The simulator's two watches: its own nodes, and the pods that are bound to them."""

from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from nodetopo.kube.api import NODES, PODS, Api
from nodetopo.kube.watch import Watch
from nodetopo.model.machines.machine import RUN
from nodetopo.simulate.objects import SeenNode, SeenPod, Undecoded, see_node, see_pod

T = TypeVar("T")


class ByNode(Generic[T]):
    """A watch's sink that files objects under their node. Each node's mapping is replaced and never changed."""

    def __init__(self, node_of: Callable[[T], str], on_change: Callable[[str], None]) -> None:
        self._node_of, self._on_change = node_of, on_change
        self._filed: dict[str, Mapping[str, T]] = {}
        self._homes: dict[str, str] = {}

    def of(self, node: str) -> Collection[T]:
        return self._filed.get(node, {}).values()

    def replace(self, items: dict[str, T | None]) -> None:
        for uid in self._homes.keys() - items.keys():
            self.update(uid, None)
        for uid, item in items.items():
            self.update(uid, item)

    def update(self, uid: str, item: T | None) -> None:
        if item is not None:
            node = self._homes[uid] = self._node_of(item)
            self._filed[node] = {**self._filed.get(node, {}), uid: item}
        elif node := self._homes.pop(uid, ""):
            self._filed[node] = {key: each for key, each in self._filed[node].items() if key != uid}
        else:
            return
        self._on_change(node)


class ClusterView:
    def __init__(self, api: Api, run: str, names: Collection[str], on_change: Callable[[str], None]) -> None:
        def own_node(wire: Undecoded) -> SeenNode | None:
            return see_node(wire) if wire.metadata.name in names else None

        def own_pod(wire: Undecoded) -> SeenPod | None:
            return see_pod(wire) if wire.node_name in names else None

        self._nodes = ByNode[SeenNode](lambda seen: seen.node.name, on_change)
        self.pods = ByNode[SeenPod](lambda seen: seen.pod.node, on_change)
        self.watches = (
            Watch(api, NODES, Undecoded, own_node, self._nodes, label_selector=f"{RUN}={run}"),
            Watch(api, PODS, Undecoded, own_pod, self.pods, field_selector="spec.nodeName!="),
        )

    def node(self, name: str) -> SeenNode | None:
        """The simulated node; None once it is deleted, even if some other node then takes the name."""
        return next(iter(self._nodes.of(name)), None)

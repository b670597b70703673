"""What is known of the cluster, behind one lock. Watches and the collector feed it; readers take snapshots."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from nodetopo.cluster.agents import discovery
from nodetopo.cluster.agents.reports import AgentStatus
from nodetopo.cluster.catalog_tables import CatalogTables
from nodetopo.cluster.dra import DraIndex
from nodetopo.cluster.node_states import NodeStates
from nodetopo.cluster.object_table import Table
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.cluster.topology import Topology
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot

Named = TypeVar("Named", Node, Topology)


class ClusterState:
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        # Called with a node's name, and with the lock held, when its agent may have news or a new address.
        self.on_news: Callable[[str], None] = lambda _: None
        self.lock = lock = threading.Lock()
        self.nodes = Table[Node](lock, self._node_changed)
        self.pods = Table[PodRecord](lock, self._pod_changed, self._pods_listed)
        self.topologies = Table[Topology](lock, self._topology_changed)
        self.agent_pods = Table[discovery.AgentPod](lock, self._agent_pod_changed)
        self.budgets = Table[DisruptionBudget](lock)
        self.catalog_tables = CatalogTables(lock)
        self.dra = DraIndex(lock, self._devices_changed)
        # By node name, for a subscriber that holds the lock:
        self.all_nodes: dict[str, Node] = {}  # also those that the node selector leaves out
        self.topology_of: dict[str, Topology] = {}
        self.agent_of: dict[str, AgentStatus] = {}
        self._states = NodeStates(settings.node_selector, self.dra, self._state_changed)
        self._subscribers: list[Subscriber] = []
        self._waiting: dict[str, PodRecord] = {}  # by UID, the unfinished pods without a node
        self.nominated: Mapping[str, tuple[PodRecord, ...]] = {}  # by node. It is replaced, and never changed
        self._agent_pods: dict[str, dict[str, discovery.AgentPod]] = {}
        self._unreviewed: set[str] = set()
        self._behind: set[str] = set()  # whose reports lacked something at the last review

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.append(subscriber)

    def snapshot(self) -> ClusterSnapshot:
        """The cluster as it is. It has the same state for each node, and the same index, until they change."""
        with self.lock:
            return self._states.snapshot().with_objects(self._catalog(), self.nominated)

    def catalog(self) -> Catalog:
        with self.lock:
            return self._catalog()

    def node_state(self, name: str) -> NodeState | None:
        with self.lock:
            return self._states.one(name)

    def node_names(self) -> list[str]:
        """The nodes that match the node selector."""
        with self.lock:
            return list(self._states.selected)

    def pods_on(self, node: str) -> list[PodRecord]:
        with self.lock:
            return list(self.bound_pods(node))

    def bound_pods(self, node: str) -> Collection[PodRecord]:
        """`pods_on`, for a subscriber that holds the lock. Finished pods are among them."""
        return self._states.pods_of(node)

    def waiting_pods(self) -> list[PodRecord]:
        with self.lock:
            return list(self._waiting.values())

    def pod(self, uid: str) -> PodRecord | None:
        return self.pods.items.get(uid)

    def pod_named(self, namespace: str, name: str) -> PodRecord | None:
        return next((pod for pod in self.pods.values() if pod.name == name and pod.namespace == namespace), None)

    def known_uid(self, uid: str) -> str:
        """The copy of the string that the pod's record holds, if there is one."""
        pod = self.pod(uid)
        return pod.uid if pod else uid

    def assume(self, pod: Pod, node: str) -> bool:
        """Count a waiting pod as on the node, until the watch shows it bound or gone. False if it is not waiting."""
        with self.lock:
            record = self.pod(pod.uid)
            if record is None or record.node or node not in self._states.selected:
                return False
            self._states.assume(record, node)
            return True

    def forget_assumed(self, uid: str) -> None:
        with self.lock:
            self._states.forget_assumed(uid)

    def tick(self) -> int:
        """How far the pod watch has come, to stamp a report with before asking for it."""
        return self._states.tick

    def is_behind(self, name: str) -> bool:
        """Whether the watch has shown something that the node's report has not."""
        with self.lock:
            return self._states.is_behind(name)

    def touch(self, name: str) -> None:
        """Tell the subscribers that verdicts on the node may have changed, for a reason that is theirs."""
        with self.lock:
            self._state_changed(name)

    def touch_all(self) -> None:
        """`touch` every node, for a caller who holds the lock."""
        for name in self._states.selected:
            self._state_changed(name)

    def has_agent_pod(self, name: str) -> bool:
        return name in self._agent_pods

    def set_watch_problems(self, pods: str, devices: str) -> None:
        """Say why nodes and pods, and why DRA's objects, may not be as they seem. Each is empty if they are."""
        with self.lock:
            self._states.set_watch_problem(pods)
            self.dra.set_problem(devices)

    def set_catalog_problem(self, field: str, problem: str) -> None:
        with self.lock:
            self.catalog_tables.set_problem(field, problem)

    def agent_endpoint(self, name: str) -> discovery.Endpoint | None:
        """Where the node's agent answers. None if there is no such node."""
        settings = self.settings
        with self.lock:
            node, pods = self._states.selected.get(name), list(self._agent_pods.get(name, {}).values())
            certificate = topology.agent_certificate if (topology := self.topology_of.get(name)) else ""
        if node is None:
            return None
        if settings.agent_url:
            return discovery.Endpoint(discovery.template_url(settings.agent_url, node), certificate)
        return discovery.Endpoint(discovery.pod_url(pods, tls=bool(certificate or settings.agent_ca_file)), certificate)

    def set_agent_status(self, name: str, status: AgentStatus | None) -> None:
        with self.lock:
            if name not in self._states.selected:
                return
            if status:
                self.agent_of[name] = status
            else:
                self.agent_of.pop(name, None)
            if status and status.found:
                self._states.set_report(name, *status.current())
            else:
                self._states.lose_agent(name)
            if status and status.report:
                self.dra.set_zones(name, status.report.inventory.dra_zones)

    def review(self) -> None:
        """Have the agents read whose reports are still behind, and let the subscribers do their periodic work."""
        with self.lock:
            changed, self._unreviewed = self._unreviewed, set()
            for name in filter(self._states.is_behind, self._behind):  # though the object's change has had time to tell
                self.on_news(name)
            self._behind = set(filter(self._states.is_behind, changed))
        for subscriber in self._subscribers:
            subscriber.review(changed)

    def _catalog(self) -> Catalog:
        return self.catalog_tables.catalog(self.dra.catalog())

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        self._states.pod_changed(old, new, listing=self.pods.listing)
        if old and self._waiting.pop(old.uid, None) and old.nominated_node:
            self._renominate(old.nominated_node, old.uid, None)
        if new and not (new.node or new.finished):
            self._waiting[new.uid] = new
            if new.nominated_node:
                self._renominate(new.nominated_node, new.uid, new)
        if not (old and new and (old.node, old.phase, old.acknowledged) == (new.node, new.phase, new.acknowledged)):
            for pod in (old, new):
                if pod and pod.node:
                    self._unreviewed.add(pod.node)
        for subscriber in self._subscribers:
            subscriber.pod_changed(old, new)

    def _renominate(self, node: str, uid: str, pod: PodRecord | None) -> None:
        nominated = dict(self.nominated)
        others = tuple(each for each in nominated.pop(node, ()) if each.uid != uid)
        self.nominated = nominated | {node: (*others, pod) if pod else others} if pod or others else nominated
        self._state_changed(node)

    def _pods_listed(self) -> None:
        self._states.forget_history()
        for name in self._states.selected:
            self.on_news(name)

    def _devices_changed(self, name: str) -> None:
        self._states.touch(name)

    def _state_changed(self, name: str) -> None:
        for subscriber in self._subscribers:
            subscriber.node_state_changed(name)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        name = _index(self.all_nodes, old, new)
        self._states.set_node(name, self.all_nodes.get(name))
        if name not in self._states.selected:
            self.agent_of.pop(name, None)
            self.dra.set_zones(name, {})
        for subscriber in self._subscribers:
            subscriber.node_changed(name, self.all_nodes.get(name))
        self.on_news(name)

    def _topology_changed(self, old: Topology | None, new: Topology | None) -> None:
        name = _index(self.topology_of, old, new)
        for subscriber in self._subscribers:
            subscriber.topology_changed(name)
        self.on_news(name)

    def _agent_pod_changed(self, old: discovery.AgentPod | None, new: discovery.AgentPod | None) -> None:
        if old:
            del self._agent_pods[old.node][old.uid]
            if not self._agent_pods[old.node]:
                del self._agent_pods[old.node]
        if new:
            self._agent_pods.setdefault(new.node, {})[new.uid] = new
        for name in {pod.node for pod in (old, new) if pod}:
            self.on_news(name)


def _index(by_name: dict[str, Named], old: Named | None, new: Named | None) -> str:
    """The name that changed. An object's deletion leaves alone a newer one of the same name."""
    if new:
        by_name[new.name] = new
        return new.name
    assert old
    if by_name.get(old.name) is old:
        del by_name[old.name]
    return old.name

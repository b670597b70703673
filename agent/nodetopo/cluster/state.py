"""All that is known of the cluster, behind one lock. Watches and the collector feed it; readers take values."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from nodetopo.cluster.accounts.ledger import Ledger
from nodetopo.cluster.accounts.pod_failures import Rejections, log_restarts
from nodetopo.cluster.accounts.pod_records import PodRecord
from nodetopo.cluster.accounts.quotas import Quota
from nodetopo.cluster.agents import discovery
from nodetopo.cluster.agents.reports import Contact
from nodetopo.cluster.dra import DraIndex
from nodetopo.cluster.node_states import NodeStates
from nodetopo.cluster.object_table import Table
from nodetopo.cluster.rollouts.node_groups import NodeGroup
from nodetopo.cluster.rollouts.revisions import DaemonSet, Revision
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.staleness import Staleness
from nodetopo.cluster.topology import Topology
from nodetopo.cluster.usage.running_totals import UsageTotals
from nodetopo.cluster.usage.samples import Sample
from nodetopo.cluster.view import Summary, View
from nodetopo.model.dra.claims import Catalog
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.topology.currency import TopologyCounts

Named = TypeVar("Named", Node, Topology)


class ClusterState:
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        # Called with a node's name, and with the lock held, when its agent may have news or a new address.
        self.on_news: Callable[[str], None] = lambda _: None
        self._lock = lock = threading.Lock()
        self.nodes = Table[Node](lock, self._node_changed)
        self.pods = Table[PodRecord](lock, self._pod_changed, self._pods_listed)
        self.topologies = Table[Topology](lock, self._topology_changed)
        self.agent_pods = Table[discovery.AgentPod](lock, self._agent_pod_changed)
        self.namespaces = Table[str](lock)
        self.quotas = Table[Quota](lock)
        self.daemon_sets = Table[DaemonSet](lock)
        self.revisions = Table[Revision](lock)
        self.groups = Table[NodeGroup](lock)
        self.budgets = Table[DisruptionBudget](lock)
        self._ledger = Ledger(settings.node_selector)
        self.dra = DraIndex(lock, self._devices_changed)
        self._states = NodeStates(self._ledger, self.dra, self._state_changed)
        self._subscribers: list[Callable[[str], None]] = []
        self._pod_subscribers: list[Callable[[PodRecord | None, PodRecord | None], None]] = []
        self._nominated: dict[str, PodRecord] = {}  # by UID
        self._staleness = Staleness(settings.topology_grace)
        self._usage = UsageTotals()
        self._rejections = Rejections()
        # By node name:
        self._all_nodes: dict[str, Node] = {}
        self._topologies: dict[str, Topology] = {}
        self._agent_pods: dict[str, dict[str, discovery.AgentPod]] = {}
        self._contacts: dict[str, Contact] = {}
        self._unreviewed: set[str] = set()
        self._behind: set[str] = set()  # whose reports lacked something at the last review
        self._reviewing = False  # before that the pods may not be listed yet, and every object would differ

    def summary(self) -> Summary:
        with self._lock:
            now, nodes, published = time.monotonic(), self._ledger.nodes.keys(), self._topologies.keys()
            missing, stale = len(nodes - published), len(nodes & self._staleness.stale_since(now).keys())
            return Summary(
                now=now,
                totals=self._ledger.totals(),
                nodes=len(nodes),
                usage=self._usage.pool(),
                topology=TopologyCounts(len(nodes) - missing - stale, stale, missing),
                orphans=sorted(published - self._all_nodes.keys()),
                kubelet_failures=[gap for each in self._contacts.values() if (gap := each.kubelet_failure)],
            )

    def view(self) -> View:
        with self._lock:
            now, ledger = time.monotonic(), self._ledger
            return View(
                now=now,
                totals=ledger.totals(),
                nodes=ledger.nodes.copy(),
                accounts=ledger.accounts.copy(),
                namespaces=ledger.namespaces.copy(),
                namespace_usage=self._usage.namespaces.copy(),
                topologies=self._topologies.copy(),
                stale_since=self._staleness.stale_since(now),
                matches=self._staleness.matches.copy(),
                contacts=self._contacts.copy(),
                samples=self._usage.samples.copy(),
                devices=self.dra.all_devices(),
            )

    def pods_on(self, node: str) -> list[PodRecord]:
        with self._lock:
            return list(self._ledger.placed.get(node, {}).values())

    def node_states(self) -> Mapping[str, NodeState]:
        """The same mapping for as long as no node changes, and in it the same state for each that has not."""
        with self._lock:
            return self._states.all()

    def node_state(self, name: str) -> NodeState | None:
        with self._lock:
            return self._states.one(name)

    def catalog(self) -> Catalog:
        """What pods' claims refer to: the same value for as long as none of it changes."""
        with self._lock:
            return self.dra.catalog()

    def subscribe(self, on_change: Callable[[str], None]) -> None:
        """Hear the name of each node whose state changes. The call comes on any thread, with the lock held."""
        self._subscribers.append(on_change)

    def subscribe_pods(self, on_change: Callable[[PodRecord | None, PodRecord | None], None]) -> None:
        """Hear each change of a pod, from what it was to what it is, with the lock held."""
        self._pod_subscribers.append(on_change)

    def pod(self, uid: str) -> PodRecord | None:
        return self.pods.items.get(uid)

    def pod_named(self, namespace: str, name: str) -> PodRecord | None:
        return next((pod for pod in self.pods.values() if pod.name == name and pod.namespace == namespace), None)

    def known_uid(self, uid: str) -> str:
        """The copy of the string that the pod's record holds, if there is one."""
        pod = self.pod(uid)
        return pod.uid if pod else uid

    def nominations(self) -> dict[str, tuple[PodRecord, ...]]:
        """The waiting pods for which the scheduler is making room, by node."""
        by_node: dict[str, tuple[PodRecord, ...]] = {}
        with self._lock:
            for pod in self._nominated.values():
                by_node[pod.nominated_node] = (*by_node.get(pod.nominated_node, ()), pod)
        return by_node

    def reserve(self, pod: Pod, node: str) -> bool:
        """Count a waiting pod as on the node, until the watch shows it bound or gone. False if it is not waiting."""
        with self._lock:
            record = self.pod(pod.uid)
            if record is None or record.node or node not in self._ledger.nodes:
                return False
            self._states.reserve(record, node)
            return True

    def unreserve(self, uid: str) -> None:
        with self._lock:
            self._states.unreserve(uid)

    def tick(self) -> int:
        """How far the pod watch has come, to stamp a report with before asking for it."""
        return self._states.tick

    def is_behind(self, name: str) -> bool:
        """Whether the watch has shown something that the node's report has not."""
        with self._lock:
            return self._states.is_behind(name)

    def set_unseen(self, pods: str, devices: str) -> None:
        """Say why nodes and pods, and why DRA's objects, may not be as they seem. Each is empty if they are."""
        with self._lock:
            self._states.set_unseen(pods)
            self.dra.set_problem(devices)

    def rejected(self) -> list[PodRecord]:
        with self._lock:
            return self._rejections.recent(time.time())

    def agent_url(self, name: str) -> str | None:
        """The URL of the node's report: empty where no agent is known, and None where there is no such node."""
        settings = self.settings
        with self._lock:
            node, pods = self._ledger.nodes.get(name), list(self._agent_pods.get(name, {}).values())
        if node is None:
            return None
        if settings.agent_url:
            return discovery.template_url(settings.agent_url, node)
        return discovery.pod_url(pods, tls=bool(settings.agent_ca_file))

    def set_contact(self, name: str, contact: Contact | None) -> None:
        with self._lock:
            if name not in self._ledger.nodes:
                return
            if contact:
                self._contacts[name] = contact
            else:
                self._contacts.pop(name, None)
            if contact and contact.found:
                self._states.set_report(name, *contact.current())
            else:
                self._states.lose_agent(name)
            if contact and contact.report:
                self.dra.set_zones(name, contact.report.inventory.dra_zones)

    def set_sample(self, name: str, sample: Sample) -> None:
        with self._lock:
            if time.monotonic() - sample.taken_at < self.settings.usage_expiry:
                self._keep_sample(name, sample)

    def review(self) -> None:
        """The work that grows with a node's pods, done once for however many events, and the expiry of samples."""
        with self._lock:
            names, self._unreviewed, self._reviewing = self._unreviewed, set(), True
            behind, self._behind = self._behind, set()
            for name in filter(self._states.is_behind, behind):  # though the object's change has had time to tell
                self.on_news(name)
            oldest = time.monotonic() - self.settings.usage_expiry
            for name in [name for name, sample in self._usage.samples.items() if sample.taken_at < oldest]:
                self._keep_sample(name, None)
        for name in names:
            with self._lock:
                self._compare(name)
                self._keep_sample(name, self._usage.samples.get(name))
                topology = self._topologies.get(name)
                object_tells = topology and topology.informer and name not in self._staleness.differs_since
                if self._states.is_behind(name):
                    self._behind.add(name)
                if not (object_tells or self.settings.scheduling_only):
                    self.on_news(name)

    def presume_stale(self) -> None:
        """Take each object to have differed since it was written, as a single list cannot wait out the grace."""
        self.review()
        with self._lock:
            differs_since = self._staleness.differs_since
            for name in differs_since:
                differs_since[name] = time.monotonic() - (time.time() - self._topologies[name].written_at)

    def _keep_sample(self, name: str, sample: Sample | None) -> None:
        node, pods = self._ledger.nodes.get(name), self._ledger.placed.get(name, {}).values()
        self._usage.set(name, sample.only(pods) if node and sample else None, pooled=bool(node and node.ready))

    def _compare(self, name: str) -> None:
        if not (self.settings.namespace or self.settings.scheduling_only):  # --namespace hides most of the pods
            pods = self._ledger.placed.get(name, {}).values()
            self._staleness.compare(name, self._topologies.get(name), pods, time.monotonic())

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        self._ledger.change_pod(old, new)
        self._states.pod_changed(old, new, listing=self.pods.listing)
        if old and old.nominated_node:
            self._nominated.pop(old.uid, None)
        if new and new.nominated_node and not (new.node or new.finished):
            self._nominated[new.uid] = new
        if not (old and new and (old.node, old.phase, old.acknowledged) == (new.node, new.phase, new.acknowledged)):
            for pod in (old, new):
                if pod and pod.node:
                    self._unreviewed.add(pod.node)
        for subscriber in self._pod_subscribers:
            subscriber(old, new)
        if new and new.restarting and not self.settings.scheduling_only:
            log_restarts(old, new)
        if new and new.refusal:
            self._rejections.note(new, time.time())

    def _pods_listed(self) -> None:
        self._states.forget()
        for name in self._ledger.nodes:
            self.on_news(name)

    def _devices_changed(self, name: str) -> None:
        self._states.touch(name)

    def _state_changed(self, name: str) -> None:
        for subscriber in self._subscribers:
            subscriber(name)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        name = _index(self._all_nodes, old, new)
        self._ledger.set_node(name, self._all_nodes.get(name))
        if name not in self._ledger.nodes:
            self._contacts.pop(name, None)
            self.dra.set_zones(name, {})
        self._states.touch(name)
        self._keep_sample(name, self._usage.samples.get(name))
        self.on_news(name)

    def _topology_changed(self, old: Topology | None, new: Topology | None) -> None:
        name = _index(self._topologies, old, new)
        if self._reviewing:
            self._compare(name)  # at once: on a busy node the two may agree only for moments
        else:
            self._unreviewed.add(name)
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

"""All that the aggregator knows, behind one lock. Watches and the collector feed it; readers take a `View`."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from nodetopo.cluster import discovery, freshness
from nodetopo.cluster.answers import TopologyState
from nodetopo.cluster.groups import NodeGroup
from nodetopo.cluster.ledger import Ledger, NamespaceAccount, NodeAccount, Totals
from nodetopo.cluster.quotas import Quota
from nodetopo.cluster.records import PodRecord
from nodetopo.cluster.reports import Contact
from nodetopo.cluster.revisions import DaemonSet, Revision
from nodetopo.cluster.samples import Sample
from nodetopo.cluster.settings import Settings
from nodetopo.cluster.table import Table
from nodetopo.cluster.topology import Topology
from nodetopo.cluster.troubles import Rejections, log_restarts
from nodetopo.model.nodes import Node
from nodetopo.model.value import Value

Named = TypeVar("Named", Node, Topology)


class View(Value, frozen=True):
    """One moment, by node or namespace name. It is its reader's own, so rendering holds up no watch."""

    now: float  # on the monotonic clock
    totals: Totals
    nodes: Mapping[str, Node]
    accounts: Mapping[str, NodeAccount]
    namespaces: Mapping[str, NamespaceAccount]
    topologies: Mapping[str, Topology]
    stale_since: Mapping[str, float]
    orphans: list[str]
    contacts: Mapping[str, Contact]
    samples: Mapping[str, Sample]

    def age(self, since: float) -> float:
        return round(self.now - since, 1)

    def topology_state(self, node: str) -> TopologyState:
        return "missing" if node not in self.topologies else "stale" if node in self.stale_since else "current"


class State:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # Called with a node's name, and with the lock held, when its agent may have news or a new address.
        self.on_news: Callable[[str], None] = lambda _: None
        self._lock = lock = threading.Lock()
        self.nodes = Table[Node](lock, self._node_changed)
        self.pods = Table[PodRecord](lock, self._pod_changed)
        self.topologies = Table[Topology](lock, self._topology_changed)
        self.agent_pods = Table[discovery.AgentPod](lock, self._agent_pod_changed)
        self.quotas = Table[Quota](lock)
        self.daemon_sets = Table[DaemonSet](lock)
        self.revisions = Table[Revision](lock)
        self.groups = Table[NodeGroup](lock)
        self._ledger = Ledger(settings.node_selector)
        self._rejections = Rejections()
        # By node name:
        self._all_nodes: dict[str, Node] = {}
        self._topologies: dict[str, Topology] = {}
        self._agent_pods: dict[str, dict[str, discovery.AgentPod]] = {}
        self._contacts: dict[str, Contact] = {}
        self._samples: dict[str, Sample] = {}
        self._differs_since: dict[str, float] = {}
        self._unreviewed: set[str] = set()

    def view(self) -> View:
        with self._lock:
            now, ledger, grace = time.monotonic(), self._ledger, self.settings.topology_grace
            return View(
                now=now,
                totals=ledger.totals(),
                nodes=ledger.nodes.copy(),
                accounts=ledger.accounts.copy(),
                namespaces=ledger.namespaces.copy(),
                topologies=self._topologies.copy(),
                stale_since={name: since for name, since in self._differs_since.items() if now - since >= grace},
                orphans=[name for name in self._topologies if name not in self._all_nodes],
                contacts=self._contacts.copy(),
                samples=self._samples.copy(),
            )

    def pods_on(self, node: str) -> list[PodRecord]:
        with self._lock:
            return list(self._ledger.placed.get(node, {}).values())

    def rejected(self) -> list[PodRecord]:
        with self._lock:
            return self._rejections.recent(time.time())

    def agent_url(self, name: str) -> str | None:
        """Empty where no agent is known; None where there is no such node."""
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
            if contact and name in self._ledger.nodes:
                self._contacts[name] = contact
            else:
                self._contacts.pop(name, None)

    def set_sample(self, name: str, sample: Sample) -> None:
        with self._lock:
            if name in self._ledger.nodes and time.monotonic() - sample.taken_at < self.settings.usage_expiry:
                self._samples[name] = sample.only(self._ledger.placed.get(name, {}).values())

    def review(self) -> None:
        """The work that grows with a node's pods, done once for however many events, and the expiry of samples."""
        with self._lock:
            names, self._unreviewed = self._unreviewed, set()
            oldest = time.monotonic() - self.settings.usage_expiry
            for name in [name for name, sample in self._samples.items() if sample.taken_at < oldest]:
                del self._samples[name]
        for name in names:
            with self._lock:
                self._compare(name)
                if sample := self._samples.get(name):
                    self._samples[name] = sample.only(self._ledger.placed.get(name, {}).values())
                topology = self._topologies.get(name)
                if not (topology and topology.informer) or name in self._differs_since:  # its object does not tell
                    self.on_news(name)

    def presume_stale(self) -> None:
        """For a single list, which cannot wait out the grace: an object has differed since it was last written."""
        with self._lock:
            for name in self._differs_since:
                self._differs_since[name] = time.monotonic() - (time.time() - self._topologies[name].written_at)

    def _compare(self, name: str) -> None:
        topology, pods = self._topologies.get(name), self._ledger.placed.get(name, {}).values()
        # With --namespace most of the node's pods are out of sight.
        if topology and not self.settings.namespace and not freshness.describes(topology, pods):
            self._differs_since.setdefault(name, time.monotonic())
        else:
            self._differs_since.pop(name, None)

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        self._ledger.change_pod(old, new)
        if not (old and new and (old.node, old.phase, old.acknowledged) == (new.node, new.phase, new.acknowledged)):
            for pod in (old, new):
                if pod and pod.node:
                    self._unreviewed.add(pod.node)
        if new and new.restarting:
            log_restarts(old, new)
        if new and new.refusal:
            self._rejections.note(new, time.time())

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        name = _index(self._all_nodes, old, new)
        self._ledger.set_node(name, self._all_nodes.get(name))
        if name not in self._ledger.nodes:
            self._contacts.pop(name, None)
            self._samples.pop(name, None)
        self.on_news(name)

    def _topology_changed(self, old: Topology | None, new: Topology | None) -> None:
        name = _index(self._topologies, old, new)
        self._compare(name)  # at once: on a busy node the two may agree only for moments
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

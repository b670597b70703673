"""What only the aggregator keeps: accounts, usage, the staleness of topology objects, and rollouts."""

import time
from collections.abc import Collection

from nodetopo.aggregator.accounts.ledger import Ledger
from nodetopo.aggregator.accounts.pod_failures import Rejections, log_restarts
from nodetopo.aggregator.rollouts.node_groups import NodeGroup
from nodetopo.aggregator.rollouts.revisions import DaemonSet, Revision
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.staleness import Staleness
from nodetopo.aggregator.usage.running_totals import UsageTotals
from nodetopo.aggregator.usage.samples import Sample
from nodetopo.aggregator.view import Summary, View
from nodetopo.cluster.object_table import Table
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.model.objects.gaps import Gap
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.currency import TopologyCounts


class AggregatorState(Subscriber):
    """It subscribes to `cluster`, whose lock guards both."""

    def __init__(self, settings: AggregatorSettings) -> None:
        self.settings = settings
        self.cluster = cluster = ClusterState(settings)
        self._lock = cluster.lock
        self.daemon_sets = Table[DaemonSet](self._lock)
        self.revisions = Table[Revision](self._lock)
        self.groups = Table[NodeGroup](self._lock)
        self.kubelet_failures: dict[str, Gap] = {}  # by node, of the last attempt to read usage through the node proxy
        self._ledger = Ledger(settings.node_selector)
        self._staleness = Staleness(settings.topology_grace)
        self._usage = UsageTotals()
        self._rejections = Rejections()
        self._unreviewed: set[str] = set()
        self._reviewing = False  # before the first review the pods may not be listed, and every object would differ
        cluster.subscribe(self)

    def summary(self) -> Summary:
        with self._lock:
            now, nodes, published = time.monotonic(), self._ledger.nodes.keys(), self.cluster.topology_of.keys()
            missing, stale = len(nodes - published), len(nodes & self._staleness.stale_since(now).keys())
            return Summary(
                now=now,
                totals=self._ledger.totals(),
                nodes=len(nodes),
                usage=self._usage.pool(),
                topology=TopologyCounts(len(nodes) - missing - stale, stale, missing),
                orphans=sorted(published - self.cluster.all_nodes.keys()),
                kubelet_failures=list(self.kubelet_failures.values()),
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
                measured_requests=self._usage.measured.copy(),
                topologies=self.cluster.topology_of.copy(),
                stale_since=self._staleness.stale_since(now),
                matches=self._staleness.matches.copy(),
                agents=self.cluster.agent_of.copy(),
                samples=self._usage.samples.copy(),
                devices=self.cluster.dra.all_devices(),
            )

    def rejected(self) -> list[PodRecord]:
        with self._lock:
            return self._rejections.recent(time.time())

    def set_sample(self, name: str, sample: Sample) -> None:
        with self._lock:
            if time.monotonic() - sample.taken_at < self.settings.usage_expiry:
                self._keep_sample(name, sample)

    def set_kubelet_failure(self, name: str, failure: Gap | None) -> None:
        with self._lock:
            self.kubelet_failures.pop(name, None)
            if failure and name in self._ledger.nodes:
                self.kubelet_failures[name] = failure

    def presume_stale(self) -> None:
        """Take each object to have differed since it was written, as a single list cannot wait out the grace."""
        self.cluster.review()
        with self._lock:
            differs_since = self._staleness.differs_since
            for name in differs_since:
                differs_since[name] = time.monotonic() - (time.time() - self.cluster.topology_of[name].written_at)

    def node_changed(self, name: str, node: Node | None) -> None:
        self._ledger.set_node(name, node, self.cluster.bound_pods(name))
        if name not in self._ledger.nodes:
            self.kubelet_failures.pop(name, None)
        self._keep_sample(name, self._usage.samples.get(name))

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        self._ledger.change_pod(old, new)
        if new and new.restarting:
            log_restarts(old, new)
        if new and new.refusal:
            self._rejections.note(new, time.time())

    def topology_changed(self, name: str) -> None:
        if self._reviewing:
            self._compare(name)  # at once: on a busy node the two may agree only for moments
        else:
            self._unreviewed.add(name)

    def review(self, changed: Collection[str]) -> None:
        """Do the work that grows with a node's pods, once for however many events, and let old samples expire."""
        with self._lock:
            names, self._unreviewed, self._reviewing = self._unreviewed.union(changed), set(), True
            oldest = time.monotonic() - self.settings.usage_expiry
            for name in [name for name, sample in self._usage.samples.items() if sample.taken_at < oldest]:
                self._keep_sample(name, None)
        for name in names:
            with self._lock:
                self._compare(name)
                self._keep_sample(name, self._usage.samples.get(name))
                # A current object of nodetopo's agent announces each change. Without one, the agent must be asked.
                topology = self.cluster.topology_of.get(name)
                if not (topology and topology.informer) or name in self._staleness.differs_since:
                    self.cluster.on_news(name)

    def _keep_sample(self, name: str, sample: Sample | None) -> None:
        node, pods = self._ledger.nodes.get(name), self.cluster.bound_pods(name)
        self._usage.set(name, sample.only(pods) if node and sample else None, pooled=bool(node and node.ready))

    def _compare(self, name: str) -> None:
        if not self.settings.namespace:  # which hides most of the pods
            topology, pods = self.cluster.topology_of.get(name), self.cluster.bound_pods(name)
            self._staleness.compare(name, topology, pods, time.monotonic())

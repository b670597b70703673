"""The aggregator's series, rendered from its answers at each scrape: by node, zone and namespace, never by pod."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from nodetopo import __version__
from nodetopo.aggregator.answers.cluster import get_cluster
from nodetopo.aggregator.answers.namespaces import list_namespaces
from nodetopo.aggregator.answers.nodes import list_nodes
from nodetopo.aggregator.answers.outdated import list_outdated
from nodetopo.aggregator.exposition import by_resource, label, series, single
from nodetopo.aggregator.questions import Question
from nodetopo.aggregator.routes import Routes
from nodetopo.aggregator.state import AggregatorState
from nodetopo.api import documents
from nodetopo.cluster.watches import Watches
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.topology.currency import TopologyState

_AMOUNTS = {
    "allocatable": "What pods may be given",
    "requested": "Requests of bound, unfinished pods, by the scheduler's rule",
    "limits": "Limits of bound, unfinished pods",
    "estimated": "Requests, with each container that has none counted as the mean on its node",
    "free": "What new pods can still request",
    "pending": "Requests of pods that have no node",
    "used": "What pods really use",
}
_SUPPLY = {
    "capacity": "All that the zone has",
    "allocatable": "What the kubelet may give to pods from the zone",
    "available": "What no pod holds of the zone",
    "used": "What the containers pinned to the zone really use",
}


def render(routes: Routes) -> Iterator[bytes]:
    """A scrape's text. Before the first sync it has only the aggregator's own series: a zero total would be wrong."""
    everything = Question(routes.state, routes.watches)
    ready = not everything.watches.unready()
    yield from _own(everything.watches, ready=ready)
    if not ready:
        return
    yield from _cluster(get_cluster(everything))
    nodes = list_nodes(everything).items
    yield from _nodes(nodes)
    yield from _zones(nodes)
    yield from _dra(nodes)
    yield from _namespaces(list_namespaces(everything).items)
    yield from _troubled_pods(everything.state)
    with contextlib.suppress(UnavailableError):
        yield from _outdated(list_outdated(everything))


def _own(watches: Watches, *, ready: bool) -> Iterator[bytes]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    yield generate_latest(registry)
    by_kind = [(label("kind", name), watch) for name, watch in watches.watches.items()]
    yield from series("aggregator_info", "The version.", [(label("version", __version__), 1)])
    yield from single("aggregator_ready", "1 if /readyz passes.", int(ready))
    yield from single("aggregator_data_age_seconds", "For how long a watch has been broken.", watches.age())
    up = ((kind, int(watch.state.synced and not watch.state.problem)) for kind, watch in by_kind)
    yield from series("aggregator_watch_up", "1 while this kind of object is listed and watched.", up)
    skipped = ((kind, watch.decoder.skipped) for kind, watch in by_kind)
    yield from series("aggregator_skipped_objects_total", "Objects that were left out as malformed.", skipped)


def _cluster(cluster: documents.Cluster) -> Iterator[bytes]:
    yield from single("cluster_nodes", "Nodes that match --node-selector.", cluster.nodes.total)
    yield from single(
        "cluster_ready_nodes", "Nodes that match --node-selector and are Ready: the pool.", cluster.nodes.ready
    )
    yield from single("cluster_usage_nodes", "Nodes of the pool whose usage is known.", cluster.usage.nodes)
    yield from single("cluster_orphaned_topologies", "Topology objects whose Node is gone.", len(cluster.orphans))
    pods = [(label("state", state), getattr(cluster.pods, state)) for state in ("bound", "pending")]
    yield from series("cluster_pods", "Unfinished pods.", pods)
    for field, summary in _AMOUNTS.items():
        yield from by_resource(f"cluster_{field}", summary, [("", getattr(cluster, field))])


def _nodes(nodes: Sequence[documents.NodeDocument]) -> Iterator[bytes]:
    rows = [(label("node", node.name), node) for node in nodes]
    yield from series("node_ready", "1 if the node is Ready.", ((at, int(node.ready)) for at, node in rows))
    yield from series("node_cordoned", "1 if the node is cordoned.", ((at, int(node.cordoned)) for at, node in rows))
    yield from series("node_pods", "Unfinished pods on the node.", ((at, node.pods) for at, node in rows))
    states = [(state, label("state", state)) for state in get_args(TopologyState)]
    topology = ((f"{at},{named}", int(node.topology == state)) for at, node in rows for state, named in states)
    yield from series("node_topology", "1 for its topology object's state: current, stale or missing.", topology)
    agents = ((at, int(node.agent.answers)) for at, node in rows if node.agent)
    yield from series("node_agent_up", "1 if the node's agent answers; absent where none is known.", agents)
    ages = ((at, node.usage_age) for at, node in rows)
    yield from series("node_usage_age_seconds", "Age of the node's usage sample.", ages)
    fields = {name: summary for name, summary in _AMOUNTS.items() if name != "pending"} | {
        "largest_block": "The most that one zone can still give",
        "stranded": "What is free beyond the largest block",
    }
    for field, summary in fields.items():
        yield from by_resource(f"node_{field}", summary, ((at, getattr(node, field)) for at, node in rows))


def _zones(nodes: Sequence[documents.NodeDocument]) -> Iterator[bytes]:
    rows = [(f"{label('node', node.name)},{label('zone', zone.name)}", zone) for node in nodes for zone in node.zones]
    for field, summary in _SUPPLY.items():
        yield from by_resource(f"node_zone_{field}", summary, ((at, getattr(zone, field)) for at, zone in rows))
    idle = ((at, zone.idle_cpus) for at, zone in rows)
    yield from series("node_zone_idle_cpus", "Exclusive CPUs that are held but not used.", idle)


def _dra(nodes: Sequence[documents.NodeDocument]) -> Iterator[bytes]:
    rows = [
        (f"{label('node', node.name)},{label('zone', zone)},{label('driver', driver)}", count)
        for node in nodes
        for zone, drivers in (*((each.name, each.dra) for each in node.zones), ("", node.dra_without_zone))
        for driver, count in drivers.items()
    ]
    yield from series("node_zone_dra_devices", "A DRA driver's devices.", ((at, each.total) for at, each in rows))
    free = ((at, each.free) for at, each in rows)
    yield from series("node_zone_dra_free_devices", "A DRA driver's devices that no claim holds.", free)
    misaligned = ((label("node", node.name), len(node.misaligned)) for node in nodes if node.misaligned)
    summary = "Containers whose DRA devices, CPUs and memory have no one zone in common."
    yield from series("node_misaligned_containers", summary, misaligned)


def _namespaces(namespaces: Sequence[documents.Namespace]) -> Iterator[bytes]:
    rows = [(label("namespace", each.name), each) for each in namespaces]
    states = ("bound", "pending")
    pods = ((f"{at},{label('state', state)}", getattr(each.pods, state)) for at, each in rows for state in states)
    yield from series("namespace_pods", "Unfinished pods.", pods)
    fields = {name: summary for name, summary in _AMOUNTS.items() if name != "allocatable"}
    for field, summary in (fields | {"quota": "The least that a quota allows"}).items():
        yield from by_resource(f"namespace_{field}", summary, ((at, getattr(each, field)) for at, each in rows))


def _troubled_pods(state: AggregatorState) -> Iterator[bytes]:
    rejected = Counter(
        f"{label('node', pod.node)},{label('reason', pod.refusal.reason)}" for pod in state.rejected() if pod.refusal
    )
    yield from series("node_rejected_pods", "Pods that the kubelet rejected in the last hour.", rejected.items())
    restarting, waiting = Counter[str](), Counter[str]()
    for pod in state.cluster.pods.values():
        if pod.restarting and not pod.finished:
            restarting[label("namespace", pod.namespace)] += len(pod.restarting)
        if not pod.node and not pod.finished:
            waiting[label("reason", pod.refusal.reason if pod.refusal else "")] += 1
    yield from series("namespace_restarting_containers", "Containers above --restart-threshold.", restarting.items())
    yield from series("cluster_pending_pods", "Pods that have no node, by the scheduler's reason.", waiting.items())


def _outdated(outdated: documents.Outdated) -> Iterator[bytes]:
    yield from single("cluster_outdated_nodes", "Nodes with an out-of-date DaemonSet pod.", len(outdated.items))
    groups = Counter(label("group", group) for node in outdated.items for group in node.groups)
    yield from series("group_outdated_nodes", "The group's nodes with an out-of-date DaemonSet pod.", groups.items())
    for name, summary, nodes in (
        ("node_outdated_pods", "Pods of an OnDelete DaemonSet that are out of date.", outdated.items),
        ("node_unknown_revision_pods", "Pods of an OnDelete DaemonSet whose revision is unknown.", outdated.unknown),
    ):
        counts = Counter(
            f"{label('node', node.name)},{label('namespace', pod.namespace)},{label('daemonset', pod.daemon_set)}"
            for node in nodes
            for pod in node.pods
        )
        yield from series(name, summary, counts.items())

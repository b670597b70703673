"""The answers about nodes: accounts, merged with topology and usage."""

import msgspec

from nodetopo.aggregator import freshness
from nodetopo.aggregator.accounts.ledger import EMPTY_NODE
from nodetopo.aggregator.accounts.sums import added, room, sums
from nodetopo.aggregator.answers import containers, dra
from nodetopo.aggregator.answers.advice import node_advice
from nodetopo.aggregator.answers.zones import node_wide_report, zone_documents
from nodetopo.aggregator.questions import NODE_SELECTOR, SUMMARIES, Question, Route
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.usage.samples import used_units
from nodetopo.aggregator.view import View
from nodetopo.api import documents
from nodetopo.cluster.agents.reports import AgentStatus
from nodetopo.cluster.topology import blocks
from nodetopo.model.admission import slow_merge
from nodetopo.model.base.errors import quoted
from nodetopo.model.base.quantity import base_units
from nodetopo.model.dra.node_devices import NO_DEVICES, NodeDevices
from nodetopo.model.placement.daemon_sets import OS_LABEL
from nodetopo.model.topology.bundles import bundle
from nodetopo.model.topology.currency import Difference
from nodetopo.serving.errors import NotFoundError


def list_nodes(asked: Question) -> documents.Items[documents.NodeDocument]:
    """Each node's amounts and zones."""
    view = asked.state.view()
    names = view.selected(asked.query.get("labelSelector", ""))
    devices = dra.countable_devices(asked, view)
    items = [_node(asked.state, view, name, devices.get(name, NO_DEVICES)) for name in names]
    return documents.Items(items, age=asked.watches.age())


def get_node(asked: Question) -> documents.NodeDetail:
    """One node, with its agent's report."""
    view = asked.state.view()
    if asked.name not in view.nodes:
        selector = asked.state.settings.node_selector
        among = f" among those that match {selector}" if selector.requirements else ""
        raise NotFoundError(f"there is no node {quoted(asked.name)}{among}")
    devices = dra.countable_devices(asked, view).get(asked.name, NO_DEVICES)
    return _detail(asked.state, view, asked.name, devices, asked.watches.age())


ROUTES = (
    Route("GET", "nodes", list_nodes, NODE_SELECTOR),
    Route("GET", "nodes/{name}", get_node, queue=SUMMARIES),
)


def _node(state: AggregatorState, view: View, name: str, devices: NodeDevices) -> documents.NodeDocument:
    node, account = view.nodes[name], view.accounts.get(name, EMPTY_NODE)
    topology, agent, sample = view.topologies.get(name), view.agents.get(name), view.samples.get(name)
    inventory = agent.report.inventory if agent and agent.report else None
    policies = inventory.policies if inventory else None
    pod_sums, since = account.sums, view.stale_since.get(name)
    left = room(node.allocatable, pod_sums)
    if node.cordoned or not node.ready:
        left = dict.fromkeys(left, 0)
    largest, stranded = blocks(topology, left) if topology else ({}, {})
    policy, scope = (topology.policy, topology.scope) if topology else ("", "")
    counts = dra.counts_by_zone(devices, topology)
    return documents.NodeDocument(
        name=name,
        ready=node.ready,
        cordoned=node.cordoned,
        pods=pod_sums.pods,
        allocatable=base_units(node.allocatable),
        requested=sums(pod_sums.requested),
        limits=sums(pod_sums.limits),
        estimated=sums(added(pod_sums.requested, account.askers.guess())),
        free=base_units(left),
        used=used_units(sample.used) if sample else {},
        usage_age=view.age(sample.taken_at) if sample else None,
        topology=view.topology_state(name),
        stale_for=None if since is None else view.age(since),
        differing=None if since is None else _differing(state, view, name),
        zones=zone_documents(topology, sample, counts) if topology else [],
        largest_block=base_units(largest),
        stranded=base_units(stranded),
        node_wide=node_wide_report(topology) if topology else None,
        topology_manager_policy=policy or (policies.topology_manager_policy if policies else ""),
        topology_manager_scope=scope or (policies.topology_manager_scope if policies else ""),
        cpu_manager_policy=policies.cpu_manager_policy if policies else "",
        memory_manager_policy=policies.memory_manager_policy if policies else "",
        publishers=topology.publishers if topology else (),
        agent=_agent_document(view, agent) if agent and agent.found else None,
        dra_without_zone=counts.get(None, {}),
        slow_admission=slow_merge(inventory, node) if inventory else "",
        misaligned=containers.misaligned(state, view, name, inventory) if inventory else (),
    )


def _detail(state: AggregatorState, view: View, name: str, devices: NodeDevices, age: float) -> documents.NodeDetail:
    topology, agent, sample = view.topologies.get(name), view.agents.get(name), view.samples.get(name)
    node = _node(state, view, name, devices)
    detail = documents.NodeDetail(
        **msgspec.structs.asdict(node),
        advice=tuple(node_advice(node, is_linux=view.nodes[name].labels.get(OS_LABEL, "linux") == "linux")),
        age=age,
        dra_devices=dra.device_documents(devices),
        labels=dict(sorted(view.nodes[name].labels.items())),
        fingerprint=topology.fingerprint if topology else "",
        machine_used=used_units(sample.machine) if sample else {},
    )
    if not (agent and agent.report):
        return detail
    inventory = agent.report.inventory
    bundles, holdings = bundle(inventory.devices, inventory.holdings)  # a simulated node names every id
    inventory = msgspec.structs.replace(inventory, devices=bundles, holdings=holdings)
    return msgspec.structs.replace(
        detail,
        policies=inventory.policies,
        hardware=inventory.hardware,
        allocatable_cpus=inventory.allocatable_cpus,
        memory=inventory.memory,
        devices=inventory.devices,
        containers=containers.containers(state, view, name, inventory),
    )


def _agent_document(view: View, agent: AgentStatus) -> documents.AgentDocument:
    report, failure = agent.report, agent.failure or ("its answer is overdue" if agent.silent else "")
    if not report:
        return documents.AgentDocument(False, problems=(failure,))
    problems = (failure,) if failure else report.problems
    return documents.AgentDocument(
        not failure, view.age(report.read_at), problems, report.warnings, report.overwritten, report.forbidden
    )


def _differing(state: AggregatorState, view: View, name: str) -> Difference | None:
    topology, match, agent = view.topologies[name], view.matches.get(name), view.agents.get(name)
    if match and match.fingerprint == topology.fingerprint:
        published = [f"{pod.namespace}/{pod.name}" for pod in match.pods]
    elif agent and agent.report and agent.report.fingerprint == topology.fingerprint:
        published = agent.report.fingerprint_pods.splitlines()
    else:
        return None
    return freshness.difference(topology, state.cluster.pods_on(name), published)

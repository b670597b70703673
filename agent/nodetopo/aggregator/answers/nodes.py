"""The answers about nodes: accounts, merged with topology and usage."""

from collections.abc import Callable, Sequence

import msgspec

from nodetopo.aggregator.answers.advice import node_advice
from nodetopo.aggregator.answers.zones import node_wide_report, zone_documents
from nodetopo.aggregator.questions import SUMMARIES, Question, Route
from nodetopo.api import documents
from nodetopo.cluster import freshness
from nodetopo.cluster.accounts.ledger import EMPTY_NODE
from nodetopo.cluster.accounts.sums import added, room, sums
from nodetopo.cluster.agents.reports import Contact
from nodetopo.cluster.topology import blocks
from nodetopo.cluster.usage.samples import used_units
from nodetopo.cluster.view import View
from nodetopo.model.base.errors import quoted
from nodetopo.model.base.quantity import base_units
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.currency import Difference
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.placement import place
from nodetopo.model.topology.report import ContainerReport, container_report
from nodetopo.serving.errors import NotFoundError

PodsOn = Callable[[str], Sequence[Pod]]

_UNKNOWN = "<unknown>"


def node_answer(view: View, name: str, pods_on: PodsOn) -> documents.NodeDocument:
    node, account = view.nodes[name], view.accounts.get(name, EMPTY_NODE)
    topology, contact, sample = view.topologies.get(name), view.contacts.get(name), view.samples.get(name)
    policies = contact.reading.inventory.policies if contact and contact.reading else None
    tally, since = account.tally, view.stale_since.get(name)
    left = room(node.allocatable, tally)
    if node.cordoned or not node.ready:
        left = dict.fromkeys(left, 0)
    largest, stranded = blocks(topology, left) if topology else ({}, {})
    policy, scope = (topology.policy, topology.scope) if topology else ("", "")
    return documents.NodeDocument(
        name=name,
        ready=node.ready,
        cordoned=node.cordoned,
        pods=tally.pods,
        allocatable=base_units(node.allocatable),
        requested=sums(tally.requested),
        limits=sums(tally.limits),
        estimated=sums(added(tally.requested, account.askers.guess())),
        free=base_units(left),
        used=used_units(sample.used) if sample else {},
        usage_age=view.age(sample.taken_at) if sample else None,
        topology=view.topology_state(name),
        stale_for=None if since is None else view.age(since),
        differing=None if since is None else _differing(view, name, pods_on),
        zones=zone_documents(topology, sample) if topology else [],
        largest_block=base_units(largest),
        stranded=base_units(stranded),
        node_wide=node_wide_report(topology) if topology else None,
        topology_manager_policy=policy or (policies.topology_manager_policy if policies else ""),
        topology_manager_scope=scope or (policies.topology_manager_scope if policies else ""),
        cpu_manager_policy=policies.cpu_manager_policy if policies else "",
        memory_manager_policy=policies.memory_manager_policy if policies else "",
        publishers=topology.publishers if topology else (),
        agent=_agent(view, contact) if contact and contact.found else None,
    )


def node_detail(view: View, name: str, pods_on: PodsOn, age: float) -> documents.NodeDetail:
    topology, contact, sample = view.topologies.get(name), view.contacts.get(name), view.samples.get(name)
    node = node_answer(view, name, pods_on)
    detail = documents.NodeDetail(
        **msgspec.structs.asdict(node),
        advice=tuple(node_advice(node)),
        age=age,
        labels=dict(sorted(view.nodes[name].labels.items())),
        fingerprint=topology.fingerprint if topology else "",
        machine_used=used_units(sample.machine) if sample else {},
    )
    if not (contact and contact.reading):
        return detail
    inventory = contact.reading.inventory
    return msgspec.structs.replace(
        detail,
        policies=inventory.policies,
        hardware=inventory.hardware,
        allocatable_cpus=inventory.allocatable_cpus,
        memory=inventory.memory,
        devices=inventory.devices,
        containers=_containers(inventory, pods_on(name)),
    )


def _agent(view: View, contact: Contact) -> documents.AgentDocument:
    reading = contact.reading
    if not reading:
        return documents.AgentDocument(False, problems=(contact.failure,))
    problems = (contact.failure,) if contact.failure else reading.problems
    return documents.AgentDocument(
        not contact.failure, view.age(reading.read_at), problems, reading.warnings, reading.overwritten
    )


def _differing(view: View, name: str, pods_on: PodsOn) -> Difference | None:
    topology, match, contact = view.topologies[name], view.matches.get(name), view.contacts.get(name)
    if match and match.fingerprint == topology.fingerprint:
        published = [f"{pod.namespace}/{pod.name}" for pod in match.pods]
    elif contact and contact.reading and contact.reading.fingerprint == topology.fingerprint:
        published = contact.reading.fingerprint_pods.splitlines()
    else:
        return None
    return freshness.difference(topology, pods_on(name), published)


def _containers(inventory: Inventory, pods: Sequence[Pod]) -> tuple[ContainerReport, ...]:
    """What a pod holds that the API server does not place here is still taken, but its name is not believed."""
    known = {(pod.namespace, pod.name) for pod in pods}

    def believed(holding: Holding) -> Holding:
        if (holding.namespace, holding.pod) in known:
            return holding
        return msgspec.structs.replace(holding, namespace=_UNKNOWN, pod=_UNKNOWN, uid="", claims=())

    placements = (msgspec.structs.replace(each, holding=believed(each.holding)) for each in place(inventory))
    return tuple(map(container_report, placements))


def list_nodes(asked: Question) -> documents.Items[documents.NodeDocument]:
    view = asked.state.view()
    names = view.selected(asked.query.get("labelSelector", ""))
    return documents.Items([node_answer(view, name, asked.state.pods_on) for name in names], age=asked.watches.age())


def get_node(asked: Question) -> documents.NodeDetail:
    view = asked.state.view()
    if asked.name not in view.nodes:
        selector = asked.state.settings.node_selector
        among = f" among those that match {selector}" if selector.requirements else ""
        raise NotFoundError(f"there is no node {quoted(asked.name)}{among}")
    return node_detail(view, asked.name, asked.state.pods_on, asked.watches.age())


ROUTES = (
    Route("GET", "nodes", list_nodes, ("labelSelector",)),
    Route("GET", "nodes/{name}", get_node, queue=SUMMARIES),
)

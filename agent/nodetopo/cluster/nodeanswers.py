"""The answers about nodes and about the cluster: accounts, merged with topology and usage."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from nodetopo import __version__
from nodetopo.cluster import answers, freshness
from nodetopo.cluster.ledger import EMPTY_NODE
from nodetopo.cluster.reports import Contact
from nodetopo.cluster.samples import Sample, used_units
from nodetopo.cluster.sources import Sources
from nodetopo.cluster.state import View
from nodetopo.cluster.tally import added, room
from nodetopo.cluster.topology import blocks
from nodetopo.model.hardware import zone_name
from nodetopo.model.inventory import Inventory
from nodetopo.model.placement import place
from nodetopo.model.pods import Pod
from nodetopo.model.quantity import CPU, MEMORY, Amounts, base_units
from nodetopo.model.report import BaseUnits, ContainerReport
from nodetopo.model.usage import sum_used

PodsOn = Callable[[str], Sequence[Pod]]


def sums(amounts: Amounts) -> BaseUnits:
    """A sum of no pods is known to be zero, so it says so of CPU and memory."""
    return base_units({CPU: 0, MEMORY: 0, **amounts})


def cluster_answer(view: View, sources: Sources, *, simulated: bool) -> answers.Cluster:
    totals = view.totals
    pool = [name for name, node in view.nodes.items() if node.ready]
    samples = [view.samples[name] for name in pool if name in view.samples]
    published = view.nodes.keys() & view.topologies.keys()
    stale = len(published & view.stale_since.keys())
    oldest = min([sample.taken_at for sample in samples], default=None)
    return answers.Cluster(
        age=sources.age(),
        nodes=answers.NodeCounts(len(view.nodes), len(pool), sum([node.cordoned for node in view.nodes.values()])),
        pods=answers.PodCounts(totals.bound.pods, totals.pending.pods),
        allocatable=sums(totals.allocatable),
        requested=sums(totals.pooled.requested),
        limits=sums(totals.pooled.limits),
        estimated=sums(added(totals.pooled.requested, totals.guess)),
        free=sums(dict.fromkeys(totals.allocatable, 0) | dict(totals.free)),
        pending=sums(totals.pending.requested),
        used=used_units(sum_used([sample.used for sample in samples])),
        outside_pool=sums(added(totals.bound.requested, totals.pooled.requested, -1)),
        usage=answers.Coverage(len(samples), None if oldest is None else view.age(oldest)),
        topology=answers.TopologyCounts(len(published) - stale, stale, len(view.nodes) - len(published)),
        orphans=sorted(view.orphans),
        missing=sources.gaps() + _proxy_gaps(view),
        skipped=sources.skipped(),
        simulated=simulated,
        version=__version__,
    )


def node_answer(view: View, name: str, pods_on: PodsOn) -> answers.Node:
    node, account = view.nodes[name], view.accounts.get(name, EMPTY_NODE)
    topology, contact, sample = view.topologies.get(name), view.contacts.get(name), view.samples.get(name)
    policies = contact.reading.inventory.policies if contact and contact.reading else None
    tally, since = account.tally, view.stale_since.get(name)
    left = room(node.allocatable, tally)
    largest, stranded = blocks(topology, left) if topology else ({}, {})
    policy, scope = (topology.policy, topology.scope) if topology else ("", "")
    return answers.Node(
        name=name,
        ready=node.ready,
        cordoned=node.cordoned,
        pods=tally.pods,
        allocatable=base_units(node.allocatable),
        requested=sums(tally.requested),
        limits=sums(tally.limits),
        estimated=sums(added(tally.requested, account.askers.guess())),
        free=base_units(left if node.ready and not node.cordoned else dict.fromkeys(left, 0)),
        used=used_units(sample.used) if sample else {},
        usage_age=view.age(sample.taken_at) if sample else None,
        topology=view.topology_state(name),
        stale_for=None if since is None else view.age(since),
        differing=None if since is None else _differing(view, name, pods_on),
        zones=[_zone(zone, sample) for zone in topology.zones] if topology else [],
        largest_block=base_units(largest),
        stranded=base_units(stranded),
        node_wide=topology.node_wide if topology else None,
        topology_manager_policy=policy or (policies.topology_manager_policy if policies else ""),
        topology_manager_scope=scope or (policies.topology_manager_scope if policies else ""),
        cpu_manager_policy=policies.cpu_manager_policy if policies else "",
        memory_manager_policy=policies.memory_manager_policy if policies else "",
        publishers=topology.publishers if topology else (),
        agent=_agent(view, contact) if contact and contact.found else None,
    )


def node_detail(view: View, name: str, pods_on: PodsOn, age: float) -> answers.NodeDetail:
    topology, contact, sample = view.topologies.get(name), view.contacts.get(name), view.samples.get(name)
    detail = answers.NodeDetail(
        **msgspec.structs.asdict(node_answer(view, name, pods_on)),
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
        containers=_containers(inventory),
    )


def _zone(zone: answers.Zone, sample: Sample | None) -> answers.Zone:
    if not (sample and (usage := sample.zones.get(zone.name))):
        return zone
    return msgspec.structs.replace(zone, used=used_units(usage.used), idle_cpus=usage.idle_cpus)


def _agent(view: View, contact: Contact) -> answers.Agent:
    reading = contact.reading
    if not reading:
        return answers.Agent(False, problems=(contact.failure,))
    problems = (contact.failure,) if contact.failure else reading.problems
    return answers.Agent(
        not contact.failure, view.age(reading.read_at), problems, reading.warnings, reading.overwritten
    )


def _differing(view: View, name: str, pods_on: PodsOn) -> answers.Difference | None:
    topology, contact = view.topologies[name], view.contacts.get(name)
    if not (contact and contact.reading and contact.reading.fingerprint == topology.fingerprint):
        return None
    return freshness.difference(topology, pods_on(name), contact.reading.fingerprint_pods.splitlines())


def _containers(inventory: Inventory) -> tuple[ContainerReport, ...]:
    return tuple(
        ContainerReport(
            *msgspec.structs.astuple(each.holding),
            zones={zone_name(zone): base_units(amounts) for zone, amounts in each.zones.items()},
            aligned=each.aligned,
        )
        for each in place(inventory)
    )


def _proxy_gaps(view: View) -> list[answers.Gap]:
    failures = [each.kubelet_failure for each in view.contacts.values() if each.kubelet_failure]
    if not failures:
        return []
    reason = Counter(each.reason for each in failures).most_common(1)[0][0]
    example = next(each for each in failures if each.reason == reason)
    return [msgspec.structs.replace(example, message=f"{example.message} (nodes affected: {len(failures)})")]

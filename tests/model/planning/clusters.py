"""Small clusters for plans, and the same clusters as plain inventories on which plans are carried out."""

import itertools
import json

from msgspec.structs import replace

from nodetopo.aggregator.answers.drain_wording import drain_document
from nodetopo.aggregator.answers.plan_wording import room_document
from nodetopo.api.plan_documents import AskedPod
from nodetopo.model.admission import admit, release
from nodetopo.model.base.quantity import total
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.creation import request_for
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.drain import plan_drain
from nodetopo.model.planning.room import plan_room
from nodetopo.model.planning.search import Search
from tests.lab.hardware import GIB
from tests.model.admission import building
from tests.model.admission.randomized import GPU


def pod(name, *cpus, gpus=None, memory="1Gi", labels=None, controller="ReplicaSet", priority=0, **spec):
    """One container for each number of CPUs; the last has the GPUs."""
    containers = [
        building.container(f"c{index}", each, memory, gpus if index == len(cpus) - 1 else None)
        for index, each in enumerate(cpus)
    ]
    made = from_manifest({"metadata": {"name": name, "labels": labels}, "spec": {"containers": containers, **spec}})
    return replace(made, controller=controller, priority=priority)


def from_manifest(manifest):
    """The pod of a ReplicaSet, as the API server would create it."""
    [workload] = read_manifest(json.dumps({"kind": "Pod", **manifest}).encode(), "test").workloads
    name = workload.name
    return replace(
        request_for(workload, Catalog()).pod, uid=name, kubelet_uid=name, controller="ReplicaSet", phase="Running"
    )


def stopped_clock():
    return 0


def ticking(seconds):
    """A clock that goes on by that much each time that it is read."""
    return itertools.count(0, seconds).__next__


class World:
    """Nodes with two zones of 8 CPUs, of which the first has 7 to give."""

    def __init__(self, nodes=None, inventories=None, pods=()):
        self.nodes, self.inventories, self.pods = nodes or {}, inventories or {}, list(pods)
        self.unreported, self.catalog = set(), Catalog()

    def node(self, name, *pods, policy="single-numa-node", gpus=(), scope="container", **fields):
        allocatable = {"cpu": 15000, "memory": 25 * GIB, "pods": 110, GPU: len(gpus)}
        labels = {"kubernetes.io/hostname": name, **fields.pop("labels", {})}
        self.nodes[name] = Node(name, name, allocatable, allocatable, labels=labels, **fields)
        self.inventories[name] = building.node(policy, gpus=gpus, topology_manager_scope=scope)
        for each in pods:
            assert self.run(each, name), each.name
        return self

    def admission(self, pod, name):
        """The kubelet's outcome if it runs the pod, else None."""
        requested = total(each.demand.requested for each in [pod, *self.pods] if each is pod or each.node == name)
        if all(amount <= self.nodes[name].allocatable[resource] for resource, amount in requested.items()):
            outcome = admit(self.inventories[name], pod)
            return outcome if outcome.admitted else None
        return None

    def run(self, pod, name):
        if outcome := self.admission(pod, name):
            self.inventories[name] = outcome.inventory
            self.pods.append(replace(pod, node=name))
        return bool(outcome)

    def moved(self, pod_name, to):
        """The world after that move; None if the kubelet refuses."""
        [moving] = (each for each in self.pods if each.name == pod_name)
        inventories = {**self.inventories, moving.node: release(self.inventories[moving.node], moving.uid)}
        after = World(self.nodes, inventories, (each for each in self.pods if each is not moving))
        return after if after.run(moving, to) else None

    def snapshot(self):
        states = {}
        for name, node in self.nodes.items():
            pods = [each for each in self.pods if each.node == name]
            report = NodeReport(self.inventories[name], {each.uid for each in pods})
            states[name] = NodeState(node, pods, None if name in self.unreported else report, "no agent")
        return ClusterSnapshot(states, self.catalog)

    def room(self, wanted, *budgets, clock=stopped_clock):
        snapshot, budgets, request = self.snapshot(), Budgets(budgets), PodRequest(wanted, is_new=True)
        room = plan_room(Search(snapshot, clock), Judge(request, snapshot), snapshot, budgets)
        return room_document(AskedPod("Pod", wanted.namespace, wanted.name, {}), room, budgets, snapshot)

    def drain(self, *names, budgets=(), clock=stopped_clock):
        snapshot = self.snapshot()
        return drain_document(plan_drain(snapshot, names, clock), snapshot, names, Budgets(budgets))


def random_world(random, nodes, tries, movable):
    world = World()
    for number in range(nodes):
        world.node(
            f"n{number}",
            policy=random.choice(["single-numa-node"] * 3 + ["restricted"]),
            scope=random.choice(["container", "pod"]),
            gpus=random.choice([(), [[0], [1]], [[1], [1]]]),
        )
    for number in range(tries):
        cpus = [random.randint(2, 6)] if random.random() < 0.8 else [random.randint(1, 3), random.randint(1, 3)]
        each = pod(f"p{number}", *cpus, gpus=1 if random.random() < 0.2 else None, controller="")
        world.run(each, random.choice(list(world.nodes)))
    for index in random.sample(range(len(world.pods)), min(movable, len(world.pods))):
        world.pods[index] = replace(world.pods[index], controller="ReplicaSet")
    return world

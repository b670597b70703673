"""Nodes that do not exist yet: like one of the cluster's, or like a machine of a node file."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from nodetopo.model.admission import outcomes, release
from nodetopo.model.base.quantity import total
from nodetopo.model.dra.node_devices import NO_DEVICES, NodeDevices
from nodetopo.model.machines.machine import Machine
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.placement.totals import shortage
from nodetopo.model.topology.inventory import Inventory

HOST = "kubernetes.io/hostname"
# Taints that stand for one node's condition, or for an autoscaler's intent to remove it.
_PASSING_TAINTS = (
    *("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/"),
    *("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"),
)


class NodeTemplate:
    """A node that has just joined, with only its DaemonSets' and static pods."""

    def __init__(
        self, node: Node, idle: Inventory | None, devices: NodeDevices, pods: Iterable[ClusterPod], problem: str = ""
    ) -> None:
        """A pod that the kubelet would reject is left out. `problem` says why there is no inventory."""
        self._node, self._inventory, self._devices, self._problem = node, idle, devices, problem
        self._pods: list[ClusterPod] = []
        for pod in sorted(pods, key=lambda pod: (not pod.static, pod.created)):
            requested = total(each.demand.requested for each in self._pods)
            outcome = next(outcomes(self._inventory, pod)) if self._inventory else None
            is_rejected = outcome is not None and outcome.admitted is False
            if not (is_rejected or shortage(node.allocatable, requested, len(self._pods), pod.demand.requested)):
                self._pods.append(pod)
                self._inventory = outcome.inventory if outcome else None

    @classmethod
    def like(cls, state: NodeState) -> "NodeTemplate":
        taints = tuple(each for each in state.node.taints if not each.key.startswith(_PASSING_TAINTS))
        node = replace(state.node, ready=True, cordoned=False, taints=taints)
        idle = state.inventory and release(state.inventory, *(each.uid for each in state.inventory.holdings))
        kept = {
            (pod.namespace, pod.controller, pod.controller_name or pod.name): pod
            for pod in state.pods
            if stays_with_its_node(pod)
        }
        if idle:
            idle = replace(idle, devices=tuple(replace(each, healthy=True) for each in idle.devices))
        names = {(pod.namespace, pod.name) for pod in kept.values()}
        holders = tuple(
            tuple(claim for claim in claims if any((claim.namespace, name) in names for name in claim.reserved_for))
            for claims in state.devices.holders
        )
        return cls(node, idle, replace(state.devices, holders=holders, promises=()), kept.values(), state.problem)

    @classmethod
    def of_machine(cls, machine: Machine, snapshot: ClusterSnapshot) -> "NodeTemplate":
        """It gets a pod of each DaemonSet whose nodeSelector it matches, as no pod shows its template's affinity."""
        version = max((state.node.kubelet_version for state in snapshot), default=())
        node = Node(
            "",
            machine.name,
            machine.capacity(),
            machine.allocatable(),
            labels=machine.node_labels(),
            kubelet_version=version,
        )
        daemons = {
            (pod.namespace, pod.controller_name): pod
            for state in snapshot
            for pod in state.pods
            if pod.controller == "DaemonSet"
        }
        meant = (pod for pod in daemons.values() if (spec := pod.rules.spec) and spec.selector_matches(node))
        devices = NodeDevices(machine.dra, ((),) * len(machine.dra)) if machine.dra else NO_DEVICES
        return cls(node, machine.inventory, devices, meant)

    def state(self, name: str) -> NodeState:
        node = replace(self._node, uid=name, name=name, labels={**self._node.labels, HOST: name})
        pods = [replace(pod, node=name, terminating=False) for pod in self._pods]
        report = NodeReport(self._inventory, {pod.uid for pod in pods}) if self._inventory else None
        return NodeState(node, pods, report, self._problem, devices=self._devices)

    def joined(self, snapshot: ClusterSnapshot, states: Sequence[NodeState]) -> ClusterSnapshot:
        """The cluster with these nodes of the template. They have its CSI drivers; a machine has any node's."""
        catalog = snapshot.catalog
        if drivers := catalog.csi_nodes.get(self._node.name) or (
            None if self._node.uid else next(iter(catalog.csi_nodes), None)
        ):
            added = [replace(drivers, name=state.node.name) for state in states]
            catalog = replace(catalog, csi_nodes=catalog.csi_nodes.with_objects(added))
        return snapshot.with_node(*states).with_objects(catalog)


def make_of(state: NodeState) -> bytes:
    """Equal for nodes that have the same hardware and kubelet settings."""
    node, parts = state.node, []
    if inventory := state.inventory:
        memory = [(each.zone, each.allocatable) for each in inventory.memory]
        devices = [(each.resource, each.zones, each.count, each.healthy) for each in inventory.devices]
        parts = [inventory.hardware, inventory.policies, inventory.allocatable_cpus, memory, devices]
    dra = [(each.driver, each.zone) for each in state.devices.devices]
    return msgspec.json.encode((*parts, dra, node.capacity, node.allocatable, node.kubelet_version))


def stays_with_its_node(pod: ClusterPod) -> bool:
    return pod.static or pod.controller in ("DaemonSet", "Node")

"""A node's state with pods running on it."""

from collections import Counter

from msgspec.structs import replace

from nodetopo.model.admission import admit
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.node_state import NodeReport, NodeState


def filled(inventory, *pods, name="n", skip_rejected=False):
    """The pods are admitted in turn to an idle inventory, and the report has them all."""
    allocatable = Counter(device.resource for device in inventory.devices)
    allocatable.update(cpu=1000 * (len(inventory.hardware.zone_of_cpus()) - 1), pods=110)
    allocatable.update(memory=sum(zone.memory["memory"] for zone in inventory.hardware.zones) - (1 << 30))
    running = []
    for pod in pods:
        outcome = admit(inventory, pod)
        assert outcome.admitted or skip_rejected, outcome.message
        if outcome.admitted:
            inventory = outcome.inventory
            running.append(replace(pod, node=name))
    report = NodeReport(inventory, frozenset(pod.uid for pod in running))
    return NodeState(Node(name, name, dict(allocatable), dict(allocatable)), running, report)

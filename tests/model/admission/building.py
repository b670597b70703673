"""Small nodes and pods, written in a line."""

import json

from nodetopo.model.admission import admit, idle_inventory
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.policies import Policies
from tests.lab.hardware import GIB, two_sockets
from tests.model.admission.randomized import GPU, hardware_of


def node(policy="single-numa-node", machine=None, gpus=(), reserved=(0,), **policies):
    """By default two zones of 8 CPUs and 13Gi, less CPU 0 and 1Gi in the first. `gpus` has each one's zones."""
    settings = Policies(policy, **{"cpu_manager_policy": "static", "memory_manager_policy": "Static", **policies})
    devices = [Device(GPU, f"g{number}", tuple(zones)) for number, zones in enumerate(gpus)]
    return idle_inventory(hardware_of(machine or two_sockets()), settings, reserved, {0: {"memory": GIB}}, devices)


def container(name, cpu, memory="1Gi", gpus=None, **more):
    limits = {"cpu": cpu, "memory": memory} | ({} if gpus is None else {GPU: gpus})
    return {"name": name, "resources": {"limits": limits, "requests": limits}, **more}


def pod(*containers, init=(), uid="u", **spec):
    return from_manifest({"metadata": {"uid": uid}, "spec": {"containers": containers, "initContainers": init, **spec}})


def from_manifest(manifest):
    return decode_pod(json.dumps(manifest).encode())


def holding(inventory, *containers):
    """The inventory after one pod for each container, whose name is the pod's UID."""
    for each in containers:
        verdict = admit(inventory, pod(each, uid=each["name"]))
        assert verdict.admitted, verdict.message
        inventory = verdict.inventory
    return inventory

"""A node with four DRA GPUs in zones and one in none. A pod holds zone 1's two, beside CPUs in zone 0."""

import contextlib

import msgspec

from nodetopo.model.topology.inventory import Claim, Holding, Inventory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from tests.cluster.agents import HARDWARE, Agents
from tests.cluster.objects import Objects, node, pod, topology
from tests.model.dra.building import DRIVER, device, gpus, slice_json

HELD = {"far": ("g2", "g3"), "near": ("g0",), "unsure": ("nowhere",)}


def resource_slice(devices, **more):
    return {"kind": "ResourceSlice", **slice_json(devices, **more)}


def allocated_claim(name, devices):
    results = [{"driver": DRIVER, "pool": "n", "device": each} for each in devices]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"resource": "pods", "name": name}]}
    return {"kind": "ResourceClaim", "metadata": {"name": name, "namespace": "default"}, "spec": {}, "status": status}


@contextlib.contextmanager
def dra_cluster(serve, without=(), **settings):
    """Yields the API and its aggregator. Only the agent knows the zone of the device "by-address"."""
    api = Objects(node("n"), topology("n", {"cpu": 5}, {"cpu": 8}), without=without)
    api.add(resource_slice([*gpus(0, 0, 1, 1), device("nowhere"), device("by-address")]))
    holdings = []
    for cpu, (name, devices) in enumerate(HELD.items()):
        api.add(pod(name, "n"))
        if "ResourceClaim" not in without:
            api.add(allocated_claim(name, devices))
        claim = Claim("default", name, tuple(f"{DRIVER}/n/{each}" for each in devices))
        holdings.append(Holding("default", name, name, "c0", cpus=(cpu,), claims=(claim,)))
    policies, found = Policies("single-numa-node", cpu_manager_policy="static"), {f"{DRIVER}/n/by-address": 1}
    inventory = Inventory(HARDWARE, policies, tuple(range(16)), holdings=tuple(holdings), dra_zones=found)
    with Agents() as agents:
        agents.replies["n"] = msgspec.json.encode(build_report(build_snapshot("n", inventory, [], None, Options()), 0))
        served = serve(api, agent_url=agents.template, **settings)
        served.until("nodes/n", lambda detail: "containers" in detail)
        yield api, served

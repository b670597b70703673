"""What a node's documents pass on, or make, of its agent's report."""

import msgspec

from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device, Holding, Inventory, ZoneMemory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from tests.cluster.agents import HARDWARE, Agents
from tests.cluster.objects import GI, Objects, node, pod

SLICE = "example.com/slice"


def detail_of(serve, inventory, **remarks):
    report = build_report(build_snapshot("a", inventory, [], None, Options()), 0, **remarks)
    with Agents() as agents:
        agents.replies["a"] = msgspec.json.encode(report)
        served = serve(Objects(node("a"), pod("p", "a")), agent_url=agents.template)
        return served.until("nodes/a", lambda detail: "hardware" in detail)


def test_very_many_device_ids_are_given_as_counts_even_if_the_agent_names_each(serve):
    devices = tuple(Device(SLICE, f"id-{index}", (index % 2,)) for index in range(1000))
    holding = Holding("default", "p", "p", "c0", devices={SLICE: ("id-0", "id-2", "id-4")})
    detail = detail_of(serve, Inventory(HARDWARE, Policies(), devices=devices, holdings=(holding,)))
    assert sorted(each["count"] for each in detail["devices"]) == [3, 497, 500]
    assert detail["containers"][0]["zones"] == {"node-0": {SLICE: 3}}


def test_a_slow_kubelet_and_a_missing_permission_are_passed_on(serve):
    zones, memory = range(16), {"memory": GI}
    hardware = Hardware(tuple(NumaZone(zone, memory) for zone in zones), tuple(Core(n, n, (n,)) for n in zones))
    policies = Policies("restricted", cpu_manager_policy="static", memory_manager_policy="Static")
    inventory = Inventory(hardware, policies, tuple(zones), tuple(ZoneMemory(zone, memory, memory) for zone in zones))
    detail = detail_of(serve, inventory, warnings=("no pods", "other"), forbidden=("no pods",))
    assert "16 zones" in detail["slowAdmission"]
    assert detail["agent"]["forbidden"] == ["no pods"]

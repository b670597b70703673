"""DRA devices have zones, which count for a container's alignment and for nothing that the kubelet admits."""

import contextlib
from functools import partial

import msgspec
from prometheus_client import generate_latest

from nodetopo.kube.api import NODES, PODS, RESOURCE_SLICES, TOPOLOGIES
from nodetopo.kube.memory import MemoryApi
from nodetopo.node.agent import Agent
from nodetopo.node.settings import AgentSettings
from nodetopo.node.sources.sysfs import read_pci_zone
from tests.lab import dra
from tests.lab.waiting import until
from tests.node.observing import becomes_ready, metric, resources, series

DRIVER, ZONE, ADDRESS = dra.DRIVER, dra.STANDARD_ZONE, "resource.kubernetes.io/pciBusID"
DEVICES = {
    "near": {ZONE: {"int": 0}},
    "far": {ZONE: {"int": 1}},
    "far-by-pci": {ADDRESS: {"string": "0000:81:00.0"}},
    "firmware-silent": {ADDRESS: {"string": "0000:82:00.0"}},
    "in-no-such-zone": {ZONE: {"int": 7}},
}


def publish(api, node, generation, devices):
    listed = [{"name": name, "attributes": attributes} for name, attributes in devices.items()]
    pool = {"name": "n0", "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": listed}
    body = {"metadata": {"name": f"{node}-{generation}"}, "spec": spec}
    api.request("POST", RESOURCE_SLICES.path(), body=msgspec.json.encode(body))


@contextlib.contextmanager
def running(kubelet, kinds):
    """An agent whose one pod has a container for each device, with a CPU in zone 0."""
    api, sysfs = MemoryApi(kinds), kubelet.root / "sys"
    for address, zone in {"0000:81:00.0": 1, "0000:82:00.0": -1}.items():
        (sysfs / "bus/pci/devices" / address).mkdir(parents=True)
        (sysfs / "bus/pci/devices" / address / "numa_node").write_text(f"{zone}\n")
    containers = []
    for cpu, name in zip((1, 2, 3, 8, 9), DEVICES, strict=True):
        given = {"driver_name": DRIVER, "pool_name": "n0", "device_name": name}
        containers.append({"name": name, "cpu_ids": [cpu], "dynamic_resources": [{"claim_resources": [given]}]})
    kubelet.pods = [{"name": "a", "namespace": "ns", "containers": containers}]
    api.request("POST", NODES.path(), body=b'{"metadata": {"name": "n0"}}')
    sources = kubelet.sources(pci_zone=partial(read_pci_zone, sysfs))
    agent = Agent(AgentSettings("n0"), sources, api)
    agent.start()
    try:
        until(lambda: not agent.problems(), "readiness", 10)
        yield agent, api
    finally:
        agent.stop()


def alignment(agent):
    return {each.container: None if each.alignment_unknown else each.aligned for each in agent.report().containers}


def test_a_container_is_aligned_only_if_its_dra_devices_are_known_to_be_beside_its_cpus(kubelet):
    with running(kubelet, [NODES, PODS, TOPOLOGIES, RESOURCE_SLICES]) as (agent, api):
        publish(api, "other", 9, {"near": DEVICES["far"]})
        publish(api, "n0", 1, DEVICES)
        expected = {"near": True, "far": False, "far-by-pci": False, "firmware-silent": None, "in-no-such-zone": None}
        until(lambda: alignment(agent) == expected, "the zones", 10)
        metrics = generate_latest(agent.registry).decode()
        for name, aligned in expected.items():
            assert series(metrics, "nodetopo_container_aligned", container=name) == [aligned] * (aligned is not None)
        assert series(metrics, "nodetopo_container_dra_devices", driver=DRIVER, zone="node-1") == [1, 1]
        assert any(f"{DRIVER}/n0/firmware-silent" in warning for warning in agent.report().warnings)
        assert DRIVER.encode() not in api.request("GET", TOPOLOGIES.path("n0"))

        publish(api, "n0", 2, {"far": DEVICES["near"]})
        until(lambda: alignment(agent) == dict.fromkeys(DEVICES) | {"far": True}, "the next generation", 10)


def test_without_the_api_the_agent_is_ready_and_says_what_is_missing(kubelet):
    with running(kubelet, [NODES, PODS, TOPOLOGIES]) as (agent, _):
        until(lambda: any("does not serve resource.k8s.io" in each for each in agent.report().warnings), "a warning")
        assert alignment(agent) == dict.fromkeys(DEVICES)


def test_gpus_that_the_scheduler_takes_from_the_other_zone_are_not_aligned(lab):
    node = lab.add_node()
    dra.add_driver(node, [dra.device(f"g{number}", {ZONE: number // 2}) for number in range(4)])
    agent = becomes_ready(node.start_agent())
    lab.start_scheduler()
    for zone, name in enumerate(["near", "far"]):
        in_zone = f'device.attributes["resource.kubernetes.io"].numaNode == {zone}'
        lab.add(dra.claim(name, dra.request(2, in_zone)))
        lab.add(dra.pod_with_claims(name, {"cpu": 2, "memory": "1Gi"}, name))
    agent.until(lambda: metric(agent, "nodetopo_container_dra_devices") == [2, 2], "both pods' devices")
    containers = {each["pod"]: each for each in agent.get("/api/v1/node").json()["containers"]}
    assert {name: (list(each["zones"]), each["aligned"]) for name, each in containers.items()} == {
        "near": (["node-0"], True),
        "far": (["node-0"], False),
    }
    assert containers["far"]["draZones"] == {f"{DRIVER}/{node.name}/{name}": "node-1" for name in ("g2", "g3")}
    assert metric(agent, "nodetopo_container_aligned", pod="far") == [0]
    assert set(resources(lab.topology(node.name), "node-1")) == {"cpu", "memory", "hugepages-1Gi", "hugepages-2Mi"}

"""How a scan grows with the node, whether the agent's memory stays flat, and what very many device ids cost."""

import argparse
import json
import shutil
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks.fleet.meters import peak_mib
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.topology import nrt
from nodetopo.node.scanner import Scanner
from nodetopo.node.settings import AgentSettings
from tests.lab import hardware
from tests.lab.cluster import Cluster
from tests.lab.isolation import isolate
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.node.fake_kubelet import GIB, FakeKubelet, device, memory

GPU, ZONES = "example.com/gpu", 8
PARTS = ("scans", "churn", "ids")
PODS = "/api/v1/namespaces/default/pods"


def hold(kubelet, slots, zone_of):
    """Each pod, given as slot -> (name, UID), holds its slot's CPU, two devices and some memory."""
    kubelet.pods = [
        {"name": name, "namespace": "default", "containers": [{"name": "c0", **held(slot, zone_of[slot])}]}
        for slot, (name, _) in slots.items()
    ]
    used = [zone_of[slot] for slot in slots]
    blocks = {
        uid: {"c0": [{"numaAffinity": [zone_of[slot]], "type": "memory", "size": 1 << 20}]}
        for slot, (_, uid) in slots.items()
    }
    tables = {zone: {"memoryMap": {"memory": {"reserved": used.count(zone) << 20}}} for zone in set(used)}
    gpus = [
        {
            "PodUID": uid,
            "ContainerName": "c0",
            "ResourceName": GPU,
            "DeviceIDs": {zone_of[slot]: [f"a{slot}", f"b{slot}"]},
        }
        for slot, (_, uid) in slots.items()
    ]
    cpus = {uid: {"c0": str(slot)} for slot, (_, uid) in slots.items()}
    for name, content in {
        "cpu_manager_state": {"policyName": "static", "defaultCpuSet": "", "entries": cpus},
        "memory_manager_state": {"policyName": "Static", "machineState": tables, "entries": blocks},
        "device-plugins/kubelet_internal_checkpoint": {"Data": {"PodDeviceEntries": gpus}},
    }.items():
        (kubelet.state / ".new").write_text(json.dumps(content))
        (kubelet.state / ".new").rename(kubelet.state / name)


def held(slot, zone):
    return {
        "cpu_ids": [slot],
        "memory": [memory(1 << 20, zone)],
        "devices": [device(GPU, f"{x}{slot}", zone) for x in "ab"],
    }


def machine(root, cpus, slots):
    kubelet = FakeKubelet(Path(tempfile.mkdtemp(dir=root)))
    described = hardware.Machine(tuple(hardware.Numa(zone, zone // 4, cpus // ZONES // 2) for zone in range(ZONES)))
    shutil.rmtree(kubelet.root / "sys")
    hardware.write(described, kubelet.root)
    (kubelet.state / "device-plugins").mkdir()
    zone_of = {cpu: numa.id for cpu, (numa, _) in described.cpus().items()}
    kubelet.allocatable = {
        "cpu_ids": range(cpus),
        "memory": [memory(16 * GIB, zone) for zone in range(ZONES)],
        "devices": [each for slot in range(slots) for each in held(slot, zone_of[slot])["devices"]],
    }
    return kubelet, zone_of


def manifest(name):
    return pod(name, {"cpu": 1, "memory": "1Mi", GPU: 2}, nodeName="n0")


def scan_seconds(root, count):
    """The scanning thread's own CPU time, with every file changed, from the reads to the rendered object."""
    kubelet, zone_of = machine(root, count * 1024 // 1000, count)
    slots = {slot: (f"p{slot}", f"uid-{slot}") for slot in range(count)}
    pods = []
    for name, uid in slots.values():
        sent = manifest(name) | {"metadata": {"name": name, "namespace": "default", "uid": uid}}
        resources = sent["spec"]["containers"][0]["resources"]
        resources["requests"] = resources["limits"]
        pods.append(decode_pod(json.dumps(sent | {"status": {"phase": "Running"}}).encode()))
    scanner, times = Scanner(AgentSettings("n0"), kubelet.sources()), []
    for turn in range(15):
        hold(kubelet, dict(list(slots.items())[:: (-1) ** turn]), zone_of)
        started = time.thread_time()
        snapshot = scanner.scan(tuple(pods), None, {}).snapshot
        nrt.render(snapshot)
        times.append(time.thread_time() - started)
    assert sum(zone.supply.available[GPU] for zone in snapshot.zones) == 0
    kubelet.server.stop(0)
    return min(times)


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def churn(lab, changes):
    """A pod's creation, start and deletion are three changes."""
    kubelet, zone_of = machine(lab.dir, 128, 100)
    lab.create("/api/v1/nodes", {"metadata": {"name": "n0"}})
    agent = lab.spawn("agent", kubelet.command("--kubeconfig", lab.kubeconfig))
    agent.until(lambda: lab.topology("n0"), "an object")
    slots, count = {}, -(-changes // 3) + 100
    for number in range(count):
        slot, name = number % 100, f"p{number}"
        if slot in slots:
            lab.delete(f"{PODS}/{slots[slot][0]}", force=True)
        slots[slot] = name, lab.create(PODS, manifest(name))["metadata"]["uid"]
        hold(kubelet, slots, zone_of)
        lab.patch(f"{PODS}/{name}/status", {"status": {"phase": "Running"}})
        if number >= 100 and (count - 1 - number) % (count // 6) == 0:
            print(f"  after {3 * (number - 99):>6} pod changes: {resident_mib(agent.pid):.1f} MiB resident")
    until(lambda: f"cc={len(slots)}::" in json.dumps(lab.topology("n0")), "the last pods in the object")
    kubelet.server.stop(0)


def many_ids(lab, count):
    """Two GPUs shared by the MiB on a real kubelet, while pods take nearly all of them, and then leave."""
    node = lab.add_node("n1")
    node.add_devices(GPU, {f"GPU-{uuid.UUID(int=number % 2)}-_-{number // 2}": [number % 2] for number in range(count)})
    agent = node.start_agent()

    def shows_free(wanted):
        def free():
            return sum(zone["available"][GPU] for zone in agent.get("/api/v1/node").json()["zones"])

        agent.until(lambda: free() == wanted, f"{wanted} free ids", 120)

    share, names = count // 10 - 1, [f"share-{number}" for number in range(10)]
    shows_free(count)
    for name in names:
        node.run(pod(name, {GPU: share}))
    shows_free(count - 10 * share)
    size = len(agent.get("/api/v1/node").content)
    for name in names:
        lab.delete_pod(name)
    shows_free(count)
    print(f"{count} device ids: the agent peaks at {peak_mib(agent.pid):.1f} MiB, and its report has {size} bytes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--ids", type=int, default=56_000, help="the kubelet takes a plugin's list up to 4 MiB")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    isolate()
    with Cluster() as lab:
        lab.install_crd()
        for count in (125, 250, 500, 1000) if "scans" in arguments.parts else ():
            seconds = scan_seconds(lab.dir, count)
            size = f"{count} pods, {count * 1024 // 1000} CPUs, {2 * count} devices"
            print(f"a scan of {size}: {seconds * 1000:.1f} ms, {seconds / count * 1e6:.0f} microseconds a pod")
        if "churn" in arguments.parts:
            churn(lab, arguments.changes)
        if "ids" in arguments.parts:
            many_ids(lab, arguments.ids)


if __name__ == "__main__":
    main()

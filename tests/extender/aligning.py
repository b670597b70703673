"""Pods with DRA claims on real kubelets, and whether their devices are beside their CPUs."""

import random
import time
from collections import Counter
from itertools import islice

from tests.extender.scenarios import PODS, add_node
from tests.lab import dra
from tests.lab.pods import container, pod

NIC = "dra.net"
ROOT = "resource.kubernetes.io/pcieRoot"
TEMPLATES = {
    "gpu": dra.template("gpu", dra.request(1)),
    "two": dra.template("two", dra.request(2)),
    "nic": dra.template("nic", dra.request(1, kind="nic")),
    "pair": dra.template(
        "pair", dra.request(1), dra.request(1, name="s", kind="nic"), constraints=[{"matchAttribute": ROOT}]
    ),
}


def add_dra_node(lab, name="n0", **config):
    """Each zone has two GPUs and two NICs, paired by their PCIe roots. The scheduler tries those of zone 1 first."""
    node = add_node(lab, name, **config)
    for driver, kind in ((dra.DRIVER, "gpu"), (NIC, "nic")):
        devices = [
            dra.device(f"z{zone}-{kind}{n}", {dra.STANDARD_ZONE: zone, ROOT: f"pci{zone}{n}"})
            for zone in (1, 0)
            for n in (0, 1)
        ]
        dra.add_driver(node, devices, driver, kind)
    return node


def start_claims(lab):
    for each in TEMPLATES.values():
        lab.add(each)
    lab.start_controller_manager(["resourceclaim-controller"])


def claiming(name, cpus, *templates, init_cpus=0, seconds=None, **spec):
    """Without `cpus` it pins nothing."""
    limits = {"cpu": cpus, "memory": "1Gi"} if cpus else {}
    app = container("app", limits, **({"command": ["sleep", str(seconds)]} if seconds else {}))
    app["resources"]["claims"] = [{"name": each} for each in templates]
    inits = [container("init", {"cpu": init_cpus, "memory": "1Gi"}, command=["exit", "0"])] * bool(init_cpus)
    claims = [{"name": each, "resourceClaimTemplateName": each} for each in templates]
    return pod(name, containers=[app], initContainers=inits, resourceClaims=claims, restartPolicy="Never", **spec)


def held(node):
    """By pod, the zones of its app's exclusive CPUs and the names of its DRA devices, as the kubelet has them."""
    zone_of = {
        cpu: core["zone"] for core in node.agent.get("/api/v1/node").json()["hardware"]["cores"] for cpu in core["cpus"]
    }
    return {
        each.name: ({zone_of[cpu] for cpu in app.cpu_ids}, devices)
        for each in node.podresources("List").pod_resources
        for app in each.containers
        if (devices := sorted({one.device_name for claim in app.dynamic_resources for one in claim.claim_resources}))
    }


def is_aligned(zones, devices):
    return not zones or {int(name[1]) for name in devices} <= zones


def mixed_claims(seed, count):
    chance = random.Random(seed)
    for number in range(count):
        templates = chance.choice([["gpu"], ["gpu"], ["two"], ["pair"], ["gpu", "nic"]])
        cpus = chance.choice([0, 4, 6, 6, 8, 12])
        yield claiming(f"job-{number}", cpus, *templates, init_cpus=chance.choice([0, 0, 2]) * bool(cpus), seconds=2)


def holders_on(lab, node):
    """By device, how many claims have it, and how many of those are of pods that were bound before."""
    bound = {each["metadata"]["uid"] for each in lab.get(f"{PODS}?fieldSelector=spec.nodeName={node}")["items"]}
    holders, bound_holders = Counter(), Counter()
    for claim in lab.get(f"{dra.API}/namespaces/default/resourceclaims")["items"]:
        results = claim["status"].get("allocation", {}).get("devices", {}).get("results", ())
        devices = [each["device"] for each in results if each["pool"] == node]
        holders.update(devices)
        if any(each["uid"] in bound for each in claim["status"].get("reservedFor", ())):
            bound_holders.update(devices)
    return holders, bound_holders


def run_queue(lab, nodes, jobs, seconds, on_poll=lambda: None):
    """Counts how the jobs ended, how many pinned ones were aligned, and how many started beside a second holder.

    `twice` counts any second claim, also the scheduler's pick for a pod that is yet to be bound. `shared` counts those
    of bound pods.
    """
    unsent, seen, counts = iter(jobs), set(), Counter()
    deadline, ended = time.monotonic() + seconds, []
    while len(ended) < len(jobs) and time.monotonic() < deadline:
        for job in islice(unsent, 20):
            lab.add(job)
        for node in nodes:
            started = {name: each for name, each in held(node).items() if name not in seen}
            holders, bound_holders = holders_on(lab, node.name) if started else ({}, {})
            for zones, devices in started.values():
                counts.update(seen=1, pinned=bool(zones), aligned=bool(zones) and is_aligned(zones, devices))
                counts.update(twice=any(holders[each] > 1 for each in devices))
                counts.update(shared=any(bound_holders[each] > 1 for each in devices))
            seen.update(started)
        on_poll()
        time.sleep(0.1)
        ended = lab.get(f"{PODS}?fieldSelector=status.phase!=Pending,status.phase!=Running")["items"]
    counts.update(each["status"].get("reason", each["status"]["phase"]) for each in ended)
    return counts


def killing(scheduling, seed, every):
    """A function that kills and restarts the extender now and then. Its attribute `kills` counts that."""
    chance, due = random.Random(seed), time.monotonic() + every

    def poll():
        nonlocal due
        if time.monotonic() > due:
            scheduling.restart(wait=False)
            poll.kills, due = poll.kills + 1, time.monotonic() + chance.uniform(every / 2, 3 * every / 2)

    poll.kills = 0
    return poll

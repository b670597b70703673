"""What a real kubelet spends on one pod's topology hints, beside the model's estimate."""

import argparse
import time

from benchmarks.fleet.meters import cpu_seconds
from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.policies import Policies
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.hardware import Machine, Numa
from tests.lab.pods import pod
from tests.model.admission.differential import start_node
from tests.model.admission.randomized import GPU, NIC, Setup

# Policy, zones, and the devices that the pod asks for beside 2 CPUs and 4Gi.
CASES = [
    ("restricted", 8, ()),
    ("restricted", 7, (GPU,)),
    ("restricted", 8, (GPU,)),
    ("best-effort", 6, (GPU, NIC)),
    ("restricted", 12, ()),
    ("single-numa-node", 16, (GPU,)),
    ("single-numa-node", 18, ()),
    ("none", 18, ()),
]


def measure(lab: Cluster, name: str, setup: Setup, manifest: dict, most: float) -> str:
    node = start_node(lab, name, setup)
    try:
        before = cpu_seconds(node.kubelet.pid)
        node.bind(manifest)
        while (spent := cpu_seconds(node.kubelet.pid) - before) < most:
            if "startTime" in node.pods()[0]["status"]:
                return f"{spent:.1f}"
            time.sleep(0.1)
        return f"over {most:g}"
    finally:
        node.kubelet.kill()  # it may be spinning


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=float, default=12, help="CPU seconds after which a kubelet is killed")
    args = parser.parse_args()
    isolation.isolate()
    print("policy            zones  devices  kubelet's CPU s")
    with Cluster() as lab:
        for index, (policy, zones, resources) in enumerate(CASES):
            options = {"max-allowable-numa-nodes": "64"} if policy != "none" else {}
            policies = Policies(policy, "container", options, "static", {}, "Static", {"KubeletInUserNamespace": True})
            devices = tuple(Device(name, f"d{zone}", (zone,)) for name in resources for zone in range(zones))
            setup = Setup(Machine(tuple(Numa(zone, zone // 4) for zone in range(zones))), policies, (0,), devices)
            manifest = pod(f"p{index}", {"cpu": 2, "memory": "4Gi", **dict.fromkeys(resources, 1)})
            spent = measure(lab, f"n{index}", setup, manifest, args.most)
            print(f"{policy:17} {zones:5} {len(resources):8} {spent:>16}", flush=True)


if __name__ == "__main__":
    main()

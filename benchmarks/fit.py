"""How long fit takes on nodes that all differ, from the manifest's bytes to the encoded answer.

Each question is new to every node, and is then asked again.
"""

import argparse
import json
import time
from random import Random

import msgspec

from nodetopo.aggregator.answers import fit
from nodetopo.aggregator.answers.fit_question import pods_of
from nodetopo.api.fit_documents import FitAnswer
from nodetopo.model.admission import admit, idle_inventory
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device, Inventory
from nodetopo.model.topology.policies import Policies

GIB, GPU = 1 << 30, "example.com/gpu"


def container(name: str, cpu: object, memory: str, **more: object) -> dict:
    limits = {"cpu": cpu, "memory": memory} | ({GPU: more.pop("gpus")} if more.get("gpus") else {})
    return {"name": name, "resources": {"limits": limits, "requests": limits}, **more}


QUESTIONS = {
    "10 CPUs and a GPU": {"containers": [container("app", 10, "16Gi", gpus=1)]},
    "2 CPUs, many replicas": {"containers": [container("app", 2, "1Gi")]},
    "500m, a node's 110 pods": {
        "initContainers": [container("init", "100m", "64Mi")],
        "containers": [container("app", "500m", "512Mi")],
    },
    "wider than most zones": {"containers": [container("app", 48, "64Gi")]},
    "init, sidecar and app": {
        "initContainers": [container("init", 2, "1Gi"), container("proxy", "500m", "256Mi", restartPolicy="Always")],
        "containers": [container("app", 8, "8Gi")],
    },
    "init and app of 2 CPUs": {
        "initContainers": [container("init", 2, "256Mi")],
        "containers": [container("app", 2, "1Gi")],
    },
    "init and app with a GPU": {
        "initContainers": [container("init", 2, "1Gi", gpus=1)],
        "containers": [container("app", 4, "8Gi", gpus=1)],
    },
    "two apps": {"containers": [container("app", 4, "4Gi"), container("helper", 2, "1Gi")]},
    "burstable": {"containers": [{"name": "app", "resources": {"requests": {"cpu": 2, "memory": "1Gi"}}}]},
}
GANG = ("10 CPUs and a GPU", "two apps", "burstable")


def node_state(random: Random, index: int) -> NodeState:
    zones, cores = random.choice([(2, 16), (2, 24), (2, 32), (4, 12)])
    policies = Policies(
        random.choices(["single-numa-node", "restricted", "best-effort", "none"], [7, 1, 1, 1])[0],
        random.choice(["container", "pod"]),
        cpu_manager_policy="static",
        cpu_manager_policy_options=random.choice([{}, {"full-pcpus-only": "true"}]),
        memory_manager_policy="Static",
    )
    hardware = Hardware(
        tuple(NumaZone(zone, {"memory": 192 * GIB, "hugepages-1Gi": 8 * GIB}) for zone in range(zones)),
        tuple(Core(i // cores, i // cores * 2 // zones, (i, i + zones * cores)) for i in range(zones * cores)),
    )
    gpus = [Device(GPU, f"gpu-{index}-{i}", (i * zones // 8,)) for i in range(8)]
    inventory = idle_inventory(hardware, policies, (0, zones * cores), {0: {"memory": GIB}}, gpus)
    pods = []
    for number in range(random.randint(2, 14)):
        app = container(
            "app", 2 * random.randint(1, 7), f"{random.randint(4, 96) * 256}Mi", gpus=random.random() < 0.4 and 1
        )
        pod = decode_pod(json.dumps({"metadata": {"uid": f"{index}/{number}"}, "spec": {"containers": [app]}}).encode())
        verdict = admit(inventory, pod)
        inventory = verdict.inventory
        pods += [pod] if verdict.admitted else []
    allocatable = {"cpu": 2000 * zones * cores - 2000, "memory": (184 * zones - 1) * GIB, GPU: 8, "pods": 110}
    node = Node(str(index), f"node-{index:05}", allocatable, allocatable)
    # Decoded, as from an agent, so that no two nodes share an object.
    decoded = msgspec.json.decode(msgspec.json.encode(inventory), type=Inventory)
    return NodeState(node, pods, NodeReport(decoded, frozenset(pod.uid for pod in pods)))


def timed(spec: dict, states: ClusterSnapshot) -> tuple[float, FitAnswer, int]:
    started = time.process_time()
    answer = fit.answer(pods_of(read_manifest(json.dumps({"kind": "Pod", "spec": spec}).encode(), "manifest"), states))
    size = len(msgspec.json.encode(answer))
    return time.process_time() - started, answer, size


def timed_gang(states: ClusterSnapshot) -> tuple[int, float, str]:
    """Each workload has a replica for every other node."""
    each = len(states) // 2
    specs = [{"replicas": each, "template": {"spec": QUESTIONS[name]}} for name in GANG]
    manifest = json.dumps([{"kind": "Deployment", "spec": spec} for spec in specs]).encode()
    started = time.process_time()
    answer = fit.answer(pods_of(read_manifest(manifest, "manifest"), states), together=True)
    return each * len(GANG), time.process_time() - started, answer.together.message


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    args = parser.parse_args()
    random = Random(1)
    states = ClusterSnapshot({each.node.name: each for each in (node_state(random, n) for n in range(args.nodes))})
    print(f"{args.nodes} nodes of 64 to 128 CPUs, 8 GPUs and up to 14 pinned pods, under all four policies")
    print("The first question also pays for reading each node's report, as after a start.")
    print(f"{'pod':24} {'CPU s':>6} {'again':>6} {'nodes fit':>10} {'replicas':>9} {'groups':>7} {'JSON KiB':>9}")
    for name, spec in QUESTIONS.items():
        first, answer, size = timed(spec, states)
        again, repeated, _ = timed(spec, states)
        assert repeated == answer
        figures = f"{sum(item.fits is True for item in answer.items):10} {answer.replicas.fit:9} {len(answer.groups):7}"
        print(f"{name:24} {first:6.2f} {again:6.3f} {figures} {size >> 10:9}")
    replicas, seconds, together = timed_gang(states)
    print(f"--together, {replicas} replicas of {len(GANG)} workloads: {seconds:.2f} CPU s. {together}")


if __name__ == "__main__":
    main()

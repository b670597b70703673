"""The published zones equal what the real kubelet has free."""

import random

import pytest

from tests.lab.hardware import GIB, Machine, Numa
from tests.lab.pods import container, pod
from tests.lab.scenarios import GPU, LISTS_ENDED_PODS, NIC, SCENARIOS
from tests.lab.waiting import until
from tests.node.observing import attributes, becomes_exact, becomes_ready


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(lab, name):
    node = SCENARIOS[name].add_node(lab)
    agent = becomes_ready(node.start_agent())
    SCENARIOS[name].play(node)
    becomes_exact(node)
    assert attributes(lab.topology(node.name))["topologyManagerPolicy"] == node.config["topologyManagerPolicy"]
    assert "Traceback" not in agent.log


def random_limits(rng):
    limits = {"cpu": rng.choice([1, 2, 3, 5, 9, "500m"]), "memory": rng.choice(["256Mi", "1Gi", "3Gi", "9Gi"])}
    for resource, amounts in {"hugepages-2Mi": ["128Mi", "768Mi"], GPU: [1, 2], NIC: [1]}.items():
        if rng.random() < 0.25:
            limits[resource] = rng.choice(amounts)
    return limits


def random_pod(rng, name):
    early = [
        container(
            f"i{index}", random_limits(rng), **rng.choice([{"command": ["exit", "0"]}, {"restartPolicy": "Always"}])
        )
        for index in range(rng.choice([0, 0, 1]))
    ]
    apps = [random_limits(rng) for _ in range(rng.choice([1, 1, 2]))]
    return pod(name, *apps, initContainers=early, restartPolicy="Never")


@pytest.mark.parametrize(
    ("seed", "config"),
    [
        (1, {"topologyManagerPolicy": "single-numa-node"}),
        (2, {"topologyManagerPolicy": "best-effort", "topologyManagerScope": "pod", "featureGates": LISTS_ENDED_PODS}),
    ],
    ids=["single-numa-node", "best-effort-listing-ended-pods"],
)
def test_random_starts_ends_rejections_and_device_failures(lab, seed, config):
    rng = random.Random(seed)
    machine = Machine(tuple(Numa(i, socket=i // 2, memory=8 * GIB, hugepages={2048: 512}) for i in range(4)))
    node = lab.add_node(None, machine, **config)
    gpus = node.add_devices(GPU, {"g0": [0], "g1": [0], "g2": [1], "g3": [2], "g4": [2, 3]})
    node.add_devices(NIC, {"n0": [], "n1": []})
    becomes_ready(node.start_agent())
    phases = set()
    for step in range(8):
        for index in range(3):
            node.bind(random_pod(rng, f"p{step}-{index}"))
        running = sorted(p["metadata"]["name"] for p in node.pods() if p["status"]["phase"] == "Running")
        for name in rng.sample(running, len(running) // 2):
            if rng.random() < 0.5:
                lab.delete(f"/api/v1/namespaces/default/pods/{name}", force=rng.random() < 0.5)
            else:
                node.runtime.finish_pod(name)
        gpus.fail(*rng.sample(sorted(gpus.devices), rng.choice([0, 1, 2])))
        until(lambda: all(p["status"]["phase"] != "Pending" for p in node.pods()), "the kubelet's verdicts")
        becomes_exact(node)
        phases |= {p["status"]["phase"] for p in node.pods()}
    assert phases == {"Running", "Succeeded", "Failed"}

"""The model beside real kubelets. `python -m benchmarks.admission` does the same at length."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.policies import Policies
from tests.lab.hardware import Machine, Numa, two_sockets
from tests.lab.pods import container, pod
from tests.model.admission.differential import Comparison, start_node
from tests.model.admission.randomized import GPU, KEY, NIC, Setup, random_setup

GATES = {"KubeletInUserNamespace": True}


def surprises(node, setup):
    """Each of these is rejected for a cause that no manifest shows."""
    comparison = Comparison(node, setup)
    init = [container("setup", {"cpu": 1, "memory": "1Gi"}, command=["exit", "0"])]
    for manifest in (
        pod("fraction-of-a-byte", {"cpu": 1, "memory": "0.1Gi"}),
        pod("zero-gpus", {"cpu": 10, "memory": "14Gi", GPU: 0}),
        pod("unequal-widths", {"cpu": 10, "memory": "1Gi"}),
        pod("tied-by-init", {"cpu": 8, "memory": "1Gi"}, initContainers=init),
        pod("no-such-zone", {NIC: 1}),
        pod("unhealthy-narrows", {GPU: 2}),
    ):
        assert not comparison.run(manifest), manifest["metadata"]
    assert comparison.run(pod("wide", {"cpu": 10, "memory": "14Gi"}))
    assert not comparison.run(pod("shut-out", {"cpu": 1, "memory": "1Gi"}))
    return comparison.result


def test_the_model_agrees_with_real_kubelets(lab):
    devices = Device(GPU, "a", (0,)), Device(GPU, "b", (0,), False), Device(GPU, "c", (1,)), Device(NIC, "n", (-1,))
    policies = Policies("restricted", cpu_manager_policy="static", memory_manager_policy="Static", feature_gates=GATES)
    chosen = Setup(two_sockets(), policies, (0,), devices)
    # One of each policy, and two of each scope.
    setups = [random_setup(Random(f"quick/{index}"), index, zones) for index, zones in ((0, 2), (5, 2), (2, 4), (7, 2))]
    with ThreadPoolExecutor(5) as pool:
        runs = [pool.submit(surprises, start_node(lab, "chosen", chosen), chosen)]
        for number, setup in enumerate(setups):
            runs.append(pool.submit(Comparison(start_node(lab, f"n{number}", setup), setup).play, Random(number), 10))
    results = [run.result() for run in runs]
    assert not "\n\n".join(each for result in results for each in result.disagreements)
    counts = sum((result.counts for result in results), Counter())
    assert counts["admissions"] == 48
    assert min(counts["verdict admitted"], counts["verdict TopologyAffinityError"], counts["deletions"]) >= 5


def test_so_it_does_under_align_by_socket(lab):
    machine = Machine(tuple(Numa(zone, socket=zone // 2, hugepages={2048: 512, 1048576: 2}) for zone in range(4)))
    devices = tuple(Device(name, f"d{zone}", (zone,)) for name in (GPU, NIC, KEY) for zone in range(4))
    options, gates = {"align-by-socket": "true"}, GATES | {"CPUManagerPolicyAlphaOptions": True}
    settings = (
        ("restricted", "container", "None"),
        ("restricted", "pod", "Static"),
        ("best-effort", "container", "Static"),
    )
    with ThreadPoolExecutor(3) as pool:
        runs = []
        for number, (policy, scope, memory) in enumerate(settings):
            setup = Setup(machine, Policies(policy, scope, {}, "static", options, memory, gates), (0,), devices)
            runs.append(pool.submit(Comparison(start_node(lab, f"n{number}", setup), setup).play, Random(number), 20))
    results = [run.result() for run in runs]
    assert not "\n\n".join(each for result in results for each in result.disagreements)
    counts = sum((result.counts for result in results), Counter())
    assert min(counts["verdict admitted"], counts["verdict TopologyAffinityError"]) >= 5

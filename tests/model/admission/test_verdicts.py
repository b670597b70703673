"""Verdicts and their sentences, case by case. test_against_kubelet.py tries the surprising ones on a real kubelet."""

import pytest
from msgspec.structs import replace

from nodetopo.model.admission import admit, idle_inventory, outcomes, release
from nodetopo.model.base.errors import InputError
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.totals import shortage
from nodetopo.model.topology.inventory import MemoryBlock
from nodetopo.model.topology.policies import Policies
from tests.lab.hardware import GIB, Machine, Numa, two_sockets
from tests.model.admission.building import container, holding, node, pod
from tests.model.admission.randomized import GPU, hardware_of

WHOLE_CORES = {"full-pcpus-only": "true"}


def refusal(inventory, *containers, **more):
    verdict = admit(inventory, pod(*containers, **more))
    assert verdict.admitted is False
    return f"{verdict.reason}: {verdict.message}"


def test_an_admitted_pod_holds_whole_cores_first_then_the_thread_beside_the_reserved_one():
    verdict = admit(node(gpus=[[0]]), pod(container("app", 3, "2Gi", gpus=1)))
    assert (verdict.admitted, verdict.zones, verdict.exact) == (True, {"app": (0,)}, True)
    [held] = verdict.inventory.holdings
    assert (held.cpus, held.memory, held.devices) == (
        (1, 8, 9),
        (MemoryBlock("memory", 2 * GIB, (0,)),),
        {GPU: ("g0",)},
    )
    assert release(verdict.inventory, "u") == node(gpus=[[0]])


def test_the_sentence_says_what_each_zone_has_and_lacks():
    inventory = holding(node(machine=two_sockets(6), gpus=[[0]]), container("old", 7))
    assert refusal(inventory, container("app", 10, gpus=1)) == (
        "TopologyAffinityError: container app needs 10 CPUs and 1 example.com/gpu in one zone; "
        "node-0 has 1 example.com/gpu but only 4 CPUs, node-1 has 12 CPUs but no example.com/gpu"
    )


def test_containers_are_placed_in_turn_or_all_together():
    two = container("a", 6), container("b", 6)
    assert admit(node(), pod(*two)).zones == {"a": (0,), "b": (1,)}
    assert refusal(node(topology_manager_scope="pod"), *two) == (
        "TopologyAffinityError: the pod needs 12 CPUs in one zone; node-0 has only 7 CPUs, node-1 has only 8 CPUs"
    )
    assert refusal(node(), *two, container("c", 3)).endswith(
        "after the containers before it, node-0 has only 1 CPU, node-1 has only 2 CPUs"
    )


def test_an_init_container_ties_the_app_to_its_zone_but_a_sidecar_does_not():
    assert refusal(node(), container("app", 8), init=[container("setup", 1)]).endswith(
        "node-1 has 8 CPUs, and it must reuse what an init container took in node-0"
    )
    sidecar = container("proxy", 1, restartPolicy="Always")
    assert admit(node(), pod(container("app", 8), init=[sidecar])).zones == {"proxy": (0,), "app": (1,)}


def test_an_init_container_keeps_its_cpus_and_returns_its_memory():
    after = admit(node(), pod(container("app", 2), init=[container("setup", 6, "8Gi")])).inventory
    assert len(after.free_cpus()) == 15 - 6
    assert after.memory[0].allocatable["memory"] - after.memory[0].free["memory"] == GIB


def test_restricted_wants_every_resource_equally_wide():
    assert admit(node("restricted"), pod(container("app", 10, "14Gi"))).zones == {"app": (0, 1)}
    assert "needs 10 CPUs in 2 zones and 1Gi memory in one zone" in refusal(node("restricted"), container("app", 10))
    assert refusal(node("restricted", gpus=[[0]]), container("app", 10, "14Gi", gpus=0)).endswith("those of 0")


def test_memory_that_spans_zones_closes_them_to_other_pods():
    inventory = holding(node("restricted"), container("wide", 10, "14Gi"))
    assert "(its memory is tied to node-1 by a container that spans them)" in refusal(inventory, container("app", 1))
    assert admit(release(inventory, "wide"), pod(container("app", 1))).admitted


def test_best_effort_can_put_a_narrow_block_into_a_wider_group():
    idle = node("best-effort", Machine(tuple(Numa(zone) for zone in range(3))), gpus=[[1], [1]])
    inventory = release(holding(idle, container("wide", 1, "17Gi"), container("joins", 1, gpus=1)), "wide")
    assert [zone.group for zone in inventory.memory] == [(0, 1), (0, 1), ()]
    inventory = holding(inventory, container("narrow", 1, gpus=1))
    assert [zone.group for zone in inventory.memory] == [(0,), (0, 1), ()]


def test_memory_that_fits_nowhere_is_an_unexpected_error():
    assert refusal(holding(node(), container("old", 1)), container("app", 1, "14Gi")) == (
        "UnexpectedAdmissionError: container app needs 14Gi memory in one zone, or in several that hold no other "
        "pinned memory; node-0 has 11Gi memory (holds pinned memory), node-1 has 13Gi memory"
    )
    assert "not a whole number of bytes" in refusal(node(), container("app", 1, "0.1Gi"))
    assert admit(node(memory_manager_policy="None"), pod(container("app", 1, "0.1Gi"))).admitted


def test_whole_cores_only():
    assert refusal(node(cpu_manager_policy_options=WHOLE_CORES), container("app", 3)).endswith("ask for 4")
    short = holding(node("none", reserved=(0, 1), cpu_manager_policy_options=WHOLE_CORES), container("old", 12))
    assert len(short.free_cpus()) == 2
    assert refusal(short, container("app", 2)).startswith("SMTAlignmentError")


@pytest.mark.parametrize("zones", [[], [0, 1]])
def test_a_device_on_no_zone_or_on_both_does_not_steer_the_pod(zones):
    assert admit(node(gpus=[zones]), pod(container("app", 8, gpus=1))).zones == {"app": (1,)}


@pytest.mark.parametrize("zone", [-1, 5, 10**12])
def test_a_device_on_a_zone_that_does_not_exist_is_never_aligned(zone):
    assert refusal(node(gpus=[[zone]]), container("app", 1, gpus=1)).startswith("TopologyAffinityError")
    assert admit(node("best-effort", gpus=[[zone]]), pod(container("app", 1, gpus=1))).zones == {"app": (0,)}


def test_a_free_pick_of_devices_makes_the_zones_or_even_the_verdict_uncertain():
    inventory, one = node("none", gpus=[[0], [1]]), pod(container("app", 1, gpus=1))
    assert (admit(inventory, one).admitted, admit(inventory, one).exact) == (True, False)
    assert [each.zones for each in outcomes(inventory, one)] == [{"app": (0,)}, {"app": (0, 1)}]
    # The second container needs the GPU that is on both zones, which the first may take.
    inventory, two = node(gpus=[[0], [0, 1]]), pod(container("a", 6, gpus=1), container("b", 6, gpus=1))
    assert [each.admitted for each in outcomes(inventory, two)] == [True, False]
    assert (admit(inventory, two).admitted, admit(inventory, two).inventory) == (None, inventory)


def test_unlisted_unhealthy_devices_matter_only_to_a_pod_that_needs_several_zones():
    inventory = node("restricted", gpus=[[0], [1]], cpu_manager_policy="none", memory_manager_policy="None")

    def admitted(gpus, unhealthy):
        return admit(
            inventory, pod(container("app", 1, gpus=gpus)), Node("", "", {GPU: 2 + unhealthy}, {GPU: 2})
        ).admitted

    assert [admitted(2, 0), admitted(2, 1), admitted(1, 1)] == [True, None, True]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"cpu_manager_policy_options": {"from-the-future": "1"}}, "from-the-future"),
        ({"topology_manager_policy_options": {"prefer-most-allocated": "true"}}, "prefer-most-allocated"),
        ({"memory_manager_policy": "BestEffort"}, "BestEffort"),
        ({"feature_gates": {"MemoryManager": False}}, "MemoryManager=false"),
        ({"feature_gates": {"CPUManagerSomethingNew": True}}, "CPUManagerSomethingNew=true"),
    ],
)
def test_a_setting_that_is_not_modelled_gives_unknown_for_the_pods_that_it_can_touch(settings, named):
    inventory = node("restricted", **settings)
    verdict = admit(inventory, pod(container("app", 10, "14Gi")))
    assert (verdict.admitted, verdict.reason, verdict.inventory) == (None, "", inventory)
    assert named in verdict.message
    assert admit(inventory, pod({"name": "app"})).admitted


def test_unrelated_gates_change_nothing_and_pod_level_managers_are_unknown():
    gates = {"KubeletInUserNamespace": True, "CPUManagerPolicyAlphaOptions": True, "PodLevelResourceManagers": True}
    app = container("app", 2)
    assert admit(node(feature_gates=gates), pod(app)).admitted
    assert admit(node(feature_gates=gates), pod(app, resources=app["resources"])).admitted is None
    assert admit(node(), pod(app, resources=app["resources"])).inventory == node()


@pytest.mark.parametrize("cpus", [(1, 999), (-1,), (10**12,)])
def test_cpus_that_the_hardware_lacks_give_unknown(cpus):
    assert admit(replace(node(), allocatable_cpus=cpus), pod(container("app", 1))).admitted is None


@pytest.mark.parametrize("policy", ["restricted", "best-effort"])
def test_64_zones(policy):
    machine = Machine(tuple(Numa(zone, socket=zone // 4) for zone in range(64)))
    closest = {"prefer-closest-numa-nodes": "true"}
    for options, zones in (({}, (1, 2, 3, 4)), (closest, (4, 5, 6, 7))):
        old = next(outcomes(node(policy, machine, topology_manager_policy_options=options), pod(container("old", 7))))
        assert next(outcomes(old.inventory, pod(container("app", 32, "60Gi")))).zones == {"app": zones}
    assert refusal(node(machine=machine), container("app", 9)).endswith("the other zones come no closer")


@pytest.mark.parametrize(
    ("reserved", "cause"),
    [
        (([16, 17], {}), "CPUs 16-17 do not exist"),
        (([], {2: {"memory": 1}}), "node-2, which does not exist"),
        (([], {1: {"memory": 14 * GIB}}), "node-1 has 1Gi too little memory"),
    ],
)
def test_an_impossible_reservation_is_refused(reserved, cause):
    with pytest.raises(InputError, match=cause):
        idle_inventory(hardware_of(two_sockets()), Policies(), *reserved)


def test_the_nodes_totals():
    allocatable = {"cpu": 4000, "memory": 8 * GIB, "pods": 2}
    assert shortage(allocatable, {"cpu": 3000}, 1, {"cpu": 1000, GPU: 0}) is None
    assert shortage(allocatable, {}, 2, {}).reason == "OutOfpods"
    short = shortage(allocatable, {"cpu": 3500}, 1, {GPU: 1, "cpu": 1000})
    assert (short.reason, short.message) == (
        "OutOfcpu",
        "the pod requests 1 CPU and 1 example.com/gpu; the node has 0.5 CPUs and no example.com/gpu left",
    )

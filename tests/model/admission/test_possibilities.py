"""Sets of inventories, and what is certain in all of them."""

import pytest
from msgspec.structs import replace

from nodetopo.model.admission import Asks, Possibilities, admit, outcomes, release, slow_merge
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.inventory import Device
from tests.lab.hardware import Machine, Numa, two_sockets
from tests.model.admission.building import container, holding, node, pod
from tests.model.admission.randomized import CHOOSERS, GPU, NIC


def count(possible, *containers, **more):
    verdict, replicas, _ = possible.count(Asks(pod(*containers, **more).demand), 100)
    return verdict.admitted, replicas


def zones_of(count, cores=4):
    return Machine(tuple(Numa(zone, zone // 4, cores) for zone in range(count)))


def test_only_the_replicas_that_every_pick_admits_are_counted():
    possible = Possibilities.of(node(gpus=[[0], [0, 1]]))
    assert count(possible, container("app", 5, gpus=1)) == (True, 1)
    after = possible.admit(pod(container("app", 5, gpus=1)))
    assert (len(after.inventories), count(after, container("app", 5, gpus=1))) == (2, (None, 0))
    assert [after.free()[zone][GPU] for zone in (0, 1)] == [1, 0]
    assert after.release("u").inventories == possible.inventories


def test_a_pod_that_may_have_arrived_leaves_only_what_holds_either_way():
    idle = Possibilities.of(node())
    either = idle | idle.admit(pod(container("app", 8)))
    assert [count(either, container("app", cpus)) for cpus in (7, 8, 9)] == [(True, 1), (None, 0), (False, 0)]
    assert either.judge(Asks(pod(container("app", 8)).demand)).cause == "it depends on where the pods before it land"
    assert len(either.admit(pod(container("app", 8))).inventories) == 1


def test_pods_that_differ_only_in_which_cores_they_hold_are_one_possibility():
    one, other, idle = pod(container("app", 2), uid="a"), pod(container("app", 4), uid="b"), Possibilities.of(node())
    assert len((idle.admit(one).admit(other) | idle.admit(other).admit(one)).inventories) == 1


def test_a_running_pod_that_cannot_be_there_or_too_many_ways_make_the_node_unknown():
    idle = Possibilities.of(node())
    assert idle.admit(pod(container("app", 9))).inventories == idle.inventories
    crowded = Possibilities.of(node("best-effort", gpus=[[0], [0, 1], [0, 2], [0, 3]] * 4))
    for number in range(4):
        crowded = crowded.admit(pod(container("app", 1, gpus=1), uid=str(number)))
    for unknown in (idle.admit(pod(container("app", 9)), running=True), crowded, (crowded | idle).release("0")):
        assert (count(unknown, container("app", 1)), unknown.free()) == ((None, 0), {})
        assert count(unknown, {"name": "unpinned"}) == (True, 100)


def test_a_cause_is_shared_by_nodes_whose_details_differ():
    one, other = (admit(holding(node(), container("old", cpus)), pod(container("app", 9))) for cpus in (1, 2))
    assert one.cause == other.cause == "container app needs 9 CPUs in one zone"
    assert one.detail == "node-0 has only 6 CPUs, node-1 has only 8 CPUs" != other.detail


def test_bundles_of_devices_are_counted_and_split():
    idle = replace(node(), devices=(Device(GPU, "a", (0,), count=24_564), Device(GPU, "b", (1,), count=24_564)))
    assert count(Possibilities.of(idle), container("app", 1, gpus=10_000)) == (True, 4)
    after = admit(idle, pod(container("app", 1, gpus=600), init=[container("setup", 1, gpus=1000)])).inventory
    sizes = {each.id: each.count for each in after.devices}
    assert sorted(sizes.values()) == [400, 600, 23_564, 24_564]
    assert [sum(sizes[name] for name in each.devices[GPU]) for each in after.holdings] == [1000, 600]
    assert admit(after, pod(container("app", 1, gpus=23_565), uid="next")).zones == {"app": (1,)}
    assert admit(release(after, "u"), pod(container("app", 1, gpus=24_564))).zones == {"app": (0,)}


@pytest.mark.parametrize("option", CHOOSERS)
@pytest.mark.parametrize("policy", ["none", "best-effort", "restricted", "single-numa-node"])
def test_an_option_that_picks_cpus_leaves_a_verdict_where_the_pick_does_not_matter(option, policy):
    idle = Possibilities.of(node(policy, cpu_manager_policy_options={option: "true"}))
    assert count(idle, container("app", 2)) == (True, 7)
    assert count(idle, container("app", 2), init=[container("setup", 2)]) == (True, 7)
    assert count(idle, container("app", 16))[0] is False


@pytest.mark.parametrize("option", CHOOSERS)
def test_after_an_option_has_picked_across_zones_it_is_unknown_what_each_has_left(option):
    inventory = node("restricted", cpu_manager_policy_options={option: "true"}, memory_manager_policy="None")
    wide = pod(container("app", 10))
    assert admit(inventory, wide).cause == f"the zones may differ, because the option {option} picks the CPUs"
    after = Possibilities.of(inventory).admit(wide)
    assert [count(after, container("app", cpus))[0] for cpus in (3, 4, 6)] == [True, None, False]


def test_from_1_36_device_hints_cover_only_the_zones_that_have_devices():
    inventory, asks_for_none = node(gpus=[[1]]), pod(container("app", 1, gpus=0))
    for version, zone in (((1, 35), 0), ((1, 36), 1)):
        kubelet = Node("", "", {}, {}, kubelet_version=version)
        assert admit(inventory, asks_for_none, kubelet).zones == {"app": (zone,)}
        assert next(outcomes(inventory, asks_for_none, kubelet)).zones == {"app": (zone,)}


@pytest.mark.parametrize(
    ("policy", "zones", "devices", "admitted"),
    [
        ("restricted", 8, (), True),
        ("restricted", 7, (GPU,), True),
        ("restricted", 8, (GPU,), "slowly"),
        ("restricted", 8, (GPU, NIC), None),
        ("best-effort", 16, (), None),
        ("single-numa-node", 8, (GPU, NIC), True),
        ("single-numa-node", 16, (GPU,), True),
        ("single-numa-node", 18, (), "slowly"),
        ("single-numa-node", 20, (), None),
        ("none", 18, (), True),
        ("none", 34, (), None),
    ],
)
def test_a_pod_whose_hints_take_the_kubelet_too_long_is_unknown(policy, zones, devices, admitted):
    installed = tuple(Device(name, f"d{zone}", (zone,)) for name in devices for zone in range(zones))
    inventory, app = replace(node(policy, zones_of(zones)), devices=installed), container("app", 2, "4Gi")
    app["resources"]["limits"].update(dict.fromkeys(devices, 1))
    verdict = admit(inventory, pod(app))
    assert (verdict.admitted, "may stall" in verdict.cause) == (admitted and True, not admitted)
    assert bool(slow_merge(inventory)) == (admitted is not True)


def test_only_the_sets_of_zones_that_could_serve_count_as_combinations():
    assert admit(node("restricted", zones_of(8), gpus=[[1], [2]]), pod(container("app", 16, "30Gi", gpus=2))).admitted
    assert slow_merge(node("restricted", two_sockets(), gpus=[[0]])) == ""

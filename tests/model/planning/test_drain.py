"""Plans that drain nodes."""

import itertools
from collections import Counter
from random import Random

from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from tests.model.planning.clusters import World, pod, random_world, ticking


def fates(plan):
    return [(item.name, item.fits, item.to) for item in plan.items]


def test_two_pods_that_each_fit_may_not_fit_together():
    world = World().node("a", pod("first", 5), pod("second", 5, priority=1)).node("b", pod("b0", 3), pod("b1", 1))
    plan = world.drain("a")
    assert (plan.fits, fates(plan)) == (False, [("second", True, "b"), ("first", False, "")])
    assert plan.items[1].message == "on 1 node container c0 needs 5 CPUs in one zone"
    assert plan.message == "1 of 2 pods would be left waiting."


def test_an_order_is_found_where_the_largest_first_fails():
    # b has 6 and 4 CPUs free. A pod of 4 that comes first takes the zone that those of 3 need.
    world = World().node("a", pod("four", 4), pod("three", 3), pod("three-too", 3))
    world.node("b", pod("b0", 1), pod("gone", 6), pod("b1", 4)).node("c")
    world = world.moved("gone", "c")
    del world.nodes["c"]
    plan = world.drain("a")
    assert (plan.fits, plan.items[0].name[:5]) == (True, "three")


def test_only_the_pods_that_a_drain_evicts_are_listed_with_what_would_hold_it_up():
    pods = [pod(kind or "bare", 1, controller=kind) for kind in ("DaemonSet", "Node", "")]
    world = World().node("a", *pods, pod("guarded", 1, labels={"app": "db"})).node("b")
    plan = world.drain("a", budgets=[DisruptionBudget("default", "db", parse_selector("app=db"), 0)])
    assert {item.name: item.message for item in plan.items} == {
        "bare": "no controller will recreate it, and a drain needs --force",
        "guarded": "the budget db allows no eviction now",
    }


def test_drained_nodes_take_no_pods_from_each_other():
    plan = World().node("a", pod("x", 1)).node("b", pod("y", 1)).drain("a", "b")
    assert (plan.fits, {item.message for item in plan.items}) == (False, {"no other node is left"})


def test_pods_with_one_host_port_go_to_different_nodes():
    def serving(name):
        return pod(name, 1, containers=[{"name": "c0", "ports": [{"hostPort": 80}]}])

    world = World().node("a", serving("x")).node("b", serving("y")).node("c")
    assert [item.fits for item in world.drain("a", "b").items] == [True, False]


def test_what_cannot_be_judged_is_unknown():
    world = World().node("a", pod("x", 4)).node("b")
    assert world.drain("a", clock=ticking(2)).fits is None
    world.unreported.add("b")
    assert (world.drain("a").fits, fates(world.drain("a"))) == (None, [("x", None, "")])


def all_fit_in_some_way(world, names):
    return not names or any(
        all_fit_in_some_way(after, names - {name})
        for name, to in itertools.product(names, world.nodes.keys() - {"n0"})
        if (after := world.moved(name, to))
    )


def test_the_answer_is_that_of_an_exhaustive_search_and_can_be_carried_out():
    answers = Counter()
    for seed in range(150):
        world = random_world(Random(seed), 3, 9, movable=9)
        plan = world.drain("n0")
        answers[plan.fits] += 1
        assert plan.fits == all_fit_in_some_way(world, {each.name for each in world.pods if each.node == "n0"}), seed
        for item in plan.items:
            world = world.moved(item.name, item.to) if item.fits else world
            assert world, seed
    assert min(answers[True], answers[False]) >= 20, answers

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


def test_where_only_one_order_works_the_drain_is_unknown_and_the_steps_keep_to_that_order():
    # b has 6 and 4 CPUs free. A pod of 4 that comes first takes the zone that those of 3 need.
    world = World().node("a", pod("four", 4), pod("three", 3), pod("three-too", 3))
    world.node("b", pod("b0", 1), pod("gone", 6), pod("b1", 4)).node("c")
    world = world.moved("gone", "c")
    del world.nodes["c"]
    plan = world.drain("a")
    assert ([item.fits for item in plan.items], plan.items[0].name[:5]) == ([True] * 3, "three")
    assert plan.fits is None and "may place them so that default/three" in plan.message
    assert [step.split()[5] for step in plan.steps if " label " in step] == [item.name for item in plan.items]


def test_only_the_pods_that_a_drain_evicts_are_listed_with_what_would_hold_it_up():
    pods = [pod(kind or "bare", 1, controller=kind) for kind in ("DaemonSet", "Node", "")]
    world = World().node("a", *pods, pod("guarded", 1, labels={"app": "db"})).node("b")
    plan = world.drain("a", budgets=[DisruptionBudget("default", "db", parse_selector("app=db"), 0, healthy=1)])
    assert {item.name: item.message for item in plan.items} == {
        "bare": "no controller will recreate it, and a drain needs --force",
        "guarded": "the budget db allows no eviction until more of its pods are Ready",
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


def all_fit_in_every_way(world, names):
    """However the scheduler goes on, it never runs out of pods to place while some are left."""
    ways = [
        (after, names - {name})
        for name, to in itertools.product(names, world.nodes.keys() - {"n0"})
        if (after := world.moved(name, to))
    ]
    return not names or (bool(ways) and all(itertools.starmap(all_fit_in_every_way, ways)))


def test_the_answer_is_that_of_an_exhaustive_search_and_can_be_carried_out():
    answers = Counter()
    for seed in range(150):
        world = random_world(Random(seed), 3, 9, movable=9)
        plan, evicted = world.drain("n0"), {each.name for each in world.pods if each.node == "n0"}
        answers[plan.fits] += 1
        assert plan.fits == (all_fit_in_some_way(world, evicted) and (all_fit_in_every_way(world, evicted) or None)), (
            seed
        )
        for item in plan.items:
            world = world.moved(item.name, item.to) if item.fits else world
            assert world, seed
    assert min(answers[True], answers[False]) >= 20 and answers[None] >= 3, answers


def test_a_pod_that_would_lose_its_alignment_is_sent_where_it_keeps_it_or_else_named():
    world = World().node("a", pod("x", 6)).node("b", pod("b0", 4), pod("b1", 4), policy="best-effort")
    plan = world.drain("a")
    assert (plan.fits, plan.items[0].message) == (True, "it loses its alignment to one zone")
    assert "1 pod would lose pinning or alignment" in plan.message
    assert fates(world.node("c", pod("c0", 7), pod("c1", 2)).drain("a")) == [("x", True, "c")]


def test_a_replacement_that_would_preempt_names_its_victims():
    world = World().node("a", pod("x", 6, priority=5)).node("b", pod("b0", 7), pod("b1", 4, priority=9))
    plan = world.drain("a")
    assert plan.fits is False and "1 replacement would preempt other pods" in plan.message
    assert "such as default/b0 on b" in plan.items[0].message

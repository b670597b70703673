"""Plans that make room for a pod."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from nodetopo.model.base.selectors import parse_selector
from nodetopo.model.objects.disruption_budgets import DisruptionBudget
from nodetopo.model.objects.nodes import Taint
from tests.lab.hardware import GIB
from tests.model.admission.randomized import GPU
from tests.model.planning.clusters import World, pod, random_world, ticking

WANTED = pod("wanted", 8)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def fixed(name, cpus, **more):
    return pod(name, cpus, controller="", **more)


def in_the_way(blocker, **destination):
    """`blocker`, of 3 CPUs, is all that keeps WANTED from zone 1 of a. There is room for it on b alone."""
    world = World().node("a", fixed("a0", 7), blocker)
    return world.node("b", fixed("b0", 4, labels={"app": "db"}), fixed("b1", 8), **destination)


def moves(plan):
    return [(move.name, move.source, move.to) for move in plan.moves]


def apart_from(app, topology_key="kubernetes.io/hostname"):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology_key}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def test_a_pod_that_fits_needs_no_move():
    plan = World().node("a").room(WANTED)
    assert (plan.fits, plan.node, plan.moves, plan.fewest) == (True, "a", (), True)


def test_the_pod_in_the_way_is_named_with_where_it_goes():
    plan = in_the_way(pod("small", 3)).room(WANTED)
    assert (plan.fits, plan.node, moves(plan), plan.fewest) == (True, "a", [("small", "a", "b")], True)
    assert "The scheduler may choose another destination" in plan.notes[0]


@pytest.mark.parametrize(
    "blocker",
    [
        fixed("bare", 3),
        pod("daemon", 3, controller="DaemonSet"),
        pod("mirror", 3, controller="Node"),
        replace(pod("leaving", 3), terminating=True),
        pod("picky", 3, nodeSelector={"pool": "a"}),
        pod("shy", 3, affinity=apart_from("db")),
        pod(
            "tied",
            3,
            affinity={
                "nodeAffinity": {
                    REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}]}
                }
            },
        ),
    ],
    ids=lambda blocker: blocker.name,
)
def test_a_pod_that_would_not_come_back_elsewhere_stays(blocker):
    plan = in_the_way(blocker).room(WANTED)
    assert (plan.fits, plan.moves) == (False, ())


def test_a_taint_or_cordon_closes_a_destination_unless_it_is_tolerated():
    taints = (Taint("dedicated", "NoSchedule"),)
    tolerant = pod("small", 3, tolerations=[{"key": "dedicated", "operator": "Exists"}])
    assert in_the_way(pod("small", 3), taints=taints).room(WANTED).fits is False
    assert in_the_way(pod("small", 3), cordoned=True).room(WANTED).fits is False
    assert in_the_way(tolerant, taints=taints).room(WANTED).fits is True


def test_a_pod_at_the_destination_may_repel_the_moved_one():
    def world(affinity):
        source = World().node("a", fixed("a0", 7), pod("small", 3, labels={"app": "web"}))
        return source.node("b", fixed("b0", 4, affinity=affinity), fixed("b1", 8))

    assert [world(apart_from(app)).room(WANTED).fits for app in ("web", "other")] == [False, True]


def test_a_budget_counts_all_the_moves_together():
    def plan(allowed):
        world = World().node("a", fixed("a0", 7), *(pod(name, 1, labels={"app": "web"}) for name in "xy"))
        world.node("b", fixed("b0", 4), fixed("b1", 8))
        return world.room(WANTED, DisruptionBudget("default", "web", parse_selector("app=web"), allowed))

    assert len(plan(2).moves) == 2
    assert (plan(1).fits, plan(1).notes) == (False, ("Disruption budgets keep some pods from moving: default/web.",))


@pytest.mark.parametrize("cheap", ["a", "c"])
def test_low_priority_is_preferred_but_fewer_moves_come_first(cheap):
    world = World().node("b", fixed("b0", 3), fixed("b1", 8))
    for name in "ac":
        world.node(name, fixed(f"{name}0", 7), pod(f"on-{name}", 3, priority=10 if name == cheap else 1000))
    world.node("d", fixed("d0", 7), pod("low-1", 1), pod("low-2", 1))
    assert [move.name for move in world.room(WANTED).moves] == [f"on-{cheap}"]


def test_one_pod_makes_way_for_another():
    world = World().node("a", fixed("a0", 7), pod("large", 6))
    world.node("b", fixed("b0", 7), pod("small", 3), fixed("b1", 1)).node("c", fixed("c0", 4), fixed("c1", 8))
    assert moves(world.room(WANTED)) == [("small", "b", "c"), ("large", "a", "b")]


def test_a_pod_may_come_back_to_another_zone_of_its_node():
    world = World().node("a", pod("gone", 7), pod("small", 3)).node("b")
    world = world.moved("gone", "b")
    del world.nodes["b"]
    world.run(fixed("a0", 2), "a")
    assert moves(world.room(WANTED)) == [("small", "a", "a")]


def test_without_a_report_it_is_unknown():
    for silent in "ab":
        world = in_the_way(pod("small", 3))
        world.unreported.add(silent)
        plan = world.room(WANTED)
        assert (plan.fits, plan.moves) == (None, ())
        assert plan.notes[0].startswith(f"Could not judge {silent}: ")


def test_a_search_that_gives_up_says_unknown():
    plan = in_the_way(pod("small", 3)).room(WANTED, clock=ticking(0.5))
    assert (plan.fits, "gave up" in plan.message) == (None, True)


def test_where_no_move_helps_the_largest_pod_keeps_what_need_not_shrink():
    world = World().node("a", fixed("a0", 4), fixed("a1", 4), gpus=[[0], [0]])
    world.node("b", fixed("b0", 7), fixed("b1", 2), gpus=[[1], [1]])
    plan = world.room(pod("wanted", 8, gpus=2, memory="10Gi"))
    assert (plan.fits, plan.largest.node) == (False, "b")
    assert plan.largest.requested == {"cpu": 6, GPU: 2, "memory": 10 * GIB}
    assert World().node("a").room(pod("wanted", 2, gpus=1)).largest is None


def fewest_by_trying_everything(world, wanted):
    level, seen = [(world, frozenset())], set()
    for count in range(len(world.pods) + 1):
        if any(each.admission(wanted, name) for each, _ in level for name in each.nodes):
            return count
        following = []
        for before, moved in level:
            for each in (each for each in before.pods if each.controller and each.name not in moved):
                for after in filter(None, (before.moved(each.name, name) for name in before.nodes)):
                    held = [(name, one.holdings) for name, one in after.inventories.items()]
                    key = frozenset((name, h.uid, h.container, h.memory) for name, holdings in held for h in holdings)
                    if (key, moved | {each.name}) not in seen:
                        seen.add((key, moved | {each.name}))
                        following.append((after, moved | {each.name}))
        level = following
    return None


def test_a_plan_has_as_few_moves_as_an_exhaustive_search_finds():
    lengths = Counter()
    for seed in range(120):
        random = Random(seed)
        world = random_world(random, *random.choice([(2, 6, 4), (3, 10, 3), (3, 9, 4)]))
        wanted = pod("wanted", *random.choice([[7], [8], [8], [4, 4], [3, 6]]), gpus=random.choice([None, None, 1]))
        plan, fewest = world.room(wanted), fewest_by_trying_everything(world, wanted)
        lengths[fewest] += 1
        assert (plan.fits, len(plan.moves)) == (fewest is not None, fewest or 0), seed
        for move in plan.moves:
            world = world.moved(move.name, move.to)
        assert not plan.fits or world.admission(wanted, plan.node), seed
    assert min(lengths[None], lengths[1], lengths[2]) >= 3, lengths

"""The search for pods whose going makes room, against trying every set."""

import itertools
import random

import pytest

from nodetopo.model.planning.victims import Effort, VictimSearch
from tests.lab.hardware import two_sockets
from tests.model.admission.building import container, node, pod
from tests.model.placement.filled import filled
from tests.model.placement.judging import judge_of, verdict_on

LARGE = two_sockets(cores=8)  # 15 and 16 CPUs for pods


def sized(**cpus):
    return [pod(container("app", count, "100Mi"), uid=name) for name, count in cpus.items()]


def names(sets):
    return ["".join(each.uid for each in victims) for victims in sets]


def search(state, cpus, steps=10_000, **more):
    return search_for(state, sized(urgent=cpus)[0].demand, steps, **more)


def search_for(state, demand, steps, **more):
    judge = judge_of(state, demand)
    return VictimSearch(judge, judge.snapshot, state.node.name, state.pods, Effort(steps), **more)


def test_the_victims_share_a_zone_although_two_smaller_pods_would_do_by_totals():
    state = filled(node(machine=LARGE), *sized(A=8, B=8, a=6, b=6))
    found = search(state, 14)
    assert (found.fewest, names(found), found.exhaustive) == (2, ["Aa", "Bb"], True)


def test_fewer_victims_come_first_then_cheaper_ones_and_no_set_contains_an_earlier_one():
    state = filled(node(machine=LARGE), *sized(a=3, b=3, c=3, D=6, E=16))
    assert names(search(state, 6)) == ["D", "E", "ab", "ac", "bc"]
    assert names(search(state, 6, allowed=lambda pods: all(each.uid not in "aE" for each in pods))) == ["D", "bc"]


def test_a_pod_that_fits_needs_no_victim_and_one_that_never_can_costs_no_effort():
    state = filled(node(machine=LARGE), *sized(a=3, b=3))
    assert list(search(state, 16)) == [()]
    hopeless = search(state, 17, steps=0)
    assert (hopeless.fewest, list(hopeless), hopeless.exhaustive) == (None, [], True)


def test_many_small_pods_take_little_effort_and_a_search_that_gives_up_says_so():
    state = filled(node(machine=LARGE), *sized(**{f"p{number}": 1 for number in range(31)}))
    assert len(next(iter(search(state, 14, steps=500)))) == 14
    stopped = search(state, 14, steps=10)
    assert (list(stopped), stopped.exhaustive) == ([], False)


@pytest.mark.parametrize("policy", ["single-numa-node", "restricted", "best-effort"])
def test_the_bound_rules_out_no_set_that_makes_room(policy):
    chance, with_victims = random.Random(policy), 0

    def some(name, most):
        return container(name, chance.randint(1, most), f"{chance.randint(1, most)}Gi", chance.choice([None, None, 1]))

    for _ in range(40):
        idle = node(policy, gpus=[[0], [0], [1]], topology_manager_scope=chance.choice(["container", "pod"]))
        state = filled(idle, *(pod(some("app", 4), uid=uid) for uid in "abcdef"), skip_rejected=True)
        containers = [some(name, 7) for name in "xy"[: chance.randint(1, 2)]]
        demand = pod(*containers, init=[some("init", 9)] * chance.randint(0, 1)).demand
        least = []
        for size in range(len(state.pods) + 1):
            for uids in map(set, itertools.combinations([each.uid for each in state.pods], size)):
                if not any(each <= uids for each in least) and verdict_on(state.without(uids), demand).admitted:
                    least.append(uids)
        found = names(search_for(state, demand, 10**6))
        assert sorted(found) == sorted("".join(sorted(each)) for each in least)
        assert list(map(len, found)) == sorted(map(len, found))
        with_victims += any(found)
    assert with_victims > 10

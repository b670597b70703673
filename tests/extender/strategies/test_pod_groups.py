"""Pod groups on two real kubelets, which have four zones together."""

import time

import pytest

from tests.extender.scenarios import PODS, add_node, phases, pinned, until_phases
from tests.extender.strategies.room import (
    Scheduling,
    add_pod_group,
    add_priorities,
    condition,
    ending,
    install_pod_groups,
    labelled,
    members,
    slow_to_end,
    staying,
    until_told,
)
from tests.lab.waiting import until
from tests.model.placement import objects


@pytest.fixture
def nodes(lab):
    add_priorities(lab)
    return [add_node(lab, "n0"), add_node(lab, "n1")]


def add(lab, *groups):
    for member in (each for turn in zip(*groups, strict=True) for each in turn):
        lab.add(member)


def until_runs(lab, group, count):
    until_phases(lab, **{f"{group}-{index}": "Running" for index in range(count)})


def until_lacks(lab, name, words):
    until(lambda: words in condition(lab, name, "PodScheduled")[1], f"{words} for {name}", 20)


def test_of_two_groups_that_each_need_three_zones_the_older_runs_whole_and_then_the_other(lab, nodes):
    Scheduling(lab)
    add(lab, members("a", 3), members("b", 3))
    until_runs(lab, "a", 3)
    message = until_told(lab, "b-0", "PodGroup", "Unschedulable")
    assert "needs room for 3 members, and there is room for 1" in message
    until_lacks(lab, "b-0", "pod group b needs room for 3 members")
    assert staying(lab) == {"a-0", "a-1", "a-2"}
    for index in range(3):
        lab.delete(f"{PODS}/a-{index}")
    until_runs(lab, "b", 3)


def test_a_pod_group_object_gives_the_minimum_even_if_its_crd_comes_late(lab, nodes):
    Scheduling(lab)
    install_pod_groups(lab)
    first, *others = members("job", 5, form="coscheduling")
    lab.add(first)
    until_lacks(lab, "job-0", "pod group job has no PodGroup object")
    add_pod_group(lab, "job", 3)
    until_lacks(lab, "job-0", "has 1 of the 3 members that it needs")
    add(lab, others)
    until(lambda: list(phases(lab).values()).count("Running") == 4, "the minimum and one more", 20)


def test_the_label_means_nothing_in_a_cluster_without_pod_groups(lab, nodes):
    Scheduling(lab)
    add(lab, members("job", 1, form="coscheduling"))
    until_runs(lab, "job", 1)


def test_a_group_that_is_incomplete_or_can_never_fit_blocks_nobody(lab, nodes):
    Scheduling(lab)
    add(lab, members("huge", 5, priorityClassName="urgent")), add(lab, members("short", 2, total=3))
    assert "even on idle nodes" in until_told(lab, "huge-0", "PodGroup", "CanNeverFit")
    add(lab, members("small", 2))
    until_runs(lab, "small", 2)
    until_told(lab, "short-0", "PodGroup", "Incomplete")
    assert staying(lab) == {"small-0", "small-1"}


def test_a_later_group_does_not_take_the_room_that_an_earlier_one_waits_for(lab, nodes):
    nodes[0].run(pinned("a", 12)), nodes[0].run(pinned("b", 12))
    Scheduling(lab)
    add(lab, members("large", 3, priorityClassName="patient"))
    until_told(lab, "large-0", "PodGroup", "Unschedulable")
    add(lab, members("small", 2))
    until_told(lab, "small-0", "PodGroup", "BehindAnotherGroup")
    lab.delete(f"{PODS}/a")
    until_runs(lab, "large", 3)
    assert staying(lab) == {"b", "large-0", "large-1", "large-2"}


def test_a_group_preempts_only_if_all_of_it_then_fits_also_across_a_kill(lab, nodes):
    nodes[0].run(slow_to_end(pinned("low-0", 14), 6)), nodes[0].run(slow_to_end(pinned("low-1", 14), 6))
    nodes[1].run(pinned("equal", 14, priorityClassName="urgent"))
    scheduling = Scheduling(lab)
    add(lab, members("four", 4, priorityClassName="urgent"))
    assert "would not free enough" in until_told(lab, "four-0", "PodGroup", "Unschedulable")
    assert not ending(lab)
    lab.delete(f"{PODS}?labelSelector=kueue.x-k8s.io/pod-group-name", force=True)
    add(lab, members("two", 2, priorityClassName="urgent"))
    victims = until(lambda: ending(lab), "the eviction", every=0.01)
    scheduling.kill()
    lab.add(pinned("intruder", 12))
    scheduling.restart()
    until_runs(lab, "two", 2)
    assert staying(lab) == {"low-0", "low-1", "equal", "two-0", "two-1"} - victims
    assert len(victims) == 1


def test_members_that_fit_a_node_in_only_one_order_reach_it_in_that_order(lab):
    add_node(lab, "n0")
    Scheduling(lab)
    manifests = [next(members("job", 1, cpus, total=4)) for cpus in (5, 6, 10, 10)]
    for index, manifest in enumerate(manifests):
        manifest["metadata"]["name"] = f"job-{index}"
    add(lab, manifests)
    until_runs(lab, "job", 4)


def test_a_launcher_that_pins_nothing_waits_with_its_workers_which_follow_it_by_affinity(lab, nodes):
    Scheduling(lab)
    launcher, *workers = members("job", 3, affinity=objects.affinity(near=[objects.term(role="launcher")]))
    launcher["spec"]["containers"][0]["resources"], launcher["spec"]["affinity"] = {}, {}
    lab.add(labelled(launcher, role="launcher"))
    until_told(lab, "job-0", "PodGroup", "Incomplete")
    add(lab, workers)
    until_runs(lab, "job", 3)


def test_no_member_is_bound_while_a_rule_that_the_model_lacks_keeps_one_from_its_node(lab, nodes):
    only_n0 = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]}]}
    added = {"name": "NodeAffinity", "args": {"addedAffinity": {objects.REQUIRED: only_n0}}}
    Scheduling(lab, profiles=[{"pluginConfig": [added]}])
    add(lab, members("job", 3))
    until_told(lab, "job-0", "PodGroup", "Admitted")
    time.sleep(3)
    assert not staying(lab)

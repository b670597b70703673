"""Preemption where only a zone is short, with real kubelets and the stock scheduler."""

import time

import pytest

from tests.extender import scenarios
from tests.extender.scenarios import PODS, add_node, phases, pinned, until_phases
from tests.extender.strategies.room import (
    Scheduling,
    add_priorities,
    condition,
    ending,
    labelled,
    members,
    slow_to_end,
    staying,
    until_told,
)
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.model.placement import objects

URGENT, MIDDLING = {"priorityClassName": "urgent"}, {"priorityClassName": "middling"}


@pytest.fixture
def node(lab):
    add_priorities(lab)
    return add_node(lab, "n0")


def fill(node, younger=None):
    node.run(labelled(pinned("older", 9), app="older"))
    time.sleep(1)  # start times are in seconds
    node.run(labelled(younger or pinned("younger", 9), app="younger"))


def forbid_eviction(lab, app):
    spec = {"selector": objects.selector(app=app), "maxUnavailable": 0}
    lab.add(objects.manifest("policy/v1", "PodDisruptionBudget", app, spec=spec))


def test_the_younger_pod_goes_and_the_urgent_one_runs_at_once(lab, node):
    fill(node)
    scheduling = Scheduling(lab)
    lab.add(pinned("urgent", 10, **URGENT))
    until(lambda: "younger" not in phases(lab), "the victim's end", 20, every=0.01)
    until(lambda: "urgent" in staying(lab), "the binding", 2)
    until_phases(lab, urgent="Running", older="Running")
    assert scheduling.count("evictions_total") == scheduling.count("evictions_total", result="evicted") == 1
    until(lambda: {("Preempted", "younger"), ("Preempting", "urgent")} <= scenarios.events(lab), "the Events")
    until(lambda: condition(lab, "urgent", "Preemption") == ("", ""), "the condition's removal")


def test_the_room_is_kept_from_other_pods_and_a_new_extender_evicts_nobody_else(lab, node):
    fill(node, slow_to_end(pinned("younger", 9), 8))
    scheduling = Scheduling(lab)
    lab.add(pinned("urgent", 12, **URGENT))
    until(lambda: ending(lab), "the eviction", 20, every=0.01)
    scheduling.kill()
    lab.add(pinned("replacement", 9)), lab.add(pinned("small", 7))  # only the victim's zone has 7 CPUs free
    hungry = pod("hungry", {})
    hungry["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "12"}}
    lab.add(hungry)
    scheduling.restart()
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"older", "urgent"}
    assert scheduling.count("evictions_total") == 0


def test_the_lowest_priority_goes_whichever_node_it_is_on_and_whoever_would_evict_it(lab, node):
    node.run(pinned("a", 9, **MIDDLING)), node.run(pinned("b", 9))
    full = add_node(lab, "n1")  # the scheduler itself would preempt here
    full.run(pinned("c", 14, **MIDDLING)), full.run(pinned("d", 14, **MIDDLING))
    Scheduling(lab)
    lab.add(pinned("urgent", 10, **URGENT))
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"a", "c", "d", "urgent"}


def test_the_scheduler_preempts_alone_where_its_victim_is_the_cheaper(lab, node):
    node.run(pinned("a", 9, **MIDDLING)), node.run(pinned("b", 9, **MIDDLING))
    full = add_node(lab, "n1")
    full.run(pinned("c", 14, **MIDDLING)), full.run(slow_to_end(pinned("d", 14), 3))
    scheduling = Scheduling(lab)
    lab.add(pinned("urgent", 10, **URGENT))
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"a", "b", "c", "urgent"}
    assert scheduling.count("evictions_total") == 0


def test_no_budget_is_broken(lab, node):
    fill(node)
    forbid_eviction(lab, "younger"), forbid_eviction(lab, "older")
    Scheduling(lab)
    lab.add(pinned("urgent", 10, **URGENT))
    until_told(lab, "urgent", "Preemption", "DisruptionBudget")
    assert staying(lab) == {"older", "younger"}
    lab.delete("/apis/policy/v1/namespaces/default/poddisruptionbudgets/older")
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"younger", "urgent"}


@pytest.mark.parametrize(
    ("flags", "priority", "reason"),
    [
        ((), "patient", "PolicyNever"),
        (("--zone-preemption=false",), "urgent", "Disabled"),
        (("--eviction-dry-run",), "urgent", "DryRun"),
        (("--max-evictions-per-node=0",), "urgent", "EvictionCap"),
    ],
)
def test_the_pod_is_told_why_nobody_goes(lab, node, flags, priority, reason):
    node.run(pinned("a", 9)), node.run(pinned("b", 9))
    Scheduling(lab, *flags)
    lab.add(pinned("waiting", 10, priorityClassName=priority))
    until_told(lab, "waiting", "Preemption", reason)
    assert staying(lab) == {"a", "b"}
    assert lab.get(f"{PODS}/waiting")["status"]["conditions"][0]["type"] == "PodScheduled"


def test_a_pod_that_is_ending_anyway_spares_the_others(lab, node):
    node.run(slow_to_end(pinned("leaving", 9, **URGENT), 4)), node.run(pinned("bystander", 9))
    Scheduling(lab)
    lab.delete(f"{PODS}/leaving")
    lab.add(pinned("urgent", 10, **URGENT))
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"bystander", "urgent"}


def test_two_single_pods_go_before_one_member_of_a_group_of_three(lab, node):
    other = add_node(lab, "n1")
    first, second, third = members("job", 3, 9)
    other.run(first), other.run(second), node.run(third)
    node.run(pinned("a", 7)), node.run(pinned("b", 7))
    Scheduling(lab)
    lab.add(pinned("urgent", 12, **URGENT))
    until_phases(lab, urgent="Running")
    assert staying(lab) == {"job-0", "job-1", "job-2", "urgent"}

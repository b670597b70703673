"""Whom the real scheduler evicts, with the extender."""

import time

import pytest

from tests.extender import scenarios
from tests.extender.scenarios import PODS, add_node, phases, pinned, start_scheduling, until_phases, until_refused
from tests.lab.waiting import until
from tests.model.placement import objects
from tests.node.observing import metric

URGENT = {"priorityClassName": "urgent"}


@pytest.fixture
def node(lab):
    lab.add(objects.priority_class("urgent", 9)), lab.add(objects.priority_class("middling", 5))
    return add_node(lab, "n0")


def survivors(lab):
    """The other pods, once the urgent one runs."""
    until(lambda: phases(lab)["urgent"] != "Pending", "the urgent pod", 40)
    assert phases(lab)["urgent"] == "Running"
    return {
        each["metadata"]["name"] for each in lab.get(PODS)["items"] if "deletionTimestamp" not in each["metadata"]
    } - {"urgent"}


def test_only_the_holder_of_a_volume_for_one_pod_goes(lab, node):
    for each in objects.bound_pair("data", "ReadWriteOncePod"):
        lab.add(each)
    lab.start_controller_manager(["persistentvolume-binder"])
    node.run(pinned("holder", 14, volumes=objects.uses("data"), priorityClassName="middling"))
    node.run(pinned("bystander", 14))
    start_scheduling(lab)
    lab.add(pinned("urgent", 14, volumes=objects.uses("data"), **URGENT))
    assert survivors(lab) == {"bystander"}


def test_a_resource_that_the_scheduler_ignores_is_no_obstacle(lab, node):
    node.run(pinned("kept", 14, priorityClassName="middling")), node.run(pinned("victim", 14))
    ignoring = {"name": "NodeResourcesFit", "args": {"ignoredResources": ["example.com/licence"]}}
    start_scheduling(lab, profiles=[{"pluginConfig": [ignoring]}])
    urgent = pinned("urgent", 14, **URGENT)
    urgent["spec"]["containers"][0]["resources"]["limits"]["example.com/licence"] = "1"
    lab.add(urgent)
    assert survivors(lab) == {"kept"}


def test_nobody_goes_while_the_agent_is_away_and_the_preemption_follows_its_return(lab, node):
    node.run(pinned("kept", 14, priorityClassName="middling")), node.run(pinned("victim", 14))
    lab.patch(f"{PODS}/victim", {"metadata": {"finalizers": ["example.com/kept"]}})
    node.agent.stop()
    extender = start_scheduling(lab)
    lab.add(pinned("urgent", 14, **URGENT))
    until_refused(lab, "urgent", "Insufficient cpu")
    assert not any("deletionTimestamp" in each["metadata"] for each in lab.get(PODS)["items"])
    node.start_agent()
    until(lambda: "deletionTimestamp" in lab.get(f"{PODS}/victim")["metadata"], "the eviction")
    conditions = {each["type"]: each.get("reason") for each in lab.get(f"{PODS}/victim")["status"]["conditions"]}
    assert (conditions["DisruptionTarget"], "Ready" in conditions) == ("EvictionByEvictionAPI", True)
    lab.patch(f"{PODS}/victim", {"metadata": {"finalizers": None}})
    assert survivors(lab) == {"kept"}
    assert sum(metric(extender, "nodetopo_extender_evictions_total")) == 1
    until(lambda: {("Preempted", "victim"), ("Preempting", "urgent")} <= scenarios.events(lab), "the Events")


def test_a_budget_with_an_empty_selector_counts_for_as_little_as_with_the_scheduler(lab, node):
    for name, cpus, more in (("kept", 14, {"priorityClassName": "middling"}), ("eight", 8, {}), ("six", 6, {})):
        manifest = pinned(name, cpus, **more)
        manifest["metadata"]["labels"] = {"app": name}
        node.run(manifest)
    lab.add(objects.manifest("policy/v1", "PodDisruptionBudget", "all", spec={"selector": {}, "maxUnavailable": 0}))
    start_scheduling(lab)
    lab.add(pinned("urgent", 14, **URGENT))
    assert survivors(lab) == {"kept"}
    until(lambda: ("VictimsChosen", "urgent") in scenarios.events(lab), "the Event")


def test_the_pod_that_started_last_goes_although_it_was_created_first(lab, node):
    lab.add(pinned("late", 14, schedulingGates=[{"name": "example.com/later"}]))
    time.sleep(1)  # both times are in seconds
    node.run(pinned("early", 14))
    start_scheduling(lab)
    time.sleep(1)
    lab.patch(f"{PODS}/late", {"spec": {"schedulingGates": None}})
    until_phases(lab, late="Running")
    lab.add(pinned("urgent", 14, **URGENT))
    assert survivors(lab) == {"early"}

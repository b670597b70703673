"""Preempt: which pods go in place of those that the scheduler chose by totals."""

import pytest

from nodetopo.extender import preempting

FOUR = {"A8": 8, "B8": 8, "A6": 6, "B6": 6}  # the letter is the zone that each lands in


def fill(rig, sizes=FOUR, **specs):
    rig.add_node("a")
    for name, cpus in sizes.items():
        rig.run("a", name.lower(), cpus, labels={"zone": name[0]}, **specs.get(name, {}))


def victims(rig, proposed=("a6", "b6"), cpus=14, *, whole=False, **spec):
    """The names that the extender answers with and how many break a budget, or None if it drops the node."""
    pods, urgent = [rig.get(name) for name in proposed], rig.pod("urgent", cpus, priority=9, **spec)
    sent = {
        "a": {"Pods": pods if whole else [{"UID": each["metadata"]["uid"]} for each in pods], "NumPDBViolations": 0}
    }
    request = {"Pod": urgent, "NodeNameToVictims": None, "NodeNameToMetaVictims": None}
    reply = rig.start().call("preempt", request | {"NodeNameToVictims" if whole else "NodeNameToMetaVictims": sent})
    if not (chosen := reply["NodeNameToMetaVictims"].get("a")):
        return None
    names = sorted(rig.extender.cluster.state.pod(each["UID"]).name for each in chosen["Pods"])
    return " ".join(names), chosen["NumPDBViolations"]


def protect(rig, zone, allowed):
    spec, status = (
        {"selector": {"matchLabels": {"zone": zone}}},
        {"disruptionsAllowed": allowed, "observedGeneration": 1},
    )
    metadata = {"name": zone.lower(), "namespace": "default"}
    rig.api.add({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec, "status": status})


@pytest.mark.parametrize("whole", [False, True])
def test_the_zone_with_the_least_important_pods_is_freed(rig, whole):
    fill(rig, A8={"priority": 1})
    assert victims(rig, whole=whole) == ("b6 b8", 0)


def test_a_pod_of_equal_priority_is_never_a_victim(rig):
    fill(rig, A8={"priority": 9}, B8={"priority": 10})
    assert victims(rig) is None


def test_one_victim_is_better_than_two_of_its_priority(rig):
    fill(rig, {"A7": 7, "A8": 8, "B16": 16})
    assert victims(rig, ["a7", "a8"]) == ("b16", 0)


def test_a_budget_is_kept_even_at_the_cost_of_more_important_pods(rig):
    fill(rig, A8={"priority": 5})
    protect(rig, "B", allowed=1)
    assert victims(rig) == ("a6 a8", 0)


def test_where_every_way_breaks_a_budget_the_fewest_are_broken_and_counted(rig):
    fill(rig)
    protect(rig, "A", allowed=0), protect(rig, "B", allowed=1)
    assert victims(rig) == ("b6 b8", 1)


def test_a_pod_that_is_ending_anyway_is_counted_on(rig):
    fill(rig)
    rig.api.request("DELETE", "/api/v1/namespaces/default/pods/b8", body=b'{"gracePeriodSeconds": 30}')
    assert victims(rig) == ("b6 b8", 0)


def test_a_victim_that_the_scheduler_needs_for_another_rule_stays_one(rig):
    fill(rig, A8={"priority": 1}, A6={"priority": 1})
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host"}]}}
    assert victims(rig, ["a6"], affinity=apart) == ("a6 a8", 0)


def test_room_is_made_for_a_pod_that_was_nominated_before_too(rig):
    fill(rig)
    rig.pod("earlier", 14, priority=9, status={"nominatedNodeName": "a"})
    assert victims(rig, ["a6", "a8", "b6", "b8"]) == ("a6 a8 b6 b8", 0)


def test_a_search_without_effort_left_still_names_only_pods_that_must_go(rig, monkeypatch):
    monkeypatch.setattr(preempting, "_STEPS", 0)
    fill(rig, A8={"priority": 1})
    assert victims(rig) == ("b6 b8", 0)


def test_the_victims_of_a_pod_that_pins_nothing_are_left_as_they_are(rig):
    fill(rig)
    assert victims(rig, pinned=False) == ("a6 b6", 0)

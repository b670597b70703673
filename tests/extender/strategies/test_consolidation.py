"""Consolidation, with real kubelets and controllers."""

import time

from tests.extender import scenarios
from tests.extender.scenarios import add_node, deployment, nodes_of, phases, pinned, until_phases
from tests.extender.strategies.room import Scheduling, condition, ending, slow_to_end, until_told
from tests.lab.waiting import until
from tests.model.placement import objects

REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"


def fragment(lab, *flags, template=None, **annotations):
    """n0 has a replica of 4 CPUs in one zone, and 9 taken in the other. n1 and n2 have 4 to 6 free in a zone."""
    first = add_node(lab, "n0")
    lab.start_controller_manager(["replicaset"])
    scheduling = Scheduling(lab, *flags)
    replicas = deployment("web", template or pinned("web", 4)) | {"kind": "ReplicaSet"}
    replicas["spec"]["template"]["metadata"]["annotations"] = annotations
    lab.add(replicas)
    until(lambda: set(phases(lab).values()) == {"Running"}, "the replica")
    first.run(pinned("fixed", 12))
    other = add_node(lab, "n1")
    other.run(pinned("left", 10)), other.run(pinned("right", 10))
    return scheduling


def replicas(lab):
    return {name: node for name, node in nodes_of(lab).items() if name.startswith("web-")}


def test_one_replica_moves_and_frees_a_zone_and_is_not_moved_again(lab):
    scheduling = fragment(lab, "--consolidate-after=2s")
    (old,) = replicas(lab)
    started = time.monotonic()
    lab.add(pinned("large", 14))
    until(lambda: old in ending(lab) or old not in replicas(lab), "the eviction")
    assert time.monotonic() - started >= 2
    until_phases(lab, large="Running")
    ((new, node),) = replicas(lab).items()
    assert (node, nodes_of(lab)["large"]) == ("n1", "n0")
    until_told(lab, new, "Consolidation", "Moved")
    until(lambda: {("Moved", old), ("Consolidating", "large")} <= scenarios.events(lab), "the Events")
    assert scheduling.count("evictions_total") == 1

    lab.delete_pod("large"), lab.delete_pod("left"), lab.delete_pod("right")
    scheduling.restart()
    lab.nodes[1].run(pinned("wide", 12))
    lab.add(pinned("next", 14, nodeSelector={objects.HOST: "n1"}))
    until(lambda: condition(lab, "next", "Consolidation")[0] == "NoPlan" or nodes_of(lab)["next"], "the verdict", 30)
    assert replicas(lab) == {new: "n1"}


def test_without_the_flag_nothing_moves(lab):
    fragment(lab)
    before = replicas(lab)
    lab.add(pinned("large", 14))
    until_told(lab, "large", "Preemption", "NoLowerPriority")
    time.sleep(2)
    assert (replicas(lab), nodes_of(lab)["large"]) == (before, None)


def test_a_pod_that_may_not_go_stays(lab):
    fragment(lab, "--consolidate-after=1s", **{"karpenter.sh/do-not-disrupt": "true"})
    before = replicas(lab)
    lab.add(pinned("large", 14))
    until_told(lab, "large", "Consolidation", "NoPlan")
    assert replicas(lab) == before


def test_an_extender_that_is_killed_after_the_eviction_evicts_no_more(lab):
    scheduling = fragment(lab, "--consolidate-after=1s", template=slow_to_end(pinned("web", 4), 6))
    lab.add(pinned("large", 14))
    until(lambda: ending(lab), "the eviction", every=0.005)
    scheduling.restart()
    until_phases(lab, large="Running")
    until(lambda: len(replicas(lab)) == 1 and all(replicas(lab).values()), "the replacement")
    assert scheduling.count("evictions_total") == 0


def test_it_stops_for_good_when_a_replacement_does_not_start(rig, monkeypatch):
    monkeypatch.setattr("nodetopo.extender.timing.REPLACEMENT", 0.5)
    rig.add_node("n0"), rig.add_node("n1")
    for name in ("web-1", "web-2"):
        rig.run("n0", name, 2, owner="web", schedulerName="ours")
    rig.run("n0", "fixed", 13), rig.run("n1", "left", 10), rig.run("n1", "right", 10)
    rig.start(consolidate_after=0)
    large = rig.pod("large", 15, schedulerName="ours", status=rig.UNSCHEDULABLE)
    assert not rig.filter(large)["NodeNames"]
    (first,) = until(rig.terminating, "the first eviction", 10)
    rig.remove(first)
    until(lambda: "Stopped" in str(rig.get("large")["status"]), "the stop", 10)
    time.sleep(1)
    assert not rig.terminating()
    assert rig.metric('consolidations_total{result="stopped"}') == 1

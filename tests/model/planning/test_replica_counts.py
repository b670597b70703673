"""Replicas that depend on each other are not the sum of each node's room."""

from collections import Counter
from random import Random

import pytest

from tests.model.placement import objects
from tests.model.placement.asking import Asking, node, pod, workload
from tests.model.placement.objects import DRIVER, HOST, ZONE

NODES = node("a", "z1"), node("b", "z1"), node("c", "z2", cpus=2)
LOCAL = objects.storage_class("local", objects.NO_PROVISIONER)
DATA = [{"metadata": {"name": "data"}, "spec": objects.claim_spec("local")}]


def local_volumes(*nodes):
    return [objects.volume(f"disk-{index}", "local", on={HOST: [name]}) for index, name in enumerate(nodes)]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, 34),
        ({"ports": [{"hostPort": 80}]}, 3),
        ({"affinity": objects.affinity(apart=[objects.term(HOST, app="web")])}, 3),
        ({"affinity": objects.affinity(apart=[objects.term(ZONE, app="web")])}, 2),
        ({"affinity": objects.affinity(apart=[objects.term("rack", app="web")])}, 34),
        ({"affinity": objects.affinity([objects.term(HOST, app="web")])}, 16),
        ({"affinity": objects.affinity([objects.term(ZONE, app="web")])}, 32),
        ({"topologySpreadConstraints": [objects.spread(ZONE, app="web")]}, 5),
        ({"topologySpreadConstraints": [objects.spread(HOST, 2, app="web")]}, 10),
        ({"topologySpreadConstraints": [objects.spread(ZONE, more={"minDomains": 3}, app="web")]}, 2),
        ({"topologySpreadConstraints": [objects.spread(ZONE, app="other")]}, 34),
        ({"topologySpreadConstraints": [objects.spread(ZONE, 9, app="web"), objects.spread(HOST, app="web")]}, 8),
    ],
)
def test_ports_affinity_and_spread(spec, expected):
    assert Asking(*NODES).fit(workload("web", 3, **spec)).replicas.fit == expected


def test_a_quota_caps_the_count_and_says_so():
    quota = objects.resource_quota({"requests.cpu": "8"}) | {"status": {"used": {"requests.cpu": "3"}}}
    answer = Asking(*NODES, quota, pod("old", "a", 3)).fit(workload("web", 9, 2))
    assert answer.replicas.fit == 2
    assert "The namespace's quotas allow 2 more replicas." in answer.notes


def test_each_replica_takes_a_free_volume():
    cluster = Asking(*NODES, LOCAL, *local_volumes("a", "a", "c", "c", "c"))
    answer = cluster.fit(workload("db", 9, kind="StatefulSet", claims=DATA))
    assert (answer.replicas.fit, [item.replicas for item in answer.items]) == (4, [2, 0, 2])


def test_a_volume_that_several_nodes_reach_counts_once():
    zonal = objects.volume("disk", "local", on={ZONE: ["z1"]})
    assert Asking(*NODES, LOCAL, zonal).fit(workload("db", 2, kind="StatefulSet", claims=DATA)).replicas.fit == 1


def test_attach_limits_and_storage_capacity():
    asked = workload("web", 9, volumes=[objects.ephemeral("disks", "4Gi")])
    stored = (node("a"), objects.storage_class("disks"))
    assert Asking(*stored, objects.csi_node("a", 3)).fit(asked).replicas.fit == 3
    measured = objects.csi_driver(storageCapacity=True), objects.capacity("disks", "a", "9Gi")
    assert Asking(*stored, *measured).fit(asked).replicas.fit == 2


@pytest.mark.parametrize(("mode", "expected"), [("ReadWriteMany", 34), ("ReadWriteOnce", 16), ("ReadWriteOncePod", 1)])
def test_replicas_that_share_a_claim(mode, expected):
    cluster = Asking(*NODES, *objects.bound_pair("data", mode, driver=DRIVER))
    assert cluster.fit(workload("web", 2, volumes=objects.uses("data"))).replicas.fit == expected


def test_a_stateful_set_whose_old_claim_is_on_a_full_node_is_short_whatever_else_is_free():
    old = objects.bound_pair("data-db-1", on={HOST: ["c"]})
    asked = workload("db", 2, kind="StatefulSet", claims=DATA)
    stored = (*NODES, LOCAL, *local_volumes("a", "a", "b"), *old)
    assert Asking(*stored).together(asked).fits is True
    full = Asking(*stored, pod("other", "c", 2))
    assert (full.fit(asked).replicas.fit, full.together(asked).fits) == (1, False)


def random_rules(random):
    """One rule that links replicas, whose count does not depend on the order in which nodes are filled."""
    key = random.choice([HOST, ZONE])
    more = random.choice([{}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}])
    return random.choice(
        [
            {"affinity": objects.affinity(apart=[objects.term(key, app="web")])},
            {"topologySpreadConstraints": [objects.spread(key, random.randint(1, 3), more=more, app="web")]},
            {"topologySpreadConstraints": [objects.spread(key, more=more, app="web")], "nodeSelector": {"pool": "x"}},
        ]
    )


def test_the_count_is_that_of_placing_replicas_one_by_one():
    counts = Counter()
    for seed in range(40):
        random = Random(seed)
        zones, pools = ["z1", "z2", "z3", None], ["x", "x", "y"]
        nodes = [
            node(name, random.choice(zones), random.randint(1, 4), labels={"pool": random.choice(pools)})
            for name in "abcde"
        ]
        running = [pod(f"old-{index}", random.choice("abcde"), 0, app="web") for index in range(random.randint(0, 3))]
        cluster, rules = Asking(*nodes, *running), random_rules(random)
        promised, placed = cluster.fit(workload("web", 1, **rules)).replicas.fit, 0
        while open_nodes := [name for name, fits in cluster.reasons(pod("web", **rules)).items() if fits is True]:
            placed += 1
            cluster.api.add(pod(f"web-{placed}", random.choice(open_nodes), app="web", **rules))
        assert promised == placed, seed
        counts[placed] += 1
    assert len(counts) > 5

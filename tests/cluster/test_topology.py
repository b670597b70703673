"""Topology objects of any publisher, merged with the accounts."""

import time

import pytest

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.state import AggregatorState
from nodetopo.aggregator.watches import aggregator_watches
from nodetopo.kube.times import timestamp
from tests.cluster.objects import GI, Objects, node, pod, topology

PUBLISHES = {"fieldsV1": {"f:zones": {}}}
GPU = "example.com/gpu"
OURS = {"nodeTopologyPodsFingerprintInformer": "dedicated"}
SHARED = {"nodeTopologyPodsFingerprintInformer": "shared"}
EXCLUSIVE = {"nodeTopologyPodsFingerprintMethod": "with-exclusive-resources"}


def test_what_no_single_zone_can_give_is_stranded():
    zones = topology("a", {"cpu": "4", "memory": "8Gi"}, {"cpu": "6", "memory": "0"})
    found = Objects(node("a"), zones).get("nodes/a")
    assert [zone["available"] for zone in found["zones"]] == [{"cpu": 4, "memory": 8 * GI}, {"cpu": 6, "memory": 0}]
    assert (found["largestBlock"], found["stranded"]) == ({"cpu": 6, "memory": 8 * GI}, {"cpu": 4, "memory": 0})


def test_pods_that_pin_nothing_still_take_room():
    found = Objects(node("a"), topology("a", {"cpu": 8}, {"cpu": 8}), pod("p", "a", {"cpu": "10500m"})).get("nodes/a")
    assert (found["largestBlock"], found["stranded"]) == ({"cpu": 5.5}, {"cpu": 0})


def test_node_wide_resources_and_devices_of_several_zones_count_once():
    zones = topology("a", *[{"memory": "64Gi", GPU: 1}] * 2, {}, nodeWideResources="memory")
    found = Objects(node("a", allocatable={GPU: 1}), zones).get("nodes/a")
    assert [zone["available"] for zone in found["zones"]] == [{GPU: 1}, {GPU: 1}]
    assert (found["nodeWide"]["available"], found["stranded"]) == ({"memory": 64 * GI}, {GPU: 0})


@pytest.mark.parametrize(
    ("attributes", "covered", "state"),
    [
        (OURS, "pinned fraction shared done new starting", "current"),
        (OURS, "pinned fraction shared done new", "current"),
        (OURS, "pinned fraction shared done", "stale"),
        (OURS, "pinned fraction shared new", "stale"),
        (OURS, "pinned fraction shared done new deleted", "stale"),
        (SHARED, "pinned fraction shared new", "current"),
        (OURS | EXCLUSIVE, "pinned fraction", "current"),
        (OURS | EXCLUSIVE, "pinned", "stale"),
        ({}, "pinned fraction shared new starting", "current"),  # NFD
        ({}, "pinned fraction shared done new starting", "current"),  # NFD, on a kubelet that lists finished pods
        ({}, "fraction shared new starting", "stale"),
        (EXCLUSIVE, "pinned fraction", "current"),  # resource-topology-exporter
        (EXCLUSIVE, "pinned", "current"),  # the same, where memory is not pinned
        (EXCLUSIVE, "", "stale"),
    ],
)
def test_each_publisher_is_held_to_its_own_set_of_pods(attributes, covered, state):
    whole, fraction = {"cpu": 2, "memory": "1Gi"}, {"cpu": "500m", "memory": "1Gi"}
    api = Objects(
        node("a"),
        topology("a", {"cpu": 4}, pods=covered.split(), **attributes),
        pod("pinned", "a", whole, limits=whole),
        pod("fraction", "a", fraction, limits=fraction),
        pod("shared", "a"),
        pod("done", "a", phase="Succeeded"),
        pod("new", "a", phase="Pending"),
        pod("starting", "a", phase="Pending", status={"startTime": "2026-01-01T00:00:00Z"}),
    )
    assert api.get("nodes/a")["topology"] == state
    assert api.get("nodes/a", AggregatorSettings(namespace="default"))["topology"] == "current"


def test_the_older_forms_of_policy_and_fingerprint():
    old = topology("a", {"cpu": 4}) | {"topologyPolicies": ["SingleNUMANodePodLevel"]}
    old["metadata"]["annotations"] = {"topology.node.k8s.io/fingerprint": "pfp0v001ef46db3751d8e999"}
    old["metadata"]["managedFields"] = [
        {"manager": "rte", **PUBLISHES},
        {"manager": "nfd-topology-updater", **PUBLISHES},
    ]
    old["metadata"]["managedFields"].append({"manager": "kubectl-label", "fieldsV1": {"f:metadata": {}}})
    found = Objects(node("a"), old, pod("p", "a")).get("nodes/a")
    assert (found["topologyManagerPolicy"], found["topologyManagerScope"]) == ("single-numa-node", "pod")
    assert (found["topology"], found["publishers"]) == ("stale", ["nfd-topology-updater", "rte"])


def test_a_single_list_gives_an_object_that_was_just_written_its_grace():
    fresh = topology("a", {"cpu": 4}, pods=["ahead-of-the-list"])
    fresh["metadata"]["managedFields"] = [{"manager": "nodetopo", "time": timestamp(time.time()), **PUBLISHES}]
    assert Objects(node("a"), fresh).get("nodes/a")["topology"] == "current"


def test_objects_that_are_listed_before_the_pods_are_not_stale_for_that():
    state = AggregatorState(AggregatorSettings(topology_grace=0))
    sources = aggregator_watches(Objects(node("a"), pod("p", "a"), topology("a", {}, pods=["p"])), state)
    for kind in ("nodes", "noderesourcetopologies", "pods"):
        sources.watches[kind].list()
    assert state.view().topology_state("a") == "current"


def test_an_object_is_missing_then_current_then_stale_after_the_grace_then_orphaned(serve):
    api = Objects(node("a"))
    patient, hasty = serve(api, topology_grace=600), serve(api, topology_grace=0.1)
    assert hasty.get("cluster")["topology"] == {"current": 0, "stale": 0, "missing": 1}
    api.add(topology("a", {"cpu": 4}, pods=[], **OURS))
    hasty.until("nodes/a", lambda found: found["topology"] == "current")
    api.add(pod("p", "a"))
    hasty.until("nodes/a", lambda found: found["topology"] == "stale" and found["staleFor"] > 0.6)
    assert hasty.get("cluster")["topology"] == {"current": 0, "stale": 1, "missing": 0}
    assert hasty.get("nodes/a")["differing"] == {"missing": ["default/p"], "extra": []}
    assert patient.get("nodes/a")["topology"] == "current"
    api.change(topology("a", {"cpu": 4}, pods=["p"], **OURS))
    hasty.until("nodes/a", lambda found: found["topology"] == "current")
    api.remove(node("a"))
    hasty.until("cluster", lambda cluster: cluster["orphans"] == ["a"] and not any(cluster["topology"].values()))


@pytest.mark.parametrize("closed", [{"cordoned": True}, {"ready": False}])
def test_a_node_that_takes_no_pods_has_no_block_to_give(closed):
    found = Objects(node("a", **closed), topology("a", {"cpu": 4}, {"cpu": 6})).get("nodes/a")
    assert (found["largestBlock"], found["stranded"]) == ({"cpu": 0}, {"cpu": 0})

"""The cases that random pods seldom meet, or in which `fit` knows more than the scheduler."""

import pytest

from tests.model.placement import objects
from tests.model.placement.asking import Asking, node, pod
from tests.model.placement.objects import DRIVER, HOST, ZONE

TWO_ZONES = node("a", "z1"), node("b", "z2")


@pytest.mark.parametrize(
    ("held", "asked", "free"),
    [
        ({}, {"protocol": "TCP"}, False),
        ({}, {"protocol": "UDP"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "0.0.0.0"}, False),
        ({}, {"hostIP": "10.0.0.2"}, False),
    ],
)
def test_a_host_port_is_held_by_protocol_and_address(held, asked, free):
    cluster = Asking(node("a"), pod("old", "a", ports=[{"hostPort": 80, **held}]))
    assert cluster.reasons(pod("new", ports=[{"hostPort": 80, **asked}])) == {"a": free or "NodePorts"}


def test_a_resource_that_no_node_lists_is_unknown_unless_something_else_is_short():
    def asking(cpus):
        manifest = pod("new", "", cpus)
        manifest["spec"]["containers"][0]["resources"]["limits"] = {"example.com/gpumem": 4000}
        return manifest

    assert Asking(node("a")).reasons(asking(1)) == {"a": None}
    assert Asking(node("a")).reasons(asking(17)) == {"a": "OutOfcpu"}
    listed = Asking(node("a"), node("b", allocatable={"example.com/gpumem": "100"}))
    assert set(listed.reasons(asking(1)).values()) == {"OutOfexample.com/gpumem"}


def test_a_volume_that_is_attached_for_a_pod_keeps_the_next_pod_on_that_node():
    stored = (*TWO_ZONES, *objects.bound_pair("data", driver=DRIVER), pod("old", "a", volumes=objects.uses("data")))
    asked = pod("new", volumes=objects.uses("data"))
    assert Asking(*stored, objects.attachment("default-data", "a")).reasons(asked) == {
        "a": True,
        "b": "VolumeRestrictions",
    }
    assert Asking(*stored).reasons(asked) == {"a": True, "b": True}


def test_a_class_that_does_not_wait_for_the_pod_may_provision_in_either_zone():
    immediate = objects.storage_class("now", mode="Immediate")
    asked = pod("new", volumes=[objects.ephemeral("now")])
    zonal = (objects.csi_node(name, keys=[ZONE]) for name in "ab")
    assert Asking(*TWO_ZONES, immediate, *zonal).reasons(asked) == {"a": None, "b": None}
    assert Asking(*TWO_ZONES, immediate, *map(objects.csi_node, "ab")).reasons(asked) == {"a": True, "b": True}


def test_the_manifests_own_objects_count_as_if_applied():
    cluster, asked = Asking(*TWO_ZONES), pod("new", volumes=objects.uses("data"), runtimeClassName="kata")
    brought = [objects.storage_class("zonal", zones=["z2"]), objects.claim("data", "zonal")]
    assert set(cluster.reasons(asked, *brought).values()) == {"RuntimeClass"}
    brought.append(objects.runtime_class("kata", {"cpu": "2"}))
    assert cluster.reasons(asked, *brought) == {"a": "VolumeBinding", "b": True}
    assert cluster.fit(asked, *brought).requested == {"cpu": 3}
    quota = objects.resource_quota({"requests.cpu": "2"})
    assert set(cluster.reasons(asked, *brought, quota).values()) == {"ExceededQuota"}


def test_limit_ranges_that_disagree_on_a_default_leave_the_pod_unknown():
    ranges = [objects.limit_range({"type": "Container", "default": {"memory": f"{n}Gi"}}, name=f"r{n}") for n in (1, 2)]
    assert Asking(node("a"), *ranges).reasons(pod("new")) == {"a": None}
    answer = Asking(node("a"), ranges[1]).fit(pod("new"))
    assert (answer.fits, answer.requested["memory"]) == (True, 2 << 30)
    assert "A LimitRange gives default resources to container app." in answer.notes


def test_a_nominated_pod_keeps_its_room_from_pods_that_are_no_more_important():
    nominated = pod("urgent", "", 10, priority=5) | {"status": {"phase": "Pending", "nominatedNodeName": "a"}}
    cluster = Asking(node("a"), nominated, objects.priority_class("higher", 6))
    assert cluster.reasons(pod("new", "", 10)) == {"a": "OutOfcpu"}
    assert cluster.reasons(pod("new", "", 10, priorityClassName="higher")) == {"a": True}


def test_a_running_pods_anti_affinity_follows_namespace_labels():
    term = objects.term(ZONE, more={"namespaceSelector": objects.selector(team="x")}, app="web")
    namespaces = objects.namespace("ours", team="x"), objects.namespace("theirs", team="y")
    cluster = Asking(*TWO_ZONES, node("c", "z1"), *namespaces, pod("db", "a", affinity=objects.affinity(apart=[term])))
    assert cluster.reasons(pod("web", namespace="ours")) == {
        "a": "InterPodAffinity",
        "b": True,
        "c": "InterPodAffinity",
    }
    assert set(cluster.reasons(pod("web", namespace="theirs")).values()) == {True}


def test_only_a_webhook_that_matches_the_pod_is_left_unchecked():
    picky = {"namespaceSelector": objects.selector(mesh="on"), "objectSelector": objects.selector(app="web")}
    webhook = objects.webhook_configuration("inject.example.com", {}, **picky)
    cluster = Asking(node("a"), objects.namespace("meshed", mesh="on"), objects.namespace("default"), webhook)
    assert cluster.fit(pod("web", namespace="meshed")).unchecked == ("the admission webhook inject.example.com",)
    assert cluster.fit(pod("db", namespace="meshed")).unchecked == ()
    assert cluster.fit(pod("web")).unchecked == ()


def test_a_pod_that_names_its_node_meets_only_the_kubelets_checks():
    cluster = Asking(node("a"), pod("old", "a", ports=[{"hostPort": 80}]))
    apart = objects.affinity(apart=[objects.term(HOST, app="old")])
    assert cluster.reasons(pod("new", nodeName="a", affinity=apart)) == {"a": True}
    assert cluster.reasons(pod("new", nodeName="a", ports=[{"hostPort": 80}])) == {"a": "NodePorts"}

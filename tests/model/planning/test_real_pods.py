"""`--together` and the plans, for pods with volumes, affinity, spread constraints and quotas."""

from tests.aggregator.dra_cluster import allocated_claim, resource_slice
from tests.lab.dra import device, request
from tests.model.placement import objects
from tests.model.placement.asking import Asking, node, pod, workload
from tests.model.placement.objects import DRIVER, HOST, ZONE
from tests.model.planning.test_fit_claims import template

NODES = node("a", "z1", 4), node("b", "z1", 4), node("c", "z2", 4)
OWNED = {"owner": "ReplicaSet/old-5d8f"}


def moves(plan):
    return [(move.name, move.to) for move in plan.moves]


def fates(plan):
    return {item.name: item.to or item.fits for item in plan.items}


def test_together_a_workload_follows_the_one_that_it_has_affinity_for():
    near = objects.affinity([objects.term(HOST, app="cache")])
    web, cache = workload("web", 2, affinity=near), workload("cache", 1, 2, nodeSelector={HOST: "c"})
    cluster = Asking(*NODES)
    assert cluster.fit(web).fits is False
    assert [each.nodes for each in cluster.together(web, cache).items] == [{"c": 2}, {"c": 1}]
    assert cluster.together(workload("web", 3, affinity=near), cache).fits is False


def test_together_anti_affinity_holds_between_workloads_by_any_key():
    db = workload("db", 1, affinity=objects.affinity(apart=[objects.term(ZONE, app="web")]))
    answer = Asking(*NODES).together(db, workload("web", 8))
    assert (answer.fits, [each.nodes for each in answer.items]) == (True, [{"c": 1}, {"a": 4, "b": 4}])
    assert Asking(*NODES).together(db, workload("web", 9)).fits is False


def test_together_workloads_share_a_quota_and_the_free_volumes():
    quota = objects.resource_quota({"pods": "3"}) | {"status": {"used": {"pods": "0"}}}
    assert Asking(*NODES, quota).together(workload("x", 2), workload("y", 1)).fits is True
    assert Asking(*NODES, quota).together(workload("x", 2), workload("y", 2)).fits is False
    local = objects.storage_class("local", objects.NO_PROVISIONER), objects.volume("disk", "local", on={HOST: ["b"]})
    first, second = (workload(name, 1, volumes=[objects.ephemeral("local")]) for name in "xy")
    assert Asking(*NODES, *local).together(first, workload("y", 1)).items[0].nodes == {"b": 1}
    assert Asking(*NODES, *local).together(first, second).fits is False


def test_together_keeps_the_skew():
    spread = workload("web", 6, topologySpreadConstraints=[objects.spread(ZONE, app="web")])
    answer = Asking(*NODES).together(spread)
    assert (answer.fits, answer.items[0].nodes["c"]) == (True, 3)
    assert Asking(*NODES).together(spread, workload("big", 1, 3, nodeSelector={ZONE: "z2"})).fits is False


def test_a_pod_moves_only_where_its_volume_reaches():
    def plan(*reach):
        volume = objects.bound_pair("data", on={HOST: list(reach)}, driver=DRIVER)
        blocker = pod("old", "a", 2, volumes=objects.uses("data"), **OWNED)
        stored = (*NODES, *volume, objects.attachment("default-data", "a"), blocker)
        return Asking(*stored).room(pod("new", "", 4, nodeSelector={HOST: "a"}))

    assert moves(plan("a", "c")) == [("old", "c")]
    assert plan("a").fits is False


def test_a_pod_is_moved_for_its_port_or_its_anti_affinity():
    on_a = {"nodeSelector": {HOST: "a"}}
    serving = pod("old", "a", ports=[{"hostPort": 80}], **OWNED)
    cluster = Asking(*NODES, serving, pod("fixed", "b", ports=[{"hostPort": 80}]))
    assert moves(cluster.room(pod("new", ports=[{"hostPort": 80}], **on_a))) == [("old", "c")]
    shy = pod("old", "a", affinity=objects.affinity(apart=[objects.term(ZONE, app="new")]), **OWNED)
    assert moves(Asking(*NODES, shy).room(pod("new", **on_a))) == [("old", "c")]


def test_a_drain_keeps_volumes_affinity_and_spread():
    local = pod("local", "a", volumes=objects.uses("data"), **OWNED)
    near = pod("near", "a", affinity=objects.affinity([objects.term(ZONE, app="db")]), **OWNED)
    plan = Asking(*NODES, *objects.bound_pair("data", on={HOST: ["a"]}), local, near, pod("db", "c")).drain("a")
    assert (plan.fits, fates(plan)) == (False, {"local": False, "near": "c"})

    # The drained node is still a domain, so the zone that it leaves empty bounds the other.
    spread = {"app": "web", "topologySpreadConstraints": [objects.spread(ZONE, app="web")], **OWNED}
    cluster = Asking(*NODES, pod("web-0", "a", **spread), pod("web-1", "c", **spread))
    assert fates(cluster.drain("a")) == {"web-0": "b"}
    assert fates(cluster.drain("c")) == {"web-1": False}


def test_a_drain_places_first_the_pod_that_another_has_affinity_for():
    follower = pod("follower", "a", 2, affinity=objects.affinity([objects.term(HOST, app="leader")]), **OWNED)
    plan = Asking(*NODES, follower, pod("leader", "a", **OWNED), pod("busy", "b", 2)).drain("a")
    assert [(item.name, item.to) for item in plan.items] == [("leader", "c"), ("follower", "c")]


def test_a_pod_with_a_dra_claim_moves_where_devices_are_free_and_gives_its_own_back():
    def claiming(name, on="", **spec):
        return pod(name, on, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}], **spec)

    gpus = (resource_slice([device("g0")], node=name) for name in "ac")
    gpu_class = objects.manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={})
    one = template("one", request(1)) | {"metadata": {"name": "one", "namespace": "default"}}
    held = allocated_claim("old", ["g0"])
    held["status"]["allocation"]["devices"]["results"][0]["pool"] = "a"
    cluster = Asking(*NODES, *gpus, gpu_class, one, held, claiming("old", "a", **OWNED))
    assert fates(cluster.drain("a")) == {"old": "c"}
    assert moves(cluster.room(claiming("new", nodeSelector={HOST: "a"}))) == [("old", "c")]


def test_a_pod_that_a_newer_quota_would_not_let_be_created_again_is_left_waiting():
    quota = objects.resource_quota({"requests.memory": "1Gi"})
    plan = Asking(*NODES, quota, pod("old", "a", **OWNED)).drain("a")
    assert (plan.fits, plan.items[0].message[-35:]) == (False, "container app has no memory request")

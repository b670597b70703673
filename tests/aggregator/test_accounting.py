"""Requests by cluster, node and namespace, and quotas."""

import pytest

from nodetopo.aggregator.routes import NotFoundError
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.model.base.selectors import parse_selector
from tests.cluster.objects import GI, Objects, node, pod, quota


def test_the_pool_is_the_ready_nodes_that_match_and_cordoned_ones_give_nothing():
    nodes = node("a"), node("cordoned", cordoned=True), node("down", ready=False), node("other", labels={"other": ""})
    api = Objects(*nodes, *(pod(name, name, {"cpu": "1500m"}) for name in ("a", "cordoned", "down", "other", "gone")))
    settings = AggregatorSettings(node_selector=parse_selector("!other"))
    cluster = api.get("cluster", settings)
    assert cluster["nodes"] == {"total": 3, "ready": 2, "cordoned": 1}
    assert cluster["allocatable"] == {"cpu": 32, "memory": 128 * GI, "pods": 220}
    assert cluster["free"] == {"cpu": 14.5, "memory": 64 * GI, "pods": 109}
    assert (cluster["requested"]["cpu"], cluster["outsidePool"]["cpu"], cluster["used"]) == (3, 4.5, {})
    free = {each["name"]: each["free"]["cpu"] for each in api.get("nodes", settings)["items"]}
    assert free == {"a": 14.5, "cordoned": 0, "down": 0}
    assert [each["name"] for each in api.get("nodes", labelSelector="other")["items"]] == ["other"]
    with pytest.raises(NotFoundError, match="among those that match !other"):
        api.get("nodes/other", settings)


def test_finished_pods_count_for_nothing_and_terminating_ones_count():
    api = Objects(
        node("a"),
        *(pod(phase, "a", {"cpu": 1}, phase=phase) for phase in ("Pending", "Running", "Succeeded", "Failed")),
        pod("leaving", "a", {"cpu": 4}, deletionTimestamp="2026-01-01T00:00:00Z"),
        pod("waiting", "", {"cpu": 8, "example.com/gpu": 1}),
    )
    cluster = api.get("cluster")
    assert (cluster["pods"], cluster["requested"]) == ({"bound": 3, "pending": 1}, {"cpu": 6, "memory": 0})
    assert cluster["pending"] == {"cpu": 8, "example.com/gpu": 1, "memory": 0}


def test_a_container_that_asks_for_nothing_is_estimated_at_the_mean_on_its_node():
    api = Objects(
        *(node("a"), node("b")),
        pod("known", "a", {"cpu": 1, "memory": "2Gi"}),
        pod("silent", "a", {}, {"memory": "4Gi"}),
        pod("neighbour", "a", {"cpu": 5}, namespace="other"),
        pod("alone", "b", {}),
    )
    assert api.get("nodes/a")["estimated"] == {"cpu": 6 + 2 * 3, "memory": (6 + 2 * 3) * GI}
    assert api.get("nodes/b")["estimated"] == {"cpu": 0, "memory": 0}
    assert api.get("namespaces/default")["estimated"] == {"cpu": 1 + 2 * 1, "memory": (6 + 3) * GI}
    assert (api.get("cluster")["estimated"]["cpu"], api.get("cluster")["requested"]["cpu"]) == (12, 6)


def test_a_pod_level_request_needs_no_estimate():
    covered = pod("covered", "a", {})
    covered["spec"]["resources"] = {"requests": {"cpu": 2}}
    api = Objects(node("a"), covered, pod("known", "a", {"cpu": 1, "memory": "1Gi"}))
    assert api.get("nodes/a")["estimated"] == {"cpu": 3, "memory": 2 * GI}


@pytest.mark.parametrize(
    ("quotas", "allowed", "free"),
    [
        ([], None, 14),
        ([quota("q", {"cpu": "10"}, {"cpu": "4500m"})], 10, 5.5),
        ([quota("uncounted", {"requests.cpu": "10"})], 10, 7),
        ([quota("q", {"requests.cpu": "10", "limits.cpu": "9"})], 9, 5),
        ([quota("zero", {"cpu": "0"})], 0, 0),
        ([quota("larger-than-the-pool", {"cpu": "100"})], 100, 14),
        ([quota("small", {"cpu": "6"}, {"cpu": "3"}), quota("full", {"cpu": "20"}, {"cpu": "19"})], 6, 1),
        ([quota("q", {"cpu": "1"}, scopes=["Terminating"])], None, 14),
        ([quota("q", {"cpu": "1"}, scopeSelector={"matchExpressions": [{"scopeName": "PriorityClass"}]})], None, 14),
        ([quota("q", {"cpu": "1"}, namespace="other")], None, 14),
    ],
)
def test_a_namespace_has_the_least_headroom_of_its_quotas_and_the_pool(quotas, allowed, free):
    api = Objects(node("a"), pod("bound", "a", {"cpu": 2}, limits={"cpu": 4}), pod("waiting", "", {"cpu": 1}), *quotas)
    namespace = api.get("namespaces/default")
    assert (namespace["quota"].get("cpu"), namespace["free"]["cpu"]) == (allowed, free)
    assert namespace in api.get("namespaces")["items"]


def test_quotas_bound_devices_and_pods_but_not_volumes():
    hard = {"requests.example.com/gpu": "3", "count/pods": "5", "requests.storage": "1G", "hugepages-2Mi": "1Gi"}
    api = Objects(node("a", allocatable={"example.com/gpu": "8"}), quota("q", hard | {"memory": "1G"}))
    namespace = api.get("namespaces/default")
    assert namespace["free"] == {"cpu": 16, "example.com/gpu": 3, "hugepages-2Mi": 0, "memory": 10**9, "pods": 5}
    assert namespace["quotas"][0]["hard"]["requests.storage"] == 10**9


def test_an_empty_namespace_has_the_pools_room_and_an_unknown_one_is_not_found():
    api = Objects(node("a"), {"kind": "Namespace", "metadata": {"name": "empty"}})
    assert (api.get("namespaces/empty")["free"]["cpu"], api.get("namespaces")["items"]) == (16, [])
    with pytest.raises(NotFoundError):
        api.get("namespaces/emtpy")


def test_one_namespace_alone_is_said_to_be_partial():
    api = Objects(node("a"), pod("mine", "a", {"cpu": 1}), pod("theirs", "a", {"cpu": 2}, namespace="other"))
    cluster = api.get("cluster", AggregatorSettings(namespace="default"))
    assert (cluster["requested"]["cpu"], cluster["missing"][0]["reason"]) == (1, "Restricted")


def test_a_malformed_object_is_skipped_and_a_missing_crd_is_named():
    pods = pod("good", "a", {"cpu": 1}), pod("bad", "a", {"cpu": "lots"})
    cluster = Objects(node("a"), *pods, without=["NodeResourceTopology", "NodeGroup"]).get("cluster")
    assert (cluster["requested"]["cpu"], cluster["skipped"]) == (1, 1)
    assert [(each["resource"], each["reason"]) for each in cluster["missing"]] == [
        ("noderesourcetopologies", "NotInstalled")
    ]


def test_a_restart_is_logged_once_for_each_count(serve, caplog):
    def crashing(count, reason="CrashLoopBackOff"):
        states = {"state": {"waiting": {"reason": reason}}, "lastState": {"terminated": {"reason": "OOMKilled"}}}
        return pod("p", "a", status={"containerStatuses": [{"name": "c0", "restartCount": count, **states}]})

    api = Objects(node("a"), crashing(1))
    served = serve(api)
    assert served.get("pods", state="restarting")["items"] == []
    for change in (crashing(2), crashing(2, "ImagePullBackOff"), crashing(3)):
        api.change(change)
    [found] = served.until("pods", lambda page: page["items"][0]["restarts"] == 3)["items"][0]["restarting"]
    assert found == {"container": "c0", "restarts": 3, "state": "waiting: CrashLoopBackOff", "lastReason": "OOMKilled"}
    assert [message for message in caplog.messages if "restarted" in message] == [
        f"container c0 of pod default/p on a has restarted {count} times; state: waiting: CrashLoopBackOff; "
        "last reason: OOMKilled"
        for count in (2, 3)
    ]

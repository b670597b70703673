"""Filtering, sorting and paging /api/v1/pods."""

import time

import pytest

from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import InputError
from tests.cluster.objects import Objects, node, pod

UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/2 nodes"}


def failed(name, reason, message, age):
    status = {"reason": reason, "message": message, "startTime": timestamp(time.time() - age)}
    return pod(name, "a", phase="Failed", status=status)


@pytest.fixture
def api():
    return Objects(
        node("a"),
        pod("web", "a", {"cpu": 1}, labels={"app": "web"}),
        pod("web", "b", {"cpu": 3}, namespace="aaa", labels={"app": "web"}),
        pod("db", "b", {"memory": "1Gi"}, status={"containerStatuses": [{"restartCount": 1}, {"restartCount": 4}]}),
        pod("waiting", "", {"cpu": 2}, status={"conditions": [UNSCHEDULABLE]}),
        failed("rejected", "NodeAffinity", "Pod was rejected: Predicate NodeAffinity failed", 60),
        failed("long-ago", "TopologyAffinityError", "Pod was rejected: no", 4000),
        failed("evicted", "Evicted", "The node was low on resource: memory", 60),
    )


def names(page):
    return " ".join(f"{each['namespace']}/{each['name']}".removeprefix("default/") for each in page["items"])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "aaa/web db waiting web"),
        ({"namespace": "aaa"}, "aaa/web"),
        ({"node": "b", "namespace": ""}, "aaa/web db"),
        ({"labelSelector": "app=web", "state": "bound"}, "aaa/web web"),
        ({"state": "pending"}, "waiting"),
        ({"state": "rejected"}, "rejected"),
        ({"state": "rejected", "node": "b"}, ""),
        ({"state": "restarting"}, "db"),
        ({"sortBy": "requested.cpu"}, "aaa/web waiting web db"),
        ({"sortBy": "restarts", "limit": "1"}, "db"),
        ({"sortBy": "node"}, "waiting web aaa/web db"),
    ],
)
def test_filters_and_orders(api, query, expected):
    assert names(api.get("pods", **query)) == expected


def test_a_pod_says_who_refused_it_and_why(api):
    [waiting], [rejected] = (api.get("pods", state=state)["items"] for state in ("pending", "rejected"))
    assert (waiting["reason"], waiting["message"], waiting["used"]) == ("Unschedulable", "0/2 nodes", {})
    assert (rejected["reason"], rejected["since"]) == ("NodeAffinity", pytest.approx(time.time() - 60, abs=30))


@pytest.mark.parametrize("order", ["name", "requested.cpu", "used.memory"])
def test_paging_skips_and_repeats_nothing_while_pods_go(order):
    api = Objects(*(pod(f"p{index}", "a", {"cpu": index % 3}) for index in range(10)))
    everything, seen, token = names(api.get("pods", sortBy=order)), [], ""
    for left in (10, 7, 4, 1):
        page = api.get("pods", sortBy=order, limit="3", **{"continue": token})
        assert page["total"] == left
        seen.append(names(page))
        token = page.get("continue")
        for each in page["items"]:
            api.remove(pod(each["name"], "a"))
    assert (" ".join(seen), token) == (everything, None)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"limit": "0"}, "positive whole number"),
        ({"limit": "-1"}, "positive whole number"),
        ({"limit": "9" * 5000}, "positive whole number"),
        ({"state": "done"}, "not one of bound"),
        ({"sortBy": "used"}, "such as used.cpu"),
        ({"continue": "é"}, "not a token"),
        ({"labelSelector": "a=b=c"}, "label selector"),
        ({"namepsace": "a"}, "no parameter of this route"),
    ],
)
def test_a_wrong_query_names_its_cause(api, query, cause):
    with pytest.raises(InputError, match=cause):
        api.get("pods", **query)


def test_later_pages_are_of_one_moment_that_is_no_older_than_the_first_page(serve):
    api = Objects(*(pod(name, "a") for name in "aceg"))
    served = serve(api, usage_source="none")

    def page(after=None):
        return served.get("pods", limit=1, **{"continue": after and after["continue"]})

    second = page(page())
    api.add(pod("d", "a"))
    served.until("cluster", lambda cluster: cluster["pods"]["bound"] == 5)
    assert (names(second), names(page(second))) == ("c", "e")
    assert names(page(page(page()))) == "d"

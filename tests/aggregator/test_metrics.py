"""The aggregator's /metrics, as Prometheus' own client parses it."""

from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.objects import Objects, node, pod, quota, topology

ODD = 'a"b\\n\n{c}'


def scrape(served):
    samples = [
        each for family in text_string_to_metric_families(served.ask("/metrics").text) for each in family.samples
    ]
    found = {(each.name.removeprefix("nodetopo_"), *each.labels.values()): each.value for each in samples}
    assert len(found) == len(samples)
    assert not any("pod" in each.labels for each in samples)
    return found


def test_series_follow_the_state_and_leave_with_it(serve):
    rejected = pod("no", "a", phase="Failed", status={"reason": "SMTAlignmentError"})
    gone = [
        node("a"),
        topology("a", {"cpu": 4, ODD: 1}, {"cpu": 6}),
        pod("p", "a", {"cpu": "1500m"}),
        quota("q", {"cpu": 9}),
    ]
    api = Objects(*gone, rejected, pod("waiting", "", {"memory": "1Ki"}, namespace="other"))
    served = serve(api)
    expected = {
        ("cluster_requested", "cpu"): 1.5,
        ("cluster_pending", "memory"): 1024,
        ("cluster_pods", "pending"): 1,
        ("node_free", "a", "cpu"): 14.5,
        ("node_stranded", "a", "cpu"): 4,
        ("node_topology", "a", "current"): 1,
        ("node_topology", "a", "stale"): 0,
        ("node_zone_available", "a", "node-0", ODD): 1,
        ("node_rejected_pods", "a", "SMTAlignmentError"): 1,
        ("namespace_free", "default", "cpu"): 7.5,
        ("aggregator_skipped_objects_total", "pods"): 0,
        ("cluster_used", "cpu"): None,
        ("node_agent_up", "a"): None,
    }
    found = scrape(served)
    assert {key: found.get(key) for key in expected} == expected
    for each in (rejected, *gone):
        api.remove(each)
    served.until("cluster", lambda cluster: not cluster["nodes"]["total"] and not cluster["orphans"])
    served.until("namespaces", lambda namespaces: len(namespaces["items"]) == 1)
    assert [key[0] for key in scrape(served) if {"a", "default"} & set(key)] == ["node_rejected_pods"]

"""The aggregator as a process, beside real kubelets and agents."""

import json

import pytest

from tests.aggregator.process import get, install, start
from tests.cluster.objects import AGENT_LABELS
from tests.lab import peers
from tests.lab.hardware import two_sockets
from tests.lab.pods import pod
from tests.lab.waiting import until

MI = 1 << 20


def test_usage_zones_fit_and_rejections_come_from_the_real_kubelet(lab):
    kubeconfig = install(lab)
    n0, bare = lab.add_node("n0", two_sockets()), lab.add_node("bare", two_sockets())
    agent = n0.start_agent("--usage-interval=200ms")
    stand_in = pod("agent", {}, namespace="nodetopo")  # it tells the aggregator where the agent is
    stand_in["metadata"]["labels"] = AGENT_LABELS
    stand_in["spec"]["containers"][0]["ports"] = [{"name": "http", "containerPort": int(agent.url.rpartition(":")[2])}]
    n0.run(stand_in)
    (n0.static_pods / "static.json").write_text(json.dumps(pod("static", {})))
    n0.run(pod("pinned", {"cpu": 4, "memory": "1Gi"}))
    bare.run(pod("elsewhere", {}, {}))
    aggregator = start(lab, "--usage-interval=500ms", "--topology-grace=1s", kubeconfig=kubeconfig)
    proxying = start(lab, "--usage-interval=500ms", "--usage-source=kubelet")

    def usage(server):
        return {each["name"]: each["used"].get("memory") for each in get(server, "pods")["items"]}

    on_n0 = {"agent": 64 * MI, "pinned": 64 * MI, "static-n0": 64 * MI}
    until(lambda: usage(aggregator) == on_n0 | {"elsewhere": None}, "the usage that the agent gives")
    until(lambda: usage(proxying) == on_n0 | {"elsewhere": 128 * MI}, "the rest through the node proxy")
    assert [get(each, "cluster")["usage"]["nodes"] for each in (aggregator, proxying)] == [1, 2]
    until(lambda: abs(get(aggregator, "nodes/n0")["zones"][0]["idleCpus"] - 3.75) < 0.05, "the idle CPUs")
    detail = get(aggregator, "nodes/n0")
    assert (detail["topology"], detail["publishers"], detail["agent"]["answers"]) == ("current", ["nodetopo"], True)
    assert [len(each["cpus"]) for each in detail["containers"] if each["pod"] == "pinned"] == [4]
    assert get(aggregator, "nodes/bare")["topology"] == "missing"

    def verdict(cpus):
        manifest = pod("probe", {"cpu": cpus, "memory": "1Gi"})
        items = aggregator.http.post(f"{aggregator.url}/api/v1/fit", json=manifest).json()["items"]
        return {each["name"]: (each["fits"], each["reason"]) for each in items}

    largest = detail["largestBlock"]["cpu"]
    assert verdict(largest) == {"n0": (True, ""), "bare": (None, "")}
    assert verdict(largest + 1)["n0"] == (False, "TopologyAffinityError")
    assert n0.run(pod("large", {"cpu": largest + 1, "memory": "1Gi"}))["reason"] == "TopologyAffinityError"
    until(lambda: get(aggregator, "pods?state=rejected")["items"], "the rejection")
    lab.delete_pod("large")
    assert 'nodetopo_node_rejected_pods{node="n0",reason="TopologyAffinityError"} 1' in aggregator.get("/metrics").text

    def caught_up():
        told, found = agent.get("/api/v1/node").json()["fingerprint"], get(aggregator, "nodes/n0")
        return "default/large" not in told["pods"] and found["fingerprint"] == told["value"]

    until(caught_up, "the object to drop the rejected pod")
    agent.stop()
    n0.run(pod("unseen", {}))
    until(lambda: get(aggregator, "nodes/n0")["topology"] == "stale", "the object to be found stale")
    detail = get(aggregator, "nodes/n0")
    assert detail["differing"] == {"missing": ["default/unseen"], "extra": []}
    assert "connection refused" in detail["agent"]["problems"][0]
    assert detail["used"]["memory"] == 3 * 64 * MI
    assert verdict(1)["n0"] == (None, "")


@pytest.mark.parametrize("name", peers.PUBLISHERS)
def test_the_objects_of_other_publishers_are_understood(lab, name):
    peers.program(name)
    n0, aggregator = lab.add_node("n0", two_sockets()), start(lab, "--topology-grace=0")
    for each in (
        pod("pinned", {"cpu": 4, "memory": "1Gi"}),
        pod("fraction", {"cpu": 0.5, "memory": "1Gi"}),
        pod("b", {}),
    ):
        n0.run(each)
    publisher = peers.start_publisher(name, n0, "-sleep-interval=1s")
    found = publisher.until(lambda: (now := get(aggregator, "nodes/n0"))["topology"] == "current" and now, "its object")
    assert [zone["allocatable"]["cpu"] - zone["available"]["cpu"] for zone in found["zones"]] == [4, 0]
    assert (found["topologyManagerPolicy"], len(found["publishers"])) == ("single-numa-node", 1)
    assert found["fingerprint"]
    publisher.stop()
    lab.delete_pod("pinned")
    until(lambda: get(aggregator, "nodes/n0")["topology"] == "stale", "the object to be found stale")

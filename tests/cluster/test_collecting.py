"""Finding and reading agents, and merging their usage."""

import time
from email.utils import formatdate

import pytest

from nodetopo.cluster.agents import fetching
from nodetopo.cluster.agents.discovery import template_url
from nodetopo.model.objects.nodes import Node
from nodetopo.model.usage.amounts import Used
from tests.cluster.agents import Agents, report
from tests.cluster.objects import Objects, agent_pod, node, pod, topology
from tests.lab.pods import pod as manifest
from tests.lab.waiting import until

NEVER = 1e9  # an interval that no test sees the end of


@pytest.fixture
def agents():
    with Agents() as server:
        yield server


def uid(api, each):
    return api.add(each)["metadata"]["uid"]


def used(served):
    return {f"{each['namespace']}/{each['name']}": each["used"] for each in served.get("pods")["items"]}


def test_usage_goes_by_uid_and_is_believed_only_for_the_nodes_own_pods(serve, agents):
    api = Objects(node("a"), node("b"), node("down", ready=False))
    web = pod("web", "a")
    agents.replies["b"] = lambda request: request.answer(503, b"no scan yet")
    agents.replies["down"] = report("down", {uid(api, pod("outside", "down", namespace="other")): Used(8)})
    api.add(pod("static", "a", annotations={"kubernetes.io/config.mirror": "hash"}))
    agents.replies["a"] = report(
        "a",
        {
            uid(api, web): Used(0.1, 100, 7),
            uid(api, pod("web", "a", namespace="other")): Used(0.2, 200),
            "hash": Used(memory=400),
            uid(api, pod("elsewhere", "b")): Used(50, 5000),
            uid(api, pod("done", "a", phase="Succeeded")): Used(50, 5000),
            "unknown": Used(50, 5000),
        },
    )
    served = serve(api, agent_url=agents.template, usage_interval=NEVER)
    served.until("nodes", lambda nodes: all("agent" in each for each in nodes["items"]))
    assert used(served) == {
        "default/elsewhere": {},
        "default/static": {"memory": 400},
        "default/web": {"cpu": 0.1, "memory": 100, "ephemeral-storage": 7},
        "other/outside": {"cpu": 8},
        "other/web": {"cpu": 0.2, "memory": 200},
    }
    cluster = served.get("cluster")
    assert (cluster["used"], cluster["usage"]["nodes"]) == ({"cpu": 0.3, "memory": 700, "ephemeral-storage": 7}, 1)
    assert served.get("namespaces/other")["used"] == {"cpu": 8.2, "memory": 200}
    assert served.get("nodes/a")["machineUsed"] == {"cpu": 9}
    assert served.get("nodes/b")["agent"]["problems"][0].endswith("it answered 503: no scan yet")
    first = served.get("pods", sortBy="peak.memory")["items"][0]
    assert (first["name"], first["peak"], first["cumulative"]) == ("static", {"memory": 400}, {"cpu": 12.5})

    api.remove(web)
    api.add(web)
    served.until("cluster", lambda cluster: cluster["used"] == {"cpu": 0.2, "memory": 600})
    assert used(served)["default/web"] == {}


def test_a_changed_object_has_its_agent_read_at_once_and_fit_sees_it(serve, agents):
    api = Objects(node("a"), topology("a", {"cpu": 8}, {"cpu": 8}))
    agents.replies["a"] = report("a")
    served = serve(api, agent_url=agents.template, usage_interval=NEVER)

    def fits():
        return served.ask("/api/v1/fit", "POST", json=manifest("p", {"cpu": 8, "memory": 1})).json()["items"][0]["fits"]

    until(fits, "the first read", 10)
    agents.replies["a"] = report("a", {"u": Used(0.5)}, held=[0, 1, 8, 9])
    api.change(topology("a", {"cpu": 6}, {"cpu": 6}))
    until(lambda: fits() is False, "the second read", 10)
    found = served.get("nodes/a")
    assert [(zone["used"]["cpu"], zone["idleCpus"]) for zone in found["zones"]] == [(0.25, 1.75)] * 2
    assert (found["containers"][0]["aligned"], found["cpuManagerPolicy"]) == (False, "static")
    assert found["containers"][0]["pod"] == "<unknown>"
    api.add(pod("u", "a"))
    served.until("nodes/a", lambda found: found["containers"][0]["pod"] == "u")
    agents.replies["a"] = report("a", problems=("the kubelet is away",))
    for available in range(50):
        api.change(topology("a", {"cpu": available}))
    until(lambda: fits() is None, "an agent that is not ready to be doubted", 10)
    assert len(agents.reads["a"]) < 10


def test_the_agents_report_names_the_pods_of_a_fingerprint_that_never_matched(serve, agents):
    agents.replies["a"] = report("a")
    served = serve(
        Objects(node("a"), pod("p", "a"), topology("a", {}, pods=[])), agent_url=agents.template, topology_grace=0
    )
    assert served.until("nodes/a", lambda found: "differing" in found)["differing"]["missing"] == ["default/p"]


def test_the_last_good_sample_stays_with_its_age_until_it_expires(serve, agents):
    api = Objects(node("a"))
    body = report("a", {uid(api, pod("p", "a")): Used(1)}, age=3600 + 100)
    # The node's clock is an hour behind, so the sample is 100 s old.
    agents.replies["a"] = lambda request: request.answer(200, body, Date=formatdate(time.time() - 3600, usegmt=True))
    served = serve(api, agent_url=agents.template, usage_interval=0.1, usage_expiry=103)
    served.until("nodes/a", lambda found: found["used"])
    agents.replies["a"] = lambda request: request.answer(500)
    found = served.until("nodes/a", lambda found: not found["agent"]["answers"])
    assert found["used"] == {"cpu": 1}
    assert 99 <= found["usageAge"] < 104
    cluster = served.until("cluster", lambda cluster: not cluster["used"])
    assert (cluster["usage"], served.get("namespaces/default")["used"]) == ({"nodes": 0, "age": None}, {})


def test_a_bad_reply_is_refused_with_its_cause(serve, agents):
    api, good = Objects(), report("redirected")
    cases = {
        "large": (b" " * fetching.MAX_REPLY_BYTES + report("large"), "larger than 4 MiB"),
        "redirected": (lambda request: request.answer(302, Location="/target/api/v1/node"), "it answered 302"),
        "packed": (lambda request: request.answer(200, b"\x1f\x8b", **{"Content-Encoding": "gzip"}), "not a report"),
        "cut": (report("cut")[:-20], "not a report"),
        "nested": (b'{"x":' + b"[" * 100_000, "not a report"),
        "babbling": (lambda request: request.wfile.write(b"\x1b[2J\r\n\r\n"), "not HTTP"),
        "another": (good, "its report is of the node 'redirected'"),
        "negative": (report("negative", {uid(api, pod("p", "negative")): Used(-1)}), "negative or too large"),
        "huge": (report("huge", {uid(api, pod("q", "huge")): Used(1e300)}), "negative or too large"),
        "impossible": (report("impossible").replace(b'"zone":1', b'"zone":-1'), "does not agree with itself"),
    }
    agents.replies["target"] = good
    for name, (agents.replies[name], _) in cases.items():
        api.add(node(name))
    served = serve(api, agent_url=agents.template)
    for found in served.until("nodes", lambda nodes: all("agent" in each for each in nodes["items"]))["items"]:
        assert (found["agent"]["answers"], found["used"]) == (False, {})
        assert cases[found["name"]][1] in found["agent"]["problems"][0]
    assert "target" not in agents.reads
    assert served.ask("/healthz").ok


def test_hanging_nodes_delay_no_other(serve, agents):
    api = Objects(*(node(f"hanging-{index}") for index in range(150)), node("quick"))
    agents.replies["quick"] = report("quick")
    served = serve(api, agent_url=agents.template, usage_interval=0.1)
    until(lambda: len(agents.reads["quick"]) >= 3, "the quick node to be read again and again", 12)
    assert [each["name"] for each in served.get("nodes")["items"] if "agent" in each] == ["quick"]
    starts = sorted(times[0] for times in agents.reads.values())
    assert starts[-1] - starts[0] > 0.5  # they did not all start at once


def test_a_node_has_limited_time(serve, agents, monkeypatch):
    monkeypatch.setattr(fetching, "NODE_SECONDS", 0.2)
    found = serve(Objects(node("a")), agent_url=agents.template).until("nodes/a", lambda found: "agent" in found)
    assert "no answer within" in found["agent"]["problems"][0]


def test_reads_are_spread_over_the_interval(serve, agents):
    names = [f"n{index}" for index in range(40)]
    agents.replies = {name: report(name) for name in names}
    serve(Objects(*map(node, names)), agent_url=agents.template, usage_interval=1)
    until(lambda: all(len(agents.reads[name]) >= 3 for name in names), "three rounds", 20)
    assert len({int(agents.reads[name][2] % 1 * 4) for name in names}) == 4


def test_agents_are_the_labelled_pods_of_the_aggregators_own_namespace(serve, agents):
    api = Objects(node("a"), node("b"), agent_pod("b", agents.server_port, namespace="tenant"))
    agents.replies[""] = report("a")
    served = serve(api, usage_interval=NEVER)
    leaving = agent_pod("a", 1, name="leaving", deletionTimestamp="2026-01-01T00:00:00Z")
    api.add(agent_pod("a", agents.server_port))
    api.add(leaving)
    served.until("nodes/a", lambda found: found.get("agent", {}).get("answers"))
    assert "agent" not in served.get("nodes/b")
    api.remove(leaving)
    api.remove(agent_pod("a", 0))
    served.until("nodes/a", lambda found: "agent" not in found)


@pytest.mark.parametrize(
    ("template", "address", "url"),
    [
        ("http://{address}:81", "10.0.0.1", "http://10.0.0.1:81/api/v1/node"),
        ("http://{address}:81/", "fd00::1", "http://[fd00::1]:81/api/v1/node"),
        ("https://proxy/{name}/api/v1/node", "", "https://proxy/n/api/v1/node"),
        ("http://{address}:81", "", ""),
        ("http://{address}:81", "example.com/path#", ""),
    ],
)
def test_the_url_template(template, address, url):
    assert template_url(template, Node("u", "n", {}, {}, address=address)) == url

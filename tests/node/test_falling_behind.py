"""The agent between a slow or failing kubelet and an API server that goes on."""

import time

import msgspec
import pytest

from nodetopo.kube.api import NODES, PODS, TOPOLOGIES, merge
from nodetopo.kube.memory import MemoryApi
from nodetopo.model.topology.fingerprint import fingerprint
from nodetopo.node import agent as agent_module
from nodetopo.node import publisher
from nodetopo.node.agent import Agent
from nodetopo.node.api_view import ApiView
from nodetopo.node.settings import AgentSettings, NodeSources
from nodetopo.node.sources.sysfs import read_hardware
from nodetopo.serving.workers import Workers
from tests.lab.waiting import until
from tests.node.fake_kubelet import POLICIES
from tests.node.observing import attributes


@pytest.fixture
def api():
    api = MemoryApi([NODES, PODS, TOPOLOGIES])
    api.request("POST", NODES.path(), body=b'{"metadata": {"name": "n0"}}')
    return api


def bind(api, name):
    pod = {"metadata": {"name": name}, "spec": {"nodeName": "n0", "containers": [{"name": "app"}]}}
    api.request("POST", PODS.path(namespace="ns"), body=msgspec.json.encode(pod))


def test_a_pod_bound_while_scans_fail_never_lets_the_fingerprint_match(kubelet, api):
    def published():
        return msgspec.json.decode(api.request("GET", TOPOLOGIES.path("n0")))

    def becomes_that_of(*names):
        wanted = fingerprint(("ns", name) for name in names)
        until(lambda: attributes(published())["nodeTopologyPodsFingerprint"] == wanted, f"that of {names}", 5)

    sources = NodeSources(kubelet.socket, kubelet.state, lambda: read_hardware(kubelet.root / "sys"), lambda: POLICIES)
    agent = Agent(AgentSettings("n0"), sources, api)
    agent.start()
    try:
        until(lambda: not agent.problems(), "readiness", 10)
        zones = published()["zones"]
        kubelet.refusing = True
        bind(api, "a")
        becomes_that_of("a")  # which the scheduler does not count yet
        merge(api, PODS.path("a", "ns"), {"status": {"phase": "Running"}})
        becomes_that_of()  # and now it does
        assert published()["zones"] == zones
        kubelet.pods, kubelet.refusing = [{"name": "a", "namespace": "ns"}], False
        becomes_that_of("a")
    finally:
        agent.stop()


def test_a_newly_bound_pod_is_signed_before_any_scan_and_beyond_the_write_budget(kubelet, api, monkeypatch):
    def signed():
        return attributes(msgspec.json.decode(api.request("GET", TOPOLOGIES.path("n0"))))["nodeTopologyPodsFingerprint"]

    monkeypatch.setattr(publisher, "_WRITES", {"per_second": 0.001, "burst": 1})  # which the first write uses up
    monkeypatch.setattr(agent_module, "_SCANS", {"per_second": 0.001, "burst": 1})
    sources = NodeSources(kubelet.socket, kubelet.state, lambda: read_hardware(kubelet.root / "sys"), lambda: POLICIES)
    agent = Agent(AgentSettings("n0"), sources, api)
    agent.list_once()
    agent.start()
    try:
        until(lambda: not agent.problems(), "readiness", 10)
        for count, name in enumerate("abc", 1):
            bind(api, name)
            wanted = fingerprint(("ns", each) for each in "abc"[:count])
            until(lambda wanted=wanted: signed() == wanted, f"pod {name} in the fingerprint", 10)
        assert len(kubelet.calls) == 2
    finally:
        agent.stop()


def test_repeated_suspicion_does_not_blind_the_watches(api):
    view = ApiView(api, "n0", lambda: None, None)
    for watch in view.watches:
        Workers().start("watch", watch.run)
    try:
        until(lambda: not view.problems(), "the lists", 10)
        for _ in range(100):  # as when many pods wait for admission, and each crosses the limit at its own time
            view.reconnect()
            time.sleep(0.02)
        bind(api, "a")
        until(view.pods, "the pod", 0.5)
    finally:
        for watch in view.watches:
            watch.stop()

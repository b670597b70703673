"""The agent between a slow or failing kubelet and an API server that goes on."""

import time

import msgspec
import pytest

from nodetopo.kube.api import NODES, PODS, TOPOLOGIES, apply, merge
from nodetopo.kube.memory import MemoryApi
from nodetopo.model.topology.fingerprint import fingerprint
from nodetopo.node import agent as agent_module
from nodetopo.node import publisher
from nodetopo.node.agent import Agent
from nodetopo.node.api_view import ApiView
from nodetopo.node.settings import AgentSettings
from nodetopo.serving.workers import Workers
from tests.lab.waiting import until
from tests.node.observing import attributes


@pytest.fixture
def api():
    api = MemoryApi([NODES, PODS, TOPOLOGIES])
    api.request("POST", NODES.path(), body=b'{"metadata": {"name": "n0"}}')
    return api


def bind(api, name):
    pod = {"metadata": {"name": name}, "spec": {"nodeName": "n0", "containers": [{"name": "app"}]}}
    api.request("POST", PODS.path(namespace="ns"), body=msgspec.json.encode(pod))


@pytest.fixture
def end_a_pod(kubelet, api, monkeypatch):
    """Ends the one pod of a settled agent, and gives the attributes of each write that follows."""
    bind(api, "a")
    merge(api, PODS.path("a", "ns"), {"status": {"phase": "Running"}})
    kubelet.pods = [{"name": "a", "namespace": "ns"}]
    agent, written = Agent(AgentSettings("n0"), kubelet.sources(), api), []

    def recorded(api, path, manifest, **options):
        written.append(attributes(manifest))
        return apply(api, path, manifest, **options)

    def end(*, successor_seconds):
        monkeypatch.setattr(publisher, "_SUCCESSOR_SECONDS", successor_seconds)
        monkeypatch.setattr(publisher, "apply", recorded)
        api.request("DELETE", PODS.path("a", "ns"), body=b'{"gracePeriodSeconds": 0}')
        kubelet.pods = []
        until(lambda: not agent.report().fingerprint.pods, "a scan without the pod", 10)
        return written

    agent.list_once()
    agent.start()
    until(lambda: not agent.problems(), "readiness", 10)
    yield end
    agent.stop()


def test_a_pod_bound_while_scans_fail_never_lets_the_fingerprint_match(kubelet, api):
    def published():
        return msgspec.json.decode(api.request("GET", TOPOLOGIES.path("n0")))

    def becomes_that_of(*names):
        wanted = fingerprint(("ns", name) for name in names)
        until(lambda: attributes(published())["nodeTopologyPodsFingerprint"] == wanted, f"that of {names}", 5)

    agent = Agent(AgentSettings("n0"), kubelet.sources(), api)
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
    agent = Agent(AgentSettings("n0"), kubelet.sources(), api)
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


def test_the_pod_that_follows_an_end_is_signed_by_the_first_write(api, end_a_pod):
    written = end_a_pod(successor_seconds=60)
    bind(api, "b")
    until(lambda: written, "a write", 10)
    assert written[0]["nodeTopologyPodsFingerprint"] == fingerprint([("ns", "b")])


def test_an_end_that_no_pod_follows_is_written(end_a_pod):
    written = end_a_pod(successor_seconds=0.1)
    until(lambda: written, "a write", 10)
    assert [each["nodeTopologyPodsFingerprint"] for each in written] == [fingerprint([])]


def test_a_kubelets_failure_does_not_wait_for_a_successor(kubelet, end_a_pod):
    written = end_a_pod(successor_seconds=60)
    kubelet.server.stop(0).wait()
    until(lambda: written, "a write", 10)
    assert written[0]["agentReady"] == "false"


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

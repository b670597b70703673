"""Looking at a lab node's agent and object from outside."""

import time

from prometheus_client.parser import text_string_to_metric_families

from nodetopo.model.topology.fingerprint import fingerprint
from tests.lab import truth
from tests.lab.waiting import until


def attributes(holder):
    return {each["name"]: each["value"] for each in (holder or {}).get("attributes", ())}


def resources(topology, zone):
    """Resource name to capacity, allocatable and available."""
    (found,) = [each for each in topology["zones"] if each["name"] == zone]
    return {r["name"]: (r["capacity"], r["allocatable"], r["available"]) for r in found.get("resources", ())}


def differences(node):
    """Where the object differs from the kubelet's truth, or from the fingerprint that the scheduler would compute."""
    topology = node.cluster.topology(node.name)
    counted = [pod["metadata"] for pod in node.pods() if pod["status"]["phase"] != "Pending"]
    wrong = truth.differences(truth.free(node), topology)
    expected = fingerprint((pod["namespace"], pod["name"]) for pod in counted)
    if attributes(topology).get("nodeTopologyPodsFingerprint") != expected:
        wrong.append(f"the fingerprint is not that of {[pod['name'] for pod in counted]}")
    return wrong


def becomes_exact(node, seconds=15):
    deadline = time.monotonic() + seconds
    while (wrong := differences(node)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not wrong


def becomes_ready(agent):
    agent.until(lambda: agent.get("/readyz").ok, "the agent to be ready", 20)
    return agent


def says_why_not_ready(agent, cause):
    def told():
        reply = agent.get("/readyz")
        return reply.status_code == 503 and cause in reply.text

    agent.until(told, f"/readyz to name {cause!r}", 20)
    assert agent.get("/healthz").ok


def series(text, name, **labels):
    """The values of the samples that have these labels."""
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def metric(agent, name, **labels):
    return series(agent.get("/metrics").text, name, **labels)


def scans_pass(agent, count):
    goal = metric(agent, "nodetopo_agent_scans_total")[0] + count
    until(lambda: metric(agent, "nodetopo_agent_scans_total")[0] >= goal, f"{count} more scans", 20)

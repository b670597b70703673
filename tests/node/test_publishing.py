"""What the object holds, and what it costs the API server."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from nodetopo.model.topology.fingerprint import fingerprint
from tests.lab import peers
from tests.lab.api import TOPOLOGIES
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.scenarios import GPU
from tests.lab.waiting import until
from tests.node.observing import (
    attributes,
    becomes_exact,
    becomes_ready,
    metric,
    resources,
    says_why_not_ready,
    scans_pass,
)


def requests_of(agent, lab):
    return [call for call in lab.calls(agent.user) if call[0] != "watch"]


def test_the_whole_object_and_its_price(lab):
    node = lab.add_node("n0", two_sockets(), topologyManagerPolicyOptions={"max-allowable-numa-nodes": "16"})
    node.add_devices(GPU, {"g0": [1]})
    agent = becomes_ready(node.start_agent("--sleep-interval=100ms"))
    topology = lab.topology("n0")
    assert topology["topologyPolicies"] == ["SingleNUMANodeContainerLevel"]
    assert attributes(topology) == {
        "nodeTopologyPodsFingerprint": "pfp0v001ef46db3751d8e999",
        "nodeTopologyPodsFingerprintInformer": "dedicated",
        "nodeTopologyPodsFingerprintMethod": "all",
        "topology.node.k8s.io/numaplacement-metadata": "npv0v001::ve=leb89::cc=0::nn=2::bn=0",
        "topologyManagerMaxNUMANodes": "16",
        "topologyManagerPolicy": "single-numa-node",
        "topologyManagerScope": "container",
    }
    assert resources(topology, "node-0") == {
        "cpu": ("8", "7", "7"),
        GPU: ("0", "0", "0"),
        "hugepages-1Gi": ("2Gi", "2Gi", "2Gi"),
        "hugepages-2Mi": ("1Gi", "1Gi", "1Gi"),
        "memory": ("16Gi", "12Gi", "12Gi"),
    }
    assert topology["zones"][1]["costs"] == [{"name": "node-0", "value": 32}, {"name": "node-1", "value": 10}]
    uid = lab.get("/api/v1/nodes/n0")["metadata"]["uid"]
    assert topology["metadata"]["ownerReferences"] == [{"apiVersion": "v1", "kind": "Node", "name": "n0", "uid": uid}]

    scans_pass(agent, 5)
    assert sorted(verb for verb, _ in requests_of(agent, lab)) == ["list"] * 4 + ["patch"]
    node.run(pod("a", {"cpu": 2, "memory": "1Gi", GPU: 1}))
    becomes_exact(node)
    assert attributes(lab.topology("n0")["zones"][1]) == {"memoryGroup": "node-1"}
    lab.delete_pod("a")
    becomes_exact(node)
    assert {verb for verb, _ in requests_of(agent, lab)[5:]} == {"patch"}

    agent.stop()
    restarted = becomes_ready(node.start_agent())
    assert [verb for verb, _ in requests_of(restarted, lab)] == ["list"] * 4


def test_objects_are_valid_under_the_upstream_crd(lab, shared_data):
    crd = yaml.safe_load((shared_data / "noderesourcetopologies.crd.yaml").read_text())
    (schema,) = [each["schema"]["openAPIV3Schema"] for each in crd["spec"]["versions"] if each["name"] == "v1alpha2"]
    node = lab.add_node()
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    lab.install_crd(shared_data / "noderesourcetopologies.crd.yaml")
    try:
        becomes_ready(node.start_agent())  # which it is only if the object comes back whole
        jsonschema.validate(lab.topology(node.name), schema)
    finally:
        lab.install_crd()


def test_unpinned_resources_are_node_wide(lab):
    node = lab.add_node(memoryManagerPolicy="None", reservedMemory=[])
    agent = becomes_ready(node.start_agent())
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)
    topology = lab.topology(node.name)
    assert node.status()["allocatable"]["memory"] == "25Gi"
    assert attributes(topology)["nodeWideResources"] == "hugepages-1Gi,hugepages-2Mi,memory"
    assert [resources(topology, zone)["memory"] for zone in ("node-0", "node-1")] == [("32Gi", "25Gi", "24Gi")] * 2
    assert metric(agent, "nodetopo_zone_allocatable", resource="memory") == []
    assert metric(agent, "nodetopo_node_wide_allocatable", resource="memory") == [25 << 30]

    agent.stop()
    becomes_ready(node.start_agent("--node-wide-resources=false"))
    topology = lab.topology(node.name)
    assert "nodeWideResources" not in attributes(topology)
    assert list(resources(topology, "node-0")) == ["cpu"]


def test_full_pcpus_only_offers_whole_cores_and_the_kubelet_admits_them(lab):
    options = {"full-pcpus-only": "true"}
    node = lab.add_node(None, two_sockets(8), cpuManagerPolicyOptions=options, reservedSystemCPUs="0-1,8-9")
    becomes_ready(node.start_agent())
    assert [resources(lab.topology(node.name), zone)["cpu"] for zone in ("node-0", "node-1")] == [
        ("16", "12", "12")
    ] * 2
    for name in "ab":
        assert node.run(pod(name, {"cpu": 12, "memory": "1Gi"}))["phase"] == "Running"
    until(lambda: resources(lab.topology(node.name), "node-1")["cpu"][2] == "0", "a full zone")
    assert resources(lab.topology(node.name), "node-0")["cpu"][2] == "0"


def test_a_kubelet_without_configz_is_read_from_its_file(lab):
    node = lab.add_node(enableDebuggingHandlers=False, topologyManagerScope="pod")
    hidden = node.config_file.rename(node.dir / "config.yaml")
    agent = node.start_agent()
    says_why_not_ready(agent, "--kubelet-config-uri=file://")
    hidden.rename(node.config_file)
    becomes_ready(agent)
    assert attributes(lab.topology(node.name))["topologyManagerScope"] == "pod"
    assert "enableDebuggingHandlers" in agent.get("/api/v1/node").json()["warnings"][0]


def test_a_pod_stuck_pending_does_not_block_the_scheduler(lab):
    node = lab.add_node()
    becomes_ready(node.start_agent())
    node.bind(
        pod("stuck", {"cpu": 2, "memory": "1Gi"}, initContainers=[container("waits", {"cpu": 1, "memory": "1Gi"})])
    )
    until(lambda: node.pods()[0]["status"]["initContainerStatuses"][0]["state"]["running"], "the init container")
    becomes_exact(node)
    assert attributes(lab.topology(node.name))["nodeTopologyPodsFingerprint"] == fingerprint([])


def test_takes_over_leaving_no_stale_field(lab):
    node = lab.add_node()
    namespace = lab.get("/api/v1/namespaces/default")["metadata"]
    stale = {"topology.node.k8s.io/fingerprint": "pfp0v0010", "k8stopoawareschedwg/rte-update": "periodic"}
    metadata = {
        "name": node.name,
        "annotations": {**stale, "example.com/note": "kept"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": namespace["uid"]}],
    }
    old = {"zones": [{"name": "node-9", "type": "Node"}], "attributes": [{"name": "old", "value": "x"}]}
    kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
    lab.create(TOPOLOGIES, {**kind, "metadata": metadata, **old})
    becomes_ready(node.start_agent())
    topology = lab.topology(node.name)
    assert topology["metadata"]["annotations"] == {"example.com/note": "kept"}
    assert [owner["kind"] for owner in topology["metadata"]["ownerReferences"]] == ["Node"]
    assert [zone["name"] for zone in topology["zones"]] == ["node-0", "node-1"]
    assert "old" not in attributes(topology)


@pytest.mark.parametrize("name", peers.PUBLISHERS)
def test_takes_over_from_the_real_peer(lab, name):
    peers.program(name)
    node = lab.add_node()
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    peer = peers.start_publisher(name, node, "-sleep-interval=1s")
    peer.until(lambda: lab.topology(node.name), "the peer's object")
    peer.stop()
    becomes_ready(node.start_agent())
    taken = lab.topology(node.name)
    lab.delete(f"{TOPOLOGIES}/{node.name}")
    fresh = until(lambda: lab.topology(node.name), "a new object")
    for topology in (taken, fresh):
        managers = topology["metadata"].pop("managedFields")  # a peer still shares the fields whose value we kept
        assert [each["manager"] for each in managers if "f:zones" in each["fieldsV1"]] == ["nodetopo"]
        for field in ("uid", "resourceVersion", "generation", "creationTimestamp"):
            del topology["metadata"][field]
    assert taken == fresh


def test_oneshot_with_nfds_variables_on_ipv6(lab):
    node = lab.add_node(ipv6=True)
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    flags = ["-oneshot", "-kubeconfig", lab.kubeconfig, "-kubelet-state-dir", node.state, "-sysfs", node.sysfs]
    agent = lab.spawn(
        "agent", [sys.executable, "-m", "nodetopo", "agent", *flags], NODE_NAME=node.name, NODE_ADDRESS=node.ip
    )
    assert agent.wait(30) == 0, agent.log
    becomes_exact(node, seconds=0)


def test_the_kubelets_certificate_is_verified(lab):
    node = lab.add_node(tlsCertFile="", tlsPrivateKeyFile="")  # as kubeadm leaves it: self-signed, and with no address

    def run(*flags):
        where = [
            f"--kubelet-state-dir={node.state}",
            f"--sysfs={node.sysfs}",
            f"--kubelet-config-uri={node.url}/configz",
        ]
        command = ["agent", "--oneshot", "--no-publish", f"--node-name={node.name}", f"--kubeconfig={lab.kubeconfig}"]
        return subprocess.run(
            [sys.executable, "-m", "nodetopo", *command, *where, *flags], capture_output=True, text=True, check=False
        )

    assert attributes(json.loads(run().stdout))["topologyManagerPolicy"] == "single-numa-node"
    assert run(f"--kubelet-ca-file={lab.cert}").returncode == 1
    (node.state / "pki/kubelet.crt").unlink()
    refused = run()
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "cannot verify the kubelet" in refused.stderr
    assert run("--kubelet-insecure-tls").returncode == 0


def test_usage_beside_what_is_held(lab):
    node = lab.add_node()
    node.run(pod("pinned", {"cpu": 4, "memory": "1Gi"}))
    node.run(pod("shared", {}))
    agent = becomes_ready(node.start_agent("--usage-interval=200ms"))
    until(lambda: metric(agent, "nodetopo_container_cpu_usage_cores") == [0.25, 0.25], "usage")
    report = agent.get("/api/v1/node").json()
    assert [(zone["used"], zone["idleCpus"]) for zone in report["zones"]] == [
        ({"cpu": 0.25, "memory": 64 << 20}, 3.75),
        ({"cpu": 0, "memory": 0}, 0),
    ]
    assert {each["uid"] for each in report["usage"]["pods"]} == {each["metadata"]["uid"] for each in node.pods()}
    assert metric(agent, "nodetopo_zone_idle_cpus", zone="node-0") == [3.75]
    assert metric(agent, "nodetopo_pod_memory_working_set_peak_bytes", pod="pinned") == [64 << 20]
    assert metric(agent, "nodetopo_container_cpu_usage_seconds_total", pod="pinned")[0] > 0
    assert metric(agent, "nodetopo_container_pinned", pod="pinned", zone="node-0") == [4, 1 << 30]
    assert metric(agent, "nodetopo_container_aligned") == [1]
    lab.delete_pod("pinned")
    until(lambda: 'pod="pinned"' not in agent.get("/metrics").text, "the pod's series to go")

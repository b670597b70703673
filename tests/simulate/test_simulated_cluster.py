"""`nodetopo simulate` against the real API server, scheduler and kubelet."""

import itertools
import re
import signal
import subprocess
import sys

import pytest
import requests
import yaml

from nodetopo.model.topology.fingerprint import fingerprint
from tests.lab import peers
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import ROOT
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.processes import free_port
from tests.lab.waiting import until

NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
NODETOPO = [sys.executable, "-m", "nodetopo"]
TOLERANT = {"tolerations": [{"key": "nodetopo.io/simulated", "operator": "Exists"}]}
SMALL = {"zones": [{"count": 2, "cores": 4, "memory": "16Gi"}]}


def launch(lab, *groups, files=(), kubeconfig=None):
    if groups:
        file = lab.dir / f"nodes-{len(lab.children)}.yaml"
        file.write_text(yaml.safe_dump({"nodes": list(groups)}))
        files = [file, *files]
    return lab.spawn("simulate", [*NODETOPO, "simulate", *files, "--kubeconfig", kubeconfig or lab.kubeconfig])


def simulate(lab, *groups, files=(), kubeconfig=None):
    process = launch(lab, *groups, files=files, kubeconfig=kubeconfig)
    process.template = process.until(lambda: re.search(r"--agent-url '(.*)'", process.log), "the nodes")[1]
    process.get = lambda node, path: requests.get(process.template.format(name=node) + path, timeout=10)
    return process


def with_documented_permissions(lab):
    rows = re.findall(
        r"(?m)^\| (`[a-z].*`) \| ((?:get|list|patch)[a-z, ]*) \|$", (ROOT / "docs/tasks/simulate.md").read_text()
    )
    rules = [
        {"apiGroups": ["*"], "resources": re.findall("`(.*?)`", what), "verbs": verbs.split(", ")}
        for what, verbs in rows
    ]
    lab.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", {"metadata": {"name": "sim"}, "rules": rules})
    lab.kubectl("create", "clusterrolebinding", "sim", "--clusterrole=sim", "--serviceaccount=default:default")
    return lab.write_kubeconfig("sim", lab.service_account_token("default", "default"))


def names(lab, collection):
    return [each["metadata"]["name"] for each in lab.get(collection)["items"]]


def settled(lab, name):
    return until(lambda: (got := lab.get(f"{PODS}/{name}"))["status"]["phase"] != "Pending" and got, f"pod {name}")


def free(lab, node, resource="cpu"):
    zones = lab.topology(node)["zones"]
    return [each["available"] for zone in zones for each in zone["resources"] if each["name"] == resource]


def test_the_example_from_scheduling_to_exit(lab):
    simulator = simulate(lab, files=[ROOT / "examples/simulated-nodes.yaml"])
    assert names(lab, NODES) == names(lab, TOPOLOGIES) == [f"sim-edge-{n}" for n in "012"] + ["sim-gpu-0", "sim-gpu-1"]
    lab.start_scheduler()
    lab.add(pod("intolerant", {"cpu": 1}))
    lab.apply("examples/pinned-pod.yaml")
    running = settled(lab, "pinned")
    node = running["spec"]["nodeName"]
    lab.kubectl("wait", "--for=condition=Ready", "pod/pinned", f"node/{node}", "--timeout=5s")
    assert (
        "untolerated taint"
        in until(lambda: lab.get(f"{PODS}/intolerant")["status"]["conditions"], "a no")[0]["message"]
    )

    assert (free(lab, node), free(lab, node, "example.com/gpu")) == (["22", "32"], ["1", "2"])
    attributes = {each["name"]: each["value"] for each in lab.topology(node)["attributes"]}
    assert attributes["nodeTopologyPodsFingerprint"] == fingerprint([("default", "pinned")])
    used = until(lambda: simulator.get(node, "/api/v1/node").json()["usage"]["pods"][0]["used"], "usage")
    assert 3.2 <= used["cpu"] <= 6.4
    assert used["memory"] == int(0.6 * 16 * 2**30)
    assert simulator.get(node, "/stats/summary").json()["pods"][0]["podRef"]["uid"] == running["metadata"]["uid"]
    assert (
        'pod_cpu_usage_seconds_total{namespace="default",pod="pinned"}' in simulator.get(node, "/metrics/resource").text
    )
    assert simulator.get("elsewhere", "/stats/summary").status_code == 404

    port = free_port()
    lab.spawn(
        "aggregator",
        [*NODETOPO, "aggregator", "--port", port, "--agent-url", simulator.template],
        KUBECONFIG=str(lab.kubeconfig),
    )
    url = f"http://127.0.0.1:{port}/api/v1/nodes/{node}"
    merged = until(lambda: (got := requests.get(url, timeout=10).json())["used"] and got, "the aggregator to read it")
    assert (merged["topology"], merged["containers"][0]["pod"]) == ("current", "pinned")

    # What the control plane does to a node whose heartbeats it missed, and what a careless hand does to its object.
    lab.patch(f"{NODES}/{node}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    lab.patch(f"{PODS}/pinned/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    lab.delete(f"{TOPOLOGIES}/{node}")
    lab.kubectl("wait", "--for=condition=Ready", "pod/pinned", f"node/{node}", "--timeout=20s")
    assert until(lambda: lab.topology(node) and free(lab, node), "the object again") == ["22", "32"]
    assert lab.get(f"{LEASES}/{node}")["metadata"]["ownerReferences"][0]["name"] == node

    lab.delete_pod("pinned")
    assert free(lab, node) == ["30", "32"]
    until(lambda: not simulator.get(node, "/stats/summary").json()["pods"], "the pod's usage to go")

    job = pod("job", {"cpu": 4, "memory": "1Gi"}, nodeName=node)
    job["metadata"]["annotations"] = {"nodetopo.io/duration": "200ms"}
    lab.add(job)
    until(lambda: lab.get(f"{PODS}/job")["status"]["phase"] == "Succeeded", "the job to end")
    assert free(lab, node) == ["30", "32"]

    simulator.send_signal(signal.SIGINT)
    assert simulator.wait(20) == 0
    assert names(lab, NODES) == names(lab, TOPOLOGIES) == names(lab, LEASES) == []
    assert "WARNING" not in simulator.log


def test_it_answers_as_a_real_kubelet_on_the_same_hardware_does(lab):
    real = lab.add_node("real", two_sockets())
    zone = {"count": 2, "cores": 4, "memory": "16Gi", "hugepages": {"2Mi": 512, "1Gi": 2}}
    reserved = {
        "cpus": real.config["reservedSystemCPUs"],
        "memory": real.config["reservedMemory"][0]["limits"]["memory"],
    }
    simulator = simulate(lab, {"name": "twin", "zones": [zone], "reserved": reserved})
    twin, original = (lab.get(f"{NODES}/{name}")["status"]["allocatable"] for name in ("twin", "real"))
    assert twin == original | {key: twin[key] for key in ("ephemeral-storage", "pods")}

    web = {"containers": [container("web", {}, ports=[{"containerPort": 80, "hostPort": 8000}])]}
    cases = {
        "pinned": ([{"cpu": 4, "memory": "1Gi", "hugepages-1Gi": "1Gi"}], {}),
        "wide": ([{"cpu": 9, "memory": "1Gi"}], {}),
        "cpu": ([{"cpu": "12500m"}], {}),
        "memory": ([{"memory": "40Gi"}], {}),
        "foreign": ([{"example.com/licence": 1}], {}),
        "selector": ([{}], {"nodeSelector": {"pool": "other"}}),
        "windows": ([{}], {"os": {"name": "windows"}}),
        "port": ([], web),
        "same-port": ([], web),
    }
    outcomes = {"real": [], "twin": []}
    for case, (limits, spec) in cases.items():
        for node in outcomes:
            lab.add(pod(f"{node}-{case}", *limits, nodeName=node, **spec))
        for node, seen in outcomes.items():
            status = settled(lab, f"{node}-{case}")["status"]
            seen.append(status.get("reason", status["phase"]))
    assert outcomes["twin"] == outcomes["real"]
    assert len(set(outcomes["real"])) == 7

    simulator.terminate()
    assert simulator.wait(20) == 0
    assert names(lab, NODES) == ["real"]


@pytest.mark.parametrize(("inherited", "ends"), [(signal.SIG_DFL, True), (signal.SIG_IGN, False)])
def test_a_closed_terminal_ends_it_unless_under_nohup(lab, inherited, ends):
    ours = signal.signal(signal.SIGHUP, inherited)
    try:
        simulator = simulate(lab, {"name": "n", **SMALL})
    finally:
        signal.signal(signal.SIGHUP, ours)
    simulator.send_signal(signal.SIGHUP)
    if not ends:
        with pytest.raises(subprocess.TimeoutExpired):
            simulator.wait(2)
        assert names(lab, NODES) == ["n"]
        simulator.terminate()
    assert simulator.wait(20) == 0
    assert names(lab, NODES) == []


def test_it_touches_no_other_node(lab):
    def add_real(name):
        node = lab.create(NODES, {"metadata": {"name": name}})
        return [node, lab.add(pod(f"on-{name}", {}, nodeName=name))]

    def unchanged(objects):
        return all(lab.find(lab.path_of(each)) == each for each in objects)

    real = add_real("a-1")
    refused = launch(lab, {"name": "a", "count": 2, **SMALL})
    assert refused.wait(20) == 2
    assert "the node a-1 exists and is not simulated" in refused.log
    assert (names(lab, NODES), names(lab, TOPOLOGIES), names(lab, LEASES)) == (["a-1"], [], [])

    first, second = simulate(lab, {"name": "b", "count": 2, **SMALL}), simulate(lab, {"name": "c", **SMALL})
    rival = launch(lab, {"name": "c", **SMALL})
    assert rival.wait(20) == 1
    assert "still running has the node c" in rival.log

    lab.delete(f"{NODES}/b-0")
    first.until(lambda: "b-0 was deleted" in first.log, "it to let go")
    real += add_real("b-0")
    first.terminate()
    assert first.wait(20) == 0
    assert (names(lab, NODES), names(lab, TOPOLOGIES)) == (["a-1", "b-0", "c"], ["c"])
    assert unchanged(real)
    assert second.poll() is None


def test_it_recovers_what_a_killed_run_left(lab):
    killed = simulate(lab, {"name": "n", "count": 3, **SMALL})
    lab.add(pod("survivor", {"cpu": 6, "memory": "1Gi"}, nodeName="n-0"))
    settled(lab, "survivor")
    killed.stop()
    lab.add(pod("late", {"cpu": 2, "memory": "1Gi"}, nodeName="n-0"))

    again = simulate(lab, {"name": "n", "count": 2, **SMALL}, kubeconfig=with_documented_permissions(lab))
    assert names(lab, NODES) == names(lab, TOPOLOGIES) == ["n-0", "n-1"]
    assert [settled(lab, name)["status"]["phase"] for name in ("survivor", "late")] == ["Running", "Running"]
    assert free(lab, "n-0") == ["0", "6"]
    lab.delete_pod("late")
    again.terminate()
    assert again.wait(20) == 0
    assert names(lab, NODES) == names(lab, LEASES) == []
    assert "WARNING" not in again.log


def test_usage_objects_are_watched_in_the_cluster(lab, shared_data):
    for name in ("resourceusages", "clusterresourceusages"):
        lab.apply(shared_data / f"{name}.crd.yaml")
    lab.kubectl("wait", "--for=condition=Established", "crd", "--all")
    simulator = simulate(lab, {"name": "n", **SMALL})
    busy = pod("busy", {}, {}, nodeName="n")
    busy["metadata"]["annotations"] = {"kwok.x-k8s.io/usage-cpu": "250m"}
    lab.add(busy)

    def uses(cores, memory):
        node = simulator.get("n", "/stats/summary").json()["node"]
        return (node["cpu"]["usageNanoCores"], node["memory"]["workingSetBytes"]) == (cores * 10**9, memory)

    lab.apply(shared_data / "usage-from-annotation.yaml")
    until(lambda: uses(0.5, 2 << 20), "the cluster's object to count")
    spec = {"usages": [{"containers": ["c1"], "usage": {"cpu": {"value": 3}, "memory": {"expression": "1 +"}}}]}
    own = {"apiVersion": "kwok.x-k8s.io/v1alpha1", "kind": "ResourceUsage", "metadata": {"name": "busy"}, "spec": spec}
    lab.add(own)
    until(lambda: uses(3, 0), "the pod's own object to win")
    lab.delete(lab.path_of(own))
    until(lambda: uses(0.5, 2 << 20), "the cluster's object to count again")
    assert simulator.log.count("ResourceUsage default/busy") == 1


def test_the_topology_aware_scheduler_fills_every_zone_and_none_is_rejected(lab):
    program = peers.program("kube-scheduler")
    simulate(lab, {"name": "n", "count": 3, **SMALL})
    plugin = "NodeResourceTopologyMatch"
    profile = {
        "schedulerName": "default-scheduler",
        "plugins": {"multiPoint": {"enabled": [{"name": plugin}]}},
        "pluginConfig": [{"name": plugin, "args": {"cacheResyncPeriodSeconds": 1}}],
    }
    lab.start_scheduler(program=program, profiles=[profile], podMaxBackoffSeconds=1)
    for index in range(7):  # a zone has room for one, and there are six
        lab.add(pod(f"p{index}", {"cpu": 5, "memory": "1Gi"}, **TOLERANT))

    def phases():
        return sorted(each["status"]["phase"] for each in lab.get(PODS)["items"])

    def six_are_placed():
        # The scheduler tries a pod again on a cluster event, and the refresh of its own cache is not one.
        lab.patch(f"{TOPOLOGIES}/n-0", {"metadata": {"labels": {"nudge": str(next(nudges))}}})
        return phases().count("Pending") <= 1

    nudges = itertools.count()
    until(six_are_placed, "six pods to run", every=0.3)
    assert phases() == ["Pending"] + ["Running"] * 6


@pytest.mark.parametrize("text", ["nodes: []", "nodes:\n- name: a\n  zones: 2"])
def test_a_wrong_file_is_refused_before_the_cluster_is_asked(spawn, tmp_path, text):
    (tmp_path / "nodes.yaml").write_text(text)
    command = [*NODETOPO, "simulate", tmp_path / "nodes.yaml"]
    process = spawn("simulate", command, KUBECONFIG=str(tmp_path / "absent"))
    assert process.wait(20) == 2
    assert "nodes.yaml:" in process.log


def test_the_scheduler_allocates_simulated_dra_devices_and_the_report_has_their_zones(lab):
    driver, dra = "gpu.example.com", "/apis/resource.k8s.io/v1"
    zones = [{"cores": 4, "memory": "16Gi"}, {"cores": 4, "memory": "16Gi", "dra": {driver: 2}}]
    simulator = simulate(lab, {"name": "a", "zones": zones}, kubeconfig=with_documented_permissions(lab))
    lab.start_scheduler()
    lab.create(f"{dra}/deviceclasses", {"metadata": {"name": "gpu"}, "spec": {}})
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 2}}]
    claim = {"metadata": {"name": "both"}, "spec": {"devices": {"requests": requests}}}
    lab.create(f"{dra}/namespaces/default/resourceclaims", claim)
    claims = [{"name": "gpu", "resourceClaimName": "both"}]
    manifest = pod("claims", {"cpu": 2, "memory": "1Gi"}, resourceClaims=claims, **TOLERANT)
    manifest["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    lab.add(manifest)
    assert settled(lab, "claims")["status"]["phase"] == "Running"

    [held] = simulator.get("a", "/api/v1/node").json()["containers"]
    assert (held["aligned"], held["draZones"]) == (False, {f"{driver}/a/gpu-{each}": "node-1" for each in (0, 1)})
    simulator.send_signal(signal.SIGINT)
    assert (simulator.wait(30), names(lab, f"{dra}/resourceslices")) == (0, [])

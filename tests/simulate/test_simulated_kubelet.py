"""The simulator's handling of pods and of a failing API server, on the one in memory."""

import json
import threading

import pytest

from nodetopo.kube.api import LEASES, NODES, PODS, TOPOLOGIES, ApiError, merge
from nodetopo.kube.memory import MemoryApi
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.yaml_documents import read_documents
from nodetopo.simulate import manifests
from nodetopo.simulate.publisher import SimulatedAgents
from nodetopo.simulate.scenario import read_scenario
from nodetopo.simulate.simulator import Simulator
from tests.lab.waiting import until

NODE = "nodes: [{name: one, zones: [{cores: 4, memory: 8Gi}]}]\n"
USAGE = "---\n{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterResourceUsage, metadata: {name: u}, spec: %s}\n"


class FlakyApi(MemoryApi):
    """Records writes, and refuses those that `refusal` gives a status for."""

    def __init__(self):
        super().__init__([NODES, PODS, LEASES, TOPOLOGIES])
        self.writes, self.refusal = [], lambda method, path: None

    def request(self, method, path, *args, **kwargs):
        if (status := self.refusal(method, path)) is not None:
            raise ApiError(status, "refused")
        if method != "GET":
            self.writes.append((method, path))
        return super().request(method, path, *args, **kwargs)

    def items(self, kind):
        return {each["metadata"]["name"]: each for each in json.loads(super().request("GET", kind.path()))["items"]}

    def bind(self, name, cpu="100m", annotations=None, **spec):
        amounts = {"cpu": cpu, "memory": "1Gi"}
        containers = [{"name": "app", "resources": {"requests": amounts, "limits": amounts}}]
        pod = {
            "metadata": {"name": name, "annotations": annotations},
            "spec": {"nodeName": "one", "containers": containers, **spec},
        }
        super().request("POST", PODS.path(namespace="default"), body=json.dumps(pod).encode())

    def outcome(self, name):
        status = until(lambda: self.items(PODS)[name]["status"], f"a status of {name}", 10)
        return status.get("reason", status["phase"])


@pytest.fixture
def api():
    return FlakyApi()


@pytest.fixture
def start(api):
    started = []

    def start(text=NODE):
        publisher = SimulatedAgents(api)
        started.append(Simulator(api, read_scenario(read_documents(text.encode(), "f")), publisher.publish))
        started[0].start(threading.Event())
        return started[0]

    yield start
    api.refusal = lambda method, path: None
    started[0].stop()
    assert started[0].workers.crashes == ()


def test_a_pod_costs_one_status_and_one_object(api, start):
    simulator = start()
    until(lambda: not simulator.problems(), "the node")
    for name in "abc":
        api.bind(name, "2")
        assert api.outcome(name) == "Running"
    writes = [path for _, path in api.writes]
    assert writes.count(TOPOLOGIES.path("one")) == 1 + 3
    assert sum(path.endswith("/status") for path in writes) == 3


def test_a_pod_that_ends_frees_its_cpus_however_it_ends(api, start):
    start()
    api.bind("deleted", "6")
    assert api.outcome("deleted") == "Running"
    api.bind("early", "6")
    assert api.outcome("early") == "TopologyAffinityError"

    api.request("DELETE", PODS.path("deleted", "default"), body=b'{"gracePeriodSeconds": 0}')
    api.bind("evicted", "6", {"nodetopo.io/duration": "soon"})
    assert api.outcome("evicted") == "Running"
    merge(api, PODS.path("evicted", "default") + "/status", {"status": {"phase": "Failed", "reason": "Evicted"}})
    api.bind("last", "6")
    assert [api.outcome(name) for name in ("last", "evicted", "early")] == [
        "Running",
        "Evicted",
        "TopologyAffinityError",
    ]


def test_a_deleted_pod_with_a_finalizer_is_shown_to_have_failed(api, start):
    start()
    api.bind("job")
    assert api.outcome("job") == "Running"
    api.refusal = lambda method, path: 404 if method == "DELETE" else None  # stands in for the finalizer's effect
    merge(
        api,
        PODS.path("job", "default"),
        {"metadata": {"finalizers": ["a/b"], "deletionTimestamp": "2030-01-01T00:00:00Z"}},
    )
    until(lambda: api.outcome("job") == "Failed", "the pod to fail", 10)
    assert api.items(PODS)["job"]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143


def test_only_a_taint_that_evicts_keeps_a_bound_pod_out(api, start):
    simulator = start()
    merge(api, NODES.path("one"), {"spec": {"taints": [{"key": "k", "effect": "NoExecute"}]}})
    until(lambda: simulator.states["one"].seen.node.taints[0].key == "k", "the taint")
    api.bind("intolerant")
    api.bind("tolerant", tolerations=[{"key": "k", "operator": "Exists"}])
    assert [api.outcome("intolerant"), api.outcome("tolerant")] == ["TaintToleration", "Running"]


def test_the_taint_that_the_api_server_gives_a_new_node_is_lifted(api, start, monkeypatch):
    def tainted(*args):
        node = original(*args)
        node["spec"]["taints"].append({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"})
        return node

    original = manifests.node
    monkeypatch.setattr(manifests, "node", tainted)
    start()
    assert [taint["key"] for taint in api.items(NODES)["one"]["spec"]["taints"]] == ["nodetopo.io/simulated"]


def test_a_refused_write_holds_up_no_other_and_is_tried_again(api, start, caplog):
    api.refusal = lambda method, path: 500 if method == "PATCH" and ("/stuck/" in path or "topolog" in path) else None
    api.bind("stuck")
    api.bind("unharmed")
    simulator = start()
    assert api.outcome("unharmed") == "Running"
    until(lambda: "cannot write for the node one" in caplog.text, "the complaint")
    assert simulator.problems()
    api.refusal = lambda method, path: None
    assert api.outcome("stuck") == "Running"
    assert list(api.items(TOPOLOGIES)) == ["one"]


def test_a_failed_start_leaves_nothing_and_a_failed_end_says_what_is_left(api):
    scenario = read_scenario(read_documents(NODE.replace("name: one", "name: a, count: 30").encode(), "f"))
    simulator = Simulator(api, scenario, lambda state: None)
    api.refusal = lambda method, path: 403 if method == "POST" and len(api.writes) > 10 else None
    with pytest.raises(ApiError):
        simulator.start(threading.Event())
    api.refusal = lambda method, path: 403
    with pytest.raises(UnavailableError, match=f"kubectl delete nodes -l nodetopo.io/simulator={simulator.run}"):
        simulator.stop()
    api.refusal = lambda method, path: None
    assert simulator.stop() > 0
    assert api.items(NODES) == api.items(LEASES) == {}


def test_usage_covers_sidecars_follows_the_pod_and_may_refer_to_itself(api, start):
    usage = {
        "cpu": {"expression": "Quantity(pod.metadata.annotations.cpu)"},
        "memory": {"expression": "pod.Usage('memory', container.name) + 1.5"},
        "ephemeral-storage": {"expression": "node.Usage('cpu') * 100.0 + StartedContainersTotal(node.metadata.name)"},
    }
    api.bind("p", "1", {"cpu": "1"}, initContainers=[{"name": "init"}, {"name": "side", "restartPolicy": "Always"}])
    simulator = start(NODE + USAGE % json.dumps({"usages": [{"usage": usage}]}))

    def sample():
        return json.loads(simulator.usage.summary("one"))["pods"][0]

    pod = until(lambda: (got := sample())["memory"]["workingSetBytes"] >= 6 and got, "three samples", 10)
    assert [(each["name"], each["rootfs"]["usedBytes"]) for each in pod["containers"]] == [("side", 203), ("app", 203)]
    merge(api, PODS.path("p", "default"), {"metadata": {"annotations": {"cpu": "10m"}}})
    until(lambda: sample()["cpu"]["usageNanoCores"] == 20_000_000, "the new annotation to count", 10)
    assert sample()["cpu"]["usageCoreNanoSeconds"] > pod["cpu"]["usageCoreNanoSeconds"] > 0

"""`nodetopo fit`, through a real aggregator and agent, checked against the real kubelet."""

import io
import json

import pytest

from nodetopo.cli.main import main
from nodetopo.model.base.cpuset import parse_cpulist
from tests.aggregator import process
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.waiting import until

GPU = "example.com/gpu"


@pytest.fixture
def fit(capsys, monkeypatch):
    def run(*arguments, manifest=None):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(manifest).encode())))
        status = main(["fit", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_wrong_input_is_refused_before_any_cluster_is_asked(fit, tmp_path):
    file = tmp_path / "pod.yaml"
    file.write_text("kind: Pod\nspec:\n  containers:\n  - name: a\n    resources: {limits: {cpu: two}}\n")
    status, _, error = fit(file)
    assert (status, f"{file}:5: " in error, "'two' is not a quantity" in error) == (2, True, True)
    assert fit(tmp_path / "absent.yaml")[::2] == (
        2,
        f"nodetopo fit: cannot read {tmp_path}/absent.yaml: No such file or directory\n",
    )
    assert fit("/dev/zero")[::2] == (2, "nodetopo fit: /dev/zero: larger than the limit of 16 MiB\n")
    assert fit("-", manifest={"kind": "Service"})[2].startswith("nodetopo fit: <stdin>:1: ")


def test_its_verdicts_are_the_real_kubelets(lab, fit):
    node = lab.add_node("n0", two_sockets(6), cpuManagerPolicyOptions={"full-pcpus-only": "true"})
    node.add_devices(GPU, {"g0": [0], "g1": [0]})
    port = node.start_agent().url.rpartition(":")[2]
    aggregator = process.start(lab, f"--agent-url=http://{{address}}:{port}")
    flags = f"--kubeconfig={lab.kubeconfig}", f"--aggregator={aggregator.url}"

    def predicted(manifest):
        status, output, _ = fit("-", "-o", "json", *flags, manifest=manifest)
        [item] = json.loads(output)["items"]
        assert status == (0 if item["fits"] else 1)
        return item

    def check(manifest, reason=""):
        item, name = predicted(manifest), manifest["metadata"]["name"]
        status = node.run(manifest)
        assert (
            (item["fits"], item["reason"])
            == (not reason, reason)
            == (status["phase"] == "Running", status.get("reason", ""))
        )
        if not reason:
            uid = lab.get(f"/api/v1/namespaces/default/pods/{name}")["metadata"]["uid"]
            held = json.loads((node.state / "cpu_manager_state").read_text())["entries"].get(uid, {})
            zones = {
                c: {f"node-{node.machine.cpus()[cpu][0].id}" for cpu in parse_cpulist(cpus)} for c, cpus in held.items()
            }
            assert {each: set(names) for each, names in item["containers"].items()} == zones
            until(lambda: reported() >= {name} if held else counted(name), f"{name} to be known")
        return item

    def reported():
        return {each["pod"] for each in process.get(aggregator, "nodes/n0").get("containers", ())}

    def counted(name):
        return name in {each["name"] for each in process.get(aggregator, "pods")["items"]}

    until(lambda: predicted(pod("probe", {"cpu": 2, "memory": "1Gi", GPU: 1}))["fits"], "the agent's report")
    init = [container("setup", {"cpu": 4, "memory": "4Gi"}, command=["exit", "0"])]
    check(pod("first", {"cpu": 2, "memory": "1Gi", GPU: 1}, initContainers=init))
    check(pod("large", {"cpu": 10, "memory": "1Gi", GPU: 1}), "TopologyAffinityError")
    check(pod("odd", {"cpu": 3, "memory": "1Gi"}), "SMTAlignmentError")
    check(pod("hungry", {"cpu": 2, "memory": "20Gi"}), "UnexpectedAdmissionError")
    check(pod("shared", {"cpu": 100}), "OutOfcpu")
    check(pod("picky", {}, nodeSelector={"pool": "other"}), "NodeAffinity")
    check(pod("deviceless", {"example.com/absent": 1}, nodeName="n0"))

    status, output, _ = fit("pod/large", *flags)
    assert status == 1
    assert "container c0 needs 10 CPUs and 1 example.com/gpu in one zone" in output
    assert "n0: node-0 has 1 example.com/gpu but only 7 CPUs, node-1 has 12 CPUs but no example.com/gpu" in output
    assert fit("pod/large", "-n", "elsewhere", *flags)[::2] == (1, 'nodetopo fit: pods "large" not found (404)\n')
    status, output, error = fit("pod/large", "-l", "pool=other", *flags)
    assert (status, "There is no node" in output, error) == (1, True, "No node matches pool=other.\n")

    def replica(number):
        return pod(f"replica-{number}", {"cpu": 6, "memory": "1Gi"})

    assert [check(replica(number))["replicas"] for number in range(3)] == [3, 2, 1]
    check(replica(3), "TopologyAffinityError")
    lab.delete_pod("replica-1")
    until(lambda: predicted(replica(4))["fits"], "the freed CPUs")
    check(replica(4))

    # With no aggregator, the node's totals are still known.
    status, output, error = fit("-", flags[0], manifest=pod("pinned", {"cpu": 1, "memory": "1Gi"}))
    assert (status, "unknown on 1" in output, "no aggregator is installed" in error) == (1, True, True)
    assert fit("-", flags[0], manifest=pod("small", {"cpu": "100m"}))[0] == 0

"""`nodetopo agent --oneshot --no-publish`, with a fake kubelet and no API server."""

import json
import subprocess
import sys

import pytest
import requests

from nodetopo.cli.main import main
from nodetopo.model.topology.fingerprint import fingerprint
from tests.lab.processes import free_port
from tests.node.fake_kubelet import CONFIG, GIB, device, memory
from tests.node.observing import attributes, becomes_ready, metric, resources, says_why_not_ready

GPU = "example.com/gpu"


def listed(name, namespace="default", **held):
    return {"name": name, "namespace": namespace, "containers": [{"name": "app", **held}]}


def test_prints_the_object_from_podresources_alone(kubelet):
    kubelet.pods = [listed("a", cpu_ids=[1, 9], memory=[memory(20 * GIB, 0, 1)]), listed("b")]
    done = kubelet.run()
    topology = json.loads(done.stdout)
    assert (topology["kind"], topology["metadata"]) == ("NodeResourceTopology", {"name": "n0"})
    assert resources(topology, "node-0")["cpu"] == ("8", "7", "5")
    assert [resources(topology, zone)["memory"][2] for zone in ("node-0", "node-1")] == ["0", "5Gi"]
    assert attributes(topology["zones"][0]) == {"memoryGroup": "node-0,node-1"}
    assert attributes(topology)["nodeTopologyPodsFingerprint"] == fingerprint([("default", "a"), ("default", "b")])
    assert "cpu_manager_state is unreadable" in done.stderr


def test_checkpoints_are_matched_to_pods_without_an_api_server(kubelet):
    kubelet.pods = [listed("a", cpu_ids=[1])]
    entries = {"live": {"init": "1-3", "app": "1"}, "ended": {"app": "4-7"}}
    checkpoint = {"policyName": "static", "defaultCpuSet": "0", "entries": entries}
    (kubelet.state / "cpu_manager_state").write_text(json.dumps(checkpoint))
    topology = kubelet.topology()
    assert [resources(topology, zone)["cpu"][2] for zone in ("node-0", "node-1")] == ["4", "8"]


def test_an_unreachable_api_server_does_not_stop_it(kubelet):
    cluster = {"name": "c", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}
    config = {"clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"}
    (kubelet.root / "kubeconfig").write_text(json.dumps(config))
    assert len(kubelet.topology("--kubeconfig", kubelet.root / "kubeconfig")["zones"]) == 2
    published = kubelet.run("--kubeconfig", kubelet.root / "kubeconfig", "--no-publish=false")
    assert published.returncode == 1
    assert "Connection refused" in published.stderr


def test_replies_beyond_grpcs_default_size(kubelet):
    kubelet.allocatable["devices"] = [device(GPU, f"{number:01000}", 1) for number in range(15_000)]
    assert resources(kubelet.topology(), "node-1")[GPU] == ("15000",) * 3


def test_a_device_in_a_zone_that_does_not_exist(kubelet):
    kubelet.allocatable["devices"] = [device(GPU, "g0", 0), device(GPU, "g1", 7), device("example.com/fpga", "f0", 7)]
    kubelet.pods = [listed("a", devices=[device(GPU, "g1", 7)])]
    done = kubelet.run()
    topology = json.loads(done.stdout)
    assert [resources(topology, zone["name"])[GPU][2] for zone in topology["zones"]] == ["1", "0"]
    assert "fpga" not in done.stdout
    assert f"{GPU} g1: left out, as zone 7 does not exist" in done.stderr


def test_claims_and_pod_level_allocations_are_shown_and_counted_once(kubelet, serve):
    given = {"driver_name": "gpu.example.com", "pool_name": "n0", "device_name": "gpu-0"}
    claims = [{"claim_name": "gpus", "claim_namespace": "default", "claim_resources": [given]}]
    pod = listed("a", cpu_ids=[1], memory=[memory(GIB, 0)], dynamic_resources=claims)
    kubelet.pods = [{**pod, "cpu_ids": [1, 2, 3], "memory": [memory(4 * GIB, 0)]}]
    agent = becomes_ready(serve())
    report = agent.get("/api/v1/node").json()
    assert report["zones"][0]["available"] == {"cpu": 4, "memory": 8 * GIB, "hugepages-1Gi": 0, "hugepages-2Mi": 0}
    assert {each["container"]: each["cpus"] for each in report["containers"]} == {"app": [1], "": [1, 2, 3]}
    claim = {"namespace": "default", "name": "gpus", "devices": ["gpu.example.com/n0/gpu-0"]}
    assert report["containers"][0]["claims"] == [claim]
    assert metric(agent, "nodetopo_container_pinned") == [3, 4 * GIB]


def test_nfds_flags_with_one_dash(kubelet):
    kubelet.pods = [listed("a", "watched", cpu_ids=[1]), listed("b", "other", cpu_ids=[2, 3])]
    config = kubelet.root / "nfd.conf"
    config.write_text("excludeList:\n  '*': [hugepages-1Gi]\n  n0: [memory]\n  n1: [cpu]\n")
    topology = kubelet.topology(
        *("-oneshot", "-no-publish=true", "-port=8081", "-sleep-interval", "1m30s", "-watch-namespace=watched"),
        *(f"-podresources-socket=unix://{kubelet.socket}", "-config", config, "-pods-fingerprint=false"),
        *("-kubelet-state-dir=", "-api-auth-token-file=/absent", "-v=3"),
    )
    assert resources(topology, "node-0") == {"cpu": ("8", "7", "6"), "hugepages-2Mi": ("1Gi", "0", "0")}
    assert not [name for name in attributes(topology) if "Fingerprint" in name]


def test_drop_ins_are_merged_in_lexical_order(kubelet):
    head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    drop_ins = {
        "10.conf": "topologyManagerPolicy: best-effort\ntopologyManagerPolicyOptions: {max-allowable-numa-nodes: '12'}",
        "20/a.conf": "topologyManagerPolicy: restricted\ntopologyManagerScope: pod",
        "30.conf": "topologyManagerPolicyOptions: {prefer-closest-numa-nodes: 'true'}",
        "40.disabled": "topologyManagerPolicy: none",
    }
    for name, text in drop_ins.items():
        path = kubelet.root / "conf.d" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(head + text)
    topology = kubelet.topology("--kubelet-config-dir", kubelet.root / "conf.d")
    assert topology["topologyPolicies"] == ["RestrictedPodLevel"]
    assert attributes(topology)["topologyManagerMaxNUMANodes"] == "12"
    (kubelet.root / "conf.d").rename(f"{kubelet.config_file}.d")
    assert kubelet.topology() == topology


def test_a_file_that_the_kubelet_contradicts_is_not_relied_on(kubelet, serve):
    kubelet.config_file.write_text(json.dumps({**CONFIG, "cpuManagerPolicy": ""}))
    agent = serve()
    says_why_not_ready(agent, "cpuManagerPolicy is none, but the kubelet runs with static")
    report = agent.get("/api/v1/node").json()
    assert report["problems"]
    assert report["zones"][0]["available"]["cpu"] == 7


@pytest.mark.parametrize(("policy", "assumed"), [("", True), ("none", False)])
def test_a_file_that_names_no_topology_policy_earns_a_warning(kubelet, serve, policy, assumed):
    kubelet.config_file.write_text(json.dumps({**CONFIG, "topologyManagerPolicy": policy}))
    agent = serve()
    report = agent.until(lambda: agent.get("/readyz").ok and agent.get("/api/v1/node").json(), "a ready agent")
    assert report["policies"]["topologyManagerPolicyAssumed"] is assumed
    assert any("names no topologyManagerPolicy" in each for each in report["warnings"]) is assumed


def test_the_last_of_two_equal_keys_wins_with_a_warning(kubelet):
    lines = [f"{key}: {value}" for key, value in CONFIG.items()]
    kubelet.config_file.write_text("\n".join([*lines, "topologyManagerPolicy: restricted", "featureGates: {A: y}"]))
    done = kubelet.run()
    assert attributes(json.loads(done.stdout))["topologyManagerPolicy"] == "restricted"
    assert "config.yaml:6: the key 'topologyManagerPolicy' appears twice" in done.stderr


def test_the_device_plugins_directory_may_be_elsewhere(kubelet):
    kubelet.allocatable["devices"] = [device(GPU, "g0", 0), device(GPU, "g1", 0)]
    kubelet.pods = [listed("a", devices=[device(GPU, "g0", 0)])]
    entries = [
        {"PodUID": "u", "ContainerName": name, "ResourceName": GPU, "DeviceIDs": {"0": ids}}
        for name, ids in {"init": ["g0", "g1"], "app": ["g0"]}.items()
    ]
    (kubelet.root / "kubelet_internal_checkpoint").write_text(json.dumps({"Data": {"PodDeviceEntries": entries}}))
    assert "see --device-plugins-dir" in kubelet.run().stderr
    assert resources(kubelet.topology("--device-plugins-dir", kubelet.root), "node-0")[GPU] == ("2", "2", "0")


def test_very_many_ids_are_counted(kubelet, serve):
    kubelet.allocatable["devices"] = [device(GPU, f"g{number}", number // 500) for number in range(1000)]
    kubelet.pods = [listed("a", devices=kubelet.allocatable["devices"][:200])]
    agent = becomes_ready(serve())
    counted = requests.get(f"{agent.url}/api/v1/node", timeout=30).json()
    assert [(each["zones"], each["count"]) for each in counted["devices"]] == [([0], 200), ([0], 300), ([1], 500)]
    assert counted["containers"][0]["devices"] == {GPU: [counted["devices"][0]["id"]]}
    assert counted["containers"][0]["zones"] == {"node-0": {GPU: 200}}
    assert [zone["available"][GPU] for zone in counted["zones"]] == [300, 500]


def test_a_kubelet_whose_managers_have_not_started_is_not_believed(kubelet):
    kubelet.allocatable = {}
    done = kubelet.run()
    assert (done.returncode, done.stdout) == (1, "")
    assert "offers nothing yet" in done.stderr


@pytest.mark.parametrize(
    ("flags", "content", "cause"),
    [
        (["--sleep-intervall=1s"], "", "unrecognized arguments: --sleep-intervall"),
        (["--sleep-interval=60"], "", "'60' is not a duration"),
        (["--port=70000"], "", "'70000' is not a port"),
        (["--pods-fingerprint=maybe"], "", "neither true nor false"),
        (["--pods-fingerprint-method=some"], "", "invalid choice"),
        (["--node-name="], "", "set NODE_NAME"),
        (["--kubelet-config-uri="], "", "set NODE_ADDRESS"),
        (["--kubelet-config-uri=http://127.0.0.1/configz"], "", "is neither https://"),
        (["--kubeconfig=FILE.absent"], "", "does not exist"),
        (["--kubeconfig=FILE"], "clusters: [", "not valid YAML at line"),
        (["--no-publish=false"], "", "no cluster to talk to"),
        (["--kubelet-ca-file=FILE"], "text", "not valid PEM"),
        (["--config=FILE.absent"], "", "No such file"),
        (["--config=FILE"], "# comment\nexcludeList: [cpu]", "input:2: excludeList: expected `object | null`"),
        (["--config=FILE"], "exclude_list: {}", "input:1: exclude_list: unknown field"),
        (["--config=FILE"], "excludeList:\n  *: [cpu]", "input:2: not valid YAML"),
        (["--kubelet-config-uri=file://FILE"], "kind: Pod", "no document of kind KubeletConfiguration"),
        (["--kubelet-config-uri=file://FILE"], "kind: KubeletConfiguration\ntopologyManagerScope: x", "input:2:"),
    ],
)
def test_wrong_input_exits_2_and_names_the_cause(kubelet, capsys, flags, content, cause):
    (kubelet.root / "input").write_text(content)
    flags = [flag.replace("FILE", str(kubelet.root / "input")) for flag in flags]
    with pytest.raises(SystemExit) as exit:
        sys.exit(main(kubelet.command("--oneshot", "--no-publish", *flags)[3:]))
    assert exit.value.code == 2
    assert cause in capsys.readouterr().err


def test_the_agent_imports_nothing_heavy(kubelet):
    command = kubelet.command("--oneshot", "--no-publish")
    done = subprocess.run([command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "grpc" in imported
    assert imported.isdisjoint({"kubernetes", "aiohttp", "celpy", "nodetopo.cluster", "nodetopo.simulate"})

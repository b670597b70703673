"""Whatever fails, the agent stays up, says why it is not ready, and is exact again by itself."""

import itertools
import signal
import time

import msgspec
import pytest

from nodetopo.model.admission import admit
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.topology.report import Report
from tests.lab.api import TOPOLOGIES
from tests.lab.pods import container, pod
from tests.lab.proxy import Proxy, status
from tests.lab.scenarios import GPU
from tests.lab.waiting import until
from tests.node.fake_kubelet import FakeKubelet
from tests.node.observing import attributes, becomes_exact, becomes_ready, metric, resources, says_why_not_ready

_names = (f"p{number}" for number in itertools.count())


def start_pod(node):
    assert node.run(pod(next(_names), {"cpu": 1, "memory": "256Mi"}))["phase"] == "Running"


def recovers(node, agent):
    start_pod(node)
    becomes_exact(node)
    becomes_ready(agent)
    assert "Traceback" not in agent.log


def test_kubelet_absent_at_start_then_restarted(lab):
    node = lab.add_node()
    node.stop()
    node.socket.unlink()
    agent = node.start_agent()
    says_why_not_ready(agent, "does not exist")
    assert lab.topology(node.name) is None
    node.start()
    recovers(node, agent)

    good = lab.topology(node.name)
    node.stop()
    says_why_not_ready(agent, "UNAVAILABLE")  # though nothing has changed in its files or the API server
    until(lambda: attributes(lab.topology(node.name))["agentReady"] == "false", "the mark")
    node.start()
    becomes_ready(agent)
    until(lambda: "agentReady" not in attributes(lab.topology(node.name)), "the mark to go")
    after = lab.topology(node.name)
    assert after["zones"] == good["zones"]
    # The mark came and went, and not even for a moment did the pod's CPU look free.
    assert after["metadata"]["generation"] == good["metadata"]["generation"] + 2
    recovers(node, agent)


def test_kubelet_hanging_and_sigterm_meanwhile(lab):
    node = lab.add_node()
    agent = becomes_ready(node.start_agent("--sleep-interval=0"))
    good = lab.topology(node.name)
    node.kubelet.send_signal(signal.SIGSTOP)
    says_why_not_ready(agent, "is it hanging?")
    until(lambda: attributes(lab.topology(node.name))["agentReady"] == "false", "the mark")
    says_why_not_ready(agent, "DEADLINE_EXCEEDED")
    assert lab.topology(node.name)["zones"] == good["zones"]
    node.kubelet.send_signal(signal.SIGCONT)
    recovers(node, agent)

    node.kubelet.send_signal(signal.SIGSTOP)
    (node.state / "cpu_manager_state").touch()
    time.sleep(0.4)  # into a call that has seconds left to run
    agent.terminate()
    assert agent.wait(timeout=1) == 0


def test_a_device_plugin_that_ends_takes_its_devices_with_it(lab):
    node = lab.add_node()
    plugin = node.add_devices(GPU, {"g0": [0], "g1": [1]})
    node.stop()
    node.config["nodeStatusUpdateFrequency"] = "10m"  # so that the Node tells nothing
    node.start()
    agent = becomes_ready(node.start_agent("--sleep-interval=0"))
    for _ in range(2):
        becomes_exact(node)
        plugin.end()
        until(lambda: resources(lab.topology(node.name), "node-1")[GPU] == ("0", "0", "0"), "no GPUs", 5)
        inventory = msgspec.json.decode(agent.get("/api/v1/node").content, type=Report).inventory()
        wants_one = decode_pod(msgspec.json.encode(pod("a", {GPU: 1})))
        assert admit(inventory, wants_one).admitted is False
        plugin.register()


def test_socket_permission_denied(lab):
    node = lab.add_node()
    agent = becomes_ready(node.start_agent())
    node.socket.chmod(0)
    says_why_not_ready(agent, "Permission denied")
    node.socket.chmod(0o700)
    recovers(node, agent)


def test_rate_limited_by_the_kubelet(lab, tmp_path_factory):
    node = lab.add_node()
    limiter = FakeKubelet(tmp_path_factory.mktemp("k"))
    limiter.refusing = True
    link = limiter.root / "kubelet.sock"
    link.symlink_to(limiter.socket)
    agent = node.start_agent(f"--podresources-socket={link}")
    says_why_not_ready(agent, "RESOURCE_EXHAUSTED")
    assert lab.topology(node.name) is None
    assert metric(agent, "nodetopo_agent_scan_errors_total")[0] > 0
    link.unlink()
    link.symlink_to(node.socket)
    recovers(node, agent)
    limiter.server.stop(0)


def test_damaged_checkpoints_never_free_what_is_held(lab):
    node = lab.add_node()
    node.add_devices(GPU, {"g0": [0], "g1": [0]})
    agent = becomes_ready(node.start_agent())
    warm_up = container("warm", {"cpu": 6, "memory": "1Gi", GPU: 1}, command=["exit", "0"])
    node.run(pod("a", {"cpu": 1, "memory": "1Gi"}, initContainers=[warm_up]))
    becomes_exact(node)
    good = lab.topology(node.name)["zones"]
    files = {"cpu": "cpu_manager_state", "memory": "memory_manager_state"}
    for name, file in (files | {"devices": "device-plugins/kubelet_internal_checkpoint"}).items():
        path = node.state / file
        whole = path.read_bytes()
        for damaged in (whole[: len(whole) // 2], b"\xff\x00garbage", b""):
            path.write_bytes(damaged)
            says_why_not_ready(agent, f"{file} is damaged")
            assert metric(agent, "nodetopo_agent_checkpoint_fallback", checkpoint=name) == [1]
            assert lab.topology(node.name)["zones"] == good
            path.write_bytes(whole)
            becomes_ready(agent)
    recovers(node, agent)
    assert metric(agent, "nodetopo_agent_checkpoint_fallback") == [0, 0, 0]


def test_unknown_checkpoint_format_falls_back_to_podresources(lab):
    node = lab.add_node()
    warm_up = container("warm", {"cpu": 6, "memory": "1Gi"}, command=["exit", "0"])
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}, initContainers=[warm_up]))
    (node.state / "cpu_manager_state").write_text('{"version": 99}')
    agent = becomes_ready(node.start_agent())
    assert resources(lab.topology(node.name), "node-0")["cpu"] == ("8", "7", "5")
    assert metric(agent, "nodetopo_agent_checkpoint_fallback", checkpoint="cpu") == [1]
    assert "of an unknown format" in agent.log
    assert agent.get("/api/v1/node").json()["accountedPods"] == []  # its init container's other four CPUs are unseen


def test_crd_installed_late_then_api_server_restarted(fresh_lab):
    node = fresh_lab.add_node()
    agent = node.start_agent()
    says_why_not_ready(agent, "the CRD is not installed")
    fresh_lab.install_crd()
    recovers(node, agent)
    fresh_lab.stop_apiserver()
    says_why_not_ready(agent, "API server")
    fresh_lab.start_apiserver()
    recovers(node, agent)


@pytest.fixture
def proxied(lab):
    with Proxy(lab) as proxy:
        node = lab.add_node()
        agent = node.start_agent(kubeconfig=lab.write_kubeconfig(lab.new_user(), server=proxy.url))
        becomes_ready(agent)
        until(lambda: len(proxy.watches) == 4, "the watches")
        yield node, agent, proxy


def test_silent_watches(proxied):
    node, agent, proxy = proxied
    proxy.silence_watches()
    recovers(node, agent)
    proxy.silence_watches()
    node.cluster.delete_pod(node.pods()[0]["metadata"]["name"])
    becomes_exact(node, seconds=20)  # with no event at all, until the kubelet next tidies its checkpoint


@pytest.mark.parametrize(
    ("code", "message"), [(410, "too old resource version"), (429, "slow down"), (504, "Too large resource version")]
)
def test_refused_requests(proxied, code, message):
    node, agent, proxy = proxied
    good = node.cluster.topology(node.name)
    proxy.refuse, proxy.seen = lambda *_: (code, message), []
    proxy.end_watches(b'{"type":"ERROR","object":%s}' % status(code, message))
    says_why_not_ready(agent, message)
    start_pod(node)
    asked = until(lambda: (times := [at for at, _, path in proxy.seen if "/pods" in path])[1] and times, "a retry")
    assert asked[1] - asked[0] >= (1 if code == 429 else 0.125)
    assert node.cluster.topology(node.name) == good
    proxy.refuse = lambda *_: None
    becomes_exact(node)
    becomes_ready(agent)


def test_refused_writes(proxied):
    node, agent, proxy = proxied
    proxy.refuse = lambda method, _: method == "PATCH" and (500, "etcd is full")
    start_pod(node)
    says_why_not_ready(agent, "etcd is full")
    assert metric(agent, "nodetopo_agent_write_errors_total")[0] > 0
    proxy.refuse = lambda *_: None
    becomes_exact(node)
    becomes_ready(agent)


def test_token_rotated(lab):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    subject = {"kind": "ServiceAccount", "name": "rotating", "namespace": "default"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = {"metadata": {"name": "rotating"}, "roleRef": role, "subjects": [subject]}
    lab.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    lab.create(accounts, {"metadata": {"name": "rotating"}})
    token = lab.service_account_token("default", "rotating")
    node = lab.add_node()
    kubeconfig = lab.write_kubeconfig("rotating", token)
    agent = becomes_ready(node.start_agent(kubeconfig=kubeconfig))

    lab.delete(f"{accounts}/rotating")  # which revokes its tokens
    lab.create(accounts, {"metadata": {"name": "rotating"}})
    refused = {"Authorization": f"Bearer {token}"}
    until(lambda: lab.http.get(f"{lab.url}/api", headers=refused).status_code == 401, "the token's revocation")
    start_pod(node)
    says_why_not_ready(agent, "401")
    lab.write_kubeconfig("rotating", lab.service_account_token("default", "rotating"))
    recovers(node, agent)
    assert token not in agent.log


def test_object_deleted_or_edited_and_node_recreated(lab):
    node = lab.add_node()
    agent = becomes_ready(node.start_agent())
    start_pod(node)
    path = f"{TOPOLOGIES}/{node.name}"
    lab.delete(path)
    becomes_exact(node)
    lab.kubectl("patch", "nrt", node.name, "--type=merge", "--field-manager=vandal", "-p", '{"zones": []}')
    becomes_exact(node)
    assert agent.get("/api/v1/node").json()["overwritten"]["manager"] == "vandal"

    lab.delete(f"/api/v1/nodes/{node.name}")
    says_why_not_ready(agent, f"no Node named {node.name}")
    node.stop()
    node.start()
    uid = lab.get(f"/api/v1/nodes/{node.name}")["metadata"]["uid"]
    until(lambda: [o["uid"] for o in lab.topology(node.name)["metadata"]["ownerReferences"]] == [uid], "the new owner")
    recovers(node, agent)

"""The manifests, applied to the real API server, and their workloads run with nothing but their own tokens."""

import base64
import shutil
import subprocess

import pytest
import requests
import yaml

from tests.lab.api import TOPOLOGIES, Api
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.lab.workloads import run_workload
from tests.node.observing import becomes_exact, becomes_ready, metric

DAEMONSET = "/apis/apps/v1/namespaces/nodetopo/daemonsets/nodetopo-agent"
DEPLOYMENT = "/apis/apps/v1/namespaces/nodetopo/deployments/nodetopo-aggregator"


@pytest.fixture
def checkout(tmp_path):
    """A copy of the manifests, to edit as a user would."""
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    for name in ("daemonset.yaml", "kustomization.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def sees_usage(aggregator, node):
    def used():
        return aggregator.get(f"/api/v1/nodes/{node.name}").json()["zones"][0]["idleCpus"] == 1.75

    aggregator.until(used, "the agent's report to reach the aggregator", 30)


def test_the_agent_has_no_privileges():
    (daemonset,) = [each for each in yaml.safe_load_all((ROOT / "daemonset.yaml").read_text()) if "spec" in each]
    spec = daemonset["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    hidden = {mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "nothing"}
    assert hidden == {"/host/kubelet/pods", "/host/kubelet/plugins", "/host/sys/fs"}  # where writable mounts are
    assert {volume["hostPath"]["type"] for volume in spec["volumes"] if "hostPath" in volume} == {"Directory"}
    assert spec.keys().isdisjoint({"hostNetwork", "hostPID", "hostIPC"})


def test_the_agent_alone(lab):
    lab.apply("daemonset.yaml")
    node = lab.add_node()
    assert all((node.state / name).is_dir() for name in ("pods", "plugins"))  # a read-only mount can gain no directory
    agent = becomes_ready(run_workload(node, lab.get(DAEMONSET), "--usage-interval=200ms"))
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)
    agent.until(lambda: metric(agent, "nodetopo_zone_idle_cpus", zone="node-0") == [1.75], "usage", 30)
    assert "WARNING" not in agent.log


def test_everything_with_one_image_name_and_each_agent_kept_to_its_node(lab, checkout):
    edit(checkout / "daemonset.yaml", "image: nodetopo:0.1.0", "image: registry.example/mine:7")
    lab.apply(checkout)
    workloads = [lab.get(DAEMONSET), lab.get(DEPLOYMENT)]
    assert {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in workloads} == {
        "registry.example/mine:7"
    }
    policies = lab.get("/apis/networking.k8s.io/v1/namespaces/nodetopo/networkpolicies")["items"]
    selected = [policy["spec"]["podSelector"]["matchLabels"] for policy in policies]
    assert selected == [each["spec"]["template"]["metadata"]["labels"] for each in workloads]

    node = lab.add_node()
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    agent = becomes_ready(run_workload(node, workloads[0], "--usage-interval=200ms", port=8080, bound=True))
    sees_usage(run_workload(node, workloads[1], "--usage-interval=1s"), node)

    def refusal(token, method, path, body, headers=None):
        try:
            Api(lab.url, lab.cert, token).request(method, f"{path}?dryRun=All", body, headers)
        except requests.HTTPError as error:
            return str(error)
        return ""

    own, unbound = (agent.account / "token").read_text(), lab.service_account_token("nodetopo", "nodetopo-agent")
    other = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "zones": []}
    other["metadata"] = {"name": "other"}
    agent.until(lambda: "may write only the object" in refusal(own, "POST", TOPOLOGIES, other), "the policy", 30)
    lab.create(TOPOLOGIES, other)
    patch = {"topologyPolicies": ["None"]}, {"Content-Type": "application/merge-patch+json"}
    assert "may write only the object" in refusal(own, "PATCH", f"{TOPOLOGIES}/other", *patch)
    assert "may write only the object" in refusal(own, "PATCH", f"{TOPOLOGIES.replace('a2', 'a1')}/other", *patch)
    assert "not bound to a pod" in refusal(unbound, "PATCH", f"{TOPOLOGIES}/{node.name}", *patch)
    assert "cannot delete" in refusal(own, "DELETE", f"{TOPOLOGIES}/{node.name}", None)
    node.run(pod("b", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)


def test_with_tls_and_auth(lab, checkout):
    edit(checkout / "kustomization.yaml", "# components:\n#   - deploy/secure", "components:\n  - deploy/secure")
    lab.apply(checkout)
    node = lab.add_node()
    cert, key = checkout / "tls.crt", checkout / "tls.key"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=nodetopo"]
    names = f"subjectAltName=DNS:nodetopo-agent,IP:{node.ip}"
    subprocess.run([*request, "-addext", names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": cert}
    data = {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}
    for name in ("nodetopo-agent-tls", "nodetopo-aggregator-tls"):
        lab.create("/api/v1/namespaces/nodetopo/secrets", {"metadata": {"name": name}, "data": data})

    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    agent = run_workload(node, lab.get(DAEMONSET), "--usage-interval=200ms", port=8080, bound=True)
    aggregator = run_workload(node, lab.get(DEPLOYMENT), "--usage-interval=1s")
    for server, path in ((agent, "/api/v1/node"), (aggregator, "/api/v1/nodes")):
        server.url, server.http.verify, server.http.trust_env = server.url.replace("http", "https"), str(cert), False
        assert becomes_ready(server).get(path).status_code == 401
    token = lab.kubectl("create", "token", "nodetopo-viewer", "-n", "nodetopo", "--audience", "nodetopo").strip()
    aggregator.http.headers["Authorization"] = f"Bearer {token}"
    sees_usage(aggregator, node)
    assert aggregator.get("/metrics").status_code == 403

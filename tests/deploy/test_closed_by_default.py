"""A default install, run on the lab with nothing prepared: who can read it, and what its pods can read."""

import json
import shutil
import sys
import time

import pytest
import requests
import yaml
from aiohttp import web

from nodetopo.kube.login.loading import connect
from nodetopo.model.topology.nrt import AGENT_CERTIFICATE
from nodetopo.serving import scrape_token
from tests.cli import installing
from tests.cli.running import run
from tests.deploy import installs
from tests.deploy.installs import CHART, helm, refusal, workload
from tests.deploy.prometheus import Prometheus, add_account, from_monitor
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.lab.processes import free_port
from tests.lab.waiting import until
from tests.lab.workloads import Replica, run_scheduler, run_workload
from tests.node.observing import becomes_ready

RELEASE = ("--namespace=nodetopo", "--create-namespace")
ON = {"enabled": True}


def install(lab, **values):
    helm("install", "nodetopo", CHART, *RELEASE, lab=lab, values={"crd": {"install": False}, **values})


def run_servers(lab, node):
    """The installed agent and aggregator, once the Service leads to the usage of a pod that pins two CPUs."""
    lab.start_controller_manager("endpoint,endpointslice")
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    agent = run_workload(node, workload(lab, "nodetopo-agent"), "--usage-interval=200ms", port=8080, bound=True)
    deployment = workload(lab, "nodetopo-aggregator")
    lab.patch(
        lab.path_of(lab.get("/api/v1/namespaces/nodetopo/services/nodetopo-aggregator")),
        {"spec": {"ports": [{"name": "http", "port": 8080, "targetPort": 9002}]}},
    )
    aggregator = run_workload(node, deployment, "--usage-interval=1s", port=9002, bound=True)
    installs.sees_usage(aggregator, node)
    until(lambda: not run("top", "--kubeconfig", lab.kubeconfig).err, "the Service's endpoints")
    return agent, aggregator


def stranger_gets(server, path, scheme):
    url = f"{scheme}://{server.url.partition('//')[2]}{path}"
    return requests.get(url, verify=False, timeout=10).status_code


def test_strangers_get_only_the_probes_and_viewers_and_prometheus_need_no_preparation(lab, tmp_path):
    install(lab)
    agent, aggregator = run_servers(lab, node := lab.add_node())
    for server, data in ((agent, "/api/v1/node"), (aggregator, "/api/v1/pods")):
        for path in (data, "/metrics"):
            assert [stranger_gets(server, path, scheme) for scheme in ("http", "https")] == [400, 401]
        assert [stranger_gets(server, "/readyz", scheme) for scheme in ("http", "https")] == [200, 200]
    assert "WARNING" not in agent.log

    viewer, stranger = installs.role_holder(lab, "ada", "nodetopo-viewer"), installs.role_holder(lab, "bob", "")
    zones = until(lambda: run("top", "zones", "-o", "json", "--kubeconfig", viewer).json(), "the viewer's role")
    assert zones["items"][0]["idleCpus"] == 1.75
    (manifest := tmp_path / "pod.json").write_text(json.dumps(pod("b", {"cpu": 2, "memory": "1Gi"})))
    assert run("fit", manifest, "--kubeconfig", viewer).status == 0
    for command in ("top", "dashboard", "doctor"):
        status, out, err = run(command, "--kubeconfig", stranger)
        assert status == 1 and "ClusterRole nodetopo-viewer" in " ".join((out + err).split())
    tokens = "/api/v1/namespaces/nodetopo/serviceaccounts/nodetopo-viewer/token"
    assert "only for the audience" in refusal(lab, "admin", "POST", tokens, {"spec": {}})
    lasting = {"audiences": ["nodetopo"], "expirationSeconds": 10**7}
    assert "at most 24 hours" in refusal(lab, "admin", "POST", tokens, {"spec": lasting})

    monitors = installs.render(monitoring=ON)
    jobs = [
        from_monitor(lab, monitors["PodMonitor/nodetopo-agent"], agent),
        from_monitor(lab, monitors["ServiceMonitor/nodetopo-aggregator"], aggregator),
    ]
    add_account(lab)
    prometheus = Prometheus(lab, yaml.safe_dump({"scrape_configs": jobs}))
    prometheus.server.until(lambda: [value for _, value in prometheus.query("up")] == [1, 1], "both targets")
    token = jobs[0]["authorization"]["credentials"]
    assert "401" in refusal(lab, token, "GET", "/api")
    as_prometheus = {"Authorization": f"Bearer {token}"}
    assert aggregator.http.get(f"{aggregator.url}/api/v1/pods", headers=as_prometheus).status_code == 403

    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "nodetopo", "dashboard", f"--port={port}", f"--kubeconfig={viewer}"]
    dashboard = lab.spawn("dashboard", command)
    dashboard.until(lambda: url in dashboard.log, "the dashboard")
    assert requests.get(f"{url}/api/v1/nodes/{node.name}", timeout=10).json()["zones"][0]["idleCpus"] == 1.75
    assert requests.post(f"{url}/api/v1/fit", data=manifest.read_text(), timeout=10).json()["fits"]


def test_only_the_agent_whose_certificate_is_published_gets_a_token(lab):
    install(lab)
    agent, aggregator = run_servers(lab, node := lab.add_node())
    published = lab.topology(node.name)["metadata"]["annotations"][AGENT_CERTIFICATE]
    agent.stop()
    heard = []

    async def listen(request):
        heard.append(request.path)
        return web.Response()

    def problems():
        return str(aggregator.get(f"/api/v1/nodes/{node.name}").json()["agent"].get("problems", ""))

    with installing.impostor(listen, 8080):
        aggregator.until(lambda: "not the one that its topology object names" in problems(), "the refusal")
    assert not heard
    daemon_set = workload(lab, "nodetopo-agent")
    agent = becomes_ready(run_workload(node, daemon_set, port=8080, bound=True))
    assert lab.topology(node.name)["metadata"]["annotations"][AGENT_CERTIFICATE] != published
    aggregator.until(lambda: not problems(), "the new certificate to be trusted")

    agent.stop()
    agent = run_workload(node, daemon_set, "--podresources-socket=/absent", port=8080, bound=True)
    aggregator.until(lambda: "its probe says" in problems() and "/absent" in problems(), "why it has not published")
    agent.stop()
    becomes_ready(run_workload(node, daemon_set, "--auth=none", port=8080, bound=True))
    assert AGENT_CERTIFICATE not in lab.topology(node.name)["metadata"].get("annotations", {})
    aggregator.until(lambda: not problems(), "the open agent to be read")


def test_the_agent_verifies_a_self_signed_kubelet_and_sees_none_of_its_keys(lab):
    install(lab, kubelet={"secretFiles": ["kubeconfig"]})
    node = lab.add_node(tlsCertFile="", tlsPrivateKeyFile="")
    (node.state / "kubeconfig").write_text("a PRIVATE KEY, as on kops")
    daemon_set = workload(lab, "nodetopo-agent")
    agent = becomes_ready(run_workload(node, daemon_set, bound=True))

    def keys(root):
        return {each.name for each in root.rglob("*") if each.is_file() and b"PRIVATE KEY" in each.read_bytes()}

    assert keys(node.state) == {"kubelet.key", "kubeconfig"}
    assert (agent.files / "host/kubelet/cpu_manager_state").is_file()
    assert keys(agent.files / "host/kubelet") == set()
    # The lab has one user, so for the sidecar it can show only the modes that keep another from the keys.
    (sidecar,) = daemon_set["spec"]["template"]["spec"]["initContainers"]
    assert sidecar["securityContext"]["runAsNonRoot"] and sidecar["securityContext"]["runAsGroup"]
    modes = [(node.state / "pki" / name).stat().st_mode & 0o007 for name in ("", "kubelet.crt", "kubelet.key")]
    assert modes == [0o5, 0o4, 0]


def test_a_kubelet_of_another_authority_is_verified_by_a_config_map(lab):
    node = lab.add_node()
    lab.kubectl("create", "namespace", "ours")
    cert = installs.add_certificates(node, "ours")
    node.stop()
    node.config |= {"tlsCertFile": str(cert), "tlsPrivateKeyFile": str(cert.with_suffix(".key"))}
    node.start()
    install(lab, kubelet={"caConfigMap": "ours/kubelet-ca"})
    agent = run_workload(node, workload(lab, "nodetopo-agent"), bound=True)
    agent.until(lambda: '"kubelet-ca" not found' in agent.get("/readyz").text, "the cause")
    lab.kubectl("create", "configmap", "kubelet-ca", "--namespace=ours", f"--from-file=ca-bundle.crt={cert}")
    becomes_ready(agent)


def test_without_an_aggregator_a_deployment_of_its_own_renews_prometheus_token(lab):
    objects = installs.render(aggregator={"enabled": False}, monitoring=ON)
    lab.kubectl("create", "namespace", "nodetopo")
    ours = [each for name, each in objects.items() if "scrape" in name]
    lab.kubectl("apply", "-f", "-", text=yaml.safe_dump_all(ours))
    renewer = Replica(lab.add_node(), workload(lab, "nodetopo-scrape-token")).start("scrape-token", port=0)

    def token():
        return lab.get("/api/v1/namespaces/nodetopo/secrets/nodetopo-scraper").get("data", {}).get("token")

    first = renewer.until(token, "a token")
    api = connect(installing.service_account(lab, "nodetopo-scrape-token"))
    scrape_token.renew(api, "nodetopo-scraper", time.time() + scrape_token.LIFETIME_SECONDS / 4)
    assert token() == first
    scrape_token.renew(api, "nodetopo-scraper", time.time() + scrape_token.LIFETIME_SECONDS / 2)
    assert token() != first


@pytest.mark.parametrize("tls", [False, True], ids=["default", "with-secrets"])
def test_a_release_with_the_values_of_0_2_0_is_upgraded_and_closed(lab, tmp_path, tls):
    """With --reuse-values, the values that the old chart lacks are absent, and not their new defaults."""
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: nodetopo, version: 0.2.0}")
    shutil.copy(ROOT / "tests/deploy/values-0.2.0.yaml", tmp_path / "values.yaml")
    values = {"crd": {"install": False}, "scheduler": ON, "tls": {"enabled": tls}}
    helm("install", "nodetopo", tmp_path, *RELEASE, lab=lab, values=values)
    node = lab.add_node()
    installs.add_certificates(node, "nodetopo", *["nodetopo-agent-tls", "nodetopo-aggregator-tls"] * tls)
    helm("upgrade", "nodetopo", CHART, *RELEASE, "--reuse-values", lab=lab)
    agent, aggregator = run_servers(lab, node)
    assert [stranger_gets(server, "/metrics", "https") for server in (agent, aggregator)] == [401, 401]
    assert "nodetopo-route" in lab.kubectl("get", "validatingadmissionpolicies")
    _, extender = run_scheduler(node, workload(lab, "nodetopo-scheduler"))
    path = lab.path_of(lab.add(pod("b", {"cpu": 2, "memory": "1Gi"}, schedulerName="nodetopo")))
    extender.until(lambda: lab.get(path)["status"]["phase"] == "Running", "the extender to place a pod")


@pytest.mark.parametrize(
    "values", [{"auth": "none"}, {name: {"extraArgs": ["--auth=none"]} for name in ("agent", "aggregator")}]
)
def test_without_auth_the_monitors_use_plain_http(lab_requirements, values):
    objects = installs.render(**values, monitoring=ON)
    assert "--auth=none" in objects["DaemonSet/nodetopo-agent"]["spec"]["template"]["spec"]["containers"][0]["args"]
    assert not objects["ServiceMonitor/nodetopo-aggregator"]["spec"]["endpoints"][0].keys() & {
        "scheme",
        "authorization",
    }

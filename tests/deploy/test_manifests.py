"""The plain manifests, applied to the real API server, and their workloads run with nothing but their own tokens."""

import yaml

from nodetopo import __version__
from tests.deploy import installs
from tests.deploy.installs import refusal, sees_usage, workload
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.lab.workloads import run_scheduler, run_workload
from tests.node.observing import becomes_exact, becomes_ready, metric


def test_the_agent_has_no_privileges():
    spec = installs.by_name((ROOT / "daemonset.yaml").read_text())["DaemonSet/nodetopo-agent"]["spec"]["template"][
        "spec"
    ]
    (container,) = spec["containers"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    hidden = {mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "nothing"}
    assert hidden == {"/host/kubelet/pods", "/host/kubelet/plugins", "/host/sys/fs"}  # where writable mounts are
    assert {volume["hostPath"]["type"] for volume in spec["volumes"] if "hostPath" in volume} == {
        "Directory",
        "DirectoryOrCreate",
    }
    assert spec.keys().isdisjoint({"hostNetwork", "hostPID", "hostIPC"})


def test_the_agent_alone(lab):
    lab.apply("daemonset.yaml")
    node = lab.add_node()
    assert all((node.state / name).is_dir() for name in ("pods", "plugins"))  # a read-only mount can gain no directory
    agent = becomes_ready(run_workload(node, workload(lab, "nodetopo-agent"), "--usage-interval=200ms"))
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)
    agent.until(lambda: metric(agent, "nodetopo_zone_idle_cpus", zone="node-0") == [1.75], "usage", 30)
    assert "WARNING" not in agent.log


def test_under_an_overlays_namespace_and_prefix_each_agent_is_kept_to_its_node(lab, tmp_path):
    base = installs.copy_manifests(tmp_path / "base")
    installs.edit(base / "daemonset.yaml", f"image: nodetopo:{__version__}", "image: registry.example/mine:7")
    overlay = {"resources": ["base"], "namespace": "platform-numa", "namePrefix": "our-"}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    lab.apply(tmp_path)
    workloads = [workload(lab, f"our-nodetopo-{name}", "platform-numa") for name in ("agent", "aggregator")]
    assert {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in workloads} == {
        "registry.example/mine:7"
    }

    node = lab.add_node()
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    agent = becomes_ready(run_workload(node, workloads[0], "--usage-interval=200ms", port=8080, bound=True))
    sees_usage(run_workload(node, workloads[1], "--usage-interval=1s"), node)

    secret = "/api/v1/namespaces/platform-numa/secrets/our-nodetopo-scraper"
    until(lambda: lab.get(secret).get("data"), "Prometheus' token in the renamed Secret")
    viewer = "/api/v1/namespaces/platform-numa/serviceaccounts/our-nodetopo-viewer/token"
    until(lambda: "only for the audience" in refusal(lab, "admin", "POST", viewer, {"spec": {}}), "the tokens' policy")

    installs.becomes_confined(lab, agent)
    lab.create(TOPOLOGIES, installs.topology("other"))
    own, unbound = installs.token_of(agent), lab.service_account_token("platform-numa", "our-nodetopo-agent")
    patch = {"topologyPolicies": ["None"]}
    assert "may write only the object" in refusal(lab, own, "PATCH", f"{TOPOLOGIES}/other", patch)
    assert "may write only the object" in refusal(lab, own, "PATCH", f"{TOPOLOGIES.replace('a2', 'a1')}/other", patch)
    assert "not bound to a pod" in refusal(lab, unbound, "PATCH", f"{TOPOLOGIES}/{node.name}", patch)
    assert "cannot delete" in refusal(lab, own, "DELETE", f"{TOPOLOGIES}/{node.name}")
    node.run(pod("b", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)


def test_with_tls_in_another_namespace_the_scheduler_places_pods_and_its_other_replica_takes_over(lab, tmp_path):
    installs.copy_manifests(tmp_path / "base", "scheduler", "secure")
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump({"resources": ["base"], "namespace": "numa"}))
    lab.apply(tmp_path)
    node = lab.add_node()
    cert = installs.add_certificates(node, "numa", "nodetopo-agent-tls", "nodetopo-aggregator-tls")
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    agent = run_workload(node, workload(lab, "nodetopo-agent", "numa"), "--usage-interval=200ms", port=8080, bound=True)
    aggregator = run_workload(node, workload(lab, "nodetopo-aggregator", "numa"), "--usage-interval=1s")
    for server, path in ((agent, "/api/v1/node"), (aggregator, "/api/v1/nodes")):
        server.http.verify = str(cert)
        del server.http.headers["Authorization"]
        assert becomes_ready(server).get(path).status_code == 401
    token = lab.kubectl("create", "token", "nodetopo-viewer", "-n", "numa", "--audience", "nodetopo").strip()
    aggregator.http.headers["Authorization"] = f"Bearer {token}"
    sees_usage(aggregator, node)
    assert aggregator.get("/metrics").status_code == 403
    aggregator.stop()

    def start_replica():
        scheduler, extender = run_scheduler(node, workload(lab, "nodetopo-scheduler", "numa"))
        scheduler.until(lambda: scheduler.get("/livez").ok and scheduler.get("/readyz").ok, "the scheduler's probes")
        return scheduler, becomes_ready(extender)

    def status(name):
        return lab.get(f"/api/v1/namespaces/default/pods/{name}")["status"]

    def submit(name):
        lab.add(pod(name, {"cpu": 5, "memory": "1Gi"}, schedulerName="nodetopo"))

    leader, first = start_replica()
    leader.until(lambda: lab.find("/apis/coordination.k8s.io/v1/namespaces/numa/leases/nodetopo-scheduler"), "a lease")
    standby, second = start_replica()
    for name in ("b", "c"):
        submit(name)
        first.until(lambda name=name: status(name)["phase"] == "Running", f"pod {name} to run")
    lab.delete_pod("a")
    submit("d")  # the node has room for it, but no zone has
    first.until(lambda: "zone" in status("d")["conditions"][0]["message"], "the extender's refusal")
    assert first.http.post(f"{first.url}/bind", json={}, timeout=30).status_code in (404, 405)

    leader.terminate()
    first.terminate()
    lab.delete_pod("b")
    standby.until(lambda: status("d")["phase"] == "Running", "the other replica to place the pod", 120)
    assert metric(second, "nodetopo_extender_bindings_total", result="bound") == [1]
    assert not [each.name for each in (leader, first, standby, second) if "forbidden" in each.log.lower()]
    own = installs.token_of(second)
    assert "cannot patch" in refusal(lab, own, "PATCH", "/api/v1/namespaces/default/pods/c", {})
    assert "cannot patch" in refusal(lab, own, "PATCH", f"{TOPOLOGIES}/{node.name}", {})
    assert "cannot list" in refusal(lab, own, "GET", "/api/v1/secrets")

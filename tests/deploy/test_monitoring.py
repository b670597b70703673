"""deploy/monitoring and the reference of the metrics, against a real Prometheus and our servers."""

import math
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.cli import installing
from tests.deploy.installs import by_name
from tests.deploy.prometheus import (
    DASHBOARD,
    MONITORING,
    RULES,
    SCRAPE_CONFIG,
    Prometheus,
    grant,
    panel_queries,
    series_in,
)
from tests.docs import manual
from tests.extender.scenarios import start_extender
from tests.lab import dra
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.lab.processes import free_port
from tests.lab.waiting import until
from tests.node.observing import metric


def add_outdated_pod(lab, node):
    labels = {"app": "driver"}
    template = {"metadata": {"labels": labels}, "spec": pod("driver", {})["spec"]}
    spec = {"selector": {"matchLabels": labels}, "template": template, "updateStrategy": {"type": "OnDelete"}}
    kind = {"apiVersion": "apps/v1", "kind": "DaemonSet"}
    uid = lab.add({**kind, "metadata": {"name": "driver"}, "spec": spec})["metadata"]["uid"]
    owners = [{**kind, "name": "driver", "uid": uid, "controller": True}]

    def of_revision(name):
        return {"name": name, "ownerReferences": owners, "labels": {"controller-revision-hash": name}}

    lab.add({**kind, "kind": "ControllerRevision", "metadata": of_revision("new"), "revision": 2, "data": {}})
    node.run({**pod("old", {}), "metadata": of_revision("old")})


def add_misaligned_pod(lab, node):
    """It holds a DRA device of each zone."""
    dra.add_driver(node, [dra.device(f"d{zone}", {dra.STANDARD_ZONE: zone}) for zone in (0, 1)])
    claim = lab.add(dra.claim("both", dra.request(2)))
    holder = lab.add(dra.pod_with_claims("apart", {}, "both"))["metadata"]
    results = [{"request": "r", "driver": dra.DRIVER, "pool": node.name, "device": name} for name in ("d0", "d1")]
    reserved = [{"resource": "pods", "name": holder["name"], "uid": holder["uid"]}]
    allocated = {"allocation": {"devices": {"results": results}}, "reservedFor": reserved}
    lab.patch(f"{lab.path_of(claim)}/status", {"status": allocated})
    lab.create(
        "/api/v1/namespaces/default/pods/apart/binding", {"metadata": {"name": "apart"}, "target": {"name": node.name}}
    )


def add_extender(lab):
    """Outside a pod it listens on loopback only, so that is the address of the pod that stands in for it."""
    extender = start_extender(lab, f"--probe-port={(probes := free_port())}")
    stand_in = installing.stand_in("scheduler", "scheduler", probes)
    stand_in["spec"]["nodeName"] = "elsewhere"
    lab.patch(f"{lab.path_of(lab.add(stand_in))}/status", {"status": {"phase": "Running", "podIP": "127.0.0.1"}})
    return extender


def trouble_extender(extender):
    """Ask about a node without a report, and bind a pod that does not exist. The alerts that should follow."""
    asked = pod("asked", {"cpu": 1, "memory": "1Gi"}, namespace="default")
    asked["metadata"]["uid"] = "asked"
    resources = asked["spec"]["containers"][0]["resources"]
    resources["requests"] = resources["limits"]

    def call(verb, **body):
        return extender.http.post(f"{extender.url}/{verb}", json=body, timeout=30).json()

    def is_counted():
        call("filter", Pod=asked, NodeNames=["bare"])
        return metric(extender, "nodetopo_extender_unjudged_nodes_total", cause="no_report", outcome="refused")[0]

    extender.until(is_counted, "the node to be refused")
    assert call("bind", PodName="absent", PodNamespace="default", PodUID="absent", Node="n0")["Error"]
    return "ExtenderLacksReports", "ExtenderBindingsFail"


def assert_documented(server, heading, always=frozenset()):
    documented, served = manual.metrics(heading), set()
    for family in text_string_to_metric_families(server.get("/metrics").text):
        if family.name.startswith("process_"):
            continue
        served.add(name := family.name + "_total" * (family.type == "counter"))
        for sample in family.samples:
            assert sample.labels.keys() - {"le"} - always == documented.get(name, {"undocumented"}), name
    assert served == documented.keys()


def test_prometheus_scrapes_every_server_and_every_query_and_alert_works(lab):
    grant(lab)
    prometheus = Prometheus(
        lab, SCRAPE_CONFIG.replace("scheme: https", "scheme: http")
    )  # early, as it looks for targets only every five seconds
    node = lab.add_node("n0", topologyManagerPolicy="restricted")
    node.add_devices("example.com/gpu", {"a": [0], "b": [1]})
    agent = node.start_agent("--usage-interval=1s")
    installing.agent_pod(node)
    flags = ("--topology-grace=1s", "--usage-interval=1s", f"--agent-url={agent.url}")
    replicas = [installing.start_aggregator(lab, *flags, address=node.ip) for _ in range(2)]
    for number, replica in enumerate(replicas):
        node.run(installing.stand_in(f"aggregator-{number}", "aggregator", installing.port_of(replica)))

    extender = add_extender(lab)

    def firing(*names):
        wanted = {f"Nodetopo{name}" for name in names}
        for held in (False, True):
            prometheus.server.until(lambda: prometheus.alerts(held=held).keys() == wanted, f"only {names}", 40)  # noqa: B023
        return prometheus.alerts(held=False)

    prometheus.server.until(lambda: [value for _, value in prometheus.query("up")] == [1] * 4, "four targets")
    prometheus.server.until(lambda: len(prometheus.query('nodetopo_node_topology{state="current"} == 1')) == 2, "data")
    firing()

    assert node.run(pod("wide", {"cpu": 10, "memory": "20Gi"}))["phase"] == "Running"
    assert node.run(pod("late", {"cpu": 5, "memory": "1Gi", "example.com/gpu": 2}))["reason"] == "TopologyAffinityError"
    add_outdated_pod(lab, node)
    add_misaligned_pod(lab, node)
    lab.add(pod("waiting", {"cpu": 1, "memory": "1Gi"}))
    covered = {"name": "bare", "labels": {"kubernetes.io/os": "linux"}}  # by the agents' DaemonSet
    bare = lab.add({"apiVersion": "v1", "kind": "Node", "metadata": covered})
    status = {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": node.status()["allocatable"]}
    lab.patch(f"{lab.path_of(bare)}/status", {"status": status})
    installing.overwrite(lab, agent)
    # The one URL for all agents gives "bare" a report that is not its own.
    lasting = ("AdmissionRejections", "OutdatedPods", "SecondPublisher", *(extenders := trouble_extender(extender)))
    alerts = firing(*lasting, "TopologyMissing", "AgentDown", "MisalignedContainers")
    assert alerts["NodetopoAgentDown"]["labels"]["node"] == "bare"
    said = {name: alert["annotations"]["description"] for name, alert in alerts.items()}
    assert said["NodetopoAdmissionRejections"].startswith("n0 rejected 1 pod(s) with TopologyAffinityError")
    assert said["NodetopoOutdatedPods"].startswith("default/driver is out of date on 1 node(s)")
    assert said["NodetopoMisalignedContainers"].startswith("1 container(s) on n0")
    lab.delete(lab.path_of(bare))
    firing(*lasting, "MisalignedContainers")

    pinned = prometheus.query('sum without (zone) (nodetopo_container_pinned{resource="cpu"})')
    assert [(labels["namespace"], labels["pod"], labels["node"], value) for labels, value in pinned] == [
        ("default", "wide", "n0", 10)
    ]
    assert not [name for name in prometheus.ask("labels") if name.startswith("exported_")]

    shown = {}
    for title, query in panel_queries("n0"):
        values = until(lambda: [each for _, each in prometheus.query(query) if not math.isnan(each)], title, 40)  # noqa: B023
        shown.setdefault(title, values)
    for title in ("Ready nodes", "Pending pods", "Rejected pods", "Outdated nodes"):
        assert shown[title] == [1], f"{title}, from two replicas"
    assert 9 < shown["Idle exclusive CPUs, by container"][0] <= 10
    queries = [rule["expr"] for rule in RULES] + [query for _, query in panel_queries("n0")]
    queries += [variable["query"] for variable in DASHBOARD["templating"]["list"]]
    assert set().union(*map(series_in, queries)) <= set(prometheus.ask("label/__name__/values"))
    assert_documented(agent, "The agent's metrics", always={"node"})
    assert_documented(replicas[0], "The aggregator's metrics")
    assert_documented(extender, "The extender's metrics")

    lab.delete_pod("apart")
    node.stop()
    lab.delete("/api/v1/namespaces/default/pods/wide", force=True)
    firing(*lasting, "AgentNotReady", "TopologyStale")
    agent.stop()
    assert firing(*lasting, "AgentDown", "TopologyStale")["NodetopoAgentDown"]["labels"]["node"] == "n0"
    replicas[0].stop()
    prometheus.server.until(lambda: len(prometheus.query("nodetopo_aggregator_ready")) == 1, "one replica to go")
    firing(*lasting, "AgentDown", "TopologyStale")
    replicas[1].stop()
    extender.stop()
    firing("SecondPublisher", "AgentDown", "AggregatorDown", "ExtenderDown", *extenders)
    groups = prometheus.ask("rules")["groups"]
    assert [rule["health"] for group in groups for rule in group["rules"]] == ["ok"] * 2 * len(RULES)


@pytest.mark.parametrize("verifying", [False, True], ids=["self-signed", "given"])
def test_the_scrape_configuration_reads_servers_that_check_tokens(lab, verifying):
    grant(lab)
    config = SCRAPE_CONFIG
    if verifying:
        config = config.replace("# tls_config:", "tls_config:").replace("/etc/nodetopo/ca.crt", str(lab.cert))
        config = re.sub(r"server_name: [-.\w]+", "server_name: localhost", config)
    prometheus = Prometheus(lab, config)
    node = lab.add_node("n0")
    node.start_agent(*[f"--tls-cert-file={lab.cert}", f"--tls-private-key-file={lab.key}"] * verifying, secure=True)
    installing.agent_pod(node)
    aggregator = installing.start_aggregator(lab, tls=True, address=node.ip)
    node.run(installing.stand_in("aggregator", "aggregator", installing.port_of(aggregator)))
    assert aggregator.get("/metrics").status_code == 401
    prometheus.server.until(lambda: [value for _, value in prometheus.query("up")] == [1, 1], "both targets")


def test_the_monitors_select_the_shipped_workloads_and_make_the_jobs_of_the_scrape_configuration():
    files = ("daemonset.yaml", "deploy/aggregator.yaml", "deploy/scheduler/scheduler.yaml")
    shipped = by_name("---\n".join((ROOT / name).read_text() for name in files))
    monitors = by_name((MONITORING / "monitors.yaml").read_text())
    plain = {job["job_name"]: job for job in yaml.safe_load(SCRAPE_CONFIG)["scrape_configs"]}
    for monitor, name in (
        ("PodMonitor", "DaemonSet/nodetopo-agent"),
        ("ServiceMonitor", "Service/nodetopo-aggregator"),
        ("PodMonitor", "Deployment/nodetopo-scheduler"),
    ):
        target = shipped[name]["spec"].get("template", shipped[name])
        ports = target["spec"].get("ports") or target["spec"]["containers"][-1]["ports"]
        spec = monitors[f"{monitor}/{name.partition('/')[2]}"]["spec"]
        assert spec["selector"]["matchLabels"].items() <= target["metadata"]["labels"].items()
        (endpoint,) = spec.get("endpoints") or spec["podMetricsEndpoints"]
        assert endpoint["port"] in [port["name"] for port in ports]
        job = plain.pop(endpoint["relabelings"][0]["replacement"])
        assert endpoint.get("honorLabels") == job.get("honor_labels")
    assert not plain


def test_the_kustomization_builds_with_the_dashboard(shared_lab):
    built = {each["kind"]: each for each in yaml.safe_load_all(shared_lab.kubectl("kustomize", MONITORING))}
    assert {"PodMonitor", "ServiceMonitor", "PrometheusRule"} <= built.keys()
    assert built["ConfigMap"]["data"]["dashboard.json"] == (MONITORING / "dashboard.json").read_text()

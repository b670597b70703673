"""The chart's life on the real API server: installing, upgrading, uninstalling, and taking over from others."""

import json
import subprocess
import sys

import pytest

from tests.deploy import installs
from tests.deploy.installs import CHART, CRD, helm, refusal, workload
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.lab.workloads import run_workload
from tests.node.observing import becomes_exact, becomes_ready

RELEASE = ("numa", CHART, "--namespace=platform", "--create-namespace")


@pytest.fixture
def lab_without_crd(lab):
    lab.delete(CRD)
    until(lambda: not lab.find(CRD), "the CRD to go")
    yield lab
    lab.delete(CRD)
    until(lambda: not lab.find(CRD), "the CRD to go")


def test_a_release_of_another_name_is_found_upgraded_and_uninstalled_and_leaves_the_objects(lab_without_crd):
    lab, ports = lab_without_crd, {"agent": {"port": 9001}, "aggregator": {"port": 9002}}
    assert "nodetopo doctor" in helm("install", *RELEASE, lab=lab, values=ports)
    lab.start_controller_manager("endpoint,endpointslice")
    node = lab.add_node()
    node.run(pod("a", {"cpu": 2, "memory": "1Gi"}))
    daemon_set, deployment = (workload(lab, f"numa-nodetopo-{name}", "platform") for name in ports)
    agent = becomes_ready(run_workload(node, daemon_set, "--usage-interval=200ms", port=9001, bound=True))
    installs.sees_usage(run_workload(node, deployment, "--usage-interval=1s", port=9002, bound=True), node)
    installs.becomes_confined(lab, agent)
    proxy = "/api/v1/namespaces/platform/services/https:numa-nodetopo-aggregator:http/proxy"
    until(lambda: lab.http.get(f"{lab.url}{proxy}/readyz").ok, "the Service's endpoints")
    top = [sys.executable, "-m", "nodetopo", "top", "zones", "-o", "json", f"--kubeconfig={lab.kubeconfig}"]
    assert json.loads(subprocess.check_output(top))["items"][0]["idleCpus"] == 1.75  # only an aggregator knows usage

    more = {name: {"enabled": True} for name in ("scheduler", "tls", "criticalPodsQuota")}
    helm("upgrade", *RELEASE, "--reuse-values", "--set=image.tag=next", lab=lab, values=more)
    containers = workload(lab, "numa-nodetopo-scheduler", "platform")["spec"]["template"]["spec"]["containers"]
    version = lab.get("/version")["gitVersion"].partition("-")[0]
    assert [each["image"] for each in containers] == [f"registry.k8s.io/kube-scheduler:{version}", "nodetopo:next"]
    budgets = lab.get("/apis/policy/v1/namespaces/platform/poddisruptionbudgets")["items"]
    assert [each["metadata"]["name"] for each in budgets] == ["numa-nodetopo-aggregator", "numa-nodetopo-scheduler"]
    node.run(pod("b", {"cpu": 2, "memory": "1Gi"}))
    becomes_exact(node)

    helm("uninstall", "numa", "--namespace=platform", lab=lab)
    kinds = "daemonsets,deployments,clusterroles,clusterrolebindings,validatingadmissionpolicies"
    assert "nodetopo" not in lab.kubectl("get", kinds, "--all-namespaces", "--output=name")
    assert lab.topology(node.name)
    helm("install", *RELEASE, lab=lab)  # over the CRD that it left


@pytest.mark.parametrize("as_helm_3", [True, False], ids=["client-side", "server-side"])
def test_moving_from_nfds_chart_keeps_the_crd_and_its_objects(lab_without_crd, tmp_path, as_helm_3):
    """NFD's chart has the CRD as a template, under the topology updater's switch. This one stands in for it."""
    lab = lab_without_crd
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: nfd, version: 1.0.0}")
    theirs = (ROOT / "deploy/crd.yaml").read_text().replace("The resources of one node", "Theirs")
    (tmp_path / "templates/crd.yaml").write_text(f"{{{{ if .Values.topologyUpdater.enable }}}}\n{theirs}{{{{ end }}}}")
    nfd = ("nfd", tmp_path, "--namespace=default", f"--server-side={str(not as_helm_3).lower()}")
    helm("install", *nfd, "--set=topologyUpdater.enable=true", lab=lab)
    uid = until(lambda: lab.create(TOPOLOGIES, installs.topology("n0")), "the CRD to be served")["metadata"]["uid"]
    with pytest.raises(RuntimeError, match="cannot be imported"):
        helm("install", *RELEASE, lab=lab)

    # The steps of docs/tasks/migrate.md.
    lab.kubectl("annotate", "crd", CRD.rpartition("/")[2], "helm.sh/resource-policy=keep")
    helm("upgrade", *nfd, "--reuse-values", "--set=topologyUpdater.enable=false", lab=lab)
    helm("install", *RELEASE, "--take-ownership", "--force-conflicts", lab=lab)
    helm("uninstall", "nfd", "--namespace=default", lab=lab)
    assert lab.topology("n0")["metadata"]["uid"] == uid
    assert lab.get(CRD)["metadata"]["annotations"]["meta.helm.sh/release-name"] == "numa"


def test_the_crd_can_stay_with_another_owner_and_openshifts_agent_deletes_only_its_own_object(lab):
    before = lab.get(CRD)["metadata"]["resourceVersion"]
    helm("install", *RELEASE, "--set=crd.install=false", lab=lab)
    assert lab.get(CRD)["metadata"]["resourceVersion"] == before
    role = installs.render(release="numa", openshift={"enabled": True})["ClusterRole/numa-nodetopo-agent"]
    lab.patch(lab.path_of(role), {"rules": role["rules"]})
    metadata = {"name": "agent", "namespace": "platform"}
    lab.add({**pod("agent", {}, nodeName="n0", serviceAccountName="numa-nodetopo-agent"), "metadata": metadata})
    bound = ("--bound-object-kind=Pod", "--bound-object-name=agent")
    token = lab.kubectl("create", "token", "numa-nodetopo-agent", "--namespace=platform", *bound).strip()
    for name in ("n0", "other"):
        lab.create(TOPOLOGIES, installs.topology(name))
    until(lambda: "may write only the object" in refusal(lab, token, "DELETE", f"{TOPOLOGIES}/other"), "the policy")
    assert not refusal(lab, token, "DELETE", f"{TOPOLOGIES}/n0")


def test_helm_takes_over_what_kustomize_installed(lab_without_crd):
    lab = lab_without_crd
    lab.apply(".")
    before = workload(lab, "nodetopo-agent")["metadata"]["uid"]
    flags = ("--namespace=nodetopo", "--set=image.tag=next", "--take-ownership", "--force-conflicts")
    helm("install", "nodetopo", CHART, *flags, lab=lab)
    after = workload(lab, "nodetopo-agent")
    assert after["metadata"]["uid"] == before
    assert after["spec"]["template"]["spec"]["containers"][0]["image"] == "nodetopo:next"

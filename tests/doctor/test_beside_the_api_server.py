"""Findings that rest on the cluster's objects, with nodes as an aggregator might tell of them."""

import time

import pytest
import yaml
from msgspec.structs import replace

from nodetopo.api.documents import AgentDocument, DraCount, Items, MisalignedContainer, PodPage, ZoneDocument
from tests.cli import canned as answers
from tests.doctor.examining import Doctor
from tests.lab.cluster import ROOT

SUPPLY = {"cpu": 8, "memory": answers.GI}
ZONES = [ZoneDocument(f"node-{each}", SUPPLY, SUPPLY, SUPPLY) for each in range(2)]
POLICY = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/nodetopo-agent-own-node"


@pytest.fixture
def examine(lab, canned):
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}})
    canned.answers |= {"cluster": replace(answers.cluster(), simulated=False), "pods": PodPage([], 0)}

    def findings(**fields):
        usual = {"zones": ZONES, "topology_manager_policy": "single-numa-node", "agent": AgentDocument(True)}
        canned.answers["nodes"] = Items([answers.node("n0", **(usual | fields))])
        return {
            reason: first
            for reason, (first, *_) in Doctor(lab.kubeconfig, "--aggregator", canned.url).examine().items()
        }

    return findings


def test_restricted_is_no_fault_once_the_extender_is_installed(lab, examine):
    topology = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "zones": []}
    lab.add({**topology, "metadata": {"name": "n0"}})
    assert "extender checks restricted" in examine(topology_manager_policy="restricted")["PolicyIgnored"]["remedy"]
    lab.apply("daemonset.yaml")
    lab.apply("deploy/scheduler/rbac.yaml")
    lab.apply("deploy/scheduler/scheduler.yaml")
    assert examine(topology_manager_policy="restricted").keys() == {"SchedulerDown"}
    assert "PolicyIgnored" in examine(topology_manager_policy="none")

    path = "/api/v1/namespaces/nodetopo/configmaps/nodetopo-scheduler"
    config = yaml.safe_load(lab.get(path)["data"]["config.yaml"])
    del config["extenders"][0]["bindVerb"]
    lab.patch(path, {"data": {"config.yaml": yaml.safe_dump(config)}})
    assert "bindVerb" in examine()["ExtenderMisconfigured"]["details"][0]
    config["extenders"][0]["urlPrefix"] = "http://gpushare.kube-system:80"
    lab.patch(path, {"data": {"config.yaml": yaml.safe_dump(config)}})
    assert "PolicyIgnored" in examine(topology_manager_policy="restricted")


def test_an_admission_policy_that_misses_the_agents_real_account(lab, examine):
    moved = (ROOT / "daemonset.yaml").read_text().replace("namespace: nodetopo", "namespace: default")
    lab.kubectl("apply", "-f", "-", text=moved)
    lab.apply("deploy/admission-policy.yaml")
    assert "AdmissionPolicyUnbound" not in examine()
    conditions = lab.get(POLICY)["spec"]["matchConditions"]
    narrow = 'request.userInfo.username == "system:serviceaccount:nodetopo:nodetopo-agent"'
    lab.patch(POLICY, {"spec": {"matchConditions": [{"name": "agent", "expression": narrow}]}})
    assert "system:serviceaccount:default:nodetopo-agent" in examine()["AdmissionPolicyUnbound"]["message"]
    lab.patch(POLICY, {"spec": {"matchConditions": conditions}})
    lab.patch(POLICY.replace("policies", "policybindings"), {"spec": {"validationActions": ["Warn"]}})
    assert "no binding enforces it" in examine()["AdmissionPolicyUnbound"]["details"][0]


def test_a_platform_is_named_only_where_the_agent_is_in_trouble(lab, examine, monkeypatch):
    def hint():
        return examine(agent=AgentDocument(False, problems=("no answer",))).get("PlatformHint", {}).get("remedy", "")

    assert not hint()
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time: now() + 366 * 86400)
        assert "no --kubelet-ca-file" in hint()
    lab.patch("/api/v1/nodes/n0/status", {"status": {"nodeInfo": {"kubeletVersion": "v1.34.1+k0s"}}})
    assert "kubelet.devicePluginsDir" in hint()
    lab.kubectl("label", "node", "n0", "node.openshift.io/os_id=rhcos")
    assert "openshift.enabled" in hint()
    assert "PlatformHint" not in examine()


def test_the_static_cpu_manager_is_not_prescribed_where_a_dra_driver_owns_the_cpus(lab, examine):
    assert "CPUsNotPinned" in examine(cpu_manager_policy="none")
    assert "CPUsNotPinned" not in examine(cpu_manager_policy="none", dra_without_zone={"dra.cpu": DraCount(2, 2)})
    spec = {"driver": "dra.cpu", "nodeName": "n0", "pool": {"name": "n0", "generation": 1, "resourceSliceCount": 1}}
    lab.add({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "n0"}, "spec": spec})
    assert "CPUsNotPinned" not in examine(cpu_manager_policy="none")


def test_misaligned_containers_and_slow_admission(examine):
    misaligned = (MisalignedContainer("ml", "train", "main", ("node-0",), ("node-1",)),)
    found = examine(misaligned=misaligned, slow_admission="8 zones give many combinations")
    assert found["ContainersMisaligned"]["details"] == ["ml/train/main on n0: devices in node-1, the rest in node-0"]
    assert found["SlowAdmission"]["details"] == ["n0: 8 zones give many combinations"]
    assert "topologyManagerPolicy" not in found["SlowAdmission"]["remedy"]
    remedy = examine(slow_admission="many", topology_manager_policy="restricted")["SlowAdmission"]["remedy"]
    assert remedy.startswith("Which running pods a restart would end is not known for n0")


@pytest.mark.parametrize(
    ("agent", "refused"),
    [
        (AgentDocument(True, problems=("not allowed",), forbidden=("not allowed",)), True),
        (AgentDocument(True, problems=("the pod a (403) is stuck",), forbidden=()), False),
    ],
)
def test_a_missing_permission_is_what_the_agent_calls_one(examine, agent, refused):
    assert ("PermissionMissing" in examine(agent=agent)) == refused

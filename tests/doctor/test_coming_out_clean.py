"""`doctor` faults only what something expects, and its remedies suit the install."""

import subprocess

from tests.cli import installing
from tests.deploy.installs import CHART, helm
from tests.doctor.examining import Doctor
from tests.lab import programs
from tests.lab.agent import PORT
from tests.lab.pods import pod
from tests.lab.waiting import until

PLAIN = {"cpuManagerPolicy": "none", "memoryManagerPolicy": "None", "reservedMemory": []}
PLAIN |= {"topologyManagerPolicy": "none"}
WHOLE = {"cpu": 2, "memory": "1Gi"}


def add_bare_node(lab, name, **labels):
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})


def test_an_ordinary_pool_is_a_fault_only_once_something_expects_it_to_pin(lab):
    lab.apply("daemonset.yaml")
    plain, doctor = lab.add_node("plain", **PLAIN), Doctor(lab.kubeconfig)
    plain.start_agent(), installing.agent_pod(plain)
    doctor.finds_only("NothingPinned")
    assert doctor.healthy

    pinning = lab.add_node("pinning")
    pinning.start_agent(), installing.agent_pod(pinning)
    add_bare_node(lab, "windows", **{"kubernetes.io/os": "windows"})
    plain.run(pod("database", WHOLE))
    doctor.finds_only()

    lab.kubectl("label", "node", "plain", "pinning", "karpenter.sh/nodepool=a")
    assert doctor.finds("CPUsNotPinned", "other nodes with karpenter.sh/nodepool=a pin")["nodes"] == ["plain"]
    lab.kubectl("label", "node", "plain", "karpenter.sh/nodepool=b", "--overwrite")
    lab.apply("deploy/scheduler/rbac.yaml"), lab.apply("deploy/scheduler/scheduler.yaml")
    assert "CPUsNotPinned" not in doctor.examine()
    plain.run(pod("tuned", WHOLE, schedulerName="nodetopo"))
    assert doctor.finds("CPUsNotPinned", "default/tuned asks for whole CPUs")["nodes"] == ["plain"]


def test_a_release_gets_helm_values_and_a_node_outside_its_selector_needs_no_agent(lab):
    values = {"agent": {"nodeSelector": {"pool": "numa"}}, "crd": {"install": False}, "aggregator": {"enabled": False}}
    helm("install", "numa", CHART, "--namespace=tools", "--create-namespace", lab=lab, values=values)
    add_bare_node(lab, "default-pool", **{"kubernetes.io/os": "linux"})
    doctor = Doctor(lab.kubeconfig)
    assert doctor.examine() == {}
    lab.kubectl("label", "node", "default-pool", "pool=numa")
    missing = doctor.finds("AgentMissing")
    assert "the extender places no pod" in missing["message"] and "agent.nodeSelector" in missing["remedy"]

    upgrade = "helm upgrade numa deploy/helm/nodetopo -n tools --reuse-values"
    lab.kubectl("delete", "clusterrolebinding", "numa-nodetopo-agent")
    remedy = doctor.finds("PermissionMissing")["remedy"]
    assert f"`{upgrade}`" in remedy and "kubectl" not in remedy
    lab.kubectl("delete", "crd", "noderesourcetopologies.topology.node.k8s.io")
    remedy = doctor.finds("CRDMissing")["remedy"]
    assert f"`{upgrade} --set crd.install=true`" in remedy
    helm(*upgrade.replace("deploy/helm/nodetopo", str(CHART)).split()[1:], "--set", "crd.install=true", lab=lab)
    doctor.finds_only("AgentMissing")


def test_rejected_pods_are_grouped_by_owner_and_one_command_clears_only_them(lab):
    node = lab.add_node("n0")
    node.start_agent()
    server = installing.start_aggregator(lab, f"--agent-url=http://{{address}}:{PORT}")
    doctor = Doctor(lab.kubeconfig, "--aggregator", server.url)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "train", "controller": True}
    for name in ("train-0", "train-1", "train-2", "alone"):
        manifest = pod(name, {"cpu": 10, "memory": "1Gi"})
        manifest["metadata"]["ownerReferences"] = [owner] * (name != "alone")
        assert node.run(manifest)["phase"] == "Failed"
    crashed = lab.add(pod("crashed", {}))
    lab.patch(f"{lab.path_of(crashed)}/status", {"status": {"phase": "Failed"}})
    found = doctor.finds("PodsRejected", "4 pods")
    assert [each.partition(" on n0")[0] for each in found["details"]] == ["default/Job/train: 3 pods", "default/alone"]
    assert "Topology locality" in found["details"][0] and not doctor.healthy

    kubectl = f"{programs.path('kubectl')} --kubeconfig={lab.kubeconfig} "
    subprocess.run(["sh", "-c", found["command"].replace("kubectl ", kubectl)], check=True, timeout=60)
    assert [each["metadata"]["name"] for each in lab.get("/api/v1/pods")["items"]] == ["crashed"]
    until(lambda: doctor.examine()["PodsRejected"][0]["severity"] == "note", "a note")
    assert doctor.healthy

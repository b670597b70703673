"""Placeholders and kept nodes: with the real Cluster Autoscaler, and by the rules of Karpenter's source."""

import time

import msgspec
import pytest
import yaml

from nodetopo.model.objects.nodes import KEEPING_ANNOTATIONS, Node
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.planning.scale_up import INSTANCE_TYPE
from tests.deploy import installs
from tests.extender.scenarios import add_node, pinned, until_phases
from tests.extender.strategies.room import Scheduling, members, until_told
from tests.lab import peers
from tests.lab.hardware import two_sockets
from tests.lab.processes import free_port
from tests.lab.waiting import until
from tests.model.placement import objects

NODES = "/api/v1/nodes"
ASKING = "--autoscaler=cluster-autoscaler"


def add_typed(lab, name, kind="metal", machine=None):
    node = add_node(lab, name, machine)
    lab.patch(f"{NODES}/{name}", {"metadata": {"labels": {INSTANCE_TYPE: kind}}})
    return node


@pytest.fixture
def node(lab):
    """Its totals have 13 CPUs free, and its zones 6 and 7."""
    node = add_typed(lab, "n0")
    node.run(pinned("a", 9)), node.run(pinned("b", 9))
    return node


def placeholders(lab):
    return lab.get("/api/v1/pods?labelSelector=nodetopo.io/placeholder")["items"]


def until_placeholders(lab, count):
    def marked():
        found = placeholders(lab)
        return len(found) == count and all(each["status"].get("conditions") for each in found)

    until(marked, f"{count} placeholders", 30)
    return placeholders(lab)


def reaches(placeholder, labels):
    return msgspec.convert(placeholder["spec"], PodSpec).affinity_matches(Node("", "", {}, {}, labels=labels))


def is_kept(lab, name, autoscaler="cluster-autoscaler"):
    return lab.get(f"{NODES}/{name}")["metadata"].get("annotations", {}).get(KEEPING_ANNOTATIONS[autoscaler]) == "true"


def start_cluster_autoscaler(lab):
    """Its kwok provider adds Node objects like n0, on which no agent ever reports."""
    in_group = {"cluster-autoscaler.kwok.nodegroup/name": "metal", "kwok.x-k8s.io/node": "fake"}
    like = lab.patch(f"{NODES}/n0", {"metadata": {"annotations": in_group}, "spec": {"providerID": "kwok:n0"}})
    labels = {key: value for key, value in like["metadata"]["labels"].items() if key != objects.HOST}
    metadata = {"name": "template", "labels": labels, "annotations": {"made-for": "a test"}}
    template = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": like["status"]}
    config = {
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "nodegroups": {"fromNodeLabelKey": INSTANCE_TYPE},
        "nodes": {"skipTaint": True},
        "configmap": {"name": "kwok-provider-templates"},
    }
    for name, content in (("config", config), ("templates", {"apiVersion": "v1", "kind": "List", "items": [template]})):
        lab.add(objects.manifest("v1", "ConfigMap", f"kwok-provider-{name}", data={name: yaml.safe_dump(content)}))
    flags = ["--cloud-provider=kwok", "--namespace=default", "--leader-elect=false", "--scan-interval=1s"]
    command = [
        peers.program("cluster-autoscaler"),
        f"--kubeconfig={lab.kubeconfig}",
        f"--address=:{free_port()}",
        *flags,
    ]
    settings = {"KWOK_PROVIDER_MODE": "local", "KUBECONFIG": str(lab.kubeconfig), "POD_NAMESPACE": "default"}
    autoscaler = lab.spawn("cluster-autoscaler", command, **settings)
    autoscaler.until(lambda: lab.get("/api/v1/namespaces/default/configmaps/cluster-autoscaler-status"), "its start")
    return autoscaler


def test_cluster_autoscaler_adds_one_node_for_one_pod_and_no_more(lab, node):
    autoscaler = start_cluster_autoscaler(lab)
    scheduling = Scheduling(lab, ASKING)
    lab.add(pinned("waiting", 10))
    autoscaler.until(lambda: len(lab.get(NODES)["items"]) == 2, "a new node")
    scheduling.restart()
    time.sleep(12)
    assert len(lab.get(NODES)["items"]) == 2


def test_a_placeholder_comes_after_a_wait_and_goes_when_the_pod_is_placed(lab, node):
    Scheduling(lab, ASKING)
    started = time.monotonic()
    lab.add(pinned("waiting", 10)), lab.add(pinned("too-wide", 7, nodeSelector={"pool": "none"}))
    (placeholder,) = until_placeholders(lab, 1)
    assert time.monotonic() - started > 5
    assert placeholder["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "10", "memory": "1Gi"}
    assert reaches(placeholder, {INSTANCE_TYPE: "metal", objects.HOST: "new"})
    assert not reaches(placeholder, {INSTANCE_TYPE: "metal", objects.HOST: "n0"})
    assert not reaches(placeholder, {INSTANCE_TYPE: "other", objects.HOST: "new"})
    until_told(lab, "waiting", "Autoscaling", "NodeRequested")
    add_typed(lab, "n1")
    until_phases(lab, waiting="Running")
    assert not placeholders(lab)


def test_no_node_is_asked_for_that_would_not_admit_the_pod(lab):
    add_typed(lab, "n0")
    Scheduling(lab, ASKING)
    lab.add(pinned("waiting", 20))
    until_told(lab, "waiting", "Autoscaling", "NoPool")
    assert not placeholders(lab)


def test_it_stops_asking_once_a_new_node_has_smaller_zones_and_leaves_nothing_after_a_crash(lab, node):
    scheduling = Scheduling(lab, ASKING)
    lab.add(pinned("waiting", 10))
    until_placeholders(lab, 1)
    scheduling.kill()
    lab.delete_pod("waiting")
    scheduling.restart()
    until_placeholders(lab, 0)

    lab.add(pinned("next", 10))
    until_placeholders(lab, 1)
    add_typed(lab, "n1", machine=two_sockets(4))
    until_told(lab, "next", "Autoscaling", "NewNodeDidNotHelp")
    until_placeholders(lab, 0)


def test_a_group_gets_a_placeholder_for_each_node_that_it_lacks(lab):
    for name in ("n0", "n1", "n2"):
        node = add_typed(lab, name)
        node.run(pinned(f"{name}-a", 9)), node.run(pinned(f"{name}-b", 9))
    Scheduling(lab, ASKING)
    for member in members("job", 3, 10):
        lab.add(member)
    found = until_placeholders(lab, 2)  # by totals all three would share one node
    assert sorted(each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in found) == ["10", "20"]


def test_a_node_is_kept_while_its_pod_fits_elsewhere_only_by_totals(lab, node):
    other = add_typed(lab, "n1")
    other.run(pinned("lonely", 10))
    lab.patch(f"{NODES}/n0", {"metadata": {"annotations": {KEEPING_ANNOTATIONS["cluster-autoscaler"]: "true"}}})
    Scheduling(lab, ASKING)
    until(lambda: is_kept(lab, "n1"), "the annotation")
    lab.delete_pod("a")
    until(lambda: not is_kept(lab, "n1"), "its removal")
    assert is_kept(lab, "n0")  # somebody else has set that one


def test_with_the_charts_rights_a_placeholder_meets_karpenters_rules(lab, node):
    """The rules are those of `IsProvisionable` and `Provisioner.Validate` in Karpenter 1.14."""
    lab.add(objects.namespace("nodetopo"))
    rendered = installs.render(scheduler={"enabled": True, "autoscaler": "karpenter"})
    rights = [
        each
        for name, each in rendered.items()
        if name.endswith(("-autoscaling", "-pods", "-volumes")) or (name.endswith("-scheduler") and "Role" in name)
    ]
    for each in (rendered["ServiceAccount/nodetopo-scheduler"], *rights):
        lab.add(each)
    kubeconfig = lab.write_kubeconfig("extender", lab.service_account_token("nodetopo", "nodetopo-scheduler"))
    kubeconfig.write_text(
        kubeconfig.read_text().replace('"cluster": "lab"', '"cluster": "lab", "namespace": "nodetopo"')
    )
    Scheduling(lab, "--autoscaler=karpenter", kubeconfig=kubeconfig)
    elsewhere = {"matchExpressions": [{"key": objects.HOST, "operator": "NotIn", "values": ["gone"]}]}
    lab.add(pinned("waiting", 10, affinity={"nodeAffinity": {objects.REQUIRED: {"nodeSelectorTerms": [elsewhere]}}}))
    (placeholder,) = until_placeholders(lab, 1)
    spec, status = placeholder["spec"], placeholder["status"]
    assert [(each["type"], each["reason"]) for each in status["conditions"]] == [("PodScheduled", "Unschedulable")]
    assert not (spec.get("nodeName") or status.get("nominatedNodeName") or spec.get("nodeSelector"))
    (term,) = spec["affinity"]["nodeAffinity"][objects.REQUIRED]["nodeSelectorTerms"]
    assert term.keys() == {"matchExpressions"}
    assert {each["key"] for each in term["matchExpressions"]} == {INSTANCE_TYPE, "nodetopo.io/existing"}
    assert not reaches(placeholder, lab.get(f"{NODES}/n0")["metadata"]["labels"])
    assert reaches(placeholder, {INSTANCE_TYPE: "metal"})

    as_extender = ["--as=system:serviceaccount:nodetopo:nodetopo-scheduler"]
    with pytest.raises(RuntimeError, match="only a node's marks"):
        lab.kubectl(*as_extender, "label", "node", "n0", "pool=other")
    with pytest.raises(RuntimeError, match="only placeholders"):
        lab.kubectl(*as_extender, "-n", "nodetopo", "run", "shell", "--image=busybox")

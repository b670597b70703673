"""Which new pods the admission policies send to nodetopo's scheduler, or warn of, on the real API server."""

import copy
import random

import pytest
import yaml

from tests.deploy import installs
from tests.deploy.installs import CHART, helm
from tests.doctor.examining import Doctor
from tests.lab.cluster import Cluster
from tests.lab.pods import container, pod
from tests.lab.waiting import until

PINNED = {"cpu": 2, "memory": "1Gi"}
OPT_OUT = {"nodetopo.io/route": "false"}
GATES = ("--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
VALUES = {"crd": {"install": False}, "scheduler": {"enabled": True}}


@pytest.fixture(scope="module")
def with_the_api(lab_requirements):
    with Cluster() as cluster:
        cluster.restart_apiserver(*GATES)
        yield cluster


@pytest.fixture
def mutating(with_the_api):
    with with_the_api.scope():
        yield with_the_api


def create(lab, manifest):
    """The answer to a dry run."""
    namespace = manifest["metadata"].get("namespace", "default")
    reply = lab.http.post(f"{lab.url}/api/v1/namespaces/{namespace}/pods?dryRun=All", json=manifest, timeout=30)
    assert reply.ok, reply.text
    return reply


def scheduler_of(lab, manifest):
    return create(lab, manifest).json()["spec"]["schedulerName"]


def with_metadata(manifest, **metadata):
    return {**manifest, "metadata": manifest["metadata"] | metadata}


def owned_by(kind, name):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}]


def with_requests(manifest, **requests):
    changed = copy.deepcopy(manifest)
    changed["spec"]["containers"][0]["resources"]["requests"] = requests
    return changed


def cases(lab, own_namespace):
    """Pods that could be pinned, and pods to leave alone."""
    lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "out", "labels": OPT_OUT}})
    lab.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "limited"}})
    limits = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}}]}
    lab.add(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a", "namespace": "limited"}, "spec": limits}
    )
    pinned = pod("a", PINNED)
    routed = [
        pinned,
        pod("a", PINNED, schedulerName="default-scheduler"),
        pod("a", {"cpu": "500m", "memory": "1Gi"}),  # the memory manager pins it
        with_requests(pinned, cpu="2000m", memory=str(1 << 30)),
        pod("a", {"example.com/gpu": 1}),
        pod("a", {}, initContainers=[container("init", {"example.com/gpu": 1})]),
        pod("a", {}, resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        pod("a", {}, resources={"limits": {"cpu": "2", "memory": "1Gi"}}),
        pod("a", {}, namespace="limited"),
        with_metadata(pinned, ownerReferences=owned_by("ReplicaSet", "web")),
    ]
    spared = [
        pod("a", {}),
        {**pinned, "spec": {"containers": [{"name": "bare", "image": "bare"}]}},
        pod("a", {"cpu": 2}),
        pod("a", PINNED, {}),
        pod("a", PINNED, initContainers=[container("init", {})]),
        with_requests(pinned, cpu="1"),
        pod("a", {"memory": "1Gi", "hugepages-2Mi": "2Mi"}),
        pod("a", PINNED, schedulerName="volcano"),
        pod("a", PINNED, nodeName="n0"),
        *(pod("a", PINNED, namespace=name) for name in ("kube-system", own_namespace, "out")),
        with_metadata(pinned, labels=OPT_OUT),
        with_metadata(pinned, ownerReferences=owned_by("DaemonSet", "network")),
    ]
    return routed, spared


def assert_routes(lab, namespace, name):
    routed, spared = cases(lab, namespace)
    until(lambda: scheduler_of(lab, routed[0]) == name, "the policy", 20)
    assert [each for each in routed if scheduler_of(lab, each) != name] == []
    assert [each for each in spared if scheduler_of(lab, each) == name] == []
    assert [each for each in routed + spared if "Warning" in create(lab, each).headers] == []


def test_the_chart_routes_the_pods_that_could_be_pinned(mutating):
    lab, release = mutating, ("numa", CHART, "--namespace=platform", "--create-namespace")
    notes = helm("install", *release, "--set=scheduler.name=zones", lab=lab, values=VALUES)
    assert "go to the scheduler zones" in notes
    assert_routes(lab, "platform", "zones")

    chance = random.Random(23)

    def part(name):
        limits = {key: chance.choice(["1", "2"]) for key in ("cpu", "memory") if chance.random() < 0.9}
        requests = {key: chance.choice(["1", "1000m"]) for key in ("cpu", "memory") if chance.random() < 0.2}
        return {"name": name, "image": "a", "resources": {"limits": limits, "requests": requests}}

    classes = set()
    for _ in range(100):
        parts = {
            "containers": [part("a"), part("b")][: chance.randint(1, 2)],
            "initContainers": [part("c")][: chance.randint(0, 1)],
        }
        made = create(lab, pod("a", **parts)).json()
        classes.add(made["status"]["qosClass"])
        assert (made["spec"]["schedulerName"] == "zones") == (made["status"]["qosClass"] == "Guaranteed"), parts
    assert classes >= {"Guaranteed", "Burstable"}

    policy = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/numa-nodetopo-route"
    lab.patch(policy, {"spec": {"matchConditions": [{"name": "failing", "expression": "object.spec.nodeName == ''"}]}})
    until(lambda: scheduler_of(lab, pod("a", PINNED)) == "default-scheduler", "an error to let the pod through", 20)
    helm("upgrade", *release, "--reuse-values", "--set=scheduler.route=false", lab=lab)
    assert "route" not in lab.kubectl("get", "mutatingadmissionpolicies,validatingadmissionpolicies")


def test_kustomize_routes_them_under_an_overlay(mutating, tmp_path):
    base = installs.copy_manifests(tmp_path / "base", "scheduler", "route")
    installs.edit(base / "kustomization.yaml", "- deploy/route\n", "- deploy/route-beta\n")
    overlay = {"resources": ["base"], "namespace": "platform", "namePrefix": "our-"}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    mutating.apply(tmp_path)
    assert_routes(mutating, "platform", "nodetopo")


def test_without_that_api_their_creators_are_warned_and_doctor_lists_them(lab):
    notes = helm("install", "nodetopo", CHART, "--namespace=nodetopo", "--create-namespace", lab=lab, values=VALUES)
    assert "does not serve MutatingAdmissionPolicy" in notes
    routed, spared = cases(lab, "nodetopo")
    until(lambda: "Warning" in create(lab, routed[0]).headers, "the policy", 20)
    assert all("Set schedulerName: nodetopo" in create(lab, each).headers.get("Warning", "") for each in routed)
    assert [each for each in spared if "Warning" in create(lab, each).headers] == []

    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}})
    replica = {"labels": {"pod-template-hash": "5d8"}, "ownerReferences": owned_by("ReplicaSet", "web-5d8")}
    for number, each in enumerate([*spared, *[with_metadata(pod("a", PINNED), **replica)] * 2]):
        lab.add(with_metadata(each, name=f"pod-{number}"))
    found = Doctor(lab.kubeconfig).finds("SchedulerBypassed")
    assert (found["severity"], found["details"]) == ("warning", ["default/Deployment/web: 2 pods"])


@pytest.mark.parametrize(("version", "routes"), [("1.35", False), ("1.36", True), ("v1.37.1-eks-1", True)])
def test_helm_template_goes_by_the_version(lab_requirements, version, routes):
    objects = installs.render(f"--kube-version={version}", **VALUES)
    assert ("MutatingAdmissionPolicy/nodetopo-route" in objects) == routes
    assert "route" not in str([*installs.render(f"--kube-version={version}")])

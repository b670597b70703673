"""What `nodetopo fit` takes: charts, and objects by name."""

import json
import re
import sys

import pytest
import yaml

from tests.cli.running import run
from tests.model.manifests.test_any_kind import POD, SPEC, WEB, custom

MACHINE = custom({"domain": {"cpu": {"cores": 8}}}, "Machine")
GREEDY = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"nvidia.com/gpu": 64}}}]}}
RAY = custom({"headGroupSpec": {"template": POD}, "workerGroupSpecs": [{"template": GREEDY}]}, "RayCluster")


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def save(*objects):
        (tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        return tmp_path / "all.yaml"

    return save


def test_on_the_demo(spawn, saved):
    demo = spawn("demo", [sys.executable, "-m", "nodetopo", "demo", "--port", "0"])
    demo.until(lambda: "Ctrl-C" in demo.log, "the demo")
    url = re.search(r"Open (\S+),", demo.log)[1]

    def fit(*words):
        return run("fit", *words, "--aggregator", url)

    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"more than the aggregator takes": "x" * (2 << 20)}}
    assert fit(saved(secret, WEB)).status == 0
    result = fit(saved(WEB, RAY), "-o", "json")
    assert [(each["kind"], each["role"], each["fits"]) for each in (result.json(), *result.json()["others"])] == [
        ("Deployment", "", True),
        ("RayCluster", "head", True),
        ("RayCluster", "worker", False),
    ]
    assert result.status == 1
    result = fit(saved(WEB, MACHINE))
    assert (result.status, "Machine default/x asks for resources in spec.domain.cpu.cores" in result.out) == (1, True)

    room = fit(saved(WEB), "-o", "json").json()["replicas"]["fit"]
    # The demo's pods come and go, so the room changes by a few replicas.
    pairs = [[WEB | {"spec": WEB["spec"] | {"replicas": room * share // 100}}] * 2 for share in (35, 70)]
    assert [fit(saved(*pair)).status for pair in pairs] == [0, 0]
    assert [fit(saved(*pair), "--together").status for pair in pairs] == [0, 1]

    request = {"name": "gpus", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}}
    template = custom({"spec": {"devices": {"requests": [request]}}}, "ResourceClaimTemplate", "resource.k8s.io")
    claiming = {"kind": "Pod", "spec": SPEC | {"resourceClaims": [{"name": "a", "resourceClaimTemplateName": "x"}]}}
    items = fit(saved(template, claiming), "-o", "json").json()["items"]
    assert {item["name"] for item in items if item["fits"] is not False} == {"hpc-0", "hpc-1"}

    waiting = fit("pod/finetune", "-n", "ml")
    assert (waiting.status, "the pod needs 16 CPUs and 2 nvidia.com/gpu in one zone" in waiting.out) == (1, True)
    assert "the pod's nodeSelector wants pool=gpu" in waiting.out
    absent = fit("po/finetune")
    assert (absent.status, "knows no pod finetune in the namespace default" in absent.err) == (1, True)


def test_objects_are_read_by_every_name_that_kubectl_takes(lab, tmp_path, monkeypatch):
    names = {"plural": "things", "singular": "thing", "kind": "Thing", "shortNames": ["th"]}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions},
    }
    labels = {"app": "web"}
    web = WEB | {"spec": {"selector": {"matchLabels": labels}, "template": POD | {"metadata": {"labels": labels}}}}
    lab.kubectl("apply", "-f", "-", text=yaml.dump_all([definition, web]))
    lab.kubectl("wait", "--for=condition=Established", "crd/things.example.com")
    lab.kubectl("apply", "-f", "-", text=yaml.dump(custom({"worker": {"template": POD}})))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deploy").mkdir()

    def fit(argument):
        return run("fit", argument, "-o", "json", f"--kubeconfig={lab.kubeconfig}")

    for argument in ("deploy/web", "Deployment/web", "deployments.v1.apps/web"):
        assert (fit(argument).json()["kind"], fit(argument).json()["name"]) == ("Deployment", "web")
    for argument in ("th/x", "things.example.com/x"):
        assert (fit(argument).json()["kind"], fit(argument).json()["role"]) == ("Thing", "worker")
    assert fit("cj/web")[::2] == (1, 'nodetopo fit: cronjobs.batch "web" not found (404)\n')
    assert fit("gadget/x")[::2] == (2, "nodetopo fit: gadget/x is no file, and the cluster has no kind 'gadget'\n")
    assert fit("deploy/web.yaml")[::2] == (2, "nodetopo fit: cannot read deploy/web.yaml: No such file or directory\n")

"""Pod templates in kinds that nodetopo does not know, and what the command sends of them."""

import json

import pytest
import yaml

from nodetopo.api.question import decode_question, encode_question
from nodetopo.model.base.errors import InputError
from nodetopo.model.manifests.resources import demand_of
from nodetopo.model.manifests.workloads import FILE_LIMITS, read_manifest

ASKS = {"limits": {"cpu": 2, "memory": "1Gi"}}
SPEC = {"containers": [{"name": "app", "image": "app", "resources": ASKS}]}
POD = {"spec": SPEC}
WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": POD}}
RAY = {
    "headGroupSpec": {"template": POD},
    "workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 8, "numOfHosts": 2, "template": POD},
        {"groupName": "spare", "replicas": 0, "minReplicas": 1, "template": POD},
    ],
}


def custom(spec, kind="Thing", group="example.com"):
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec}


def read(*objects):
    return read_manifest(yaml.dump_all(objects, sort_keys=False).encode(), "f.yaml")


def job(name, replicas, **spec):
    return {"name": name, "replicas": replicas, "template": {"spec": {**spec, "template": POD}}}


@pytest.mark.parametrize(
    ("spec", "roles"),
    [
        (RAY, {"head": 1, "gpu": 16, "spare": 1}),
        ({"rayClusterSpec": RAY, "submitterPodTemplate": POD}, {"head": 1, "gpu": 16, "spare": 1, "submitter": 1}),
        (
            {"pytorchReplicaSpecs": {"Master": {"template": POD}, "Worker": {"replicas": 3, "template": POD}}},
            {"Master": 1, "Worker": 3},
        ),
        (
            {"replicatedJobs": [job("a", 3, parallelism=4), job("b", 1, parallelism=4, completions=2)]},
            {"a": 12, "b": 2},
        ),
        (
            {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "leaderTemplate": POD, "workerTemplate": POD}},
            {"leader": 2, "worker": 6},
        ),
        ({"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": POD}}, {"worker": 8}),
        ({"tasks": [{"name": "ps", "replicas": 2, "template": POD}]}, {"ps": 2}),
        ({"tasks": [{"template": POD}, {"template": POD}]}, {"tasks#1": 1, "tasks#2": 1}),
        ({"blue": {"worker": POD}, "green": {"worker": POD}}, {"blue/worker": 1, "green/worker": 1}),
        ({"predictor": {"minReplicas": 2, **SPEC}}, {"predictor": 2}),
        ({"template": {"spec": {"containers": [{"image": "unnamed", "resources": ASKS}]}}}, {"": 1}),
    ],
)
def test_each_template_is_found_with_its_role_and_replicas(spec, roles):
    manifest = read(custom(spec))
    assert [(each.origin.role, each.replicas) for each in manifest.workloads] == list(roles.items())
    assert {(each.kind, each.name, demand_of(each.spec).requested["cpu"]) for each in manifest.workloads} == {
        ("Thing", "x", 2000)
    }
    assert manifest.passed_over == []


def test_a_mistake_in_such_a_template_gets_its_line():
    text = "kind: Thing\nspec:\n  worker:\n    template:\n      spec:\n        containers:\n        - name: a\n"
    with pytest.raises(InputError, match=r"f:8: spec.worker.template.spec.containers\[0\].resource: .* resources\?"):
        read_manifest(f"{text}          resource: {{}}".encode(), "f")
    with pytest.raises(InputError, match=r"f:8: .*nodeSelector belongs in the pod's spec"):
        read_manifest(f"{text}      nodeSelector: {{a: b}}".encode(), "f")


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        ({"template": {"spec": {"domain": {"cpu": {"cores": 8}}}}}, "spec.template.spec.domain.cpu.cores"),
        ({"domain": {"resources": {"requests": {"memory": "8Gi"}}}}, "spec.domain.resources"),
        ({"instancetype": {"name": "large"}}, "spec.instancetype"),
        ({"trainer": {"resourcesPerNode": {"limits": {"a.com/gpu": 8}}}}, "spec.trainer.resourcesPerNode"),
        ({"steps": [{"container": {"image": "a", "resources": ASKS}}]}, "spec.steps[0].container.resources"),
        ({"resources": ASKS, "containers": [{"name": "proxy"}]}, "spec.resources"),
    ],
)
def test_an_object_that_asks_without_a_template_is_named(spec, place):
    machine = custom(spec, group="operator.k8s.io")
    [told] = read(WEB, machine).passed_over
    assert told.message.startswith(f"Thing default/x asks for resources in {place}, ")
    assert "nodetopo fit pod/NAME" in told.message
    with pytest.raises(InputError, match=r"f.yaml:2: .*nodetopo fit pod/NAME"):
        read(machine)


def test_a_request_beside_templates_is_a_note_unless_it_is_a_role_of_its_own():
    helper = read(custom(RAY | {"autoscalerOptions": {"resources": ASKS}}))
    assert (helper.workloads[0].origin.also_asks, helper.passed_over) == ("spec.autoscalerOptions.resources", [])
    assert read(custom(RAY | {"model": {"resources": {"limits": {"a.com/gpu": 1}}}})).passed_over
    assert read(custom(RAY | {"extra": {"template": {"spec": {"container": [{"resources": ASKS}]}}}})).passed_over


def test_what_only_looks_like_a_workload_is_left_alone():
    rule = {"spec": {"containers": [{"name": "*", "resources": {"limits": {"memory": "?*"}}}]}}
    others = [
        custom({"rules": [{"validate": {"pattern": rule}}]}, "Policy"),
        custom({"schema": {"default": {"resources": ASKS}}}, "CustomResourceDefinition", "apiextensions.k8s.io"),
        custom({"resources": {"gpu": {"quota": 4}}, "capability": {"cpu": 4}}, "Queue"),
        custom({"resources": {"requests": {"storage": "1Gi"}}}, "Volume"),
        custom({}) | {"status": {"last": POD}},
        {"apiVersion": "v1", "kind": "LimitRange", "spec": {"limits": [{"type": "Container", "default": {"cpu": 1}}]}},
    ]
    manifest = read(*others, WEB)
    assert ([each.name for each in manifest.workloads], manifest.passed_over) == (["web"], [])


def test_only_what_decides_is_sent_and_it_reads_back_the_same():
    container = {"name": "app", "image": "private", "args": ["private"], "env": [{"name": "A", "value": "private"}]}
    term = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
    spec = {
        "containers": [container | {"resources": ASKS, "ports": [{"hostPort": 80, "name": "private"}]}],
        "volumes": [
            {"name": "private", "secret": {"secretName": "private"}},
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"csi": {"volumeAttributes": {"a": "private"}}},
        ],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
    }
    metadata = {"name": "p", "annotations": {"a": "private"}, "labels": {"a": "b"}}
    objects = [
        {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "private" * 200_000}},
        {"kind": "Pod", "metadata": metadata, "spec": spec | {"nodeName": "n"}, "status": {"phase": "Running"}},
        {"kind": "DaemonSet", "spec": {"template": {"metadata": metadata, "spec": spec}}},
        custom(RAY | {"token": "private"}),
    ]
    manifest = read_manifest(json.dumps(objects).encode(), "f", "shop", FILE_LIMITS)
    sent = encode_question(manifest)
    assert b"private" not in sent
    assert decode_question(sent).workloads == manifest.workloads

"""Manifests as people write them."""

import json
import textwrap

import pytest
import yaml

from nodetopo.aggregator.answers import fit
from nodetopo.aggregator.answers.fit_question import pods_of
from nodetopo.api.question import decode_question, encode_question
from nodetopo.model.base.errors import InputError
from nodetopo.model.manifests.resources import demand_of
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from tests.model.admission.building import node

GI = 1 << 30
SPEC = {"containers": [{"name": "app", "resources": {"limits": {"cpu": 2, "memory": "1Gi", "example.com/gpu": 1}}}]}
TEMPLATE = {"template": {"metadata": {"creationTimestamp": None}, "spec": SPEC}}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": SPEC}
STATE = NodeState(Node("n", "n", {}, {"pods": 1}, labels={"a": "b"}), (), NodeReport(node(gpus=[[0]])))
SERVICE = {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}}


def read(text):
    return read_manifest(text if isinstance(text, bytes) else text.encode(), "f.yaml").workloads


def pod_with(spec):
    return f"kind: Pod\nspec:\n{textwrap.indent(spec, '  ')}"


def with_resources(resources):
    return pod_with(f"containers:\n- name: app\n  resources:\n{textwrap.indent(resources, '    ')}")


@pytest.mark.parametrize(
    ("kind", "spec", "replicas"),
    [
        ("Pod", SPEC, 1),
        ("Deployment", TEMPLATE, 1),
        ("Deployment", TEMPLATE | {"replicas": 0}, 0),
        ("StatefulSet", TEMPLATE | {"replicas": 3.0}, 3),
        ("ReplicaSet", TEMPLATE | {"replicas": None}, 1),
        ("DaemonSet", TEMPLATE, 1),
        ("Job", TEMPLATE | {"parallelism": 8, "completions": 5}, 5),
        ("CronJob", {"jobTemplate": {"spec": TEMPLATE | {"parallelism": 2}}}, 2),
    ],
)
def test_each_kind_of_workload(kind, spec, replicas):
    [workload] = read(yaml.dump({"kind": kind, "metadata": {"name": "web", "namespace": "shop"}, "spec": spec}))
    assert (workload.kind, workload.namespace, workload.name, workload.replicas) == (kind, "shop", "web", replicas)
    assert demand_of(workload.spec).requested == {"cpu": 2000, "memory": GI, "example.com/gpu": 1}
    assert demand_of(workload.spec).qos == "Guaranteed"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(POD, indent="\t"),
        json.dumps(SERVICE) + json.dumps(POD),
        json.dumps([SERVICE, POD]),
        json.dumps({"kind": "List", "items": [SERVICE, {"kind": "List", "items": [POD]}]}),
        json.dumps({"kind": "PodList", "items": [{"metadata": POD["metadata"], "spec": SPEC}]}),
        f"---\n# nothing\n---\n{yaml.dump_all([SERVICE, POD])}---\n",
        yaml.dump_all([{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {"tasks": []}}, POD]),
        f"Pulled: registry.example/web:1\nDigest: sha256:00\n---\n{yaml.dump(POD)}",
        yaml.dump(POD).replace("  name: web", "  name: web\n  labels: {a: b, a: b}"),
        yaml.dump(POD).replace("\n", "\r\n").encode("utf-8-sig"),
        yaml.dump(POD).replace("\n", "\r\n").encode("utf-16"),
        yaml.dump(POD).replace("cpu: 2", "cpu: 2.0").replace("1Gi", str(GI)),
        yaml.dump(POD).replace("cpu: 2", "cpu: 2000m").replace("limits:", "requests:\n      limits:"),
    ],
)
def test_every_way_of_writing_it_gives_the_same_pod(text):
    [workload], [plain] = read(text), read(yaml.dump(POD))
    assert (workload.name, demand_of(workload.spec)) == ("web", demand_of(plain.spec))


def test_a_request_beats_the_limit_and_a_limit_fills_in_for_a_missing_request():
    [workload] = read(with_resources("limits: {cpu: 2, memory: 1Gi}\nrequests: {cpu: 0.5}"))
    assert (demand_of(workload.spec).requested, demand_of(workload.spec).qos) == (
        {"cpu": 500, "memory": GI},
        "Burstable",
    )


def test_a_pod_level_limit_fills_in_only_where_no_container_requests():
    spec = "resources: {limits: {cpu: 4, memory: 1Gi}}\ncontainers: [{name: a, resources: {requests: {cpu: 1}}}]"
    assert demand_of(read(pod_with(spec))[0].spec).requested == {"cpu": 1000, "memory": GI}


def test_unquoted_label_values_are_text():
    [workload] = read(pod_with("nodeSelector: {gpu: true, rack: 12}\ncontainers: [{name: 1}]"))
    assert workload.spec.node_selector == {"gpu": "true", "rack": "12"}


def test_the_node_of_a_pod_that_exists_is_not_a_constraint():
    written = POD | {"spec": SPEC | {"nodeName": "n0"}}
    assert read(json.dumps(written | {"status": {}}))[0].spec.node_name == "n0"
    assert read(json.dumps(written | {"status": {"phase": "Failed"}}))[0].spec.node_name == ""


AFFINITY = """containers: [{name: a}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: a, operator: In}"""


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "it is empty"),
        ("hello", 1, "not a Kubernetes object"),
        ("kind: Service\n---\nspec: {}", 3, "it has no kind"),
        ("# a\nkind: Service\n---\nkind: pod", 2, "only 'Service', 'pod'"),
        ("kind: daemonset\nspec: {template: {spec: {containers: [{name: a}]}}}", 1, "is it DaemonSet?"),
        ("kind: [Pod]", 1, "kind: expected `str`"),
        ("kind: List\nitems:\n- 3", 3, "items[0]: not a Kubernetes object"),
        ("kind: Pod", 1, "spec: is missing"),
        ("kind: Pod\nspec: 3", 2, "spec: expected `object`"),
        ("kind: CronJob\nspec:\n  jobTemplate: x", 3, "spec.jobTemplate.spec: is missing"),
        ("kind: Job\nspec:\n  parallelism: -1\n  template: {spec: {containers: [{name: a}]}}", 3, ">= 0"),
        ("kind: Job\nspec:\n  template: {}\n  nodeSelector: {}", 4, "nodeSelector belongs in the pod's spec"),
        (pod_with("containers: []"), 3, "at least one container"),
        (pod_with("containers:\n- image: a"), 4, "missing required field `name`"),
        (pod_with("containers:\n- name: a\n- name: a"), 5, "two containers are named a"),
        (pod_with('containers:\n- name: "a\\e[2J"'), 4, "not lower-case letters"),
        (pod_with("containers:\n- name: a\n  resource: {}"), 5, "is it resources?"),
        (pod_with("containers:\n- name: a\n  resources:\n  limits: {cpu: 1}"), 6, "limits belongs in resources"),
        (pod_with("containers: [{name: a}]\nnodeselector: {}"), 4, "is it nodeSelector?"),
        (pod_with("containers: [{name: a}]\ntolerations:\n- {key: a, operator: exists}"), 5, "invalid enum value"),
        (pod_with("containers: [{name: a}]\nresources:\n  limits: {a.com/b: 1}"), 5, "takes only cpu, memory"),
        (pod_with(AFFINITY), 9, "needs at least one value"),
        (with_resources("limit: {cpu: 1}"), 6, "resources.limit: unknown field"),
        (with_resources("limits:\n  cpu: 1\n  memory: 4GB"), 8, "'4GB' is not a quantity"),
        (with_resources("limits:\n  cpu: [1]"), 7, "is not a quantity"),
        (with_resources("limits:\n  cpu: yes"), 7, "is not a quantity"),
        (with_resources("limits:\n  cpu: .nan"), 7, "is not a quantity"),
        (with_resources("limits:\n  cpu: -1"), 7, "must not be negative"),
        (with_resources("limits:\n  gpu: 1"), 7, "not a resource"),
        (with_resources("limits:\n  a.com/gpu: 0.5"), 7, "must be a whole number"),
        (with_resources("requests:\n  a.com/gpu: 1"), 7, "needs a limit equal to the request"),
        (with_resources("limits: {cpu: 1}\nrequests: {cpu: 2}"), 7, "more than the limit of 1"),
        (with_resources("limits: {cpu: 1, hugepages-2Mi: 3Mi}"), 6, "multiple of the page size"),
        (with_resources("limits: {hugepages-2Mi: 2Mi}"), 5, "need cpu or memory"),
        (json.dumps([POD] * 51), 1, "limit of 50 workloads"),
        (pod_with(f"containers: {[{'name': f'c{i}'} for i in range(101)]}"), 3, "limit of 100 containers"),
        (with_resources(f"limits: { ({f'a.com/r{i}': 1 for i in range(33)}) }"), 2, "limit of 32 different resources"),
        ("kind: Pod\nspec: {containers: [{name: a}]}\nkind: Service", 3, "the key 'kind' appears twice"),
        (with_resources("limits: {cpu: 1}\nlimits: {memory: 1Gi}"), 7, "the key 'limits' appears twice"),
        (pod_with("containers:\n- name: a\n  name: b"), 5, "the key 'name' appears twice"),
        ("a: " + "[" * 100 + "]" * 100, 1, "nested deeper"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_anything_else_gets_the_file_the_line_and_the_cause(text, line, cause):
    with pytest.raises(InputError) as caught:
        read(text)
    assert str(caught.value).startswith(f"f.yaml:{line}: ")
    assert cause in str(caught.value)
    assert str(caught.value).isprintable()


def test_a_value_of_any_type_in_any_place_is_read_or_refused_with_its_line():
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["c"]}
    companions = [
        {"kind": "PersistentVolumeClaim", "metadata": {"name": "a"}, "spec": claim},
        {"kind": "LimitRange", "spec": {"limits": [{"type": "Container", "default": {"cpu": 1}}]}},
        {"kind": "ResourceQuota", "spec": {"hard": {"pods": 1}, "scopes": ["NotBestEffort"]}},
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "a"}, "value": 1},
    ]
    spec = yaml.safe_load(AFFINITY.replace("In}", "In, values: [b]}")) | {
        "containers": [SPEC["containers"][0] | {"ports": [{"hostPort": 1}]}],
        "initContainers": [{"name": "i", "restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}}],
        "resources": {"limits": {"cpu": 4}},
        "overhead": {"cpu": 1},
        "tolerations": [{"key": "a", "value": "b"}],
        "volumes": [{"name": "a", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}, {"iscsi": {"iqn": "a"}}],
        "topologySpreadConstraints": [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        "priorityClassName": "a",
    }
    job = {
        "kind": "CronJob",
        "metadata": {"name": "a"},
        "spec": {"jobTemplate": {"spec": {"template": {"spec": spec}}}},
    }

    def damaged(data):
        yield from (None, True, -1, 1e300, "", "\x1b", [], [None], {}, {"a": []})
        for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
            for value in damaged(data[key]):
                changed = data.copy()
                changed[key] = value
                yield changed

    errors = []
    for manifest in damaged({"kind": "List", "items": [job, *companions]}):
        try:
            written = read_manifest(json.dumps(manifest).encode(), "f.yaml")
            fit.answer(pods_of(decode_question(encode_question(written)), ClusterSnapshot({STATE.node.name: STATE})))
        except InputError as error:
            errors.append(str(error))
    assert len(errors) > 300
    assert all(error.startswith("f.yaml:1: ") and error.isprintable() for error in errors)

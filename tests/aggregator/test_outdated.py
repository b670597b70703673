"""Out-of-date DaemonSet pods, and node groups."""

import json

import pytest
import yaml

from nodetopo.aggregator.rollouts.node_groups import read_groups
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.model.base.errors import InputError, UnavailableError
from tests.cluster.objects import Objects, node, pod

HASH = "controller-revision-hash"
GROUP = {"apiVersion": "atlassian.com/v1", "kind": "NodeGroup", "metadata": {"name": "gpu"}}
GROUP["spec"] = {"nodeGroupName": "asg", "nodeSelector": {"matchLabels": {"pool": "gpu"}}, "cycleSettings": {}}


class Daemon:
    """A DaemonSet whose revisions have these hashes, oldest first."""

    def __init__(self, api, *hashes, namespace="default", strategy="OnDelete"):
        self.api, self.namespace = api, namespace
        metadata = {
            "name": "ds",
            "namespace": namespace,
            "annotations": {"deprecated.daemonset.template.generation": "7"},
        }
        stored = api.add({"kind": "DaemonSet", "metadata": metadata, "spec": {"updateStrategy": {"type": strategy}}})
        self.owners = [{"kind": "DaemonSet", "name": "ds", "uid": stored["metadata"]["uid"], "controller": True}]
        for number, value in enumerate(hashes, 1):
            metadata = {"name": f"r{number}", "namespace": namespace, "ownerReferences": self.owners}
            api.add(
                {"kind": "ControllerRevision", "metadata": metadata | {"labels": labels(value)}, "revision": number}
            )

    def run(self, name, on, value, more_labels=None, **more):
        own = labels(value) | (more_labels or {})
        self.api.add(pod(name, on, namespace=self.namespace, ownerReferences=self.owners, labels=own, **more))


def labels(value):
    return {HASH: value} if value else {}


def listed(nodes):
    return {each["name"]: [f"{pod['namespace']}/{pod['name']}" for pod in each["pods"]] for each in nodes}


def test_every_running_pod_behind_its_own_daemon_set_is_reported():
    api = Objects(node("a"), node("b"), node("c"))
    one, two = Daemon(api, "x", "y", namespace="one"), Daemon(api, "y", "x", namespace="two")
    for daemon, name, on, value in (
        (two, "p", "a", "y"),
        (one, "p", "a", "x"),
        (one, "q", "b", "y"),
        (two, "q", "b", "x"),
    ):
        daemon.run(name, on, value)
    one.run("prefixed", "b", "ds-y")
    one.run("starting", "c", "x", phase="Pending")
    one.run("leaving", "c", "x", deletionTimestamp="2026-01-01T00:00:00Z")
    one.run("same-generation", "c", "x", {"pod-template-generation": "7"})
    Daemon(api, "x", "y", strategy="RollingUpdate").run("rolling", "c", "x")
    answer = api.get("outdated")
    assert (listed(answer["items"]), answer["unknown"]) == ({"a": ["one/p", "two/p"], "b": ["one/prefixed"]}, [])
    first = answer["items"][0]["pods"][0]
    assert first == {"namespace": "one", "name": "p", "daemonSet": "ds", "has": "x", "wants": "y", "revision": 2}
    assert listed(api.get("outdated", namespace="two")["items"]) == {"a": ["two/p"]}


@pytest.mark.parametrize(("hashes", "has"), [((), "x"), (("x", ""), "x"), (("x",), ""), (("",), "")])
def test_without_a_revision_or_a_label_it_is_unknown(hashes, has):
    api = Objects(node("a"))
    Daemon(api, *hashes).run("p", "a", has)
    answer = api.get("outdated")
    assert (answer["items"], listed(answer["unknown"])) == ([], {"a": ["default/p"]})


def test_revisions_that_cannot_be_listed_do_not_look_like_good_news():
    with pytest.raises(UnavailableError, match="controllerrevisions"):
        Objects(node("a"), without=["ControllerRevision"]).get("outdated")


def test_groups_come_from_the_file_and_from_the_cluster():
    api = Objects(node("a", labels={"pool": "gpu"}), node("b", labels={"spot": ""}), GROUP)
    daemon = Daemon(api, "x", "y")
    for name in "ab":
        daemon.run(name, name, "x")
    settings = AggregatorSettings(node_groups=read_groups(b"all: ''\nsteady: '!spot'", "groups.yaml"))
    assert [each["groups"] for each in api.get("outdated", settings)["items"]] == [["all", "gpu", "steady"], ["all"]]
    assert list(listed(api.get("outdated", settings, group="gpu")["items"])) == ["a"]
    assert list(listed(api.get("outdated", settings, labelSelector="spot")["items"])) == ["b"]
    with pytest.raises(InputError, match="known groups: all, gpu, steady"):
        api.get("outdated", settings, group="gpus")


@pytest.mark.parametrize(
    "text",
    [
        "gpu: pool=gpu",
        "\ufeffgpu: {matchLabels: {pool: gpu}}\r\n",
        "gpu: {pool: gpu}",
        "gpu:\n  matchExpressions:\n  - {key: pool, operator: In, values: [gpu]}",
        "- {name: gpu, nodeSelector: {matchLabels: {pool: gpu}}}",
        "nodeGroups:\n- {name: gpu, selector: pool=gpu}",
        "---\n" + yaml.safe_dump(GROUP),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [GROUP]}),
    ],
)
def test_the_forms_of_the_groups_file(text):
    assert [(each.name, str(each.selector)) for each in read_groups(text.encode(), "g")] == [("gpu", "pool=gpu")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "g: no node groups"),
        ("a: b\ngpu: pool in gpu", "g:2: gpu: cannot read the label selector"),
        ("gpu:", "g:1: gpu: expected a selector"),
        ("gpu: a\n---\ngpu: b", "g:3: gpu: the group 'gpu' appears twice"),
        ("gpu:\n  matchLabel:\n    a: b", "g:2: gpu.matchLabel: unknown field"),
        ("gpu:\n  matchLabels:\n    a: true", "g:2: gpu.matchLabels: expected `str`, got `bool`"),
        ("gpu:\n  matchExpressions:\n  - {key: a, operator: In}", "g:3: .*needs at least one value"),
        ("- name: gpu", r"g:1: \[0\]: expected a name and a nodeSelector"),
        ("apiVersion: v1\nkind: Pod", "g:2: kind: expected NodeGroup"),
        ('"gpu\\0": a', "g:1: .*without control characters"),
        ("just words", "g:1: expected names with label selectors"),
    ],
)
def test_a_wrong_groups_file_names_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_groups(text.encode(), "g")

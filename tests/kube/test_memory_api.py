"""The in-memory API answers as the real one does: each test runs against both."""

import json
import threading

import pytest

from nodetopo.kube.api import NODE_GROUPS, NODES, PODS, ApiError, apply, merge
from nodetopo.kube.login.loading import connect
from nodetopo.kube.memory import MemoryApi
from nodetopo.kube.watch import split_lines
from tests.lab.pods import pod


@pytest.fixture(params=["memory", pytest.param("real", marks=pytest.mark.lab)])
def api(request):
    if request.param == "memory":
        return MemoryApi([NODES, PODS])
    return connect(str(request.getfixturevalue("lab").kubeconfig))


def call(api, method, path, body=None, **query):
    return json.loads(api.request(method, path, query, body and json.dumps(body).encode()))


def status_of(action, *args, **query):
    with pytest.raises(ApiError) as caught:
        action(*args, **query)
    return caught.value.status


def node(name, **labels):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def test_writes_and_refusals(api):
    path = NODES.path("a")
    assert status_of(call, api, "GET", path) == 404
    assert status_of(merge, api, path, {}) == 404
    assert status_of(call, api, "GET", NODE_GROUPS.path()) == 404
    assert status_of(call, api, "GET", NODES.path(), labelSelector="a in") == 400

    created = json.loads(apply(api, path, node("a", keep="1", drop="2")))["metadata"]
    assert status_of(call, api, "POST", NODES.path(), node("a")) == 409
    repeated = json.loads(apply(api, path, node("a", keep="1", drop="2")))["metadata"]
    assert repeated["resourceVersion"] == created["resourceVersion"]

    patched = json.loads(merge(api, path, {"metadata": {"labels": {"drop": None, "new": "3"}}}))["metadata"]
    assert (patched["uid"], patched["labels"]) == (created["uid"], {"keep": "1", "new": "3"})
    assert status_of(merge, api, path, {"metadata": {"resourceVersion": created["resourceVersion"]}}) == 409

    after = json.loads(merge(api, f"{path}/status", {"spec": {"unschedulable": True}, "status": {"phase": "Running"}}))
    assert after["status"]["phase"] == "Running"
    assert "unschedulable" not in after.get("spec", {})

    assert status_of(call, api, "DELETE", path, {"preconditions": {"uid": "another"}}) == 409
    call(api, "DELETE", path, {"preconditions": {"uid": created["uid"]}})
    assert status_of(call, api, "GET", path) == 404


def test_selects_pods_and_leaves_bound_ones_to_their_kubelet(api):
    pods = PODS.path(namespace="default")
    call(api, "POST", pods, pod("bound", {}, nodeName="n0"))
    call(api, "POST", pods, pod("waiting", {}))

    def names(path=pods, **query):
        return [each["metadata"]["name"] for each in call(api, "GET", path, **query)["items"]]

    assert names(PODS.path()) == ["bound", "waiting"]
    assert names(PODS.path(namespace="kube-system")) == []
    assert names(fieldSelector="spec.nodeName=n0") == names(fieldSelector="spec.nodeName!=") == ["bound"]
    assert names(fieldSelector="spec.nodeName==,metadata.name=waiting") == ["waiting"]

    for name in names():
        call(api, "DELETE", f"{pods}/{name}")
    assert names() == ["bound"]
    assert call(api, "GET", f"{pods}/bound")["metadata"]["deletionTimestamp"]
    call(api, "DELETE", f"{pods}/bound", {"gracePeriodSeconds": 0})
    assert names() == []


def test_a_watch_resumes_and_follows_its_selector(api):
    version = call(api, "GET", NODES.path())["metadata"]["resourceVersion"]
    call(api, "POST", NODES.path(), node("other"))
    call(api, "POST", NODES.path(), node("a", pool="x"))
    query = {"watch": "true", "resourceVersion": version, "labelSelector": "pool=x"}
    stream = api.stream(NODES.path(), query, silence=10)
    for labels in ({"more": "1"}, {"pool": "y"}, {"pool": "x"}):
        merge(api, NODES.path("a"), {"metadata": {"labels": labels}})
    call(api, "DELETE", NODES.path("a"))

    lines = split_lines(stream)
    events = [json.loads(next(lines)) for _ in range(5)]
    assert [event["type"] for event in events] == ["ADDED", "MODIFIED", "DELETED", "ADDED", "DELETED"]
    versions = [int(event["object"]["metadata"]["resourceVersion"]) for event in events]
    assert versions == sorted(set(versions))
    threading.Thread(target=stream.close).start()
    assert list(lines) == []


def test_a_version_beyond_the_history_has_expired():
    api = MemoryApi([NODES])
    version = call(api, "POST", NODES.path(), node("a"))["metadata"]["resourceVersion"]
    for step in range(1001):
        apply(api, NODES.path("a"), node("a", step=str(step)))
    assert status_of(api.stream, NODES.path(), {"resourceVersion": version}, silence=0) == 410
    assert len(list(api.stream(NODES.path(), {"resourceVersion": str(int(version) + 1)}, silence=0))) == 1000


def test_a_binding_assigns_a_pod_once(api):
    path = PODS.path("waiting", "default")
    uid = call(api, "POST", PODS.path(namespace="default"), pod("waiting", {"cpu": 1}))["metadata"]["uid"]

    def binding(uid):
        metadata = {"name": "waiting", "uid": uid, "annotations": {"by": "us"}}
        return {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "a"}}

    assert status_of(call, api, "POST", f"{path}/binding", binding("another")) == 409
    call(api, "POST", f"{path}/binding", binding(uid))
    bound = call(api, "GET", path)
    assert (bound["spec"]["nodeName"], bound["metadata"]["annotations"]) == ("a", {"by": "us"})
    assert [(each["type"], each["status"]) for each in bound["status"]["conditions"]] == [("PodScheduled", "True")]
    assert status_of(call, api, "POST", f"{path}/binding", binding(uid)) == 409


def test_a_pods_status_takes_annotations_but_no_spec(api):
    call(api, "POST", PODS.path(namespace="default"), pod("a", {"cpu": 1}))
    patch = {"metadata": {"annotations": {"woken": "1"}}, "spec": {"activeDeadlineSeconds": 5}}
    patched = json.loads(merge(api, PODS.path("a", "default") + "/status", patch))
    assert patched["metadata"]["annotations"] == {"woken": "1"} and "activeDeadlineSeconds" not in patched["spec"]


def test_an_object_with_generate_name_gets_a_name_of_its_own(api):
    sent = {"metadata": {"generateName": "web-"}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    names = {call(api, "POST", PODS.path("", "default"), sent)["metadata"]["name"] for _ in range(2)}
    assert len(names) == 2
    assert all(name.startswith("web-") for name in names)

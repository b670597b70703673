"""Filter, prioritize, and waking those who were refused."""

import time

from nodetopo.extender.pod_requests import WOKEN_ANNOTATION
from nodetopo.model.placement.scoring import UnknownVerdictPolicy
from tests.lab.waiting import until
from tests.model.admission import building
from tests.model.dra import building as dra
from tests.model.placement.objects import uses

UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def scatter(rig, node, *cpus):
    rig.add_node(node)
    return [rig.run(node, f"{node}-{number}", count) for number, count in enumerate(cpus)]


def is_woken(rig, name):
    return WOKEN_ANNOTATION in rig.get(name)["metadata"].get("annotations", {})


def test_nodes_that_are_short_of_a_zone_get_one_sentence_in_both_forms_of_request(rig):
    scatter(rig, "a", 9, 9), scatter(rig, "b", 8, 10), scatter(rig, "tight", 5), scatter(rig, "idle")
    pod = rig.start().pod("p", 10)
    named = rig.filter(pod)
    assert (named["NodeNames"], named["FailedNodes"], named["Error"]) == (["tight", "idle"], {}, "")
    refused = named["FailedAndUnresolvableNodes"]
    assert refused.keys() == {"a", "b"}
    assert refused["a"] == refused["b"]
    assert "needs 10" in refused["a"]
    objects = [{"metadata": {"name": name}, "status": {"images": [name]}} for name in rig.inventories]
    whole = {"Pod": pod, "Nodes": {"metadata": {}, "items": objects}, "NodeNames": None}
    assert rig.call("filter", whole) == named | {"NodeNames": None, "Nodes": {"items": objects[2:]}}
    assert [each["Score"] for each in rig.call("prioritize", whole)] == [0, 0, 10, 9]


def test_a_node_without_a_report_holds_up_only_pods_that_could_be_pinned(rig):
    rig.add_node("a", agent=False)
    pinned, plain = rig.start().pod("pinned", 2), rig.pod("plain", 2, pinned=False)
    refused = rig.filter(pinned, "a", "new")["FailedAndUnresolvableNodes"]
    assert "no agent's report" in refused["a"]
    assert rig.metric('unjudged_nodes_total{cause="no_report",outcome="refused"}') == 2
    assert "no agent's report" in rig.bind(pinned, "a")
    assert rig.filter(plain, "a", "new")["NodeNames"] == ["a", "new"]
    assert (rig.bind(plain, "a"), rig.node_of("plain")) == ("", "a")
    assert rig.start(UnknownVerdictPolicy(without_report=True)).filter(pinned)["NodeNames"] == ["a"]
    assert (rig.bind(pinned, "a"), rig.node_of("pinned")) == ("", "a")


def test_a_node_that_the_model_cannot_judge_is_refused_unless_a_flag_passes_it_last(rig):
    rig.add_node("odd", cpu_manager_policy_options={"of-a-later-release": "true"}), rig.add_node("plain")
    pod = rig.start(UnknownVerdictPolicy(when_unknown=True)).pod("p", 2)
    assert rig.filter(pod)["NodeNames"] == ["odd", "plain"]
    assert rig.metric('unjudged_nodes_total{cause="unknown",outcome="passed"}') == 1
    scores = rig.call("prioritize", {"Pod": pod, "NodeNames": ["odd", "plain"]})
    assert scores == [{"Host": "odd", "Score": 0}, {"Host": "plain", "Score": 10}]
    assert rig.start().filter(pod)["NodeNames"] == ["plain"]


def test_a_freed_zone_wakes_only_as_many_pods_as_fit_the_most_important_first(rig):
    scatter(rig, "a", 9, 9)
    rig.start()
    for name, cpus, priority in [("low", 10, 0), ("high", 10, 5), ("huge", 17, 9)]:
        assert not rig.filter(rig.pod(name, cpus, priority=priority))["NodeNames"]
    assert rig.metric("waiting_pods") == 3
    rig.remove("a-0")
    until(lambda: is_woken(rig, "high"), "the wake", 10, every=0.01)
    assert rig.bind(rig.get("high"), "a") == ""
    time.sleep(1.3)  # past the time for which the room is its own
    assert [is_woken(rig, name) for name in ("low", "huge")] == [False, False]
    rig.remove("high")
    until(lambda: is_woken(rig, "low"), "the next wake", 10)
    rig.remove("huge")
    until(lambda: rig.metric("waiting_pods") == 0, "the deleted pod to be forgotten", 10)


def test_a_new_process_wakes_the_pods_that_the_last_one_refused(rig):
    scatter(rig, "a", 9, 9)
    rig.pod("waiting", 10, status=UNSCHEDULABLE), rig.pod("elsewhere", 2, status=UNSCHEDULABLE, nodeSelector={"a": "b"})
    rig.start().remove("a-1")
    until(lambda: is_woken(rig, "waiting"), "the wake", 10)
    assert not is_woken(rig, "elsewhere")


def test_a_pod_whose_whole_sample_was_refused_is_woken_for_a_node_outside_it(rig):
    scatter(rig, "outside")
    rig.start().filter(rig.pod("p", 10), *(f"sampled-{number}" for number in range(100)))
    until(lambda: is_woken(rig, "p"), "the wake", 10)


def test_a_zone_that_is_being_freed_is_kept_for_the_nominated_pod(rig):
    scatter(rig, "a", 8, 14)
    rig.api.request("DELETE", "/api/v1/namespaces/default/pods/a-0", body=b'{"gracePeriodSeconds": 30}')
    urgent = rig.pod("urgent", 14, priority=9, status={"nominatedNodeName": "a"})
    rig.start()
    assert "is kept for another pod" in rig.filter(rig.pod("lesser", 4))["FailedAndUnresolvableNodes"]["a"]
    assert "is kept for another pod" in rig.bind(rig.get("lesser"), "a")
    assert rig.filter(rig.pod("greater", 4, priority=10))["NodeNames"] == ["a"]
    assert rig.filter(rig.pod("harmless", 1))["NodeNames"] == ["a"]
    assert list(rig.filter(urgent)["FailedNodes"]) == ["a"]  # so the scheduler keeps the nomination, and evicts no more
    rig.remove("urgent")
    until(lambda: is_woken(rig, "lesser"), "the wake", 10)


def test_a_pod_with_a_claim_goes_only_beside_free_devices_unless_it_accepts_far_ones(rig):
    for name, zone in {"near": 0, "far": 1}.items():
        rig.add_node(name)
        rig.api.add({"kind": "ResourceSlice", **dra.slice_json(dra.gpus(zone), node=name, name=name)})
    rig.api.add({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}})
    claim = {"metadata": {"name": "c", "namespace": "default"}, "spec": {"devices": {"requests": [dra.request()]}}}
    rig.api.add({"kind": "ResourceClaim", **claim})
    pod = rig.start().pod("p", 4, resourceClaims=[{"name": "gpu", "resourceClaimName": "c"}])
    assert rig.filter(pod)["NodeNames"] == ["near"]
    pod["metadata"]["annotations"] = {"nodetopo.io/align-devices": "preferred"}
    pod["metadata"]["resourceVersion"] += "0"
    assert rig.filter(pod)["NodeNames"] == ["near", "far"]
    assert [each["Score"] for each in rig.call("prioritize", {"Pod": pod, "NodeNames": ["near", "far"]})] == [10, 4]


def test_while_the_watch_of_pods_is_broken_it_is_not_ready_and_passes_no_pinned_pod(rig):
    rig.add_node("a")
    pod = rig.start().pod("p", 2)
    rig.api.refuse("pods")
    until(lambda: not rig.filter(pod)["NodeNames"], "the refusal", 20)
    assert (rig.http.get(f"{rig.url}/readyz", timeout=20).status_code, rig.metric("ready")) == (503, 0)


def test_a_pod_that_was_deleted_before_its_refusal_or_is_kept_by_a_finalizer_does_not_wait(rig):
    scatter(rig, "a", 9, 9)
    gone, kept = rig.start().pod("gone", 10), rig.pod("kept", 10)
    rig.settle(), rig.remove("gone"), rig.settle()
    rig.filter(gone), rig.filter(kept)
    assert rig.metric("waiting_pods") == 1
    rig.patch("kept", {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    until(lambda: rig.metric("waiting_pods") == 0, "the pod to be forgotten", 10)


def test_a_node_where_the_verdict_holds_whoever_leaves_scores_above_a_tighter_one(rig):
    for name, gpus in {"fragile": [[1]], "sure": [[0]]}.items():
        rig.add_node(name, gpus=gpus)
        rig.run(name, f"on-{name}", 14 if name == "fragile" else 1)
    rig.run("fragile", "filler", 12)
    containers = [building.container("app", 4, gpus=1)]
    pod = rig.start().pod("p", 4, containers=containers, initContainers=[building.container("init", 4)])
    assert [each["Score"] for each in rig.call("prioritize", {"Pod": pod, "NodeNames": ["fragile", "sure"]})] == [9, 10]


def test_with_an_unbound_claim_one_node_passes_by_the_pods_preference_and_its_zone_is_held(rig):
    scatter(rig, "a", 9), scatter(rig, "b", 9)
    on_b = {"weight": 1, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [on_b]}}
    first = rig.start().pod("first", 10, volumes=uses("data"), affinity=affinity)
    assert rig.filter(first)["NodeNames"] == ["b"]
    assert rig.filter(rig.pod("greater", 10, priority=9))["NodeNames"] == ["a"]
    rig.settle(), rig.remove("first")
    until(lambda: rig.filter(rig.get("greater"))["NodeNames"] == ["a", "b"], "the room to be given back", 10)


def test_of_two_pods_that_are_nominated_for_one_zone_one_gets_it(rig):
    scatter(rig, "a", 9)
    pods = [rig.pod(name, 10) for name in ("first", "second")]
    rig.start()
    assert all(rig.filter(each)["NodeNames"] for each in pods)
    for name in ("first", "second"):
        rig.patch(name, {"status": {"nominatedNodeName": "a"}})
    until(lambda: len(rig.extender.cluster.state.snapshot().nominated.get("a", ())) == 2, "the nominations", 10)
    assert sum(bool(rig.filter(rig.get(name))["NodeNames"]) for name in ("first", "second")) == 1
    assert [rig.bind(each, "a") for each in pods].count("") == 1

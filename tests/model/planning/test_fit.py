"""Each node's answer, and the summary."""

import itertools
import json

import pytest

from nodetopo.aggregator.answers import fit
from nodetopo.aggregator.answers.fit_question import pods_of
from nodetopo.api.fit_documents import Replicas
from nodetopo.model.base.errors import InputError
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.nodes import Node, Taint
from nodetopo.model.objects.pods import RUNNING, Demand, Pod
from nodetopo.model.placement.node_state import NodeReport, NodeState
from nodetopo.model.placement.snapshot import ClusterSnapshot
from tests.model.admission import building
from tests.model.admission.building import container, holding
from tests.model.admission.randomized import GPU

ROOM = {"cpu": 15000, "memory": 25 << 30, "pods": 110}
NO_OBJECTS = Catalog()
IDLE = building.node()
SHARED = {"name": "app", "resources": {"requests": {"cpu": 2}}}


def candidate(name="n", inventory=IDLE, requested=None, pods=0, room=ROOM, **node):
    """Its `pods` pin nothing, and the first requests `requested`."""
    demands = [Demand((), "Burstable", asked, {}) for asked in [requested or {}] + [{}] * pods]
    running = [Pod(f"u{i}", "ns", f"p{i}", name, RUNNING, demand, f"u{i}") for i, demand in enumerate(demands)]
    report = inventory and NodeReport(inventory)
    return NodeState(Node(name, name, room, room, **node), running[: pods or bool(requested)], report)


def snapshot_of(nodes, catalog=NO_OBJECTS):
    return ClusterSnapshot({each.node.name: each for each in nodes}, catalog)


def answer_for(manifest, nodes, **options):
    return fit.answer(pods_of(read_manifest(json.dumps(manifest).encode(), "manifest"), snapshot_of(nodes)), **options)


def ask(candidates, *containers, kind="Pod", **spec):
    spec = {"containers": containers or [SHARED], **spec}
    manifest = {"kind": kind, "spec": spec if kind == "Pod" else {"replicas": 9, "template": {"spec": spec}}}
    return answer_for(manifest, candidates)


def reason(node, **spec):
    [item] = ask([node], **spec).items
    assert item.fits is (not item.reason)
    return item.reason


def affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def test_zones_and_replicas_on_nodes_sorted_by_name():
    busy = candidate("b", holding(IDLE, container("old", 5)))
    answer = ask([candidate("c", building.node("none")), busy, candidate("a")], container("app", 3), kind="Deployment")
    assert [(item.name, item.zones, item.replicas) for item in answer.items] == [
        ("a", ("node-0",), 4),
        ("b", ("node-1",), 2),
        ("c", ("node-0",), 5),
    ]
    assert (answer.fits, answer.replicas, answer.notes) == (True, Replicas(wanted=9, fit=11), ())


def test_replicas_are_counted_by_zone_where_a_policy_chooses_their_zones():
    nodes = [candidate("a"), candidate("b", holding(IDLE, container("old", 5))), candidate("c", building.node("none"))]
    counts = [item.zone_replicas for item in ask(nodes, container("app", 2), kind="Deployment").items]
    assert counts == [{"node-0": 3, "node-1": 4}, {"node-0": 1, "node-1": 4}, {}]


def test_the_nodes_totals_limit_replicas_and_come_after_the_managers():
    assert ask([candidate(requested={"cpu": 10500})], container("app", 2)).replicas.fit == 2
    assert ask([candidate(pods=109)], container("app", 2)).replicas.fit == 1
    assert reason(candidate(requested={"cpu": 14000})) == "OutOfcpu"
    assert reason(candidate(pods=110)) == "OutOfpods"
    assert ask([candidate()], container("app", 100)).items[0].reason == "TopologyAffinityError"
    nodes = [candidate("a"), candidate("lists-it", room=ROOM | {GPU: 0})]
    assert [item.reason for item in ask(nodes, container("app", 1, gpus=1)).items] == [f"OutOf{GPU}"] * 2


def test_selectors_and_affinity():
    node = candidate(labels={"pool": "gpu", "cores": "64", "kubernetes.io/os": "linux"})
    large = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": [32]}]}
    other = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}]}
    assert reason(node, nodeSelector={"pool": "gpu"}, affinity=affinity(other, large)) == ""
    assert reason(node, nodeSelector={"pool": "gpu", "disk": ""}) == "NodeAffinity"
    assert reason(node, affinity=affinity(large | other, {})) == "NodeAffinity"
    assert reason(node, nodeName="m") == "NodeName"
    assert reason(node, os={"name": "windows"}) == "PodOSNotSupported"


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"key": "gpu", "value": "a100"}, True),
        ({"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}, True),
        ({"operator": "Exists"}, True),
        ({"key": "gpu"}, False),
        ({"key": "gpu", "value": "a100", "effect": "NoExecute"}, False),
    ],
)
def test_taints(toleration, tolerated):
    node = candidate(taints=(Taint("soft", "PreferNoSchedule"), Taint("gpu", "NoSchedule", "a100")))
    assert reason(node, tolerations=[toleration]) == ("" if tolerated else "TaintToleration")


def test_a_daemonset_or_a_node_name_gets_past_a_cordon():
    cordoned = candidate(cordoned=True, taints=(Taint("node.kubernetes.io/unschedulable", "NoSchedule"),))
    assert [reason(cordoned), reason(cordoned, kind="DaemonSet"), reason(cordoned, nodeName="n")] == [
        "NodeUnschedulable",
        "",
        "",
    ]
    assert reason(candidate(taints=(Taint("a", "NoExecute"),)), nodeName="n") == "TaintToleration"
    assert reason(candidate(ready=False), nodeName="n") == "NodeNotReady"
    assert "start without" in ask([candidate()], container("app", 1, gpus=1), nodeName="n").items[0].message


def test_daemonsets_and_host_ports_take_one_place_on_a_node():
    nodes = [candidate("a"), candidate("full", pods=110), candidate("other", taints=(Taint("a", "NoSchedule"),))]
    assert ask(nodes, kind="DaemonSet").replicas == Replicas(wanted=2, fit=1)
    answer = ask(nodes, SHARED | {"ports": [{"containerPort": 80, "hostPort": 80}]})
    assert (answer.replicas.fit, answer.unchecked) == (1, ())


def test_without_a_report_only_what_the_managers_decide_is_unknown():
    nodes = [candidate("full", None, pods=110), candidate("roomy", None)]
    assert [(item.fits, item.replicas) for item in ask(nodes).items] == [(False, 0), (True, 7)]
    answer = ask(nodes, container("app", 2))
    assert [(item.fits, item.replicas) for item in answer.items] == [(False, 0), (None, None)]
    assert (answer.fits, answer.replicas.fit) == (None, 0)


@pytest.mark.parametrize(
    ("containers", "cause"),
    [
        ([{"name": "app"}], "it is BestEffort and not Guaranteed: container app has no cpu or memory limit."),
        ([container("app", 2), {"name": "log", "resources": {"limits": {"cpu": 1}}}], "log has no memory limit"),
        (
            [{"name": "app", "resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2, "memory": "1Gi"}}}],
            "container app requests 1 cpu but is limited to 2",
        ),
        ([container("app", "2500m")], "its request of 2.5 CPUs is fractional"),
    ],
)
def test_why_a_pod_gets_no_exclusive_cpus(containers, cause):
    [note] = ask([candidate()], *containers).notes
    assert "no exclusive CPUs" in note
    assert cause in note


def test_memory_in_thousandths_of_a_byte_is_pointed_out():
    assert "The suffix m" in ask([candidate()], container("app", 1, "512m")).notes[0]


def test_a_node_that_pins_nothing_or_spans_zones_says_so():
    nodes = [candidate("a", building.node("none", cpu_manager_policy="none")), candidate("b", building.node("none"))]
    assert [item.message for item in ask(nodes, container("app", 10)).items] == [
        "it gets no exclusive CPUs, because the node's cpuManagerPolicy is none",
        "container app would span zones",
    ]


def test_equal_reasons_are_grouped_although_the_figures_differ():
    nodes = [candidate(f"n{i}", holding(IDLE, container("a", 7), container("b", i))) for i in range(1, 9)]
    nodes += [candidate(f"tainted-{i}", taints=(Taint("team", "NoSchedule", str(i)),)) for i in range(9)]
    answer = ask([*nodes, candidate("new", None)], container("app", 7))
    assert [(group.fits, group.count) for group in answer.groups] == [(True, 1), (None, 1), (False, 7), (False, 9)]
    refused = answer.groups[2]
    assert (refused.message, refused.nodes[0]) == ("container app needs 7 CPUs in one zone", "n2")
    assert refused.detail == "node-0 has no CPUs, node-1 has only 6 CPUs"


def test_a_cause_stays_whole():
    [item] = ask([candidate()], nodeSelector={"a": "b; c"}).items
    assert (item.cause, item.detail) == ("the pod's nodeSelector wants a=b; c", "")


def test_the_same_question_gets_a_new_answer_where_the_node_has_changed():
    steady = candidate("a")
    assert [item.fits for item in ask([steady, candidate("b")]).items] == [True, True]
    assert [item.fits for item in ask([steady, candidate("b", pods=110)]).items] == [True, False]


def test_several_workloads_are_each_judged_alone():
    manifest = [{"kind": "Pod", "spec": {"containers": [container("app", cpus)]}} for cpus in (7, 9, 7, 7)]
    answer = answer_for(manifest, [candidate()])
    assert [each.fits for each in (answer, *answer.others)] == [True, False, True, True]
    assert (answer.passed_over, answer.together) == ([], None)


@pytest.mark.parametrize(
    ("spec", "conditions", "told"),
    [
        ({"schedulerName": "topo"}, [], "for its schedulerName, topo."),
        ({}, [{"type": "PodScheduled", "reason": "SchedulingGated"}], "for its schedulerName, default-scheduler."),
        ({"schedulingGates": [{"name": "a.example/quota"}]}, [], "until its gates are removed: a.example/quota."),
        ({"schedulerName": "topo"}, [{"type": "PodScheduled", "status": "False"}], ""),
    ],
)
def test_a_pod_that_does_not_wait_for_room_is_told_so_first(spec, conditions, told):
    status = {"phase": "Pending", "conditions": conditions}
    pod = {"kind": "Pod", "spec": {"containers": [container("app", 1)], **spec}, "status": status}
    notes = answer_for(pod, [candidate()]).notes
    assert notes[0].endswith(told) if told else notes == ()


def test_a_question_that_is_too_large_or_too_slow_is_refused(monkeypatch):
    manifest = [{"kind": "Pod", "spec": {"containers": [SHARED]}}] * 11
    with pytest.raises(InputError, match="11 workloads on 5,000 nodes are more than the limit"):
        answer_for(manifest, [candidate(f"n{number}") for number in range(5000)])
    monkeypatch.setattr("time.thread_time", itertools.count(0, 20).__next__)
    with pytest.raises(InputError, match="more than the limit of 15 CPU seconds"):
        answer_for(manifest, [candidate("a"), candidate("b")])


def test_a_small_question_with_a_huge_answer_is_refused():
    limits = {f"{'a' * 240}.example/device-{number}": 1 for number in range(32)}
    pod = {"kind": "Pod", "spec": {"containers": [{"name": "app", "resources": {"limits": limits}}]}}
    room = ROOM | dict.fromkeys(limits, 0)
    with pytest.raises(InputError, match="the answer is larger than the limit of 32 MiB"):
        answer_for([pod] * 2, [candidate(f"n{number}", room=room) for number in range(5000)])

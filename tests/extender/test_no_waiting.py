"""Situations in which a pod could be left waiting beside room, with the real scheduler and real kubelets."""

import socket
import threading
import time

import pytest

from tests.extender import scenarios
from tests.extender.scenarios import (
    GPU,
    PODS,
    add_node,
    nodes_of,
    pinned,
    start_scheduling,
    until_phases,
    until_refused,
)
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.model.placement import asking, objects
from tests.model.placement.objects import HOST
from tests.node.observing import metric

NO_PINNING = {"cpuManagerPolicy": "none", "memoryManagerPolicy": "None", "reservedMemory": []}


# From Kubernetes 1.35, the scheduler nominates each pod before its PreBind by default.
@pytest.mark.parametrize("flags", [(), ("--feature-gates=NominatedNodeNameForExpectation=true",)])
def test_two_pods_volumes_are_not_tied_to_a_node_that_has_a_zone_for_one(lab, flags):
    tight, _ = add_node(lab, "tight"), add_node(lab, "empty")
    tight.run(pinned("resident", 9))
    lab.start_controller_manager(["persistentvolume-binder"])
    lab.add(objects.storage_class("local", objects.NO_PROVISIONER))
    names = "first", "second", "third"
    for each in (made for name in names for made in scenarios.local_claim(name, ["tight", "empty"])):
        lab.add(each)
    until(
        lambda: {each["status"]["phase"] for each in lab.get("/api/v1/persistentvolumes")["items"]} == {"Available"},
        "the volumes",
    )
    extender = start_scheduling(lab, *flags)
    for name in names:
        lab.add(pinned(name, 9, volumes=objects.uses(name)))
    until_phases(lab, **dict.fromkeys(names, "Running"))
    assert sorted(nodes_of(lab)[name] for name in names) == ["empty", "empty", "tight"]
    assert metric(extender, "nodetopo_extender_bindings_total", result="refused") == [0]


def test_a_node_with_many_terminating_pods_takes_what_fits_beside_them(lab):
    node = add_node(lab, "n0")
    for number in range(10):
        node.bind(pinned(f"old-{number}", 1, terminationGracePeriodSeconds=300))
    until_phases(lab, **{f"old-{number}": "Running" for number in range(10)})
    node.runtime.ignores_stops = True
    lab.delete(PODS)
    start_scheduling(lab)
    lab.add(pinned("one", 4))
    lab.add(pod("two", {"cpu": 4, "memory": "1Gi"}, {"cpu": 6, "memory": "1Gi"}))
    until_phases(lab, one="Running", two="Running")
    assert len(lab.get(PODS)["items"]) == 12


def test_a_kubelet_that_hangs_in_a_device_plugin_attracts_no_more_pods(lab):
    tight, _, released = add_node(lab, "tight", gpus=[0]), add_node(lab, "empty"), threading.Event()
    tight.plugins[0].on_allocate = lambda: released.wait(60)
    extender = start_scheduling(lab)
    try:
        lab.add(pod("stuck", {"cpu": 4, "memory": "1Gi", GPU: 1}))
        until(lambda: nodes_of(lab)["stuck"], "the first binding")
        lab.add(pinned("next", 4))
        until_phases(lab, next="Running")
        assert (nodes_of(lab)["next"], metric(extender, "nodetopo_extender_closed_nodes", cause="stall")[0]) == (
            "empty",
            1,
        )
        until(lambda: ("AdmissionStalled", "tight") in scenarios.events(lab), "the Event")
        lab.add(pinned("picky", 4, nodeSelector={HOST: "tight"}))
        until_refused(lab, "picky", "admission of an earlier pod")
    finally:
        released.set()
    until_phases(lab, stuck="Running", picky="Running")


def test_a_node_without_an_agent_is_closed_only_where_one_is_meant_to_run_and_only_to_pinned_pods(lab):
    lab.apply("daemonset.yaml")
    agents = "/apis/apps/v1/namespaces/nodetopo/daemonsets/nodetopo-agent"
    lab.patch(agents, {"spec": {"template": {"spec": {"nodeSelector": {"pool": "numa"}}}}})
    for name, os, pool in (("windows", "windows", "numa"), ("uncovered", "linux", "web"), ("new", "linux", "numa")):
        lab.add(asking.node(name, labels={"kubernetes.io/os": os, "pool": pool}))
    start_scheduling(lab)

    def on(node, name, cpus):
        return pinned(name, cpus, nodeSelector={HOST: node})

    network = on("new", "network", 1)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "cni", "uid": "cni", "controller": True}
    network["metadata"]["ownerReferences"] = [owner]
    for each in (on("windows", "w", 2), on("uncovered", "u", 2), on("new", "fraction", "500m"), network):
        lab.add(each)
    until(lambda: all(nodes_of(lab).values()), "the bindings")
    lab.add(on("new", "pinned", 2))
    until_refused(lab, "pinned", "no agent's report")
    lab.patch(agents, {"spec": {"template": {"spec": {"nodeSelector": {"pool": "other"}}}}})
    until(lambda: nodes_of(lab)["pinned"], "the pod to be woken")
    until(lambda: ("Woken", "pinned") in scenarios.events(lab), "the Event")


def test_a_pod_without_exclusive_cpus_goes_where_it_prefers(lab):
    add_node(lab, "pinning"), add_node(lab, "preferred", **NO_PINNING)
    start_scheduling(lab)
    wish = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["preferred"]}]},
    }
    lab.add(pinned("p", "500m", affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}))
    assert until(lambda: nodes_of(lab)["p"], "the binding") == "preferred"


@pytest.mark.parametrize("with_lease", [True, False])
def test_only_the_leaders_extender_writes(lab, with_lease):
    node = add_node(lab, "n0")
    node.run(pinned("a", 9)), node.run(pinned("b", 9))
    start_scheduling(lab)
    lab.add(pinned("waiting", 10))
    until_refused(lab, "waiting", "would reject the pod")
    holder = {"holderIdentity": f"not-{socket.gethostname()}_1"}
    lab.add(objects.manifest("coordination.k8s.io/v1", "Lease", "scheduler", spec=holder))
    standby = lab.new_user()
    flags = ["--leader-lease=default/scheduler"] * with_lease
    scenarios.start_extender(lab, *flags, kubeconfig=lab.write_kubeconfig(standby))
    lab.delete_pod("a")
    until_phases(lab, waiting="Running")
    time.sleep(0 if with_lease else 3.5)
    assert {verb for verb, _ in lab.calls(standby)} <= {"get", "list", "watch"}

"""Moments and settings in which a real kubelet would reject a pod that seems to fit."""

import json
import time

import pytest

from tests.cli.running import run
from tests.extender import scenarios
from tests.extender.scenarios import GPU, PODS, add_node, phases, pinned, start_scheduling, until_phases, until_refused
from tests.lab.hardware import Machine, Numa, two_sockets
from tests.lab.pods import container, pod
from tests.lab.waiting import until
from tests.node.observing import metric

FOUR_ZONES = Machine(tuple(Numa(zone, socket=zone // 2) for zone in range(4)))  # of 8 CPUs each


def job(name, *cpus, seconds=1):
    limits = ({"cpu": each, "memory": "1Gi"} for each in cpus)
    containers = [container(f"c{n}", each, command=["sleep", str(seconds)]) for n, each in enumerate(limits)]
    return pod(name, containers=containers, restartPolicy="Never")


def test_a_job_that_has_ended_unreported_does_not_draw_an_init_container_away_from_the_gpus(lab):
    node = add_node(lab, "n0", gpus=[1], kubeAPIQPS=2, kubeAPIBurst=8)
    start_scheduling(lab)
    node.bind(job("ending", 14, seconds=5))
    until(lambda: phases(lab)["ending"] == "Running", "the job")
    for number in range(8):  # their statuses queue before the job's
        node.bind(pod(f"noise-{number}", {}))
    until(
        lambda: "ending" not in {each.name for each in node.podresources("List").pod_resources},
        "the job's end",
        every=0.02,
    )
    init = container("init", {"cpu": 4, "memory": "1Gi"}, command=["exit", "0"])
    lab.add(pod("next", {"cpu": 4, "memory": "1Gi", GPU: 1}, initContainers=[init]))
    until_phases(lab, ending="Succeeded")
    time.sleep(1)  # for the extender to see that
    # The scheduler's last attempt may have met an unknown verdict, and nothing wakes a pod that has no room.
    lab.kubectl("annotate", "pod/next", "example.com/try-again=now")
    until_refused(lab, "next", "would reject the pod")


@pytest.mark.parametrize("beside_a_running_pod", [True, False])
def test_a_restarted_kubelet_gets_no_pod_before_it_has_listed_its_own(lab, beside_a_running_pod):
    node = add_node(lab, "n0")
    start_scheduling(lab)
    if beside_a_running_pod:
        node.run(pod("resident", {}))
    node.run(job("ended", 14, 14))
    until_phases(lab, ended="Succeeded")
    node.stop()
    until(lambda: not node.agent.get("/readyz").ok, "the agent to notice")
    time.sleep(1)  # for the extender to read that
    lab.add(pinned("waiting", 14))
    until_refused(lab, "waiting", "may not admit")
    node.start()
    until_phases(lab, waiting="Running")


def test_align_by_socket_lets_a_pod_span_the_zones_of_one_socket_and_no_more(lab):
    gates = {"KubeletInUserNamespace": True, "CPUManagerPolicyAlphaOptions": True}
    settings = {"topologyManagerPolicy": "restricted", "memoryManagerPolicy": "None", "reservedMemory": []}
    add_node(lab, "n0", FOUR_ZONES, cpuManagerPolicyOptions={"align-by-socket": "true"}, featureGates=gates, **settings)
    start_scheduling(lab)
    for name, cpus in {"a": 5, "b": 5, "c": 6, "d": 6}.items():
        lab.add(pinned(name, cpus))
        until_phases(lab, **{name: "Running"})
    lab.add(pinned("wide", 6))
    until_refused(lab, "wide", "needs 6 CPUs in as few sockets")
    lab.add(pinned("narrow", 5))
    until_phases(lab, narrow="Running")


def test_a_pod_that_would_send_the_kubelet_into_an_endless_loop_is_refused(lab):
    options = {"full-pcpus-only": "true", "distribute-cpus-across-numa": "true"}
    add_node(
        lab,
        "n0",
        FOUR_ZONES,
        topologyManagerPolicy="none",
        cpuManagerPolicyOptions=options,
        reservedSystemCPUs="0,4,8,12",
    )
    start_scheduling(lab)
    lab.add(pinned("looping", 22))
    until_refused(lab, "looping", "would loop for ever")
    lab.add(pinned("fine", 20))
    until_phases(lab, fine="Running")


def test_a_flag_that_overrides_the_kubelets_file_is_heeded(lab):
    node = lab.add_node("n0", two_sockets(8), topologyManagerPolicy="best-effort")
    node.stop()
    node.flags = ["--topology-manager-policy", "single-numa-node", "--cpu-manager-policy-options=full-pcpus-only=true"]
    node.start()
    node.start_agent(f"--kubelet-config-uri=file://{node.config_file}")
    start_scheduling(lab)
    for name, cpus, words in (("wide", 20, "in one zone"), ("odd", 3, "whole cores")):
        lab.add(pinned(name, cpus))
        until_refused(lab, name, words)
    lab.add(pinned("fine", 4))
    until_phases(lab, fine="Running")


def test_one_rejection_closes_the_node_to_such_pods_until_it_changes(lab):
    def fail():
        raise RuntimeError("the driver is not loaded")

    node = add_node(lab, "n0", gpus=[0, 1])
    node.plugins[0].on_allocate = fail
    extender = start_scheduling(lab)
    lab.start_controller_manager(["deployment", "replicaset"])
    training = scenarios.deployment("train", pod("train", {"cpu": 2, "memory": "1Gi", GPU: 1}))
    training["spec"]["replicas"] = 2
    lab.add(training)
    until(lambda: ("AdmissionMisjudged", "n0") in scenarios.events(lab), "the Event")
    time.sleep(6)  # past the pause. Without the closure, some twenty pods are rejected in this time
    assert sorted(phases(lab).values()) == ["Failed", "Pending", "Pending"]
    assert metric(extender, "nodetopo_extender_rejections_total") == [1]
    assert metric(extender, "nodetopo_extender_closed_nodes", cause="rejection") == [1]
    diagnosis = run("doctor", f"--kubeconfig={lab.kubeconfig}", "-o", "json").json()
    findings = {each["reason"]: each for check in diagnosis["items"] for each in check["findings"]}
    assert "the driver is not loaded" in json.dumps(findings["AdmissionMisjudged"])

    node.plugins[0].on_allocate = lambda: None
    lab.add(pinned("other", 2))  # another kind of pod is still let in, and that is a change
    until(lambda: list(phases(lab).values()).count("Running") == 3, "the replicas")
    assert len(lab.get(PODS)["items"]) == 4

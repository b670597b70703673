"""The stock scheduler with the extender, judged by real kubelets."""

import asyncio
import time
from collections import Counter

import pytest

from nodetopo.extender.pod_requests import WOKEN_ANNOTATION, PodRequests
from nodetopo.kube.api import ApiError
from nodetopo.kube.login.loading import connect
from tests.extender import scenarios
from tests.extender.scenarios import PODS, extender_config, phases, pinned, start_extender
from tests.lab.waiting import until


@pytest.fixture(scope="module")
def nodes(shared_lab):
    with shared_lab.scope():
        yield {node.name: node for node in scenarios.add_nodes(shared_lab)}


def test_every_job_of_a_mixed_queue_runs_although_the_extender_is_killed_on_the_way(nodes, lab):
    extenders, kills = [start_extender(lab)], [8, 30]
    lab.start_scheduler(**extender_config(extenders[0]))

    def kill(ended):
        if kills and ended >= kills[0]:
            del kills[0]
            extenders[-1].stop()
            extenders.append(start_extender(lab, port=extenders[0].port))

    outcomes = scenarios.run_jobs(lab, scenarios.mixed_jobs(seed=1, seconds=1), 280, kill)
    assert (Counter(outcomes.values()), kills) == ({"Succeeded": 60}, [])


def test_a_deployment_that_fits_no_zone_waits_with_the_cause_until_one_comes_free(nodes, lab):
    """This scheduler is sent whole nodes."""
    for name in ("a", "b"):
        assert nodes["container"].run(pinned(name, 9))["phase"] == "Running"
    extender = start_extender(lab)
    lab.start_scheduler(**extender_config(extender, nodeCacheCapable=False))
    lab.start_controller_manager(["deployment", "replicaset"])
    lab.add(scenarios.deployment("wide", pinned("wide", 10, nodeSelector={"kubernetes.io/hostname": "container"})))
    (name,) = until(lambda: phases(lab).keys() - {"a", "b"}, "the Deployment's pod")
    until(lambda: "would reject the pod" in scenarios.unscheduled_message(lab, name), "the kubelet's cause")
    assert "1 node(s) would reject the pod: container c0 needs 10" in scenarios.unscheduled_message(lab, name)
    time.sleep(2)  # without the extender, about twenty pods are rejected in this time
    assert phases(lab) == {"a": "Running", "b": "Running", name: "Pending"}
    lab.delete(f"{PODS}/a")
    until(lambda: phases(lab) == {"b": "Running", name: "Running"}, "the pod to run")


def test_an_urgent_pod_evicts_the_two_pods_of_one_zone(nodes, lab):
    urgent = scenarios.prepare_preemption(lab, nodes["container"])
    lab.start_scheduler(**extender_config(start_extender(lab)))
    lab.add(urgent)
    until(lambda: phases(lab)["urgent"] != "Pending", "the urgent pod to start")
    until(lambda: not any("deletionTimestamp" in each["metadata"] for each in lab.get(PODS)["items"]), "the evictions")
    spared = ({"urgent", f"{zone}-8", f"{zone}-6"} for zone in ("first", "second"))
    assert phases(lab) in [dict.fromkeys(names, "Running") for names in spared]


def test_a_pod_that_was_refused_for_want_of_a_report_is_woken_by_it(lab):
    """Nothing happens here that the scheduler hears of."""
    lab.start_scheduler(**extender_config(start_extender(lab)))
    node = lab.add_node("late")
    lab.add(pinned("p", 2, nodeSelector={"kubernetes.io/hostname": node.name}))
    until(lambda: "no agent's report" in scenarios.unscheduled_message(lab, "p"), "the refusal")
    node.start_agent()
    until(lambda: phases(lab) == {"p": "Running"}, "the pod to run")
    assert WOKEN_ANNOTATION in lab.get(f"{PODS}/p")["metadata"]["annotations"]


def test_the_api_server_refuses_a_binding_that_is_older_than_a_touch(lab):
    async def bind_late():
        pod, version = await requests.get("default", "p")
        await requests.touch(pod)
        await requests.bind(pod, "anywhere", version)

    lab.add(pinned("p", 2))
    requests = PodRequests(connect(str(lab.kubeconfig)))
    with pytest.raises(ApiError) as refusal:
        asyncio.run(bind_late())
    assert (refusal.value.status, lab.get(f"{PODS}/p")["spec"].get("nodeName")) == (409, None)

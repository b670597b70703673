"""The lab itself: other tests mean nothing if it does not work."""

import json
import signal
import subprocess
import sys

import pytest
import requests

from tests.lab import sweep, truth
from tests.lab.api import TOPOLOGIES
from tests.lab.pods import container, pod
from tests.lab.waiting import until

GPU = "example.com/gpu"


@pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
def test_the_kubelet_pins_pods_to_one_zone_or_rejects_them(lab, ipv6):
    node = lab.add_node(ipv6=ipv6)
    node.add_devices(GPU, {"g0": [1]})

    assert node.run(pod("fits", {"cpu": 4, "memory": "1Gi", GPU: 1}))["phase"] == "Running"
    assert node.run(pod("too-wide", {"cpu": 10, "memory": "1Gi"}))["reason"] == "TopologyAffinityError"

    free = truth.free(node)
    assert (free["node-0"]["cpu"], free["node-1"]["cpu"], free["node-1"][GPU]) == (7, 4, 0)
    assert node.kubelet.get("/configz").json()["kubeletconfig"]["cpuManagerPolicy"] == "static"


def test_a_restarted_kubelet_gets_its_devices_back(lab):
    node = lab.add_node()
    node.add_devices(GPU, {"g0": [0]})
    node.stop()
    node.start()

    devices = until(lambda: node.podresources("GetAllocatableResources").devices, "the device")
    assert [list(each.device_ids) for each in devices] == [["g0"]]


def test_the_scheduler_and_the_controllers_run_a_job_to_its_end(lab):
    lab.add_node()
    scheduler = lab.start_scheduler()
    lab.start_controller_manager(["job"])
    lab.add(pod("too-big", {"cpu": 1000}))
    spec = pod("", containers=[container("c", {"cpu": 1}, command=["sleep", "0.5"])], restartPolicy="Never")["spec"]
    job = lab.add(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": spec}}}
    )

    assert until(lambda: lab.get(lab.path_of(job))["status"]["succeeded"], "the job to end") == 1
    assert 'pod="too-big"' in scheduler.get("/metrics/resources").text


def test_a_scope_leaves_nothing_behind(lab):
    def names():
        return {path: set(objects) for path, objects in sweep.inventory(lab).items()}

    before = names()
    with lab.scope():
        lab.kubectl("create", "namespace", "team")
        lab.kubectl("create", "clusterrole", "reader", "--verb=get", "--resource=pods")
        node = lab.add_node("n0")
        node.run(pod("a", {"cpu": 1}, namespace="team"))
        lab.patch("/api/v1/namespaces/team/pods/a", {"metadata": {"finalizers": ["example.com/held"]}})
        child = lab.spawn("sleeper", ["sleep", 600])

    assert names() == before
    assert child.returncode == node.kubelet.returncode == -signal.SIGKILL
    assert not lab.nodes


def test_requests_are_authorized_and_counted_by_user(lab):
    lab.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "powerless"}})
    user = lab.new_user()

    lab.request("GET", "/api/v1/nodes", headers={"Authorization": f"Bearer {user}"})
    token = lab.service_account_token("default", "powerless")
    with pytest.raises(requests.HTTPError, match="403"):
        lab.request("GET", "/api/v1/pods", headers={"Authorization": f"Bearer {token}"})

    assert lab.calls(user) == [("list", "/api/v1/nodes")]
    assert lab.calls("system:serviceaccount:default:powerless") == [("list", "/api/v1/pods")]


def test_a_fresh_cluster_stands_apart_and_survives_a_restart(lab, fresh_lab):
    path = fresh_lab.path_of(fresh_lab.add(pod("a", {})))
    fresh_lab.stop_apiserver()
    with pytest.raises(requests.ConnectionError):
        fresh_lab.get(path)
    assert lab.find(path) is None

    fresh_lab.start_apiserver()
    assert fresh_lab.get(path)["status"]["phase"] == "Pending"
    assert fresh_lab.find(TOPOLOGIES) is None
    assert lab.get(TOPOLOGIES)["items"] == []


def test_the_lab_has_no_network_but_loopback(lab):
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    assert [link["ifname"] for link in links if link] == ["lo"]


def test_waiting_on_a_dead_process_fails_at_once_with_its_log(spawn):
    child = spawn("doomed", [sys.executable, "-c", "import os, sys; sys.exit(f'found {os.listdir()}')"])
    with pytest.raises(RuntimeError, match=r"exited with 1:\nfound \[\]"):
        child.until(lambda: False, "nothing")

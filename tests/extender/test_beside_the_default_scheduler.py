"""The manual's steps for the default scheduler, with the files of examples/default-scheduler."""

import re
import subprocess
import sys

import requests
import yaml

from tests.cli import installing
from tests.deploy import installs
from tests.lab.cluster import ROOT
from tests.lab.pods import pod
from tests.node.observing import becomes_ready

EXAMPLE = ROOT / "examples/default-scheduler"


def test_the_scheduler_places_pods_through_it_and_no_other_process_can(lab, tmp_path):
    lab.apply(".")
    lab.apply(EXAMPLE / "rbac.yaml")
    node = lab.add_node()
    becomes_ready(node.start_agent(secure=True))
    installing.agent_pod(node)
    kubeconfig = installs.role_holder(lab, "system:kube-scheduler", "")

    def here(text):
        return text.replace("/etc/kubernetes/scheduler.conf", str(kubeconfig)).replace("/etc/kubernetes", str(tmp_path))

    (steps,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tasks/extend-the-default-scheduler.md").read_text(), re.S)
    subprocess.run(["sh", "-ec", here(steps)], cwd=ROOT, check=True, capture_output=True)
    assert (tmp_path / "nodetopo/extender.key").stat().st_mode & 0o077 == 0
    patch = yaml.safe_load(here((EXAMPLE / "kube-scheduler+strategic.yaml").read_text()))
    extender = lab.spawn("extender", [sys.executable, "-m", "nodetopo", *patch["spec"]["containers"][1]["args"]])
    extender.until(lambda: requests.get("http://127.0.0.1:10260/readyz", timeout=5).ok, "the extender")
    lab.start_scheduler(**yaml.safe_load(here((tmp_path / "nodetopo/config.yaml").read_text())))

    path = lab.path_of(lab.add(pod("placed", {"cpu": 2, "memory": "1Gi"})))
    extender.until(lambda: lab.get(path)["status"]["phase"] == "Running", "the pod to be placed")
    waiting = lab.add(pod("waiting", {}, schedulerName="nobody"))
    binding = {"PodName": "waiting", "PodNamespace": "default", "PodUID": waiting["metadata"]["uid"], "Node": node.name}
    for scheme, status in (("http", 400), ("https", 403)):
        reply = requests.post(f"{scheme}://127.0.0.1:10260/bind", json=binding, verify=False, timeout=10)
        assert reply.status_code == status
    assert "nodeName" not in lab.get(lab.path_of(waiting))["spec"]
    assert "forbidden" not in extender.log

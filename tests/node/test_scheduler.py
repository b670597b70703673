"""The real topology-aware scheduler, with its reserve cache on, runs every job and has none rejected.

Run it on a quiet machine: load widens the gap between a binding and the agent's write (docs/scheduler.md, "Limits").
"""

import time
from collections import Counter

import pytest

from tests.lab import peers
from tests.lab.hardware import Machine, Numa, two_sockets
from tests.lab.pods import container, pod
from tests.node.observing import becomes_ready

JOBS = 24
PLUGIN = "NodeResourceTopologyMatch"
PROFILE = {
    "schedulerName": "default-scheduler",
    "plugins": {point: {"enabled": [{"name": PLUGIN}]} for point in ("filter", "reserve", "score")},
    "pluginConfig": [{"name": PLUGIN, "args": {"cacheResyncPeriodSeconds": 1}}],
}
SITUATIONS = {
    "pods-deleted-when-done": (two_sockets(8), {}, True),
    "finished-pods-stay": (two_sockets(8), {}, False),
    "zones-0-and-8": (Machine((Numa(0, socket=0, cores=8), Numa(8, socket=1, cores=8))), {}, True),
    "memory-manager-none": (two_sockets(8), {"memoryManagerPolicy": "None", "reservedMemory": []}, True),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_all_jobs_run_and_none_is_rejected(lab, situation):
    program = peers.program("kube-scheduler")
    machine, config, delete_when_done = SITUATIONS[situation]
    for node in [lab.add_node(None, machine, **config) for _ in range(2)]:
        node.run(pod(f"agent-{node.name}", {}))  # in the DaemonSet's place: the scheduler never resyncs an empty node
        becomes_ready(node.start_agent())
    retries = ["--pod-max-in-unschedulable-pods-duration=1s"]
    scheduler = lab.start_scheduler(*retries, program=program, profiles=[PROFILE], podMaxBackoffSeconds=1)
    job = container("job", {"cpu": 10, "memory": "1Gi"}, command=["sleep", "2"])
    for number in range(JOBS):
        lab.add(pod(f"job-{number}", containers=[job], restartPolicy="Never"))

    outcomes, deadline = {}, time.monotonic() + 400
    while len(outcomes) < JOBS and time.monotonic() < deadline and scheduler.poll() is None:
        for each in lab.get("/api/v1/namespaces/default/pods")["items"]:
            name, status = each["metadata"]["name"], each["status"]
            if status["phase"] in ("Succeeded", "Failed") and name not in outcomes:
                outcomes[name] = status.get("reason", status["phase"])
                if delete_when_done:
                    lab.delete(f"/api/v1/namespaces/default/pods/{name}")
        time.sleep(0.1)
    assert Counter(outcomes.values()) == {"Succeeded": JOBS}

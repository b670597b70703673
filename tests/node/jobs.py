"""Short jobs that each fill most of a zone, placed by the real topology-aware scheduler with its reserve cache on."""

import time
from collections import Counter

from tests.lab.pods import container, pod
from tests.node.observing import becomes_ready

JOBS = 24
PLUGIN = "NodeResourceTopologyMatch"
PROFILE = {
    "schedulerName": "default-scheduler",
    "plugins": {point: {"enabled": [{"name": PLUGIN}]} for point in ("filter", "reserve", "score")},
    "pluginConfig": [{"name": PLUGIN, "args": {"cacheResyncPeriodSeconds": 1}}],
}


def run_jobs(lab, program, machine, config, *, delete_when_done):
    """How many jobs ended in each way, on two new nodes. `program` is the scheduler."""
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
    return Counter(outcomes.values())

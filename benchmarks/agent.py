"""The agent beside a real kubelet with 100 pods, and in the same run each peer that $PEERS holds."""

import argparse
import itertools
import json
import queue
import random
import statistics
import threading
import time
from collections import Counter

from inotify_simple import INotify, flags

from benchmarks.fleet.meters import peak_mib
from tests.lab import peers
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import Cluster
from tests.lab.hardware import two_sockets
from tests.lab.isolation import isolate
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.lab.workloads import run_workload

PODS = "/api/v1/namespaces/default/pods"
PINNED = {"cpu": 2, "memory": "64Mi"}
# Program, flags, seconds between its looks, and the number of pods to time: a slow peer takes minutes for each.
PUBLISHERS = {
    "nodetopo": (None, [], 0, 30),
    "nodetopo-no-usage": (None, ["--usage-interval=0"], 0, 0),
    "exporter-1s": ("resource-topology-exporter", ["-sleep-interval=1s"], 1, 10),
    "exporter": ("resource-topology-exporter", [], 60, 2),
    "nfd": ("nfd-topology-updater", [], 60, 2),
}
_names = (f"p{number}" for number in itertools.count())


class Events:
    """A watch whose events carry their time of arrival."""

    def __init__(self, lab, path):
        self.queue, self.times = queue.Queue(), []
        version = lab.get(path)["metadata"]["resourceVersion"]
        url = f"{lab.url}{path}?watch=true&timeoutSeconds=7200&resourceVersion={version}"
        threading.Thread(target=self._read, args=(lab.http.get(url, stream=True),), daemon=True).start()

    def _read(self, reply):
        try:
            for line in reply.iter_lines(chunk_size=None):
                self.times.append(time.monotonic())
                self.queue.put((self.times[-1], line))
        except OSError:
            return  # the lab has closed

    def time_of(self, wanted):
        while True:
            at, line = self.queue.get(timeout=300)
            if wanted(json.loads(line)):
                return at

    def forget(self):
        self.queue = queue.Queue()


def free_cpus(topology):
    return sum(int(r["available"]) for zone in topology["zones"] for r in zone["resources"] if r["name"] == "cpu")


def cpu_seconds(pid):
    """From the scheduler's own count: clock ticks are too coarse for a few millicores."""
    return time.clock_gettime((~pid << 3) | 2)


def api_requests(lab, user):
    return sum(verb != "watch" for verb, _ in lab.calls(user))


def idle_cost(lab, publishers, seconds):
    """The API requests of all the publishers, and each one's millicores, over the same seconds."""
    users = {each.user for each in publishers}
    requests = sum(api_requests(lab, user) for user in users)
    before = {each.pid: cpu_seconds(each.pid) for each in publishers}
    time.sleep(seconds)
    millicores = [(cpu_seconds(pid) - start) / seconds * 1000 for pid, start in before.items()]
    return sum(api_requests(lab, user) for user in users) - requests, millicores


def time_of_allocation(node, name):
    """Binds a pod. The time is that of the kubelet's first write to its CPU checkpoint."""
    with INotify() as inotify:
        inotify.add_watch(node.state, flags.MOVED_TO)
        binding = threading.Thread(target=node.bind, args=(pod(name, PINNED),))
        binding.start()
        while not any(event.name == "cpu_manager_state" for event in inotify.read()):
            pass
        allocated = time.monotonic()
    binding.join()
    return allocated


def time_one_pod(lab, node, topologies, pods, *, force):
    name, idle = next(_names), free_cpus(lab.topology(node.name))
    topologies.forget()
    allocated = time_of_allocation(node, name)
    shown = topologies.time_of(lambda event: free_cpus(event["object"]) < idle)
    until(lambda: lab.get(f"{PODS}/{name}")["status"]["phase"] == "Running", "the pod to run")
    time.sleep(random.uniform(1, 2))
    pods.forget()
    lab.delete(f"{PODS}/{name}", force=force)
    ended = pods.time_of(lambda event: event["type"] == "DELETED" or event["object"]["status"]["phase"] != "Running")
    freed = topologies.time_of(lambda event: free_cpus(event["object"]) == idle)
    until(lambda: not lab.find(f"{PODS}/{name}"), "the pod to go")
    # The kubelet would otherwise drop the entry in the midst of the next pod's measurement.
    uids = {each["metadata"]["uid"] for each in node.pods()}
    until(lambda: uids >= json.loads((node.state / "cpu_manager_state").read_text())["entries"].keys(), "tidying")
    return shown - allocated, max(freed - ended, 0)


def describe(seconds):
    return f"median {statistics.median(seconds) * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms ({len(seconds)} pods)"


def measure(lab, node, name, events, arguments):
    program, extra, period, samples = PUBLISHERS[name]
    lab.delete(f"{TOPOLOGIES}/{node.name}")
    if program:
        publisher = peers.start_publisher(program, node, *extra)
    else:
        publisher = run_workload(node, lab.get("/apis/apps/v1/namespaces/nodetopo/daemonsets/nodetopo-agent"), *extra)
    publisher.until(lambda: lab.topology(node.name), "an object", 120)
    time.sleep(5)

    print(name)
    requests, (millicores,) = idle_cost(lab, [publisher], arguments.idle)
    print(f"  API requests in {arguments.idle} idle seconds: {requests}")
    print(f"  idle CPU: {millicores:.2f} millicores")
    timings, costs, spent = [], [], []
    for number in range(min(samples, arguments.samples)):
        time.sleep(0.5 + random.uniform(0, period))
        before, cpu = api_requests(lab, publisher.user), cpu_seconds(publisher.pid)
        timings.append(time_one_pod(lab, node, *events, force=number % 2))
        time.sleep(0.5)
        spent.append(cpu_seconds(publisher.pid) - cpu)
        costs.append(api_requests(lab, publisher.user) - before)
    if timings:
        print(f"  allocation to visible object: {describe([shown for shown, _ in timings])}")
        print(f"  pod ended to shown free: {describe([freed for _, freed in timings[::2]])}")
        print(f"  pod force-deleted to shown free: {describe([freed for _, freed in timings[1::2]])}")
        print(f"  API requests for a pod's start and end: median {statistics.median(costs):g}, most {max(costs)}")
        print(f"  CPU for a pod's start and end: {describe(spent)}")
    if not program:
        for _ in range(10):
            publisher.get("/metrics").raise_for_status()
    print(f"  peak resident memory: {peak_mib(publisher.pid):.1f} MiB")
    if name == "nodetopo":
        burst(lab, node, events[0])
    publisher.stop()


def fill(node, count, limits):
    names = {node.bind(pod(next(_names), limits))["metadata"]["name"] for _ in range(count)}
    until(lambda: all(each["status"]["phase"] == "Running" for each in node.pods()), "the pods", 300, every=1)
    return names


def burst(lab, node, topologies):
    started = time.monotonic()
    names = fill(node, 100, {"cpu": 1, "memory": "64Mi"})
    writes = Counter(int(at - started) for at in topologies.times if at > started)
    took = time.monotonic() - started
    print(
        f"  100 more pods at once: {writes.total()} writes in {took:.0f} s, at most {max(writes.values())} in a second"
    )
    for name in names:
        lab.delete(f"{PODS}/{name}")
    until(lambda: names.isdisjoint(each["metadata"]["name"] for each in node.pods()), "the pods to go", 300, every=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publishers", nargs="+", choices=PUBLISHERS, default=list(PUBLISHERS))
    parser.add_argument("--samples", type=int, default=30, help="the most pods to time for each (at least 2)")
    parser.add_argument("--idle", type=int, default=65, help="seconds")
    parser.add_argument("--node-reports", default="1s", help="between the kubelet's reports; its own default is 5m")
    arguments = parser.parse_args()
    isolate()
    random.seed(1)
    with Cluster() as lab:
        lab.install_crd()
        lab.apply("daemonset.yaml")
        periods = {"cpuManagerReconcilePeriod": "2s", "nodeStatusReportFrequency": arguments.node_reports}
        node = lab.add_node("n0", two_sockets(64), **periods)
        fill(node, 50, PINNED)
        fill(node, 50, {})
        events = Events(lab, TOPOLOGIES), Events(lab, PODS)
        for name in arguments.publishers:
            program = PUBLISHERS[name][0]
            if program and not peers.find(program):
                print(f"{name}: skipped, needs $PEERS/{program}")
            else:
                measure(lab, node, name, events, arguments)


if __name__ == "__main__":
    main()

"""How often scheduler-plugins overbooks a zone: 24 jobs on two nodes, finished pods kept, the lab's files on disk.

It needs $PEERS/kube-scheduler. A run takes about a minute on a quiet machine.
"""

import argparse
import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.agent import PODS, Events
from nodetopo.model.topology.fingerprint import fingerprint
from tests.lab import isolation, peers
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import Cluster
from tests.lab.hardware import two_sockets
from tests.node.jobs import JOBS, run_jobs
from tests.node.observing import attributes


def gaps(pods, topologies):
    """Seconds from each binding's event until the node's object no longer has the fingerprint that lacks the pod."""
    lines = sorted([*pods.queue.queue, *topologies.queue.queue])
    phases, signed, waiting, found = {}, {}, {}, []
    for at, line in lines:
        item = json.loads(line)["object"]
        name = item["metadata"]["name"]
        if item["kind"] != "Pod":
            signed[name] = attributes(item)["nodeTopologyPodsFingerprint"]
        elif node := item["spec"].get("nodeName"):
            if name not in phases.setdefault(node, {}) and name.startswith("job"):
                waiting[name] = node, at
            phases[node][name] = item["status"]["phase"]
        for job, (node, bound_at) in list(waiting.items()):
            counted = [("default", each) for each, phase in phases[node].items() if phase != "Pending"]
            if signed[node] != fingerprint(counted) or ("default", job) in counted:
                found.append(at - bound_at)
                del waiting[job]
    return found


def one_run(program):
    with Cluster() as lab:
        lab.install_crd()
        events = Events(lab, PODS), Events(lab, TOPOLOGIES)
        outcomes = run_jobs(lab, program, two_sockets(8), {}, delete_when_done=False)
        found = gaps(*events)
    print(f"  {dict(outcomes)}; longest gap {max(found) * 1000:.0f} ms", flush=True)
    return outcomes, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=1, help="clusters side by side")
    parser.add_argument("--directory", default="/var/tmp", help="for etcd's and the kubelets' files")
    arguments = parser.parse_args()
    program = peers.find("kube-scheduler") or sys.exit("needs $PEERS/kube-scheduler")
    isolation.isolate()
    with tempfile.TemporaryDirectory(dir=arguments.directory) as scratch, ThreadPoolExecutor(arguments.at_once) as pool:
        isolation.SCRATCH = Path(scratch)
        runs = list(pool.map(one_run, [program] * arguments.runs))
    clean = sum(outcomes == {"Succeeded": JOBS} for outcomes, _ in runs)
    every = sorted(gap * 1000 for _, found in runs for gap in found)
    print(f"{clean} of {len(runs)} runs had all {JOBS} jobs succeed, with {arguments.at_once} at once")
    print(f"from a binding to its signing: median {statistics.median(every):.0f} ms, most {every[-1]:.0f} ms")


if __name__ == "__main__":
    main()

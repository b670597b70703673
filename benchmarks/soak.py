"""Pod churn on the lab while kubelets, the API server, agents and the aggregator are killed at random.

After each round the zones must equal the kubelet's, and the totals a recount. Whatever is killed starts afresh, so one
agent and one aggregator are spared, to show whether memory stays flat.
"""

import argparse
import contextlib
import itertools
import os
import random
import sys
import time
from collections import Counter
from pathlib import Path

import requests

from benchmarks.fleet.meters import heap_mib
from tests.aggregator import process
from tests.lab.cluster import Cluster
from tests.lab.hardware import two_sockets
from tests.lab.isolation import isolate
from tests.lab.pods import container, pod
from tests.lab.scenarios import GPU
from tests.node.observing import differences

PODS = "/api/v1/namespaces/default/pods"
BUSY = ["the kubelets are still busy"]
MIB = 1 << 20
POLICIES = ("single-numa-node", "restricted", "best-effort")


class Soak:
    def __init__(self, lab, rng):
        self.lab, self.rng = lab, rng
        self.counts = Counter()
        self.asked = {}  # by pod name: what it requests, worked out here and not by the product
        self.names = (f"p{number}" for number in itertools.count())
        self.nodes = [lab.add_node(None, two_sockets(8), topologyManagerPolicy=policy) for policy in POLICIES]
        for node in self.nodes:
            node.add_devices(GPU, {"g0": [0], "g1": [0], "g2": [1], "g3": [1]})
        self.agents = [node.start_agent() for node in self.nodes]
        self.aggregators = [self.start_aggregator() for _ in range(2)]

    def start_aggregator(self):
        return process.start(self.lab, "--agent-url=http://{address}:8081", "--usage-interval=5s", wait=False)

    def add_pod(self):
        rng, name = self.rng, next(self.names)
        cpu, memory, gpus = rng.choice([1, 2, 4, 9]), rng.choice([256, 1024, 4096]), rng.choice([0, 0, 1])
        warm_up = rng.choice([0, 0, 6])
        limits = {"cpu": cpu, "memory": f"{memory}Mi"} | ({GPU: gpus} if gpus else {})
        app = container("app", limits, command=["sleep", str(rng.choice([1, 3, 600]))])
        init = [container("warm", {"cpu": warm_up, "memory": "256Mi"}, command=["exit", "0"])] if warm_up else []
        self.asked[name] = Counter({"cpu": max(cpu, warm_up), "memory": memory * MIB, GPU: gpus})
        rng.choice(self.nodes).bind(pod(name, containers=[app], initContainers=init, restartPolicy="Never"))
        self.counts["pods"] += 1

    def churn(self, steps):
        for _ in range(steps):
            with contextlib.suppress(requests.RequestException):
                names = [each["metadata"]["name"] for each in self.lab.get(PODS)["items"]]
                if len(names) > self.rng.randrange(10, 30):
                    self.lab.delete(f"{PODS}/{self.rng.choice(names)}", force=self.rng.random() < 0.3)
                else:
                    self.add_pod()
            time.sleep(0.1)

    def play_round(self):
        self.churn(15)
        victim = self.rng.choice(["kubelet", "API server", "agent", "aggregator"])
        self.counts[f"kills of the {victim}"] += 1
        index = self.rng.randrange(victim == "agent", len(self.nodes))
        running = {"kubelet": self.nodes[index], "agent": self.agents[index], "aggregator": self.aggregators[1]}
        running.get(victim, self.lab.apiserver).stop()
        self.churn(15)
        if victim == "kubelet":
            self.nodes[index].start()
        elif victim == "agent":
            self.agents[index] = self.nodes[index].start_agent()
        elif victim == "aggregator":
            self.aggregators[1] = self.start_aggregator()
        else:
            self.lab.start_apiserver()
        self.churn(15)

    def faults(self):
        pods = self.lab.get(PODS)["items"]
        if any(each["status"]["phase"] == "Pending" or "deletionTimestamp" in each["metadata"] for each in pods):
            return BUSY
        live = [each["metadata"]["name"] for each in pods if each["status"]["phase"] == "Running"]
        recount = sum((self.asked[name] for name in live), Counter())
        found = [f"{node.name}: {fault}" for node in self.nodes for fault in differences(node)]
        found += [f"an agent says {reply.text}" for agent in self.agents if not (reply := agent.get("/readyz")).ok]
        for aggregator in self.aggregators:
            cluster = process.get(aggregator, "cluster")
            requested = Counter(cluster["requested"])
            requested.pop("pods", None)
            if (requested, cluster["pods"]["bound"]) != (recount, len(live)):
                found.append(f"the aggregator has {requested} in {cluster['pods']}, not {recount} in {len(live)}")
        return found

    def settle(self, most_seconds=120):
        """Seconds from the moment that the kubelets have dealt with every pod until all is exact."""
        started = quiet = time.monotonic()
        last = []
        while True:
            try:
                found = self.faults()
            except requests.RequestException as error:
                found = [str(error)]
            if not found:
                if (waited := time.monotonic() - quiet) > 15:
                    print(f"  for {waited:.0f} s: {last}")
                return waited
            last, quiet = found, time.monotonic() if found is BUSY else quiet
            if time.monotonic() - started > most_seconds:
                sys.exit(f"still wrong after {most_seconds} s: {found}")
            time.sleep(0.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache-size", type=int, help="the most entries in each of the programs' caches")
    arguments = parser.parse_args()
    isolate()
    if arguments.cache_size:
        paths = [str(Path(__file__).with_name("small_caches")), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ.update(PYTHONPATH=os.pathsep.join(paths), SOAK_CACHE_SIZE=str(arguments.cache_size))
    with Cluster() as lab:
        lab.install_crd()
        soak, started, waits, printed = Soak(lab, random.Random(arguments.seed)), time.monotonic(), [], 0
        while (minutes := (time.monotonic() - started) / 60) < arguments.minutes:
            soak.play_round()
            waits.append(soak.settle())
            if minutes >= printed:
                printed += arguments.minutes / 10
                agent, aggregator = (heap_mib(each[0].pid) for each in (soak.agents, soak.aggregators))
                print(f"minute {minutes:4.1f}, heap MiB: agent {agent:.1f}, aggregator {aggregator:.1f}", flush=True)
        print(f"{len(waits)} rounds, all exact; {dict(soak.counts)}")
        print(f"from quiet kubelets to exact: median {sorted(waits)[len(waits) // 2]:.1f} s, most {max(waits):.1f} s")
        ours = [child for child in lab.children if child.name.startswith(("agent", "aggregator"))]
        if crashed := [child.tail() for child in ours if "Traceback" in child.log]:
            sys.exit(crashed[0])


if __name__ == "__main__":
    main()

"""Pods started each second on simulated nodes: by the stock scheduler, its peers, and with the extender.

The pods exist before the scheduler starts, and each run has a cluster of its own.
"""

import argparse
import logging
import sys
import time
from collections.abc import Iterator

import requests
import yaml

from benchmarks.extender import schedulers, simulated
from benchmarks.fleet.meters import cpu_seconds
from nodetopo.kube.login.loading import connect
from nodetopo.model.objects.pod_groups import KUEUE_COUNT, KUEUE_LABEL
from tests.deploy import installs
from tests.extender.scenarios import extender_config
from tests.lab import dra, isolation
from tests.lab.cluster import ROOT, Cluster
from tests.lab.processes import Server, free_port
from tests.model.placement import objects
from tests.simulate.running import start_nodes

_SIZES = (2, 4, 8, 12)
_WORKLOADS = 40
_GROUP = 4
_IDLE = "idle-extender"


def manifests(args: argparse.Namespace) -> Iterator[dict]:
    """With `--mixed`, a tenth of the pods each have a volume, belong to a group, or claim a GPU."""
    for index in range(args.pods):
        name, cpus, block = f"p{index}", _SIZES[index % len(_SIZES)], index // _GROUP
        limits = {"cpu": cpus, "memory": f"{1024 * cpus + index % args.shapes // len(_SIZES)}Mi"}
        pod = simulated.tolerant(name, limits)
        container = pod["spec"]["containers"][0]
        container["name"] = f"app-{index % _WORKLOADS}"
        if args.unpinned:
            container["resources"] = {"requests": container["resources"]["limits"]}
        if args.mixed and block % 10 == 1:
            pod["spec"]["volumes"] = objects.uses(name)
            yield from objects.bound_pair(name)
        elif args.mixed and block % 10 == 2:
            pod["metadata"] |= {"labels": {KUEUE_LABEL: f"group-{block}"}, "annotations": {KUEUE_COUNT: str(_GROUP)}}
        elif args.mixed and block % 10 == 3:
            pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
            container["resources"]["claims"] = [{"name": "gpu"}]
            yield dra.claim(name, dra.request(1))
        yield pod


def start_idle_extender(lab: Cluster) -> Server:
    port, http = free_port(), requests.Session()
    command = [sys.executable, ROOT / "benchmarks/extender/idle.py", lab.kubeconfig, port]
    extender = lab.adopt(Server(_IDLE, command, lab.dir, f"http://127.0.0.1:{port}", http))
    extender.until(lambda: extender.get("/readyz").ok, "the extender")
    return extender


def settings(lab: Cluster) -> dict:
    """The chart's, for every scheduler."""
    rendered = installs.render(scheduler={"enabled": True})["ConfigMap/nodetopo-scheduler"]
    config = yaml.safe_load(rendered["data"]["config.yaml"])
    connection = config["clientConnection"] | {"kubeconfig": str(lab.kubeconfig)}
    return {key: config[key] for key in ("percentageOfNodesToScore", "podMaxBackoffSeconds")} | {
        "clientConnection": connection
    }


def measure(name: str, args: argparse.Namespace) -> float:
    """Pods each second, from the first binding to the last pod's start or rejection."""
    made, nodes = list(manifests(args)), simulated.group("n", args.nodes)
    if args.mixed:
        nodes["zones"][0]["dra"] = {dra.DRIVER: 2}
    with Cluster() as lab:
        lab.install_crd()
        api = connect(str(lab.kubeconfig))
        simulator, agents = start_nodes(lab, [nodes])
        simulated.add_daemons(lab, api)
        for each in (dra.device_class(), *(each for each in made if each["kind"] != "Pod")):
            lab.add(each)
        simulated.create(api, [each for each in made if each["kind"] == "Pod"])
        bindings, programs = simulated.Bindings(api, "p"), {"API server": lab.apiserver, "simulator": simulator}
        config = settings(lab)
        if name in ("extender", _IDLE):
            programs["extender"] = (
                start_idle_extender(lab) if name == _IDLE else simulated.start_warm_extender(lab, agents)
            )
            config |= extender_config(programs["extender"])
        time.sleep(3)  # for the simulator's writes to settle
        before = {each: cpu_seconds(program.pid) for each, program in programs.items()}
        start = schedulers.start_scheduler_plugins if name == "scheduler-plugins" else Cluster.start_scheduler
        programs["scheduler"] = scheduler = start(lab, **config)
        scheduler.until(lambda: len(bindings.times) == args.pods, "the bindings", simulated.TIMEOUT)
        scheduler.until(lambda: not bindings.count("Pending"), "the kubelets", simulated.TIMEOUT)
        rate = args.pods / (time.monotonic() - min(bindings.times.values()))
        spent = {each: cpu_seconds(program.pid) - before.get(each, 0) for each, program in programs.items()}
        costs = ", ".join(f"{each} {1000 * seconds / args.pods:.1f}" for each, seconds in spent.items())
        print(f"{name}: {rate:.1f} pods/s, {bindings.count('Failed')} rejected. CPU ms a pod: {costs}", flush=True)
        bindings.watch.stop()
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--pods", type=int, default=1000)
    parser.add_argument("--shapes", type=int, default=len(_SIZES), help="different requests among the pods")
    parser.add_argument("--mixed", action="store_true", help="with volumes, pod groups and DRA claims")
    parser.add_argument("--unpinned", action="store_true", help="pods that pin nothing")
    parser.add_argument("--schedulers", nargs="+", default=[_IDLE, *schedulers.available()])
    args = parser.parse_args()
    isolation.isolate()
    logging.disable()  # the watch would complain of the API server's end
    rates = {name: measure(name, args) for name in args.schedulers}
    for name in rates.keys() - {"extender"} if "extender" in rates else ():
        print(f"{rates['extender'] / rates[name]:.2f} times the rate of {name}")


if __name__ == "__main__":
    main()

"""The idle cost that DRA adds to the agent: two real kubelets with equal pods, one with eight devices, side by side."""

import argparse
import time

from benchmarks.agent import PINNED, fill, idle_cost
from benchmarks.fleet.meters import peak_mib
from tests.lab import dra
from tests.lab.cluster import Cluster
from tests.lab.hardware import two_sockets
from tests.lab.isolation import isolate
from tests.lab.waiting import until
from tests.lab.workloads import run_workload

DEVICES, CLAIMED, PODS = 8, 4, 50


def hold_devices(lab, node):
    dra.add_driver(node, [dra.device(f"g{number}", {dra.STANDARD_ZONE: number % 2}) for number in range(DEVICES)])
    scheduler = lab.start_scheduler()
    for name in (f"gpu-{number}" for number in range(CLAIMED)):
        lab.add(dra.claim(name, dra.request(1)))
        lab.add(dra.pod_with_claims(name, PINNED, name))
    until(lambda: [each["status"]["phase"] for each in node.pods()] == ["Running"] * CLAIMED, "the claims' pods")
    scheduler.stop()


def devices_shown(agent):
    containers = agent.get("/api/v1/node").json().get("containers", ())
    return sum(len(each.get("draZones", ())) for each in containers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=int, default=65, help="seconds")
    idle = parser.parse_args().idle
    isolate()
    with Cluster() as lab:
        lab.install_crd()
        lab.apply("daemonset.yaml")
        nodes = [lab.add_node(name, two_sockets(64)) for name in ("without-dra", "with-dra")]
        hold_devices(lab, nodes[1])
        for node in nodes:
            fill(node, PODS - len(node.pods()), PINNED)
        daemonset = lab.get("/apis/apps/v1/namespaces/nodetopo/daemonsets/nodetopo-agent")
        agents = [run_workload(node, daemonset) for node in nodes]
        until(lambda: all(lab.topology(node.name) for node in nodes), "both objects")
        agents[1].until(lambda: devices_shown(agents[1]) == CLAIMED, "the devices' zones")
        time.sleep(5)

        requests, millicores = idle_cost(lab, agents, idle)
        for node, agent, used in zip(nodes, agents, millicores, strict=True):
            print(f"{node.name}: {used:.2f} millicores, peak {peak_mib(agent.pid):.1f} MiB")
        print(f"API requests of both in {idle} idle seconds: {requests}")


if __name__ == "__main__":
    main()

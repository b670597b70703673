"""What TLS and tokens cost: in the readers of 5,000 agents, and in one real agent. Each runs beside a plain twin."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

from benchmarks.aggregator_scale import replayed, running, session, show, timed
from benchmarks.fleet.meters import cpu_seconds, peak_mib
from benchmarks.fleet.replay import AGENT_PORTS
from tests.lab.cluster import Cluster
from tests.lab.isolation import isolate
from tests.lab.pods import pod
from tests.lab.waiting import until
from tests.lab.workloads import run_workload
from tests.node.observing import becomes_ready


def readers(command: str, nodes: int, seconds: float) -> None:
    with replayed(nodes, "tls") as replay, tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        (token := Path(directory, "token")).write_text("t" * 1000)

        def read(scheme: str) -> list[int]:
            """How many agents have been read, and how often in all."""
            return session().post(f"{replay}/status").json().get(scheme, [0, 0])

        print(f"The {command}, reading {nodes:,} agents every 30 s")
        runs = {}
        for scheme, port in AGENT_PORTS.items():
            flags = f"--agent-url={scheme}://{{address}}:{port}/agents/{{name}}", f"--agent-token-file={token}"
            runs[scheme] = run = stack.enter_context(running(replay, nodes, *flags, command=command))
            run.aggregator.until(lambda run=run: run.aggregator.get("/readyz").ok, "the sync", 300)
            took = timed(lambda scheme=scheme: until(lambda: read(scheme)[0] == nodes, "all agents", 300, 0.2))
            show(f"  {scheme}: every agent read, after the sync", took, "s")
        time.sleep(5)
        before = {scheme: (cpu_seconds(run.pid), read(scheme)[1]) for scheme, run in runs.items()}
        time.sleep(seconds)
        cost = {}
        for scheme, run in runs.items():
            cpu, reads = cpu_seconds(run.pid) - before[scheme][0], read(scheme)[1] - before[scheme][1]
            cost[scheme] = cpu / reads
            show(f"  {scheme}: CPU, for {reads:,} reads", 1000 * cpu / seconds, "millicores")
            show(f"  {scheme}: peak memory", peak_mib(run.pid), "MiB")
        show("  more CPU for a read over TLS", 100 * (cost["https"] / cost["http"] - 1), "%", "25")


def agent() -> None:
    with Cluster() as lab:
        lab.install_crd()
        lab.apply("daemonset.yaml")
        daemon_set, peaks = lab.get("/apis/apps/v1/namespaces/nodetopo/daemonsets/nodetopo-agent"), []
        for auth in ("none", "kubernetes"):
            node = lab.add_node()
            for number in range(7):
                node.run(pod(f"{auth}-{number}", {"cpu": 1, "memory": "64Mi"}))
            server = becomes_ready(run_workload(node, daemon_set, f"--auth={auth}"))
            clients = [session() for _ in range(5)]  # two aggregators, two extenders and Prometheus
            for client in clients * 50:
                for path in ("/api/v1/node", "/metrics"):
                    client.get(server.url + path, headers=server.http.headers, verify=False).raise_for_status()
            peaks.append(peak_mib(server.pid))
            show(f"The agent with --auth={auth} and five readers: peak memory", peaks[-1], "MiB")
        show("  more with TLS", peaks[1] - peaks[0], "MiB", "3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    isolate()
    agent()
    for command in ("aggregator", "extender"):
        readers(command, args.nodes, args.seconds)


if __name__ == "__main__":
    main()

"""The memory that DRA adds to the aggregator: the same replayed cluster, without and with eight devices a node."""

import argparse

from benchmarks.aggregator_scale import replayed, running, show
from benchmarks.fleet.meters import peak_mib
from tests.lab.waiting import until


def peak(nodes: int, *options: str) -> float:
    """MiB, once every agent is read and each node's devices have been joined and shown."""
    with replayed(nodes, *options) as replay, running(replay, nodes, f"--agent-url={replay}/agents/{{name}}") as run:
        run.sync()
        until(lambda: run.cluster()["usage"]["nodes"] == nodes, "all agents", 300, 0.5)
        assert (b'driver="' in run.get("/metrics").content) == bool(options)
        run.fit()
        return peak_mib(run.pid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    nodes = parser.parse_args().nodes
    without, with_devices = peak(nodes), peak(nodes, "dra")
    show("peak memory without DRA", without, "MiB")
    show(f"added by {8 * nodes:,} devices, half of them claimed", with_devices - without, "MiB", "60 on 5,000 nodes")


if __name__ == "__main__":
    main()

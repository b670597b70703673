"""The extender's filter and its memory, on a large cluster that is replayed over HTTP."""

import argparse
import http.client
import json
import statistics
import time

from benchmarks.aggregator_scale import replayed, running, show
from benchmarks.extender.simulated import await_reports, offer
from benchmarks.fleet import objects
from benchmarks.fleet.meters import cpu_seconds, peak_mib

_CALLS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help=f"of {objects.PODS_PER_NODE} pods each")
    args = parser.parse_args()
    names = [objects.node_name(index) for index in range(args.nodes)]
    with (
        replayed(args.nodes) as replay,
        running(replay, args.nodes, f"--agent-url={replay}/agents/{{name}}", command="extender") as run,
    ):
        extender = run.aggregator
        extender.until(lambda: extender.get("/readyz").ok, "the first sync", 900)
        await_reports(extender, names)
        connection = http.client.HTTPConnection(extender.url.removeprefix("http://"))

        def milliseconds(verb: str, body: bytes) -> float:
            began = time.perf_counter()
            connection.request("POST", f"/{verb}", body)
            reply = connection.getresponse()
            assert reply.read() and reply.status == 200
            return 1000 * (time.perf_counter() - began)

        print(f"{args.nodes * objects.PODS_PER_NODE:,} pods on {args.nodes:,} nodes")
        for verb, cpus, what in (("filter", 4, "fits"), ("filter", 34, "fits no zone"), ("prioritize", 4, "fits")):
            body = json.dumps(offer(names, cpus)).encode()
            show(f"{verb}, a pod that {what}: the first of its size", milliseconds(verb, body), "ms")
            before = cpu_seconds(extender.pid)
            times = [milliseconds(verb, body) for _ in range(_CALLS)]
            show("  warm, the median", statistics.median(times), "ms", "10" * (verb == "filter"))
            show("  the process's CPU for each call", 1000 * (cpu_seconds(extender.pid) - before) / _CALLS, "ms")
        for cpus in range(2, 32):
            for verb in ("filter", "prioritize"):
                milliseconds(verb, json.dumps(offer(names, cpus)).encode())
        show("peak memory, after pods of 30 more sizes", peak_mib(extender.pid), "MiB", "350")


if __name__ == "__main__":
    main()

"""The web page on a large synthetic answer: CPU time of the browser's main thread, up to the next painted frame."""

import argparse
import statistics
from collections.abc import Callable
from random import Random

import msgspec
from playwright.sync_api import Page

from nodetopo.aggregator.process import Aggregator
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.api import documents
from nodetopo.serving.options import ServerOptions
from tests.aggregator.web import chromium
from tests.cluster.objects import GI, Objects, node
from tests.lab.waiting import until

REPEATS = 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def name_of(index: int) -> str:
    return f"worker-{index:05}.rack-{index // 50:03}.example.com"


def synthetic_node(index: int, random: Random) -> documents.NodeDocument:
    memory_left = random.random()

    def amounts(cpus: float, share: float = 1) -> dict[str, float]:
        return {"cpu": cpus, "memory": int(cpus * share * 8 * GI)}

    free = [random.randrange(33) for _ in range(4 if index // 50 % 4 == 0 else 2)]
    zones = [
        documents.ZoneDocument(
            f"node-{zone}", amounts(32), amounts(32), amounts(cpus, memory_left), amounts(32 - cpus), 1.5
        )
        for zone, cpus in enumerate(free)
    ]
    held = amounts(32 * len(free) - sum(free))
    return documents.NodeDocument(
        name=name_of(index),
        ready=True,
        cordoned=False,
        pods=30,
        allocatable=amounts(32 * len(free)),
        requested=held,
        limits=held,
        estimated=held,
        free=amounts(sum(free)),
        used=held,
        topology="stale" if random.random() < 0.005 else "current",
        zones=zones,
        largest_block=amounts(max(free)),
        stranded=amounts(sum(free) - max(free)),
        agent=documents.AgentDocument(True, 1),
    )


def synthetic_answer(nodes: int, seed: int) -> bytes:
    random = Random(seed)
    return msgspec.json.encode(documents.Items([synthetic_node(index, random) for index in range(nodes)]))


def measure(page: Page, url: str, nodes: int) -> None:
    documents = [synthetic_answer(nodes, seed) for seed in range(2)]
    page.route("**/api/v1/nodes", lambda route: route.fulfill(body=documents[0], content_type="application/json"))
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def metric(name: str) -> float:
        return next(
            each["value"] for each in devtools.send("Performance.getMetrics")["metrics"] if each["name"] == name
        )

    def report(what: str, action: Callable[[int], object], repeats: int = REPEATS) -> None:
        costs = []
        for turn in range(repeats):
            before = metric("TaskDuration")
            action(turn)
            page.evaluate(PAINTED)
            costs.append(metric("TaskDuration") - before)
        print(f"{what:34} {statistics.median(costs) * 1000:6.0f} ms")

    def shows(count: int) -> None:
        page.wait_for_function("(count) => document.getElementById('map').childElementCount === count", arg=count)

    def load(_: int) -> None:
        page.goto(url)
        shows(nodes)

    def refresh(_: int) -> None:
        page.evaluate("import('./map/map.js').then((map) => map.nodes.load())")

    def refresh_changed(turn: int) -> None:
        documents.reverse()
        refresh(turn)

    def filter_and_clear(_: int) -> None:
        for text, count in [("rack-000", min(nodes, 50)), ("", nodes)]:
            page.fill("#filter", text)
            shows(count)

    print(f"{nodes:,} nodes, {len(documents[0]) / 1e6:.1f} MB of JSON; the median of {REPEATS}, but for the first load")
    report("first load", load, repeats=1)
    page.click("#pause")
    report("refresh, nothing changed", refresh)
    report("refresh, every node changed", refresh_changed)
    report("another resource", lambda turn: page.select_option("#resource", ["memory", "cpu"][turn % 2]))
    report("another order", lambda turn: page.select_option("#order", ["most", "name"][turn % 2]))
    report("filter to 50 nodes, and clear it", filter_and_clear)
    page.focus("#map")
    report("arrow key", lambda _: page.keyboard.press("ArrowDown"))
    devtools.send("HeapProfiler.collectGarbage")
    print(f"{metric('Nodes'):,.0f} DOM nodes, {metric('JSHeapUsedSize') / 2**20:.0f} MiB of script heap")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    nodes = parser.parse_args().nodes
    api = Objects(*(node(name_of(index)) for index in range(nodes)))
    aggregator = Aggregator(api, AggregatorSettings(usage_source="none"), ServerOptions(port=0))
    aggregator.start()
    try:
        until(lambda: not aggregator.routes.unready(), "the first sync")
        with chromium.launch() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 1100})
            measure(page, f"http://127.0.0.1:{aggregator.port}/", nodes)
    finally:
        aggregator.stop()


if __name__ == "__main__":
    main()

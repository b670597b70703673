"""The map and the chosen node's panel, on a real aggregator and agents that the test controls."""

import re

import msgspec
import pytest
from playwright.sync_api import expect

from nodetopo.model.topology.inventory import Device, Holding, Inventory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from tests.aggregator.dra_cluster import dra_cluster
from tests.aggregator.web.visiting import names, refresh_until, tile, visit
from tests.cluster.agents import HARDWARE, Agents
from tests.cluster.objects import Objects, node, pod, topology
from tests.model.dra.building import DRIVER

GPU, SLICE = "example.com/gpu", "example.com/slice"
DEVICES = (
    Device(GPU, "GPU-aaaa", (0,)),
    Device(GPU, "GPU-bbbb", (0,)),
    Device(SLICE, "made-up-0", (1,), count=564),
    Device(SLICE, "made-up-1", (1,), count=24000),
)


@pytest.fixture
def agents():
    with Agents() as started:
        yield started


def report(**held):
    """Of the node "a", where each named pod holds what is given."""
    holdings = tuple(Holding("default", name, name, "c0", **what) for name, what in held.items())
    policies = Policies("single-numa-node", cpu_manager_policy="static")
    inventory = Inventory(HARDWARE, policies, tuple(range(16)), devices=DEVICES, holdings=holdings)
    return msgspec.json.encode(build_report(build_snapshot("a", inventory, [], None, Options()), 0))


def totals(page, resource="cpu"):
    """Allocatable, requested, used, free, largest block and stranded."""
    return page.locator(f'#node tr[data-key="{resource}"] td')


def test_no_figure_offers_more_than_the_node_can_give(page, serve):
    nodes = {"busy": {}, "cordoned": {"cordoned": True}, "down": {"ready": False}, "idle": {}, "unpublished": {}}
    api = Objects(*(node(name, **state) for name, state in nodes.items()), pod("shared", "busy", {"cpu": "12010m"}))
    for name in ("busy", "cordoned", "down", "idle"):
        api.add(topology(name, {"cpu": 8}, {"cpu": 6}))
    visit(page, serve(api))
    for name, zones, figures, told in [
        ("busy", ["3.99", "3.99"], ["16", "12", "unknown", "3.99", "3.99", "0"], "3.99 of 8 free"),
        ("cordoned", ["0", "0"], ["16", "0", "unknown", "0", "0", "0"], "cordoned, so nothing on it is free"),
        ("down", ["0", "0"], ["16", "0", "unknown", "0", "0", "0"], "not Ready, so nothing on it is free"),
        ("idle", ["8", "6"], ["16", "0", "unknown", "16", "8", "6"], "8 of 8 free"),
        ("unpublished", ["16"], ["16", "0", "unknown", "16", "unknown", "unknown"], "No agent publishes for this"),
    ]:
        expect(tile(page, name).locator("b")).to_have_text(zones)
        tile(page, name).click()
        expect(page.locator("#node")).to_contain_text(told)
        expect(totals(page)).to_have_text(figures)
    expect(tile(page, "busy")).to_contain_text("3.99 free in all")

    for order, first, figures in [
        ("Most stranded", "idle", ["6 stranded", "0 stranded", "0 stranded", "0 stranded"]),
        ("Most first", "unpublished", ["16 free", "14 free", "3.99 free", "0 free", "0 free"]),
        ("Least first", "cordoned", ["0 free", "0 free", "3.99 free", "14 free", "16 free"]),
    ]:
        page.get_by_label("Order").select_option(label=order)
        expect(page.locator("#map .figure")).to_have_text(figures)
        expect(names(page).first).to_have_text(first)


def test_a_dead_agent_and_its_stale_object_are_explained(page, serve):
    with Agents() as gone:
        address = gone.template
    api = Objects(node("a"), topology("a", {"cpu": 8}, pods=[]), pod("new", "a"))
    served = serve(api, agent_url=address, topology_grace=0)
    served.until("nodes/a", lambda found: len(found.get("advice", ())) == 2)
    visit(page, served)
    expect(tile(page, "a")).to_contain_text("agent down")
    expect(page.locator("#node .advice")).to_have_text(
        [
            re.compile(
                r"extender places no pinned pod there.*does not answer the aggregator.*refused.*log of the node's pod"
            ),
            re.compile(r"pods wait beside free hardware.*scan again"),
        ]
    )
    expect(page.locator("#node .advice code").first).to_contain_text("kubectl get pods")


def test_containers_keep_their_letters_and_devices_are_counted_and_named(page, serve, agents):
    first, second = {"cpus": (0,)}, {"cpus": (1,), "devices": {GPU: ("GPU-bbbb",)}}
    agents.replies["a"] = report(b=first, c=second, d={"devices": {SLICE: ("made-up-0",)}})
    zones = topology("a", {"cpu": 8, GPU: 2}, {"cpu": 8, SLICE: 24564})
    api = Objects(node("a", allocatable={GPU: 2, SLICE: 24564}), zones, *(pod(name, "a") for name in "abcd"))
    served = serve(api, agent_url=agents.template)
    served.until("nodes/a", lambda found: "containers" in found)
    visit(page, served)
    holders = page.locator("#node .holder")
    expect(holders).to_have_text(["Adefault/b c0", "Bdefault/c c0", "Cdefault/d c0"])
    expect(page.locator("#node .holders")).to_contain_text(f"564 {SLICE}")

    for summary in page.get_by_text("Ids and holders").all():
        summary.press("Enter")
    expect(page.locator(".device-ids li:visible")).to_have_text(
        ["GPU-aaaafree", "BGPU-bbbbdefault/c/c0", "C564 idsdefault/d/c0", "24,000 idsfree"]
    )

    agents.replies["a"] = report(a={"cpus": (2,)}, c=second)
    api.change(topology("a", {"cpu": 7, GPU: 1}))
    refresh_until(page, holders, "default/a")
    expect(holders).to_have_text(["Bdefault/c c0", "Ddefault/a c0"])


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_without_the_aggregator_a_node_shows_its_own_last_data_and_its_age(page, serve, fault):
    api = Objects(node("a", labels={"seen": "yes"}), node("b"), node("c"), pod("p", "c", {"cpu": "5"}))
    served = serve(api)
    visit(page, served)
    expect(page.get_by_text("1 label")).to_be_visible()
    tile(page, "b").click()
    page.wait_for_load_state("networkidle")
    if fault == "stopped":
        served.aggregator.stop()
    else:
        page.route("**/api/v1/**", lambda _: None)

    for name, requested, labels in [("c", "5", 0), ("a", "0", 1)]:  # one never opened, and one that was
        tile(page, name).click()
        expect(page.locator("#node h2")).to_have_text(name)
        refresh_until(page, page.locator("#node-age"), f"This is {name} as it was")
        expect(totals(page).nth(1)).to_have_text(requested)
        expect(page.get_by_text("1 label")).to_have_count(labels)
        refresh_until(page, page.locator("#status"), "old")
        expect(page.locator("#status")).not_to_contain_text("Live")
    page.unroute_all(behavior="ignoreErrors")


def test_dra_devices_show_by_zone_with_their_holders(page, serve):
    with dra_cluster(serve) as (_, served):
        visit(page, served)
        resource = f"dra:{DRIVER}"
        expect(page.locator(f'.resource[data-key="{resource}"] p')).to_have_text("2 free")
        page.get_by_label("Resource").select_option(label=f"{DRIVER} (DRA)")
        label = "n: node-0 1 of 2 free, node-1 1 of 3 free, no known zone 0 of 1 free · misaligned"
        expect(tile(page, "n")).to_have_attribute("aria-label", label)
        for zone, letters in [("node-0", ["B", ""]), ("node-1", ["A", "A", ""]), ("No known zone", ["C"])]:
            expect(page.get_by_role("region", name=zone).locator(".devices .cell")).to_have_text(letters)
        expect(page.locator(".holders .zone")).to_have_text(
            ["straddlesnode-0DRA in node-1", "node-0DRA in node-0", "alignment unknownnode-0DRA in no known zone"]
        )
        expect(page.locator("#node .note")).to_contain_text(["default/far/c0 has DRA devices in node-1, and its CPUs"])
        expect(totals(page, resource)).to_have_text(["6", "4", "\N{EN DASH}", "2", "1", "1"])

"""The page's Fit and plans beside the commands', on a real aggregator whose nodes stand still and all differ."""

import re

import msgspec
import pytest
import yaml
from playwright.sync_api import expect

from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from tests.cli.running import run
from tests.cluster.agents import HARDWARE, Agents
from tests.cluster.objects import Objects, node, pod

# The CPUs that pods hold in each of a node's two zones of 8.
HELD = {f"n{first}{second}": (first, second) for first in (0, 1, 2, 4, 5) for second in (0, 1, 3, 5)}
TAKES_SEVEN = {"cpu": "7", "memory": "1Gi"}

# Each node's name, its group's verdict and cause, and its own line.
_LINES = """groups => groups.flatMap((group) => [...group.querySelectorAll("li")].map((line) => [
    line.dataset.key, group.querySelector(".tag").textContent, group.querySelector("p").lastChild.data.trim(),
    [...line.children].slice(1).map((part) => part.textContent).join(" ")]))"""


@pytest.fixture
def served(serve):
    waiting = pod("waits", "", TAKES_SEVEN, limits=TAKES_SEVEN)
    waiting["spec"]["nodeSelector"] = {"pool": "busy"}
    api = Objects(waiting, node("silent"))
    policies = Policies("single-numa-node", cpu_manager_policy="static")
    with Agents() as agents:
        agents.replies["silent"] = lambda handler: handler.answer(500)
        for name, counts in HELD.items():
            api.add(node(name, labels={"pool": "busy" if counts[0] > 3 and counts[1] > 2 else "calm"}))
            holdings = []
            for zone, count in filter(lambda each: each[1], enumerate(counts)):
                asks = {"cpu": str(count), "memory": "1Gi"}
                owners = [{"kind": "ReplicaSet", "name": "r", "uid": "r", "controller": True}]
                meta = api.add(pod(f"{name}-{zone}", name, asks, limits=asks, ownerReferences=owners))["metadata"]
                cpus = tuple(range(8 * zone, 8 * zone + count))
                holdings.append(Holding("default", meta["name"], meta["uid"], "c0", cpus=cpus))
            inventory = Inventory(HARDWARE, policies, tuple(range(16)), holdings=tuple(holdings))
            report = build_report(build_snapshot(name, inventory, [], None, Options()), 0)
            accounted = tuple(each.uid for each in holdings)
            agents.replies[name] = msgspec.json.encode(msgspec.structs.replace(report, accounted_pods=accounted))
        started = serve(api, agent_url=agents.template)
        started.until("nodes", lambda found: all("agent" in each for each in found["items"]))
        yield started


def deployment(name, *cpus, replicas=1):
    containers = [{"name": f"c{each}", "resources": {"limits": {"cpu": each, "memory": "1Gi"}}} for each in cpus]
    spec = {"replicas": replicas, "template": {"spec": {"containers": containers}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def compare(box, served, *question):
    """Asserts that the page says of each node what the command does, and returns the command's words."""
    words = " ".join(run("fit", *question, "--aggregator", served.url, "-o", "wide").out.split())
    answer = run("fit", *question, "--aggregator", served.url, "-o", "json").json()
    workloads = [answer, *answer["others"]]
    expect(box.locator(".workload")).to_have_count(len(workloads))
    while box.locator("[data-unfold]").count():
        box.locator("[data-unfold]").first.click()
    for workload, shown in zip(workloads, box.locator(".workload").all(), strict=True):
        assert shown.locator("h3").first.text_content() in words
        said = {name: rest for name, *rest in shown.locator(".verdict").evaluate_all(_LINES)}
        assert said.keys() == {*HELD, "silent"}
        for item in workload["items"]:
            verdict, cause, line = said[item["name"]]
            assert (verdict, cause) == (item["reason"] or ("Fits" if item["fits"] else "Unknown"), item["cause"])
            if item["fits"]:
                assert f"{item['name']} {line}" in words
                assert line.startswith(f"{item['replicas']} replica")
            else:
                assert line == item["detail"]
    return words


def test_a_manifest_is_answered_as_the_command_answers_it_node_by_node(page, served, tmp_path):
    file = tmp_path / "workloads.yaml"
    file.write_text(yaml.safe_dump_all([deployment("small", 2, replicas=3), deployment("split", 4, 6)]))
    page.goto(served.url)
    page.get_by_label("Manifest").fill(file.read_text())
    page.get_by_label("Together").check()
    page.get_by_role("button", name="Check").click()
    box = page.locator("#fit-answer")
    expect(box.get_by_role("button", name="Show 10 more nodes")).to_be_visible()
    words = compare(box, served, file, "--together")
    for covered in (
        "at least",
        "3 in node-0, 4 in node-1",
        "c4 in node-0, c6 in node-1",
        "TopologyAffinityError",
        "Unknown",
    ):
        assert covered in words
    assert box.locator(".together h3").text_content() in words
    expect(box.locator(".together li").first).to_contain_text("default/small: 3 of 3 replicas")


def test_a_pending_pod_is_answered_with_its_own_constraints(page, served):
    page.goto(served.url)
    page.locator("#pending-list").get_by_role("button", name="default/waits").click()
    box = page.locator("#pod-answer")
    expect(box.locator("h3").first).to_be_in_viewport()
    assert "Fits on none of 21 nodes" in compare(box, served, "pod/waits", "-n", "default")
    page.reload()
    expect(box).to_contain_text("TopologyAffinityError")
    page.get_by_role("button", name="Close").click()
    expect(box).to_be_hidden()


def plan_lines(box):
    return box.locator(".plan li")


def test_a_refusal_offers_the_room_plan_of_the_command(page, served, tmp_path):
    file = tmp_path / "workload.yaml"
    file.write_text(yaml.safe_dump(deployment("wide", 6)))
    page.goto(served.url)
    page.get_by_label("Manifest").fill(file.read_text())
    page.get_by_role("button", name="Check").click()
    fit = page.locator("#fit-answer")
    expect(fit).to_contain_text("Fits on")
    expect(fit.get_by_role("button", name="Plan room")).to_have_count(0)
    page.get_by_label("Only nodes with these labels").fill("pool=busy")
    page.get_by_role("button", name="Check").click()
    page.locator("#pending-list").get_by_role("button", name="default/waits").click()

    for box, question in [(fit, [file, "-l", "pool=busy"]), (page.locator("#pod"), ["pod/waits", "-n", "default"])]:
        box.get_by_role("button", name="Plan room").click()
        plan = run("plan", "room", *question, "--aggregator", served.url, "-o", "json").json()
        [move] = plan["moves"]
        expect(box.locator(".plan h3")).to_have_text(plan["message"])
        expect(plan_lines(box)).to_have_text([re.compile(f"^default/{move['name']} .* {move['to']}$")])


def test_a_node_offers_the_drain_plan_of_the_command_and_no_other_node_shows_it(page, served):
    page.goto(f"{served.url}/?node=n53")
    panel = page.locator("#node")
    panel.get_by_role("button", name="Plan a drain").click()
    plan = run("plan", "drain", "n53", "--aggregator", served.url, "-o", "json").json()
    assert (plan["fits"], len(plan["items"])) == (True, 2)
    expect(panel.locator(".plan h3")).to_have_text(plan["message"])
    expect(plan_lines(panel)).to_contain_text([f"default/{each['name']} to {each['to']}" for each in plan["items"]])
    panel.get_by_role("button", name=plan["items"][0]["to"]).first.click()
    expect(panel.locator("h2")).to_have_text(plan["items"][0]["to"])
    expect(plan_lines(panel)).to_have_count(0)

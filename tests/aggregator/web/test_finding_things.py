"""Finding pods and nodes among many, and figures that must not mislead."""

import re

import pytest
from playwright.sync_api import expect

from nodetopo.model.usage.amounts import Used
from tests.aggregator.web.visiting import names, refresh_until, tile, visit
from tests.cli.running import run
from tests.cluster.agents import Agents, report
from tests.cluster.objects import GI, Objects, node, pod, quota, topology
from tests.model.dra import building as dra

GPU = "example.com/gpu"


def owned(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": name, "controller": True}]}


def test_a_pending_pods_answer_follows_the_cluster_and_a_manifests_shows_its_age(page, serve):
    api = Objects(node("a"), pod("big", "a", {"cpu": "10"}), pod("waits", "", {"cpu": "10"}))
    visit(page, serve(api), "?pod=default/waits")
    page.get_by_role("button", name="Example").click()
    answer, pasted = page.locator("#pod-answer"), page.locator("#fit-answer")
    expect(answer).to_contain_text("Fits on none of 1 node")
    expect(pasted).to_contain_text("OutOfcpu")
    api.remove(pod("big", "a"))
    refresh_until(page, answer, "Fits on 1 of 1 node")
    page.clock.fast_forward(180_000)
    expect(pasted).to_contain_text("OutOfcpu")
    expect(pasted).to_contain_text(re.compile(r"3\smin ago"))
    pasted.get_by_role("button", name="Ask again").click()
    expect(pasted).not_to_contain_text("OutOfcpu")
    api.remove(pod("waits", ""))
    refresh_until(page, answer, "no pod")
    expect(answer).not_to_contain_text("Fits on")


def test_waste_is_that_of_the_measured_pods_and_a_full_quota_of_pods_leaves_no_headroom(page, serve):
    api = Objects(node("a"), pod("unmeasured", "a", {"cpu": "8"}), quota("q", {"count/pods": "2"}))
    uid = api.add(pod("measured", "a", {"cpu": "4", "memory": "4Gi"}))["metadata"]["uid"]
    with Agents() as agents:
        agents.replies["a"] = report("a", {uid: Used(cpu=1, memory=GI)})
        served = serve(api, agent_url=agents.template)
        served.until("namespaces/default", lambda found: found["used"])
        visit(page, served)
        row = page.locator('#namespaces [data-key="default"]')
        figures = [row.locator(f'[data-title="CPU {each}"]') for each in ("requested", "waste", "headroom")]
        for figure, text in zip(figures, ["12", "3", "0"], strict=True):
            expect(figure).to_have_text(text)
        expect(row).to_contain_text("1 not measured")
        api.remove(pod("unmeasured", "a"))
        refresh_until(page, figures[2], "12")
        expect(row).not_to_contain_text("not measured")


def test_top_and_the_page_agree_that_no_device_is_free_on_a_cordoned_node(page, serve):
    api = Objects(node("a", cordoned=True), topology("a", {"cpu": "8"}, {"cpu": "8"}))
    api.add({"kind": "ResourceSlice", **dra.slice_json(dra.gpus(0, 0), node="a")})
    served = serve(api)
    visit(page, served)
    page.get_by_label("Used").check()
    page.get_by_label("Resource", exact=True).select_option(index=2)
    expect(page.get_by_label("Used")).to_be_disabled()
    expect(tile(page, "a")).to_have_attribute("aria-label", re.compile("node-0 0 of 2 free"))
    for table in ("nodes", "zones"):
        assert " 0/2" in run("top", table, "--aggregator", served.url).out


def test_the_reasons_of_the_nodes_with_gpus_come_first_for_a_gpu_pod(page, serve):
    api = Objects(*(node(f"plain-{each}") for each in range(5)), node("gpu", allocatable={GPU: "4"}))
    api.change(node("gpu"), {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    api.add(pod("waits", "", {GPU: "1"}, limits={GPU: "1"}))
    visit(page, serve(api), "?pod=default/waits")
    expect(page.locator("#pod-answer .verdict .tag")).to_have_text(["TaintToleration", f"OutOf{GPU}"])


def test_pending_pods_are_grouped_by_owner_and_filtered(page, serve):
    api = Objects(node("a"), pod("alone", "", {GPU: "1"}))
    for index in range(30):
        api.add(pod(f"train-{index}", "", {"cpu": "99"}, **owned("Job", "train")))
    visit(page, serve(api))
    rows = page.locator("#pending-list tbody th")
    expect(rows).to_contain_text(["default/alone", "default/Job/train30 pods"])
    page.get_by_text("30 pods").click()
    page.get_by_role("button", name="train-11").click()
    expect(page.locator("#pod-title")).to_contain_text("default/train-11")
    for typed, shown in {"GPU": ["default/alone"], "job/train 29": ["default/train-29"]}.items():
        page.get_by_label("Filter pods").fill(typed)
        refresh_until(page, page.locator("#pending-list"), shown[0])
        expect(rows).to_have_count(1)
    page.get_by_label("Filter pods").fill("absent")
    refresh_until(page, page.locator("#pending-list"), "No pending pod matches the filter")


def test_a_count_leads_to_its_nodes_and_the_panel_says_when_its_node_is_hidden(page, serve):
    api = Objects(*(node(f"n{each}", ready=each != 77, cordoned=each == 5) for each in range(150)))
    visit(page, serve(api), "?node=n0")
    page.get_by_role("button", name="1 not ready").click()
    expect(page.locator("#map > *")).to_have_count(1)
    expect(names(page)).to_have_text(["n77"])
    expect(page.locator("#node")).to_contain_text("The filter hides this node")
    page.get_by_label("State", exact=True).select_option("cordoned")
    expect(names(page)).to_have_text(["n5"])
    page.get_by_role("button", name="Show all nodes").click()
    expect(page.locator("#map > *")).to_have_count(150)
    expect(page.locator("#node")).not_to_contain_text("The filter hides")


@pytest.mark.parametrize(
    "shown",
    [
        {"worker.rack3.example.com": "worker.rack3", "worker.rack4.example.com": "worker.rack4", "gpu-0": "gpu-0"},
        {"ip-10-0-1-23.ec2.internal": "ip-10-0-1-23", "ip-10-0-1-24.ec2.internal": "ip-10-0-1-24"},
        {"production-east-a-worker-large": "…a…", "production-east-b-worker-large": "…b…"},
        {"10.100.200.201": "10.100.200.201", "worker.example.com": "worker.example", "worker": "worker"},
    ],
)
def test_a_card_shows_the_part_of_the_name_that_differs(page, serve, shown):
    visit(page, serve(Objects(*map(node, shown))))
    expect(names(page)).to_have_text([shown[name] for name in sorted(shown)])

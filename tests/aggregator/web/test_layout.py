"""Every view at three widths, with long names. With LAB_LOGS set, it leaves screenshots there."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.aggregator.web import chromium

_SCREENSHOT_HEIGHT = 1500
_LONGER = {
    r"\b(gpu|edge|db|hpc|web|batch)-(\d)\b": r"production-\1-worker.rack\2.eu-central-1.compute.example.com",
    r"\b(finetune|tokenize|preprocess|evaluate)\b": r"\1-the-large-language-model-on-new-data-7f9c6d5b8-x2k4q",
    r'(?<=")(research|telco)(?=["/])': r"\1-department-of-a-large-company-production",
}
_SHORTER = {
    r"production-(\w+)-worker\.rack(\d)[\w.-]+": r"\1-\2",
    r"-the-large-language[\w-]+|-department-of[\w-]+": "",
}

# Text that is cut off or needs sideways scrolling. Commands scroll, and a card's name and remark end in an ellipsis.
_CLIPPED = """() => [document.documentElement, ...document.querySelectorAll("body *")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1 && each.clientWidth > 0)
    .filter((each) => each === document.documentElement || getComputedStyle(each).overflowX !== "visible")
    .filter((each) => !each.closest("pre, textarea, input, select, .title, .remark"))
    .map((each) => `${each.tagName}.${each.className}: ${each.textContent.slice(0, 60)}`)"""


@pytest.fixture(scope="module")
def demo():
    with chromium.run_demo() as url:
        yield url


def rewritten(text, rules):
    for pattern, replacement in rules.items():
        text = re.sub(pattern, replacement, text)
    return text


def with_long_names(route):
    reply = route.fetch(url=rewritten(route.request.url, _SHORTER))
    route.fulfill(response=reply, body=rewritten(reply.text(), _LONGER))


@pytest.mark.parametrize("width", [360, 768, 1280])
def test_nothing_is_clipped_and_a_plans_steps_can_be_copied(page, demo, width):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": width, "height": 900})
    page.route("**/api/v1/**", with_long_names)
    page.goto(f"{demo}/?node={rewritten('gpu-0', _LONGER)}&pod=ml/finetune")
    page.get_by_role("button", name="Example").click()
    for plan in ("room", "nodes"):
        page.locator(f"#pod .plan-{plan}").click()
    page.locator("#node .plan-drain").click()
    expect(page.locator("#pod .plan h3, #node .plan h3")).to_have_count(3)
    expect(page.locator("#pod .plan h3").last).to_contain_text("1 node")
    page.locator("#pod").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("kubectl cordon production-gpu-worker.rack2")
    page.get_by_role("button", name="Pause").click()
    if logs := os.environ.get("LAB_LOGS"):
        page.evaluate("scrollTo(0, 0)")
        for top in range(0, page.evaluate("document.body.scrollHeight"), _SCREENSHOT_HEIGHT):
            clip = {"x": 0, "y": top, "width": width, "height": _SCREENSHOT_HEIGHT}
            page.screenshot(path=f"{logs}/page-{width}-{top}.png", full_page=True, clip=clip)
    assert page.evaluate(_CLIPPED) == []
    page.unroute_all(behavior="ignoreErrors")

"""The address, the filter and the focus."""

import re

from playwright.sync_api import expect

from tests.aggregator.web.visiting import names, refresh_until, tile, visit
from tests.cluster.objects import Objects, node, pod

POOLS = {"gpu-0": "fast", "gpu-1": "slow", "web-0": "fast"}


def pools():
    return Objects(*(node(name, labels={"pool": pool}) for name, pool in POOLS.items()))


def test_back_and_forward_restore_the_view_that_the_address_names(page, serve):
    served = serve(pools())
    page.goto(served.url)
    expect(page).to_have_url(f"{served.url}/?node=gpu-0")
    page.get_by_role("link", name="Fit").click()
    page.get_by_label("Filter nodes").press_sequentially("pool=fast")
    expect(names(page)).to_have_text(["gpu-0", "web-0"])
    tile(page, "web-0").click()
    page.get_by_role("radio", name="Used").check()
    steps = [
        ("?node=gpu-0#fit", "gpu-0", "", 3),
        ("?node=gpu-0&filter=pool%3Dfast", "gpu-0", "pool=fast", 2),
        ("?node=web-0&filter=pool%3Dfast", "web-0", "pool=fast", 2),
    ]
    for move, (address, chosen, text, count) in [
        *((page.go_back, step) for step in reversed(steps)),
        (page.go_forward, steps[1]),
    ]:
        move()
        expect(page).to_have_url(f"{served.url}/{address}")
        expect(page.locator("#node h2")).to_have_text(chosen)
        expect(page.locator("#map [aria-selected] .title")).to_have_text(chosen)
        expect(page.get_by_label("Filter nodes")).to_have_value(text)
        expect(page.get_by_role("radio", name="Free")).to_be_checked()
        expect(names(page)).to_have_count(count)


def test_an_address_that_names_a_section_opens_there(page, serve):
    api = Objects(node("a"), *(pod(f"p{index}", "", namespace=f"n{index}") for index in range(10)))
    served = serve(api)
    page.goto(f"{served.url}/#outdated")
    expect(page.get_by_text("No node is running an old revision")).to_be_in_viewport()
    expect(page.locator("#totals")).not_to_be_in_viewport()
    expect(page).to_have_url(f"{served.url}/?node=a#outdated")


def test_names_and_labels_combine_in_the_filter(page, serve):
    visit(page, serve(pools()))
    for text, shown in [
        ("gpu pool=fast", ["gpu-0"]),
        ("pool != fast  GPU", ["gpu-1"]),
        ("-0, pool in (fast, slow)", ["gpu-0", "web-0"]),
        ("web !zone", ["web-0"]),
        ("pool,pool=slow", ["gpu-1"]),
        ("web pool=slow", []),
    ]:
        page.get_by_label("Filter nodes").fill(text)
        expect(names(page)).to_have_text(shown)
    expect(page.locator("#map-note")).to_have_text("No node has web in its name and the labels pool=slow.")


def test_a_call_for_a_token_leaves_the_focus_in_the_manifest(page, serve):
    visit(page, serve(pools()))
    manifest = page.get_by_label("Manifest")
    manifest.fill("kind: ")
    page.route("**/api/v1/**", lambda route: route.fulfill(status=401, json={"message": "the token has expired"}))
    refresh_until(page, page.locator("#alarm"), "asks for a token")
    page.keyboard.type("Pod")
    expect(manifest).to_have_value("kind: Pod")
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    expect(page.get_by_label("Token", exact=True)).to_have_value("")


def test_an_error_leads_to_its_line_and_goes_with_the_next_edit(page, serve):
    visit(page, serve(pools()))
    wrong = "  containers: [{name: app, resources: {limits: {cpu: lots}}}]"
    manifest, answer = page.get_by_label("Manifest"), page.locator("#fit-answer")
    manifest.fill("# é\n" * 40 + f"kind: Pod\napiVersion: v1\nspec:\n{wrong}\n" + "# more\n" * 40)
    manifest.press("Control+Enter")
    expect(answer).to_contain_text(re.compile("44.*lots"))
    answer.get_by_role("button", name="Go to line 44").click()
    expect(manifest).to_be_focused()
    assert manifest.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == wrong
    top, bottom = manifest.evaluate("box => [box.scrollTop, box.scrollTop + box.clientHeight]")
    assert top < 44 * 18 < bottom
    page.keyboard.type("x")
    expect(answer).not_to_contain_text("lots")

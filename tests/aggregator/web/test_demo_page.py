"""The page on `nodetopo demo`, whose agents and aggregator are the real ones."""

import re

import pytest
from playwright.sync_api import expect

from nodetopo.simulate.demo import workloads
from tests.aggregator.web import chromium
from tests.aggregator.web.visiting import tile


@pytest.fixture(scope="module")
def demo(browser):
    with chromium.run_demo() as url:
        yield url


def test_it_shows_the_cluster_and_loads_nothing_from_elsewhere(page, demo):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{demo}/?node={workloads.FRAGMENTED_NODE}", wait_until="networkidle")
    page.get_by_role("button", name="Pause").click()  # the demo's pods come and go
    cluster = page.request.get(f"{demo}/api/v1/cluster").json()

    expect(page.get_by_text("Simulated cluster")).to_be_visible()
    expect(page.locator(f'.resource[data-key="{workloads.GPU}"] dl')).to_have_text(
        re.compile(rf"^Allocatable{cluster['allocatable'][workloads.GPU]}Requested\d+Pending[1-9]")
    )
    expect(page.locator("#map > *")).to_have_count(cluster["nodes"]["total"])
    troubles = [re.compile(f"^{workloads.STALE_NODE}stale"), re.compile("^hpc-1misaligned")]
    expect(page.locator("#map .troubled")).to_have_text(troubles)
    expect(page.locator("#map-summary")).to_have_text(re.compile(r"[\d.]+ CPUs stranded[\d.]+ held but idle"))
    expect(page.locator("#pending-list")).to_contain_text("ml/finetune")
    expect(page.locator("#rejected-list")).to_contain_text("TopologyAffinityError on gpu-0")
    expect(page.locator('#namespaces [data-key="data"]')).to_contain_text(re.compile(r"requests\.cpu\d+ of 112"))
    expect(page.locator("#outdated [data-node]")).to_have_text(["edge-1", "gpu-1"])

    # The core map, thread by thread, is the aggregator's answer.
    with page.expect_response(f"{demo}/api/v1/nodes/web-0") as answered:
        page.get_by_role("option", name="web-0").click()
    node = answered.value.json()
    expect(page.locator("#node h2")).to_have_text("web-0")
    states = {cpu: "reserved" for core in node["hardware"]["cores"] for cpu in core["cpus"]}
    states |= dict.fromkeys(node["allocatableCpus"], "free")
    for each in node["containers"]:
        states |= dict.fromkeys(each["cpus"], f"{each['namespace']}/{each['pod']}/{each['container']}")
    drawn = page.locator(".cores .cell").evaluate_all("cells => cells.map(cell => cell.title)")
    assert sorted(drawn) == sorted(f"CPU {cpu}: {state}" for cpu, state in states.items())
    straddler = page.locator("#node tr", has_text="straddles")
    expect(straddler).to_contain_text("shop/search")
    straddler.hover()
    expect(page.locator(".cores .held:not(.faded)")).to_have_count(18)

    assert [url for url in asked if not url.startswith(f"{demo}/")] == []


def test_the_keyboard_reaches_everything(page, demo):
    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus-visible").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    page.goto(demo)
    expect(page.locator("#node h2")).to_have_text("batch-0")
    tab_to("#resource")
    page.keyboard.type("mem")
    tab_to("[value=free]")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("option", name=re.compile(r"gpu-0: node-0 .* used, node-1 .* used"))).to_be_visible()
    tab_to("#map")
    for key, name in [("ArrowRight", "batch-1"), ("ArrowDown", "edge-0"), ("End", "web-1"), ("Home", "batch-0")]:
        page.keyboard.press(key)
        expect(page.locator("#map [aria-selected] .title")).to_have_text(name)
        expect(page.locator("#node h2")).to_have_text(name)

    tab_to("#fit-example")
    page.keyboard.press("Enter")
    expect(page.locator("#fit-answer h3")).to_contain_text("Fits on")
    expect(page.locator("#manifest")).to_be_focused()
    tab_to("#outdated [data-node]")
    page.keyboard.press("Enter")
    expect(page.locator("#node h2")).to_have_text("edge-1")
    expect(page.locator("#node")).to_be_in_viewport()

    expect(page).to_have_url(f"{demo}/?node=edge-1&resource=memory&measure=used")
    page.reload()
    expect(page.locator("#node h2")).to_have_text("edge-1")
    expect(page.locator("#resource")).to_have_value("memory")
    expect(page.get_by_role("radio", name="Used")).to_be_checked()


def test_fit_explains_and_names_mistakes(page, demo):
    page.goto(demo)
    manifest, answer = page.get_by_label("Manifest"), page.locator("#fit-answer")
    pod = "kind: Pod\napiVersion: v1\nmetadata: {name: big}\nspec:\n  tolerations: [{operator: Exists}]\n"
    pod += "  containers: [{name: app, resources: {limits: {cpu: %s, memory: 1Gi}}}]\n"

    manifest.fill(pod % "lots")
    manifest.press("Control+Enter")
    expect(answer).to_contain_text(re.compile(r"manifest\W+(line )?6.*lots"))
    expect(manifest).to_have_value(pod % "lots")

    manifest.fill(f"{pod % 500}---\n{pod % '100m'}")
    page.get_by_label("Only nodes with these labels").fill("pool=gpu")
    page.get_by_role("button", name="Check").click()
    expect(answer.locator("h3")).to_have_text(
        ["Fits on none of 3 nodes.", re.compile("^Fits on 3 of 3 nodes. There is room")]
    )
    expect(answer.locator(".workload").first).to_contain_text("500 CPUs")
    expect(page.get_by_text("You have edited")).to_be_hidden()
    manifest.press("x")
    expect(page.get_by_text("You have edited")).to_be_visible()
    answer.get_by_role("button", name="gpu-2").first.click()
    expect(page.locator("#node h2")).to_have_text("gpu-2")


def test_the_pending_pod_leads_to_its_answer_and_its_plan(page, demo):
    page.goto(demo)
    page.locator("#pending-list").get_by_role("button", name="ml/finetune").click()
    expect(page.locator("#pod")).to_contain_text(re.compile("Fits on none.*TopologyAffinityError.*gpu-0.*only 4 CPUs"))
    page.get_by_role("button", name="Plan room").click()
    expect(page.locator("#pod .plan li")).to_have_text([re.compile(r"^ml/\S+ .* gpu-\d$")])


def test_a_namespace_shows_what_it_requests_but_does_not_use(page, demo):
    page.goto(demo)
    row = page.locator('#namespaces [data-key="shop"]')
    expect(row).to_be_visible()
    expect(row).not_to_contain_text("not measured")
    figures = row.locator('[data-title^="CPU"]').all_text_contents()
    requested, used, waste, _ = map(float, figures)
    assert waste == pytest.approx(requested - used, abs=0.21)
    assert waste > 1


# What sticks out of the screen or is cut off by a box that scrolls or clips. Only tiles shorten their text on purpose.
_CUT_OFF = """() => [...document.querySelectorAll("main section, main .scroll, main tbody :is(th, td)")]
  .filter((each) => each.checkVisibility())
  .filter((each) => each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > innerWidth
    || (each.matches(".scroll") && each.scrollHeight > each.clientHeight + 1))
  .map((each) => each.outerHTML.slice(0, 200))"""


def test_on_a_phone_a_tapped_node_comes_into_view_whole(page, demo):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(demo)
    for name in ("edge-0", "hpc-0", workloads.STALE_NODE):
        tile(page, name).click()
        heading = page.locator("#node h2")
        expect(heading).to_have_text(name)
        expect(page.locator("#node .holders")).to_be_visible()
        expect(heading).to_be_in_viewport(ratio=1)
        bar = page.locator("#top").bounding_box()["height"]
        assert bar <= heading.bounding_box()["y"] < bar + 100
        assert page.evaluate(_CUT_OFF) == []


# The least contrast between any text and the nearest background colour behind it, as WCAG computes it.
_LEAST_CONTRAST = """() => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((byte) => byte / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
  };
  return [...document.querySelectorAll("body *")]
    .filter((each) => each.checkVisibility() && [...each.childNodes].some((node) => node.data?.trim()))
    .map((each) => {
      const ratio = luminance(getComputedStyle(each).color) / luminance(behind(each));
      return [Math.max(ratio, 1 / ratio), each.parentElement.outerHTML.slice(0, 200)];
    })
    .sort((a, b) => a[0] - b[0])[0];
}"""


def test_it_is_legible_in_both_schemes_and_at_any_width(page, demo):
    page.goto(f"{demo}/?node={workloads.STALE_NODE}")
    page.get_by_role("button", name="Example").click()
    expect(page.locator(".workload")).to_be_visible()
    expect(page.locator(".cores").first).to_be_visible()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for measure in ("Used", "Free"):
            page.get_by_role("radio", name=measure).check()
            ratio, where = page.evaluate(_LEAST_CONTRAST)
            assert ratio >= 4.5, where
    assert len(backgrounds) == 2
    for width in (320, 768, 1100, 2560):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width

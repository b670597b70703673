"""The page on a real aggregator, whose objects the test chooses and changes."""

import re
import time

from playwright.sync_api import expect

from nodetopo.serving.options import ServerOptions
from tests.aggregator.web.chromium import REMOTE_HOST
from tests.aggregator.web.visiting import names, refresh_until, visit
from tests.cluster.objects import Objects, node, pod, quota, topology

HOSTILE = "\"'><img src=x onerror=alert(1)><marquee>&amp;#?%41\u202e" + "w" * 200


def test_a_refresh_keeps_focus_selection_and_typed_text(page, serve):
    api = Objects(node("a", labels={"x": "y"}), node("b"), node("c"), pod("one", "b", {"cpu": "1"}))
    api.add(pod("waits", "", {"cpu": "99"}))
    visit(page, serve(api), "?order=most&node=a")
    expect(names(page)).to_have_text(["a", "c", "b"])
    page.get_by_text("1 label").click()
    manifest = page.get_by_label("Manifest")
    manifest.fill("kind: Pod")
    manifest.evaluate("box => box.setSelectionRange(2, 6)")

    api.add(pod("two", "a", {"cpu": "6"}))
    refresh_until(page, page.locator("#node"), "1 pod")
    expect(names(page)).to_have_text(["c", "b", "a"])
    expect(page.get_by_role("option", selected=True, name="a: whole node 10 of 16 free")).to_be_visible()
    expect(page.get_by_text("x=y")).to_be_visible()
    expect(manifest).to_be_focused()
    assert manifest.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]") == ["kind: Pod", 2, 6]

    page.locator("#pending-list .name").select_text()
    api.add(pod("earlier", "", {"cpu": "99"}))
    refresh_until(page, page.locator("#pending-list"), "earlier")
    assert page.evaluate("getSelection().toString()") == "default/waits"

    page.get_by_text("1 label").focus()
    api.change(node("a", cordoned=True))
    refresh_until(page, page.locator("#node"), "cordoned")
    expect(page.get_by_text("1 label")).to_be_focused()

    api.remove(node("a"))
    refresh_until(page, page.locator("#node"), "there is no node")
    expect(page.locator("#node table")).to_have_count(0)


def test_it_marks_data_that_cannot_be_trusted(page, serve):
    api = Objects(node("a"))
    served = serve(api)
    status, alarm = page.locator("#status"), page.locator("#alarm")
    unready = "nodes are not listed yet"
    page.route("**/cluster", lambda route: route.fulfill(status=503, json={"message": unready}))
    visit(page, served)
    expect(alarm).to_have_text(f"The aggregator is not ready: {unready}.")
    expect(page.locator("main")).to_be_hidden()

    page.unroute("**/cluster")
    refresh_until(page, status, "Live")
    expect(alarm).to_be_empty()
    expect(page.get_by_text("Simulated cluster")).to_be_hidden()
    expect(names(page)).to_have_text(["a"])

    page.route("**/cluster", lambda route: route.fulfill(json=route.fetch().json() | {"age": 600}))
    refresh_until(page, alarm, "lost its watch")
    expect(status).to_contain_text("data is 10 min old")
    page.unroute("**/cluster")

    page.route("**/nodes", lambda route: route.fulfill(status=429, json={"message": "too many requests"}))
    refresh_until(page, page.locator("#map-note"), "Cannot read the nodes: too many requests. What follows is")
    expect(names(page)).to_have_text(["a"])
    page.unroute("**/nodes")

    page.route("**/cluster", lambda route: None)
    refresh_until(page, alarm, "waiting for the aggregator")
    page.unroute_all()

    served.aggregator.stop()
    refresh_until(page, status, "Unreachable")
    expect(alarm).to_contain_text("shows the last data")
    expect(page).to_have_title("Unreachable · nodetopo")
    expect(names(page)).to_have_text(["a"])

    serve(api, ServerOptions(port=served.port))
    refresh_until(page, status, "Live")


def test_it_can_be_paused(page, serve):
    api = Objects(node("a"))
    visit(page, serve(api))
    page.wait_for_load_state("networkidle")
    page.get_by_role("button", name="Pause").click()
    api.add(node("b"))
    page.clock.fast_forward("05:00")
    expect(page.locator("#status")).to_have_text(re.compile(r"Pauseddata is 5\smin old"))
    expect(names(page)).to_have_text(["a"])
    page.get_by_role("button", name="Resume").click()
    expect(names(page)).to_have_text(["a", "b"])


def test_unknown_is_not_zero(page, serve):
    api = Objects(node("a"), pod("p", "a", {"cpu": "1"}), quota("new", {"cpu": "4"}), without=["DaemonSet"])
    visit(page, serve(api), "?measure=used")
    expect(page.locator('.resource[data-key="cpu"] .used dd')).to_have_text("unknown")
    expect(page.get_by_role("option", name="a: whole node unknown · no topology")).to_be_visible()
    expect(page.locator("#map-summary")).to_have_text("1 node")
    expect(page.locator('#node tr[data-key="cpu"] td')).to_have_text(["16", "1", "unknown", "15", "unknown", "unknown"])
    expect(page.locator("#node")).to_contain_text("Cores and containers are unknown")
    expect(page.locator("#namespaces td")).to_have_text(
        ["1", "1", "unknown", "unknown", "3", "0", "unknown", "unknown", "64 GiB", "cpuunknown of 4"]
    )
    expect(page.locator("#outdated-list")).to_have_text(re.compile("^Cannot read the outdated nodes"))
    expect(page.locator("#totals")).to_contain_text("Without daemonsets")


def test_many_nodes_can_be_filtered_and_ordered(page, serve):
    api = Objects(*(pod(f"p{i:02}", "", {"cpu": "1"}) for i in range(20)))
    for i in range(150):
        api.add(node(f"n{i:03}", labels={"rack": f"r{i // 50}"}, ready=i != 77))
        api.add(topology(f"n{i:03}", {"cpu": "8"}, {"cpu": "7" if i == 120 else "1"}))
    visit(page, serve(api), "?order=nonsense&measure=%22")
    options, first = page.locator("#map > *"), page.locator("#map > :first-child")
    expect(options).to_have_count(150)
    expect(first).to_have_css("background-image", re.compile("^linear-gradient"))
    expect(page.locator("#map-summary")).to_have_text("150 nodes155 CPUs stranded")
    for order, name in [("Most stranded", "n120"), ("Problems first", "n077"), ("By name", "n000")]:
        page.get_by_label("Order").select_option(label=order)
        expect(first).to_have_attribute("data-key", name)
    for text, count in [("N01", 10), ("rack in (r0,r2)", 100), ("zzz", 0), ("rack=r1", 50), ("rack in (", 0)]:
        page.get_by_label("Filter nodes").fill(text)
        expect(options).to_have_count(count)
    expect(page.locator("#map-note")).to_contain_text("Cannot read the nodes")

    expect(page.locator("#pending-list .more")).to_contain_text("8 of 20")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#pending-list tbody tr")).to_have_count(20)


def test_names_and_messages_stay_text(page, serve):
    def hostile(value):
        if isinstance(value, dict):
            return {key: each if key in ("topology", "uid") else hostile(each) for key, each in value.items()}
        if isinstance(value, list):
            return [hostile(each) for each in value]
        return HOSTILE if isinstance(value, str) else value

    odd = {HOSTILE: "1", "constructor": "1", "__proto__": "1"}
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    condition = {"type": "PodScheduled", "status": "False", "reason": "R", "message": "M", "lastTransitionTime": since}
    api = Objects(
        node("a", labels={HOSTILE: HOSTILE}, allocatable=odd),
        topology("a", odd),
        pod("waits", "", odd, status={"conditions": [condition]}),
        quota("q", odd),
    )
    served = serve(api)
    detail = page.request.get(f"http://127.0.0.1:{served.port}/api/v1/nodes/a").json()
    holder = dict.fromkeys(["namespace", "pod", "container", "kind"], "") | {"memory": [], "claims": []}
    detail |= {
        "hardware": {"zones": [{"id": 0}], "cores": [{"zone": 0, "cpus": [0]}]},
        "containers": [holder | {"cpus": [0], "devices": {HOSTILE: [""]}, "zones": {HOSTILE: {}}, "aligned": False}],
        "agent": {"answers": False, "age": 1, "problems": [""], "overwritten": {"manager": "", "at": 1}},
        "advice": [{"reason": "", "message": "", "remedy": "", "details": [""]}],
    }
    daemon = dict.fromkeys(["namespace", "name", "daemonSet", "has", "wants"], "")
    outdated = {"items": [{"name": "", "groups": [""], "pods": [daemon]}], "unknown": []}
    moved = dict.fromkeys(["namespace", "name", "from", "to", "message"], "") | {"fits": None}
    plan = {"fits": None, "message": "", "notes": [""], "moves": [moved], "items": [moved], "largest": None}
    plan |= {"protected": [], "steps": [""]}
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.route("**/api/v1/**", lambda route: route.fulfill(json=hostile(route.fetch().json())))
    page.route("**/api/v1/nodes/*", lambda route: route.fulfill(json=hostile(detail)))
    page.route("**/api/v1/pods?node=*", lambda route: route.fulfill(json={"items": []}))
    page.route("**/api/v1/outdated", lambda route: route.fulfill(json=hostile(outdated)))
    page.route("**/api/v1/plan/*", lambda route: route.fulfill(json=hostile(plan)))
    visit(page, served, "?resource=constructor")
    page.get_by_role("button", name="Example").click()

    for section in ("totals", "map", "node", "fit-answer", "pending-list", "namespaces", "outdated"):
        expect(page.locator(f"#{section}")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Plan room").click()
    page.get_by_role("button", name="Plan a drain").click()
    for section in ("fit-answer", "node"):
        expect(page.locator(f"#{section} .plan li")).to_contain_text(HOSTILE)
    expect(page.locator("main img, marquee")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile(r"NaN|undefined|\[object|native code"))
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert any("/nodes/%22'%3E%3Cimg" in url and "%23%3F%2541" in url for url in asked)
    page.unroute_all(behavior="ignoreErrors")


def test_no_token_is_taken_for_an_unencrypted_address(page, serve):
    page.route("**/cluster", lambda route: route.fulfill(status=401, json={"message": "a bearer token is required"}))
    page.goto(f"http://{REMOTE_HOST}:{serve(Objects()).port}/")
    expect(page.get_by_text("would travel unencrypted")).to_be_visible()
    expect(page.locator("#token-text")).to_be_hidden()


def test_amounts_are_written_for_people(page, serve):
    expected = {
        "quantity('cpu', 0.0004)": "<0.001",
        "quantity('cpu', 0.005)": "0.005",
        "quantity('cpu', 15.99)": "15.9",
        "quantity('cpu', 3.999)": "3.99",
        "quantity('cpu', 0.1 + 0.7 + 0.2)": "1",
        "quantity('cpu', 1000.7)": "1,000",
        "quantity('memory', 15.999 * 2 ** 30)": "15.9 GiB",
        "quantity('cpu', 16.01)": "16",
        "quantity('cpu', 127.6)": "127.6",
        "quantity('cpu', 320000)": "320,000",
        "quantity('cpu', undefined)": "unknown",
        "quantity('memory', 0)": "0",
        "quantity('memory', 1000)": "1,000 B",
        "quantity('memory', -1.5 * 2 ** 30)": "-1.5 GiB",
        "quantity('limits.hugepages-2Mi', 2 ** 21)": "2 MiB",
        "quantity('gold.storageclass.storage.k8s.io/requests.storage', 2 ** 40)": "1 TiB",
        "quantity('example.com/memory', 2048)": "2,048",
        "shortQuantity('memory', 20.6 * 2 ** 30)": "20.6Gi",
        "duration(-3)": "0 s",
        "duration(7200)": "2 h",
        "cpuList([10, 2, 0, 1, 8])": "0-2,8,10",
    }
    visit(page, serve(Objects()))
    expect(page.locator("#map-note")).to_have_text("There are no nodes.")
    calls = ", ".join(f"units.{call}" for call in expected)
    written = page.evaluate(f"import('./shared/units.js').then((units) => [{calls}])")
    assert dict(zip(expected, (text.replace("\xa0", " ") for text in written), strict=True)) == expected

"""The tables of namespaces and of outdated nodes."""

from playwright.sync_api import expect

from tests.aggregator.web.visiting import refresh_until, visit
from tests.cluster.objects import Objects, node, pod, quota


def test_namespaces_sort_by_any_column_and_a_quota_of_zero_is_not_full(page, serve):
    forbidden = {"services.loadbalancers": "0"}
    api = Objects(
        node("a"),
        quota("q", forbidden, forbidden, namespace="forbids"),
        quota("q", {"cpu": "4"}, {"cpu": "3"}, namespace="tight"),
        pod("p", "a", {"cpu": "2"}, namespace="tight"),
        pod("waits", "", {"cpu": "1"}, namespace="tight"),
        pod("p", "a", {"cpu": "5"}, namespace="open"),
    )
    visit(page, serve(api))
    table = page.get_by_role("table", name="Namespaces")
    rows = table.locator("tbody .name")
    expect(rows).to_have_text(["tight", "forbids", "open"])
    expect(table.locator('[data-key="forbids"] .quotas')).to_have_text("services.loadbalancersnone allowed")
    expect(table.locator('[data-title="CPU headroom"]')).to_have_text(["1", "9", "9"])
    expect(page.locator("#namespaces")).to_contain_text("Quotas count pending pods")
    for column, order, direction in [
        ("CPU requested", ["open", "tight", "forbids"], "descending"),
        ("CPU requested", ["forbids", "tight", "open"], "ascending"),
        ("Namespace", ["forbids", "open", "tight"], "ascending"),
    ]:
        table.get_by_role("button", name=column).click()
        expect(rows).to_have_text(order)
        expect(table.locator(f'[aria-sort="{direction}"]')).to_have_text(column)


def test_a_node_of_unknown_revision_is_not_listed_as_outdated(page, serve):
    api = Objects(node("old"), node("unlabelled"))
    meta = {"name": "driver", "namespace": "default"}
    added = api.add({"kind": "DaemonSet", "metadata": meta, "spec": {"updateStrategy": {"type": "OnDelete"}}})
    owners = [{"kind": "DaemonSet", "name": "driver", "uid": added["metadata"]["uid"], "controller": True}]
    revision = meta | {"labels": {"controller-revision-hash": "new"}, "ownerReferences": owners}
    api.add({"kind": "ControllerRevision", "metadata": revision, "revision": 2})
    api.add(pod("bare", "unlabelled", ownerReferences=owners))
    visit(page, serve(api))
    outdated, unknown = page.locator("#outdated-list"), page.locator("#unknown-revision-list")
    expect(outdated).to_have_text("No node is known to run an old revision of an OnDelete DaemonSet.")
    api.add(pod("behind", "old", ownerReferences=owners, labels={"controller-revision-hash": "former"}))
    refresh_until(page, outdated, "former")
    expect(outdated.locator("[data-node]")).to_have_text(["old"])
    expect(unknown.locator("[data-node]")).to_have_text(["unlabelled"])

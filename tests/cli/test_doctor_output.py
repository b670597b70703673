"""What `doctor` prints, on answers that the lab cannot give."""

from nodetopo.api.documents import AgentDocument, Items, PodPage, ZoneDocument
from nodetopo.model.topology.currency import Difference
from tests.cli.canned import GI, node

SUPPLY = {"cpu": 8, "memory": GI}
ZONES = [ZoneDocument(f"node-{each}", SUPPLY, SUPPLY, SUPPLY) for each in range(2)]


def examine(canned, nodes, *flags, **terminal):
    canned.answers |= {"nodes": Items(nodes), "pods": PodPage([], 0)}
    return canned.run("doctor", *flags, **terminal)


def healthy(name, **fields):
    return node(
        name, **{"zones": ZONES, "topology_manager_policy": "single-numa-node", "agent": AgentDocument(True), **fields}
    )


def test_a_thousand_sick_nodes_give_a_short_page_and_a_complete_document(canned):
    sick = {"topology": "stale", "agent": AgentDocument(False, problems=("refused \x1b[2J",))}
    nodes = [healthy(f"n{each}", differing=Difference([f"a/p{each}"], []), **sick) for each in range(1000)]
    status, page, _ = examine(canned, nodes, columns=80)
    assert status == 1 and len(page.splitlines()) < 40 and max(map(len, page.splitlines())) <= 80
    assert r"n0, n1 and 998 more: refused \x1b[2J" in page and "n0: it lacks a/p0" in page and "and 994 more" in page
    checks = examine(canned, nodes, "-o", "json").json()["items"]
    assert [len(finding["nodes"]) for check in checks for finding in check["findings"]] == [1000, 1000]


def test_a_note_leaves_the_status_at_0_and_a_skipped_check_is_not_called_ok(canned):
    status, page, _ = examine(canned, [healthy("n0", agent=AgentDocument(True, warnings=("no checkpoint",)))])
    assert status == 0 and "n0: no checkpoint" in page
    assert "No permission is missing" not in page and page.endswith("1 note. 3 checks could not be completed.\n")


def test_a_single_zone_needs_no_policy(canned):
    status, page, _ = examine(canned, [healthy("n0", zones=ZONES[:1], topology_manager_policy="none")])
    assert status == 0 and "nothing to align" in page


def test_a_selector_that_matches_nothing_is_no_good_news(canned):
    assert examine(canned, [], "-l", "a=b") == (1, "", "nodetopo doctor: no node matches a=b\n")

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nodetopo.api.documents import AgentDocument, Items
from nodetopo.cli.render.zone_map import FREE, RESERVED, ZoneMap, assign_marks
from nodetopo.model.topology.inventory import Claim, Device, Holding, MemoryBlock
from nodetopo.model.topology.policies import Policies
from tests.cli.canned import GI, detail, node

GPU = "example.com/gpu"
DEVICES = [Device(GPU, "g0", (0,)), Device(GPU, "g1", (0,)), Device(GPU, "g2", (1,))]
DB = Holding("data", "db", "1", "main", "app", (1, 9), (MemoryBlock("memory", 4 * GI, (0,)),), {GPU: ("g1",)})
WIDE = Holding("ml", "train", "2", "main", "app", (3, 4, 11, 12))


@pytest.fixture
def describe(canned):
    def page(answer, *flags, columns=80):
        canned.answers["nodes/n0"] = answer
        result = canned.run("describe", "n0", *flags, columns=columns)
        assert result.status == 0, result.err
        return result.out

    return page


def test_the_drawing_needs_no_colour(describe):
    assert (
        describe(detail(4, WIDE, DB, devices=DEVICES)).partition("\n\n")[2]
        == """\
Zone node-0        4 cores on socket 0                  FREE    HELD    RESERVED
  cpu 0-3          #A.B                                 3       4       1
      8-11         .A.B
  memory           ##AAAAAAAAA........................  11Gi    4Gi     1Gi
  example.com/gpu  .A                                   1       1       0
  Free example.com/gpu: g0

  A  data/db/main   2 CPUs (1,9), 4Gi memory, 1 example.com/gpu (g1)
  B  ml/train/main  2 CPUs (3,11); straddles zones

Zone node-1        4 cores on socket 1                  FREE    HELD    RESERVED
  cpu 4-7          B...                                 6       2       0
      12-15        B...
  memory           ...................................  16Gi    0       0
  example.com/gpu  .                                    1       0       0
  Free example.com/gpu: g2

  B  ml/train/main  2 CPUs (4,12); straddles zones

Straddling zones
  B  ml/train/main  node-0: 2 CPUs; node-1: 2 CPUs

. free   # reserved   Each column of CPUs is one core.
"""
    )


@pytest.mark.parametrize("columns", [80, 140])
@pytest.mark.parametrize("pods", [8, 100])
def test_256_cpus_fit_the_terminal_and_every_container_has_its_own_key(describe, columns, pods):
    holdings = [Holding("ns", f"p{each}", str(each), "c", cpus=(each, each + 128)) for each in range(1, pods + 1)]
    page = describe(detail(64, *holdings), columns=columns)
    assert max(map(len, page.splitlines())) <= columns
    keys = re.findall(r"^  (\w+)  ns/p", page, re.MULTILINE)
    assert len(set(keys)) == pods
    marks = "".join(re.findall(r"^  (?:cpu|   ) [-\d]+ +((?:[\w.#]+ ?)+)", page, re.MULTILINE)).replace(" ", "")
    width = len(keys[0])
    cells = [marks[start : start + width] for start in range(0, len(marks), width)]
    assert len(cells) == 256 and all(cells.count(key) == 2 for key in keys)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 70), st.integers(1, 4), st.booleans(), st.integers(0, 150), st.randoms(use_true_random=False))
def test_the_marks_agree_with_the_figures(cores, zones, interleaved, room, random):
    cpus = random.sample(range(1, 2 * cores * zones), random.randrange(2 * cores * zones))
    holdings = [Holding("ns", f"p{each}", "", "c", cpus=tuple(cpus[each::5])) for each in range(5)]
    answer = detail(cores, *holdings, zones=zones, interleaved=interleaved)
    drawing = ZoneMap(answer, assign_marks(answer.containers, ""), room)
    for zone in answer.zones:
        *rows, memory = drawing.rows(zone)
        marks = [mark for row in rows for mark in row.marks if mark.text != " "]
        assert len(marks) == zone.capacity["cpu"]
        assert marks.count(FREE) == zone.available["cpu"]
        assert marks.count(RESERVED) == zone.capacity["cpu"] - zone.allocatable["cpu"]
        assert len(memory.marks) == drawing.width >= max(len(row.marks) for row in rows)


def test_cpus_that_alternate_between_zones_are_labelled_so(describe):
    assert "cpu 1,3..15" in describe(detail(8, interleaved=True))


def test_a_small_share_of_memory_is_not_drawn_as_nothing(describe):
    block = MemoryBlock("memory", 16 * GI - (100 << 20), (1,))
    assert "AAAA.  100Mi" in describe(detail(4, Holding("a", "b", "1", "c", memory=(block,))))


def test_whoever_runs_on_a_cpu_is_drawn_over_its_init_container_and_its_pod(describe):
    whole = Holding("a", "p", "1", "", cpus=(1, 2, 3))
    init, app = Holding("a", "p", "1", "setup", "init", (1, 2)), Holding("a", "p", "1", "app", cpus=(1,))
    page = describe(detail(4, whole, init, app))
    assert all(each in page for each in ("#ABC", "A  a/p/app", "B  a/p/setup (init)", "C  a/p (whole pod)"))


def test_what_is_in_no_zone_unhealthy_or_unpinned(describe):
    devices = [Device("a.io/fuse", "f0"), Device("a.io/fuse", "f1"), Device(GPU, "g0", (0,), healthy=False)]
    holding = Holding("a", "p", "1", "c", devices={"a.io/fuse": ("f0",), GPU: ("g0",)}, claims=(Claim("a", "nic"),))
    answer = detail(4, holding, devices=devices, policies=Policies())
    page = describe(replace(answer, agent=AgentDocument(False, 180, ("refused\x1b[2J",))))
    for text in (
        "~~~~",
        "! unhealthy",
        "a.io/fuse: 1 of 2 free",
        "1 a.io/fuse, claim nic",
        "3m old",
        r"refused\x1b[2J",
    ):
        assert text in page
    assert re.search(r"example.com/gpu +! +0 +1 +0\n", page)  # held, and nobody's reservation


def test_a_namespace_leaves_the_others_unnamed(describe):
    page = describe(detail(4, WIDE, DB, devices=DEVICES), "-n", "ml")
    assert "#*.A" in page and "* held" in page and "data/db" not in page


def test_without_a_report_the_zones_are_drawn_from_their_amounts(describe, canned):
    page = describe(replace(detail(4, DB, devices=DEVICES), hardware=None, containers=(), devices=(), policies=None))
    assert re.search(r"cpu +#\*\*\.{5} +5 +2 +1\n", page)
    assert "no report from an agent on n0" in canned.run("describe", "n0").err


def test_nodes_are_named_as_in_kubectl(canned):
    canned.answers |= {"nodes/n0": detail(4), "nodes": Items([node("n0")])}
    for words in (["node", "n0"], ["node/n0"]):
        assert canned.run("describe", *words, "-o", "json").json()["name"] == "n0"
    assert canned.run("describe", "-l", "a", "-o", "json").json()["items"][0]["name"] == "n0"
    for words, status in (([], 2), (["pod/a"], 2), ([".."], 2), (["n0", "-l", "a"], 2), (["absent"], 1)):
        assert canned.run("describe", *words)[:2] == (status, "")

import pytest
from msgspec.structs import replace

from nodetopo.api.documents import Items, Namespace, PodCounts, PodPage, ZoneDocument
from nodetopo.model.objects.gaps import Gap
from tests.cli.canned import GI, cluster, node, pod

GPU = "nvidia.com/gpu"


@pytest.fixture
def top(canned):
    supply = {"cpu": 8, "memory": 16 * GI, GPU: 2}
    zones = [
        ZoneDocument("node-0", supply, supply, {"cpu": 2, "memory": 4 * GI, GPU: 0}, {"cpu": 0.5}, 5.5),
        ZoneDocument("node-1", supply, supply, supply),
    ]
    busy = node(
        "b",
        allocatable={"cpu": 16, "memory": 32 * GI, GPU: 4},
        requested={"cpu": 6, "memory": 12 * GI, GPU: 2},
        used={"cpu": 0.5, "memory": GI // 2},
        free={"cpu": 10, "memory": 20 * GI, GPU: 2},
        zones=zones,
        largest_block={"cpu": 8},
        stranded={"cpu": 2},
        pods=3,
    )
    canned.answers["nodes"] = Items([node("a", topology="missing"), busy, node("c", ready=False, used={"cpu": 2})])
    return lambda *words, **terminal: canned.run("top", *words, **terminal)


def test_nodes_in_a_pipe_have_one_heading_and_every_column(top):
    assert top().out.splitlines()[:3:2] == [
        "NAME   STATUS     CPU-ALLOC   CPU-REQ   CPU-USED   CPU-FREE   CPU-BLOCK   CPU-STRANDED   MEM-ALLOC   "
        "MEM-REQ   MEM-USED   MEM-FREE   TOPOLOGY   GPU-FREE   PODS",
        "b      Ready      16          6         500m       10         8           2              32Gi        "
        "12Gi      512Mi      20Gi       current    2/4        3",
    ]
    unknown, _, down = top().rows()
    assert (unknown["CPU-REQ"], unknown["CPU-USED"], unknown["GPU-FREE"], down["STATUS"]) == ("0", "-", "-", "NotReady")
    assert top("--no-headers").out.split()[0] == "a"


def test_a_narrow_terminal_keeps_what_matters_and_names_the_rest(top):
    result = top(columns=80)
    assert result.out.split()[:2] == ["CPU", "MEM"] and max(map(len, result.out.splitlines())) <= 80
    assert "TOPOLOGY" in result.out and "STRANDED" not in result.out and "CPU-STRANDED" in result.err
    assert "STRANDED" in top("--sort-by=cpu-stranded", columns=80).out
    assert "STRANDED" in top("-o", "wide", columns=80).out


def test_names_that_leave_no_room_get_a_line_of_their_own(top, canned):
    name = "ip-10-0-141-27.eu-west-1.compute.internal"
    canned.answers["nodes"] = Items([replace(canned.answers["nodes"].items[1], name=name)])
    lines = top("zones", columns=80).out.splitlines()
    assert [line.split()[0] for line in lines] == ["CPU", "ZONE", name, "node-0", "node-1"]
    assert max(map(len, lines)) <= 80 and lines[1].split()[-1] == "FREE"
    assert [row["NODE"] for row in top("zones").rows()] == [name, name]


@pytest.mark.parametrize(
    ("column", "order"),
    [("cpu", "cba"), ("memory", "bac"), ("MEM-FREE", "acb"), ("status", "cab"), ("gpu-free", "bac")],
)
def test_sorting_is_by_value_with_the_unknown_last(top, column, order):
    assert "".join(row["NAME"] for row in top("--sort-by", column).rows()) == order
    assert "".join(item["name"] for item in top("--sort-by", column, "-o", "json").json()["items"]) == order


def test_zones(top):
    result = top("zones", "--resources", f"cpu,{GPU}")
    first, second = result.rows()
    shown = ("NODE", "ZONE", "CPU-REQ", "CPU-USED", "CPU-FREE", "CPU-IDLE", "NVIDIA.COM/GPU-REQ")
    assert [first[name] for name in shown] == ["b", "node-0", "6", "500m", "2", "5.5", "2"]
    assert second["CPU-IDLE"] == "-" and "1 node is missing: a." in result.err
    assert [(each["node"], each["name"]) for each in top("zone", "b", "-ojson").json()["items"]] == [
        ("b", "node-0"),
        ("b", "node-1"),
    ]


def test_namespaces(canned):
    amounts = {"cpu": 3}, {}, {}, {}, {"cpu": 1}, {"cpu": 10}, {"cpu": 7}
    listed = [Namespace(name, PodCounts(2, 1), *amounts, []) for name in "ab"]
    canned.answers |= {"namespaces": Items(listed), "namespaces/b": listed[1]}
    assert [row["NAME"] for row in canned.run("top", "namespaces").rows()] == ["a", "b"]
    (row,) = canned.run("top", "ns", "-n", "b").rows()
    assert [row[name] for name in ("NAME", "CPU-QUOTA", "CPU-FREE", "MEM-QUOTA", "PENDING")] == [
        "b",
        "10",
        "7",
        "-",
        "1",
    ]


def test_pods_come_from_every_page_with_kubectl_s_flags(canned):
    idle = pod("idle", requested={"cpu": 8}, used={"cpu": 0.25}, limits={"cpu": 0})
    pages = {"": PodPage([pod("waiting", node="")], 2, "more"), "more": PodPage([idle], 2)}
    canned.answers["pods"] = lambda query: pages[query.get("continue", "")]
    first, second = canned.run("top", "po", "-n", "a", "-A", "-l", "x=y", "--sort-by", "cpu-idle").rows()
    assert (first["NAMESPACE"], first["CPU-IDLE"], first["CPU-LIMIT"], second["NODE"]) == (
        "default",
        "7.75",
        "-",
        "<pending>",
    )
    assert canned.requests[0][1] == {"labelSelector": "x=y", "limit": "5000"}
    assert "NAMESPACE" not in canned.run("-n", "a", "top", "pods", "--node", "n0").out
    assert canned.requests[-2][1].items() >= {"namespace": "a", "node": "n0"}.items()


def test_old_or_partial_data_is_said_beside_the_table(canned):
    canned.answers["nodes"] = Items([], age=300)
    canned.answers["cluster"] = cluster(Gap("pods", "Restricted", "only one namespace is watched"))
    status, out, err = canned.run("top")
    assert (status, out) == (0, "")
    assert "No nodes found" in err and "5m old" in err and "only one namespace" in err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--sort-by", "size"], 2, "there are name, status, cpu-alloc"),
        (["things"], 2, "invalid choice"),
        (["-l", "a in b"], 2, "cannot read the label selector"),
        (["namespaces", "-l", "a"], 2, "not namespaces"),
        (["zones", "--node", "a"], 2, "top zones NAME"),
        (["--resources", "cpu,"], 2, "is not a list"),
        (["--resources", "gpu"], 2, "nvidia.com/gpu"),
        (["nodes", "absent"], 1, "there is no node named 'absent'"),
    ],
)
def test_wrong_input(top, words, status, message):
    result = top(*words)
    assert (result.status, result.out) == (status, "") and message in result.err

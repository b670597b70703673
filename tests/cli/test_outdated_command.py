from nodetopo.api.documents import DaemonPod, Failure, Outdated, OutdatedNode

OLD = DaemonPod("kube-system", "driver-x", "driver", "aaa", "bbb", 2)
UNSURE = OutdatedNode("c", [], [DaemonPod("default", "bare", "other", "", "bbb", 1)])


def test_it_exits_with_1_and_feeds_kubectl_drain(canned):
    nodes = [OutdatedNode("a", ["gpu", "new"], [OLD, OLD]), OutdatedNode("b", [], [OLD])]
    canned.answers["outdated"] = Outdated(nodes, [UNSURE])
    assert canned.run("outdated", "-o", "name")[:2] == (1, "node/a\nnode/b\n")
    result = canned.run("outdated", "--group", "gpu", "-n", "x", "-l", "a=b")
    assert [*result.rows()[0].values()] == ["a", "gpu,new", "kube-system", "driver", "driver-x", "aaa", "bbb", "2"]
    assert "3 pods on 2 nodes" in result.err and "default/bare" in result.err
    assert {"group": "gpu", "namespace": "x", "labelSelector": "a=b"} in [query for _, query, _ in canned.requests]
    assert canned.run("outdated", "-o", "json").json()["items"][1]["pods"][0]["daemonSet"] == "driver"


def test_unknown_is_not_called_up_to_date(canned):
    canned.answers["outdated"] = Outdated([], [])
    assert canned.run("outdated") == (0, "", "No pod of an OnDelete DaemonSet is out of date.\n")
    canned.answers["outdated"] = Outdated([], [UNSURE])
    assert "No pod of an OnDelete DaemonSet is known to be out of date" in canned.run("outdated").err
    canned.answers["outdated"] = 503, Failure("cannot watch daemonsets")
    status, out, err = canned.run("outdated", "-o", "name")
    assert (status, out) == (1, "") and "cannot watch daemonsets" in err

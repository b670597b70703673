"""DRA devices in the aggregator's documents and metrics."""

import pytest

from tests.aggregator.dra_cluster import allocated_claim, dra_cluster, resource_slice
from tests.aggregator.test_metrics import scrape
from tests.cluster.objects import node
from tests.model.dra.building import DRIVER, gpus


def counts(total, free):
    return {DRIVER: {"total": total, "free": free}}


def test_devices_are_counted_by_zone_and_their_holders_named(serve):
    with dra_cluster(serve) as (api, served):
        detail, [listed] = served.get("nodes/n"), served.get("nodes")["items"]
        for document in (detail, listed):
            assert [zone["dra"] for zone in document["zones"]] == [counts(2, 1), counts(3, 1)]
            assert document["draWithoutZone"] == counts(1, 0)
            far = {"namespace": "default", "pod": "far", "container": "c0"}
            assert document["misaligned"] == [far | {"zones": ["node-0"], "deviceZones": ["node-1"]}]
        assert {each["name"]: (each.get("zone"), each.get("pods")) for each in detail["draDevices"]} == {
            "g0": ("node-0", ["default/near"]),
            "g1": ("node-0", None),
            "g2": ("node-1", ["default/far"]),
            "g3": ("node-1", ["default/far"]),
            "nowhere": (None, ["default/unsure"]),
            "by-address": ("node-1", None),
        }
        alignment = [(each["aligned"], each.get("alignmentUnknown", False)) for each in detail["containers"]]
        assert alignment == [(False, False), (True, False), (False, True)]
        assert [each["dra"] for each in served.get("pods")["items"]] == [{DRIVER: 2}, {DRIVER: 1}, {DRIVER: 1}]
        assert served.get("cluster")["dra"] == counts(6, 2)
        expected = {
            ("node_zone_dra_devices", "n", "node-1", DRIVER): 3,
            ("node_zone_dra_free_devices", "n", "node-1", DRIVER): 1,
            ("node_zone_dra_devices", "n", "", DRIVER): 1,
            ("node_misaligned_containers", "n"): 1,
        }
        assert expected.items() <= scrape(served).items()

        api.remove(allocated_claim("far", ()))
        served.until("nodes/n", lambda found: found["zones"][1]["dra"] == counts(3, 3))
        api.change(node("n", cordoned=True))
        served.until("cluster", lambda cluster: cluster["dra"] == counts(6, 0))


@pytest.mark.parametrize("blind", [{"without": ["ResourceClaim"]}, {"namespace": "default"}])
def test_devices_are_not_called_free_while_some_claims_are_unseen(serve, blind):
    with dra_cluster(serve, **blind) as (_, served):
        detail, cluster = served.get("nodes/n"), served.get("cluster")
    assert not any("dra" in each for each in (cluster, *detail["zones"]))
    assert "draDevices" not in detail
    assert [each["pod"] for each in detail["misaligned"]] == ["far"]
    assert any("DRA" in gap["message"] for gap in cluster["missing"])


def test_a_pool_that_is_incomplete_is_named_and_not_counted(serve):
    with dra_cluster(serve) as (api, served):
        api.add(resource_slice(gpus(0), name="newer", generation=2, count=2))
        cluster = served.until("cluster", lambda found: "dra" not in found)
    assert any(f"{DRIVER}/n is incomplete" in gap["message"] for gap in cluster["missing"])

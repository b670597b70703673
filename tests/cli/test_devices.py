"""Devices in `top` and `describe`: those of DRA drivers, those that pods hold, and plugins with very many ids."""

from msgspec.structs import replace

from nodetopo.api.documents import DraCount, DraDeviceDocument, Items, PodPage
from nodetopo.model.topology.bundles import bundle
from nodetopo.model.topology.inventory import Claim, Device, Holding
from tests.cli.canned import detail, pod

DRIVER, SHARES = "gpu.nvidia.com", "example.com/gpu-mem"


def with_dra():
    """A container has CPUs of zone 0 and both GPUs of zone 1. Of zone 0's GPUs, one is claimed for no pod yet."""
    names = tuple(f"{DRIVER}/n0/gpu-{each}" for each in (2, 3))
    node = detail(4, Holding("ml", "train", "1", "main", "app", (1, 9), claims=(Claim("ml", "gpus", names),)))
    holders = [(), (("ml/early",), ()), *[(("ml/gpus",), ("ml/train",))] * 2, ()]
    zones = ["node-0", "node-0", "node-1", "node-1", ""]
    return replace(
        node,
        zones=[replace(zone, dra={DRIVER: DraCount(2, free)}) for zone, free in zip(node.zones, (1, 0), strict=True)],
        dra_without_zone={DRIVER: DraCount(1, 1)},
        dra_devices=tuple(
            DraDeviceDocument(DRIVER, "n0", f"gpu-{index}", not held, zone, *held)
            for index, (held, zone) in enumerate(zip(holders, zones, strict=True))
        ),
        containers=(replace(node.containers[0], alignment_unknown=False, dra_zones=dict.fromkeys(names, "node-1")),),
    )


def lines(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_top_counts_each_drivers_devices_by_node_and_zone(canned):
    canned.answers["nodes"] = Items([with_dra()])
    assert canned.run("top").rows()[0]["GPU.NVIDIA.COM-FREE"] == "2/5"
    zones = canned.run("top", "zones")
    assert [row["GPU.NVIDIA.COM-FREE"] for row in zones.rows()] == ["1/2", "0/2"] and "unknown zone" in zones.err


def test_describe_says_who_holds_which_dra_device(canned):
    canned.answers["nodes/n0"] = with_dra()
    assert {
        f"{DRIVER} .* 1 1 0",
        f"Free {DRIVER}: gpu-0",
        f"Held {DRIVER}: gpu-1 by the claim ml/early",
        f"{DRIVER} AA 0 2 0",
        f"Held {DRIVER}: gpu-2, gpu-3 by ml/train",
        f"A ml/train/main node-0: 2 CPUs; node-1: 2 {DRIVER}",
        f"{DRIVER}: 1 of 1 free",
    } <= set(page := lines(canned.run("describe", "n0")))
    assert "A ml/train/main claim gpus" not in page


def test_a_device_of_unknown_zone_is_not_called_straddling(canned):
    node = with_dra()
    names = node.containers[0].dra_zones
    unsure = replace(node.containers[0], alignment_unknown=True, dra_zones=dict.fromkeys(names))
    canned.answers["nodes/n0"] = replace(node, containers=(unsure,))
    page = canned.run("describe", "n0").out
    assert "a device's zone is unknown" in page and "claim gpus" in page and "traddl" not in page


def test_top_pods_shows_what_bound_pods_hold(canned):
    gpus = {"requested": {"nvidia.com/gpu": 2}}
    pods = [pod("claims", dra={DRIVER: 4}), pod("holds", **gpus), pod("waits", node="", **gpus)]
    canned.answers["pods"] = PodPage(pods, 3)
    held = [
        (row["NAME"], row["GPU-HELD"], row["GPU.NVIDIA.COM-HELD"])
        for row in canned.run("top", "pods", "--sort-by=gpu-held").rows()
    ]
    assert held == [("holds", "2", "-"), ("claims", "-", "4"), ("waits", "-", "-")]


def test_very_many_ids_are_counted_alike_whether_they_come_singly_or_in_bundles(canned):
    devices = [Device(SHARES, f"id-{each}", (each // 2000,), healthy=each < 3990) for each in range(4000)]
    holdings = [Holding("ml", "a", "1", "main", devices={SHARES: tuple(each.id for each in devices[:500])})]
    pages = []
    for listed, held in ((devices, holdings), bundle(devices, holdings)):
        canned.answers["nodes/n0"] = detail(4, *held, devices=listed)
        pages.append(lines(canned.run("describe", "n0")))
    assert pages[0] == pages[1] and len(pages[0]) < 30 and "id-" not in str(pages[0])
    assert {f"A ml/a/main 500 {SHARES}", f"Unhealthy {SHARES}: 10"} <= set(pages[0])
    assert f"{SHARES} {'A' * 9}{'.' * 26} 1500 500 0" in pages[0]

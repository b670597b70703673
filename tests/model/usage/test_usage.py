"""Usage from the kubelet's summary, and by zone."""

import json

import msgspec

from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Holding, Inventory, MemoryBlock
from nodetopo.model.topology.placement import place
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.zone_usage import ZoneUsage, zone_usage
from nodetopo.model.usage.amounts import Used
from nodetopo.model.usage.stats_summary import SummaryReader


def summary(*pods):
    return json.dumps({"node": {}, "pods": pods}).encode()


def pod(uid, cores, name="a", seconds=0):
    stats = {"cpu": {"usageNanoCores": int(cores * 1e9), "usageCoreNanoSeconds": seconds * 10**9}}
    return {"podRef": {"uid": uid, "namespace": "ns", "name": name}, **stats, "containers": [{"name": "app", **stats}]}


def test_what_the_kubelet_omits_stays_absent():
    container = {"name": "app", "rootfs": {"usedBytes": 5}, "logs": {"usedBytes": 2}, "cpu": {}}
    raw = summary({"podRef": {"uid": "u"}, "memory": {"workingSetBytes": 0}, "containers": [container]})
    (read,) = msgspec.to_builtins(SummaryReader(60).read(raw, 0))["pods"]
    assert (read["used"], "cpuSeconds" in read) == ({"memory": 0}, False)
    assert read["containers"][0]["used"] == {"ephemeral-storage": 7}


def test_a_peak_lasts_for_the_window_and_stays_with_its_uid():
    reader = SummaryReader(60)
    samples = [(0, "u", 3), (30, "u", 2), (59, "u", 1), (61, "u", 1), (91, "u", 0.5), (92, "recreated", 0.25)]
    peaks = [reader.read(summary(pod(uid, cores)), at).pods[0].peak.cpu for at, uid, cores in samples]
    assert peaks == [3, 3, 3, 2, 1, 0.25]


def test_a_counter_reset_gives_no_negative_rate():
    reader = SummaryReader(60)
    reader.read(summary(pod("u", 1, seconds=500)), 0)
    (after,) = reader.read(summary(pod("u", 0.5, seconds=2)), 10).pods
    assert (after.used.cpu, after.cpu_seconds) == (0.5, 2)


def test_idle_cpus_by_zone():
    hardware = Hardware((NumaZone(0, {}), NumaZone(1, {})), tuple(Core(cpu // 8, 0, (cpu,)) for cpu in range(16)))
    holdings = (
        Holding("ns", "a", "a", "warm", "init", (0, 1, 2)),
        Holding("ns", "a", "a", "app", cpus=(0,)),
        Holding("ns", "straddler", "s", "app", cpus=(7, 8, 9, 10)),
        Holding("ns", "unsampled", "x", "app", cpus=(11,)),
        Holding("ns", "recreated", "new", "app", cpus=(12,)),
    )
    usage = SummaryReader(60).read(summary(pod("a", 1), pod("s", 2, "straddler"), pod("old", 1, "recreated")), 0)
    assert zone_usage(hardware, place(Inventory(hardware, Policies(), holdings=holdings)), usage) == {
        0: ZoneUsage(Used(1.5, 0), idle_cpus=2.5),
        1: ZoneUsage(Used(1.5, 0), idle_cpus=1.5),
    }


def test_memory_in_a_zone_that_sysfs_lacks_is_left_out():
    hardware = Hardware((NumaZone(0, {}),), (Core(0, 0, (0,)),))
    holding = Holding("ns", "a", "a", "app", cpus=(0,), memory=(MemoryBlock("memory", 100, (1,)),))
    raw = summary({**pod("a", 1), "containers": [{"name": "app", "memory": {"workingSetBytes": 5}}]})
    placements = place(Inventory(hardware, Policies(), holdings=(holding,)))
    assert zone_usage(hardware, placements, SummaryReader(60).read(raw, 0)).keys() == {0}
    assert (placements[0].zones, placements[0].aligned) == ({0: {"cpu": 1000}}, False)

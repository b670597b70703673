"""Pools, zones and counts."""

import msgspec
import pytest

from nodetopo.model.dra.node_devices import node_devices
from nodetopo.model.dra.slices import STANDARD_ZONE, SliceJson, current_devices, to_slice
from tests.model.dra.building import DRIVER, claim, device, gpus, resource_slice, slice_json


@pytest.mark.parametrize(
    ("driver", "attributes", "zone", "address"),
    [
        ("gpu.nvidia.com", {STANDARD_ZONE: 0, "resource.kubernetes.io/pciBusID": "0000:3B:00.0"}, 0, "0000:3b:00.0"),
        ("gpu.nvidia.com", {"numa": 1, "resource.kubernetes.io/pciBusID": "00000008:3b:00.0"}, 1, "0008:3b:00.0"),
        ("any.example.com", {STANDARD_ZONE: [3, 2]}, 3, ""),
        ("dra.net", {"numaNode": 1, "pciAddress": "0000:5e:00.1"}, 1, "0000:5e:00.1"),
        ("dra.net", {"dra.net/numaNode": 1, STANDARD_ZONE: 2}, 2, ""),
        (
            "sriovnetwork.k8snetworkplumbingwg.io",
            {"dra.net/numaNode": -1, "pciAddress": "5e:00.1"},
            None,
            "0000:5e:00.1",
        ),
        ("dra.cpu", {"dra.cpu/numaNodeID": 4}, 4, ""),
        ("gpu.amd.com", {"pciAddr": "0000:c1:00.0"}, None, "0000:c1:00.0"),
        ("gpu.intel.com", {"pciAddress": "../../../etc", "other.io/numaNode": 1, "numaNode": True}, None, ""),
    ],
)
def test_a_zone_and_an_address_come_from_each_drivers_attributes(driver, attributes, zone, address):
    [found] = resource_slice([device("d", attributes)], driver=driver).devices
    assert (found.zone, found.pci_address) == (zone, address)


def test_only_a_complete_pool_of_the_highest_generation_counts():
    old = resource_slice(gpus(0, 0))
    first, second = (resource_slice([device(name)], generation=2, count=2) for name in ("b", "a"))
    assert [each.id for each in current_devices([old])] == [f"{DRIVER}/n/g0", f"{DRIVER}/n/g1"]
    assert current_devices([old, first]) == []
    assert [each.name for each in current_devices([first, old, second])] == ["a", "b"]
    assert current_devices([first, first]) == []


@pytest.mark.parametrize("wrong", [{"attributes": {}}, device("d", capacity={"memory": {"value": "much"}})])
def test_a_malformed_slice_is_refused(wrong):
    with pytest.raises(ValueError, match=r"name|much"):
        to_slice(msgspec.convert(slice_json([wrong]), SliceJson))


def test_devices_are_counted_by_zone_and_admin_access_takes_none():
    holders = claim("a", holds=["g2", "g3"], pods=["p"]), claim("b", holds=["g0"], admin=True), claim("waits")
    devices = node_devices([resource_slice(gpus(0, 0, 1, -1))], holders)
    assert devices.counts() == {0: {DRIVER: (2, 2)}, 1: {DRIVER: (1, 0)}, None: {DRIVER: (1, 0)}}
    assert devices.holders[2][0].reserved_for == ("p",)
    found = {f"{DRIVER}/n/g0": 1, f"{DRIVER}/n/g3": 1}
    assert devices.with_zones(found).counts() == {0: {DRIVER: (2, 2)}, 1: {DRIVER: (2, 0)}}

"""A pod's claims on a node."""

from itertools import combinations, product
from random import Random

import pytest
from msgspec.structs import replace

from nodetopo.model.dra.allocator import Candidate, Claim, Option, Outcomes, rounds
from nodetopo.model.dra.claims import DeviceClass
from nodetopo.model.dra.judging import ClaimAsks, with_promise
from nodetopo.model.dra.node_devices import NO_DEVICES, node_devices
from nodetopo.model.dra.slices import STANDARD_ZONE
from tests.model.dra.building import (
    DRIVER,
    NODE,
    asks_for,
    catalog,
    claim,
    device,
    devices_of,
    gpus,
    request,
    resource_slice,
)

FOUR = devices_of(gpus(0, 0, 1, 1))
ZONE_0 = 'device.attributes["resource.kubernetes.io"].numaNode == 0'


def answer(asks, devices=FOUR, node=NODE):
    verdict, replicas = asks.count(node, devices, 100)
    return verdict.admitted, replicas, verdict.message


def planned(asks, devices=FOUR):
    return with_promise(devices, asks.wants(NODE, devices), "earlier")


def by_name(known):
    return ClaimAsks("ns", [{"name": "gpu", "resourceClaimName": "c"}], {}, known)


def test_a_count_needs_as_many_free_devices_that_match():
    assert answer(asks_for(request(2))) == (True, 2, "")
    assert answer(asks_for(request(1, ZONE_0))) == (True, 2, "")
    needs = "claim gpu needs 4 matching devices of class gpu; the node has"
    assert answer(asks_for(request(4)), NO_DEVICES) == (False, 0, f"{needs} none free")
    assert answer(asks_for(request(4)), devices_of(gpus(0, 0, 1, 1), ["g3"])) == (False, 0, f"{needs} 3 free")
    assert answer(asks_for(request(1)), node_devices([resource_slice(gpus(0), driver="nic.example.com")]))[0] is False
    assert "more than the 32" in answer(asks_for(request(33)))[2]


def test_all_needs_every_matching_device_free_and_at_least_one():
    assert answer(asks_for(request("All", ZONE_0)), devices_of(gpus(0, 0, 1), ["g2"])) == (True, 1, "")
    assert answer(asks_for(request("All")), devices_of(gpus(0, 0, 1), ["g2"]))[2].endswith("has 2 of 3 free")
    assert answer(asks_for(request("All")), NO_DEVICES)[0] is False
    assert answer(asks_for(request("All")), devices_of(gpus(*[0] * 33)))[0] is False


def test_requests_compete_and_only_certain_replicas_count():
    assert answer(asks_for(request(2), request(2, ZONE_0))) == (True, 1, "")
    assert answer(asks_for(request(3), request(2, ZONE_0)))[0] is False
    # The first pod's second request may take the other device of zone 0.
    assert answer(asks_for(request(1, ZONE_0), request(1))) == (True, 1, "")


def test_a_named_claim_is_allocated_once_for_all_replicas():
    asks = by_name(catalog(claim("c", request(4))))
    assert (answer(asks), asks.shared) == ((True, 100, ""), {"ns/c"})
    assert answer(asks, planned(asks))[0] is True
    assert answer(asks_for(request(1)), planned(asks))[0] is False


def test_an_allocated_claim_ties_the_pod_to_its_node():
    asks = by_name(catalog(claim("c", request(1), holds=["g3"], pods=["p"] * 250)))
    assert answer(asks) == (True, 6, "")
    assert answer(asks, node=replace(NODE, name="other")) == (
        False,
        0,
        "the ResourceClaim c is allocated on another node",
    )


def test_what_is_missing_is_a_no_unless_it_may_only_be_unseen():
    assert answer(by_name(catalog())) == (False, 0, "there is no ResourceClaim c")
    assert answer(asks_for(request(1, kind="tpu"))) == (False, 0, "there is no DeviceClass tpu")
    assert answer(by_name(catalog(problem="forbidden"))) == (None, 0, "the ResourceClaim c is not known; forbidden")
    for devices in (FOUR, NO_DEVICES):
        assert answer(by_name(catalog(claim("c", request(1)), problem="forbidden")), devices)[0] is None


@pytest.mark.parametrize(
    ("asks", "named"),
    [
        (asks_for(request(2), constraints=[{"oneOfTheFuture": "a/b"}]), "an unknown constraint"),
        (asks_for(request(1, adminAccess=True)), "admin access"),
        (asks_for(request(1, f'device.attributes["{DRIVER}"].absent')), "a selector fails"),
    ],
)
def test_a_claim_that_is_not_modelled_is_unknown(asks, named):
    admitted, replicas, message = answer(asks)
    assert (admitted, replicas) == (None, 0)
    assert named in message


@pytest.mark.parametrize(
    ("more", "admitted"),
    [
        ({"bindingConditions": ["attached"]}, [True, None, False]),
        ({"taints": [{"key": "k", "effect": "NoSchedule"}]}, [True, False, False]),
        ({"taints": [{"key": "k", "effect": "None"}]}, [True, True, False]),
    ],
)
def test_a_device_that_is_not_modelled_never_makes_a_yes(more, admitted):
    devices = devices_of([device("plain"), device("odd", **more)])
    assert [answer(asks_for(request(count)), devices)[0] for count in (1, 2, 3)] == admitted


def test_devices_beyond_the_complete_pools_of_the_node_make_a_shortage_unknown():
    updating = node_devices([resource_slice(gpus(0), count=2)])
    assert answer(asks_for(request(1)), updating) == (None, 0, "a pool of the node's devices is incomplete")
    roaming = resource_slice(gpus(0), node="").devices
    found = [answer(by_name(catalog(claim("c", request(count)), roaming=roaming)))[0] for count in (4, 5, "All")]
    assert found == [True, None, None]


def test_a_selector_that_fails_on_one_node_is_remembered_for_the_others():
    asks = asks_for(request(1, f'device.attributes["{DRIVER}"].fast'))
    assert (answer(asks, devices_of(gpus(0, fast=True)))[0], asks.failure) == (True, "")
    assert answer(asks)[2] == asks.failure != ""


def test_a_class_provides_an_extended_resource_where_the_node_lacks_it():
    asks = ClaimAsks("ns", (), {"example.com/gpu": 2}, catalog(extended="example.com/gpu"))
    assert (asks.provided(NODE), answer(asks)[0], answer(asks, NO_DEVICES)[0]) == ({"example.com/gpu"}, None, False)
    assert answer(asks, node=replace(NODE, kubelet_version=(1, 36))) == (True, 2, "")
    assert answer(asks, NO_DEVICES, replace(NODE, allocatable={"example.com/gpu": 2})) == (True, 100, "")
    assert not ClaimAsks("ns", (), {"cpu": 1000}, catalog(extended="example.com/gpu"))


def test_a_planned_pod_may_have_taken_any_device_that_suits_it():
    after = planned(asks_for(request(1)))
    found = [answer(asks_for(each), after)[0] for each in (request(3), request(2, ZONE_0), request(4))]
    assert found == [True, None, False]


def test_a_constraint_pairs_devices_by_an_attribute():
    paired = asks_for(request(1), request(1, name="s"), constraints=[{"matchAttribute": STANDARD_ZONE}])
    assert answer(paired) == (True, 2, "")
    assert answer(paired, devices_of(gpus(0, 0, 1, 1), ["g0", "g3"])) == (
        False,
        0,
        "too few free devices meet the constraints of claim gpu",
    )
    assert answer(asks_for(request(1), constraints=[{"matchAttribute": "a/absent"}]))[0] is False


def test_the_first_alternative_that_can_be_met_counts():
    options = [{"name": name, "deviceClassName": "gpu", "count": count} for name, count in (("many", 3), ("one", 1))]
    assert answer(asks_for({"name": "r", "firstAvailable": options})) == (True, 2, "")


def test_a_shared_device_serves_claims_until_its_capacity_is_used_up():
    policy = {"default": "4", "validRange": {"min": "2", "step": "2", "max": "6"}}
    shared = devices_of(
        [device("d", allowMultipleAllocations=True, capacity={"cores": {"value": "12", "requestPolicy": policy}})]
    )
    asked = [
        asks_for(request(1, capacity={"requests": wanted}))
        for wanted in ({}, {"cores": "1"}, {"cores": "5"}, {"cores": "7"}, {"other": "1"})
    ]
    assert [answer(each, shared)[:2] for each in asked] == [(True, 3), (True, 6), (True, 2), (False, 0), (False, 0)]


@pytest.mark.parametrize(("is_shared", "first"), [((True, False, True), "8"), ((False, True, False), "1")])
def test_the_scheduler_of_1_34_loses_a_device_that_it_checked_against_the_capacity_of_another(is_shared, first):
    capacity = {"cores": {"value": "8"}}
    nics = devices_of(
        [device(f"d{n}", allowMultipleAllocations=each, capacity=capacity) for n, each in enumerate(is_shared)]
    )
    asks = asks_for(request(1, capacity={"requests": {"cores": first}}), request(2, name="s"))
    assert [answer(asks, nics, replace(NODE, kubelet_version=(1, minor)))[0] for minor in (34, 35)] == [False, True]


def test_partitions_exclude_those_that_they_overlap():
    def part(name, size):
        return device(
            name, {"size": size}, consumesCounters=[{"counterSet": "s", "counters": {"slices": {"value": size}}}]
        )

    def asks(size):
        return asks_for(request(1, f'device.attributes["{DRIVER}"].size == {size}'))

    counters = [{"name": "s", "counters": {"slices": {"value": "4"}}}]
    offered = resource_slice(
        [part("whole", 4), part("half", 2), *(part(f"p{n}", 1) for n in range(4))], counters=counters
    )
    idle, used = node_devices([offered]), node_devices([offered], [claim("holder", holds=["half"])])
    assert [answer(asks(size), idle)[1] for size in (4, 2, 1)] == [1, 1, 4]
    assert [answer(asks(size), used)[:2] for size in (4, 1)] == [(False, 0), (True, 2)]


def test_a_toleration_opens_a_tainted_device():
    tainted = devices_of([device("d", taints=[{"key": "k", "value": "v", "effect": "NoSchedule"}])])
    tolerations = [{"key": "k", "operator": "Exists"}], [{"key": "k", "value": "other"}]
    assert [answer(asks_for(request(1, tolerations=each)), tainted)[0] for each in tolerations] == [True, False]


def test_of_two_classes_that_provide_a_resource_the_newest_counts():
    def verdict(first, second):
        classes = {
            "a": DeviceClass("a", ("true",), "example.com/gpu", first),
            "b": DeviceClass("b", ("false",), "example.com/gpu", second),
        }
        asks = ClaimAsks("ns", (), {"example.com/gpu": 1}, replace(catalog(), classes=classes))
        return answer(asks, node=replace(NODE, kubelet_version=(1, 36)))[0]

    assert [verdict(*times) for times in (("2026", "2025"), ("2025", "2026"), ("2026", "2026"))] == [True, False, True]


def test_booleans_are_ordered():
    expressions = "true > false", "false >= true", "false < true", "true <= true", "1 < 2"
    assert [answer(asks_for(request(1, each)))[0] for each in expressions] == [True, False, True, True, True]


def every_remainder(free, wants):
    """What is left after each way to meet the wants."""
    if not wants:
        return {free}
    (suitable, count), *rest = wants
    ways = combinations([1 << n for n in range(8) if (free & suitable) >> n & 1], count)
    return {left for way in ways for left in every_remainder(free & ~sum(way), rest)}


def test_rounds_are_counted_only_where_every_allocation_leaves_room_for_them():
    random, repeated = Random(1), 0
    for _ in range(400):
        wants = [
            (random.getrandbits(8) | random.getrandbits(8), random.randint(1, 2)) for _ in range(random.randint(1, 3))
        ]
        real, states = 0, {255}
        while all(left := [every_remainder(free, wants) for free in states]):
            real, states = real + 1, set().union(*left)
        kinds = [
            [tuple(mask >> place & 1 for mask, _ in wants) for place in range(8)].count(kind)
            for kind in product((0, 1), repeat=len(wants))
        ]
        suit = [
            [Candidate(n, ((n, 1),), ()) for n, kind in enumerate(product((0, 1), repeat=len(wants))) if kind[index]]
            for index in range(len(wants))
        ]
        requests = tuple((Option(count, tuple(suiting)),) for (_, count), suiting in zip(wants, suit, strict=True))
        counted = rounds([(Claim(requests, ()),)] * 9, Outcomes((tuple(kinds),)))
        assert counted == real
        repeated += counted > 1
    assert repeated > 100

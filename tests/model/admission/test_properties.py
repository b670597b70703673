"""What holds on any node, tried on seeded random ones."""

from random import Random

import pytest

from nodetopo.model.admission import admit, outcomes, release
from nodetopo.model.admission.admitting import decide
from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.hints import fallback_zones, preferred_zones
from nodetopo.model.admission.pools import Pools
from nodetopo.model.admission.replicas import admit_more
from tests.model.admission import exhaustive
from tests.model.admission.building import from_manifest
from tests.model.admission.randomized import random_pod, random_setup


def histories(seed, nodes, zones):
    """Each node's idle inventory, its inventory at some moment, and the pod that comes next."""
    for index in range(nodes):
        random = Random(f"{seed}/{index}")
        setup = random_setup(random, index, random.choice(zones))
        idle = inventory = setup.inventory()
        for number in range(12):
            pod = from_manifest(random_pod(random, f"p{number}", setup.machine))
            yield idle, inventory, pod
            inventory = next(outcomes(inventory, pod)).inventory
            if inventory.holdings and random.random() < 0.3:
                inventory = release(inventory, random.choice(inventory.holdings).uid)


@pytest.mark.parametrize("closest", [False, True])
def test_the_search_finds_what_trying_every_set_of_zones_finds(closest):
    wide = 0
    for _, inventory, pod in histories(closest, 60, (2, 3, 5, 6)):
        ask = Asks(pod.demand).pod
        pools = Pools(inventory, ask)
        distances = {zone.id: zone.distances for zone in inventory.hardware.zones} if closest else None
        if pools.every_zone < 256 and (hints := pools.hints(ask)):
            assert preferred_zones(hints, distances) == exhaustive.preferred(hints, distances)
            found = fallback_zones(hints, distances, pools.every_zone)
            assert found == exhaustive.fallback(hints, distances, pools.every_zone)
            wide += found.bit_count() > 1
    assert wide > 100


def test_what_admit_states_holds_whichever_devices_the_kubelet_picks():
    choices = 0
    for _, inventory, pod in histories("picks", 80, (2, 4)):
        stated, possible = admit(inventory, pod), list(outcomes(inventory, pod))
        choices += len(possible) > 1
        assert (stated.admitted is None) == (len({each.admitted for each in possible}) > 1)
        if stated.admitted is not None and stated.exact:
            assert all((each.reason, each.zones) == (stated.reason, stated.zones) for each in possible)
    assert choices > 50


def test_no_two_pods_hold_one_thing_and_releasing_all_gives_the_idle_node():
    for idle, inventory, _ in histories("release", 60, (1, 2, 4)):
        owners = {}
        for each in inventory.holdings:
            for thing in (*each.cpus, *((name, one) for name, ids in each.devices.items() for one in ids)):
                assert owners.setdefault(thing, each.uid) == each.uid
            assert set(each.cpus) <= set(idle.allocatable_cpus)
        emptied = inventory
        for uid in {each.uid for each in inventory.holdings}:
            emptied = release(emptied, uid)
        assert emptied == idle


def test_counting_replicas_in_bulk_equals_admitting_them_one_by_one():
    many = 0
    for _, inventory, pod in histories("replicas", 120, (1, 2, 4, 8)):
        decision, managers = decide(inventory, Asks(pod.demand), {})
        if decision.admitted:
            one_by_one, verdict = 0, next(outcomes(inventory, pod))
            while one_by_one < 30 and (verdict := next(outcomes(verdict.inventory, pod))).admitted:
                one_by_one += 1
            assert admit_more(managers, 30) == one_by_one
            many += one_by_one > 4
    assert many > 100

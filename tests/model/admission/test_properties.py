"""What holds on any node, tried on seeded random ones."""

import dataclasses
from itertools import islice
from random import Random

import pytest
from msgspec.structs import replace

from nodetopo.model.admission import Asks, Possibilities, admit, outcomes, release
from nodetopo.model.admission.hints import fallback_zones, preferred_zones
from nodetopo.model.admission.masks import narrowest
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.pools import NodeFacts, pools_of
from tests.lab.hardware import Machine
from tests.model.admission import exhaustive
from tests.model.admission.building import container, from_manifest
from tests.model.admission.building import pod as pod_of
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
        pools = pools_of(inventory, NodeFacts()).only_for(ask)
        zones = {zone.id: zone.distances for zone in inventory.hardware.zones}
        ids = range(max(zones) + 1)
        distances = tuple(tuple(zones.get(a, {}).get(b, 0) for b in ids) for a in ids) if closest else None
        if pools.every_zone < 256 and (hints := pools.hints(ask, Picks())):
            assert preferred_zones(hints, distances) == exhaustive.preferred(hints, distances)
            found = fallback_zones(hints, distances, pools.every_zone)
            assert found == exhaustive.fallback(hints, distances, pools.every_zone)
            for family in (family for each in hints for family in each.families):
                assert narrowest(family) == min(exhaustive.sets_of(family), key=lambda z: (z.bit_count(), z))
            wide += found.bit_count() > 1
    assert wide > 100


def test_what_admit_states_holds_whichever_devices_the_kubelet_picks():
    choices = 0
    for _, inventory, pod in histories("picks", 80, (2, 4)):
        stated, possible = admit(inventory, pod), list(outcomes(inventory, pod))
        choices += len(possible) > 1
        assert (stated.admitted is None) == ({each.admitted for each in possible} not in ({True}, {False}))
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


def fewest_replicas(inventory, pod, most):
    """Admits replicas singly, down every pick, until one may be rejected. None if there are too many picks to try."""
    inventories = [inventory]
    for count in range(most):
        replica = replace(pod, kubelet_uid=f"replica-{count}")
        possible = list(islice((outcome for each in inventories for outcome in outcomes(each, replica)), 40))
        if len(possible) == 40:
            return None
        if not all(outcome.admitted for outcome in possible):
            return count
        inventories = list({what_is_free(each.inventory): each.inventory for each in possible}.values())
    return most


def what_is_free(inventory):
    held = inventory.held_devices()
    devices = sorted((each.resource, each.zones) for each in inventory.devices if (each.resource, each.id) not in held)
    return repr((sorted(inventory.free_cpus()), inventory.memory, devices))


def landed(inventory, pod, count):
    """The zones of each replica."""
    zones = []
    for number in range(count):
        outcome = next(outcomes(inventory, replace(pod, uid=f"r{number}", kubelet_uid=f"r{number}")))
        inventory = outcome.inventory
        zones.append(tuple(sorted({zone for each in outcome.zones.values() for zone in each})))
    return zones


def replica_counts(cases, most):
    counts = []
    for inventory, pod in cases:
        if (expected := fewest_replicas(inventory, pod, most)) is not None:
            verdict, count, landings = Possibilities.of(inventory).count(Asks(pod.demand), most)
            assert count == expected or "may stall" in verdict.cause, (inventory, pod.demand)
            assert not count or verdict.zones == next(outcomes(inventory, pod)).zones
            if landings and not inventory.devices:  # among which the kubelet picks freely
                assert [zones for zones, times in landings for _ in range(times)][:count] == landed(
                    inventory, pod, count
                )
            counts.append(expected)
    return counts


def test_the_replicas_counted_are_those_that_every_series_of_picks_admits():
    counts = replica_counts(((inventory, pod) for _, inventory, pod in histories("replicas", 60, (1, 2, 4, 8))), 16)
    assert sum(count > 4 for count in counts) > 50


def small_pods_on_large_nodes(seed, nodes):
    """Many replicas fit, so that zones fill one after another, from cores that other pods have broken."""
    for index in range(nodes):
        random = Random(f"{seed}/{index}")
        setup = random_setup(random, index, random.choice((1, 2, 2, 4)))
        numas = tuple(dataclasses.replace(each, cores=each.cores + 4) for each in setup.machine.numas)
        inventory = dataclasses.replace(
            setup, machine=Machine(numas, setup.machine.threads * random.choice((1, 1, 1, 2)))
        ).inventory()

        def small(name, random=random, **more):
            cpu, memory = random.choice(["500m", 1, 1, 2, 2, 2, 3, 4]), random.choice(["256Mi", "1Gi", "3Gi"])
            return container(name, cpu, memory, random.choice([None] * 8 + [0, 1]), **more)

        for number in range(random.randint(0, 6)):
            inventory = next(outcomes(inventory, pod_of(small("app"), uid=f"p{number}"))).inventory
        inventory = release(inventory, "p1")
        for _ in range(4):
            kinds = random.choices(["", "", "Always"], k=random.choice([0, 1, 1, 1, 2]))
            init = [small(f"i{number}", restartPolicy=kind) for number, kind in enumerate(kinds)]
            yield inventory, pod_of(*(small(f"c{number}") for number in range(random.choice([1, 1, 2]))), init=init)


def test_counting_replicas_in_bulk_equals_admitting_them_one_by_one():
    assert sum(count > 6 for count in replica_counts(small_pods_on_large_nodes("bulk", 120), 40)) > 100


def test_nodes_that_differ_only_beyond_a_pods_limits_judge_it_alike():
    alike = 0
    for index in range(160):
        random = Random(f"outlines/{index}")
        setup = random_setup(random, index, random.choice((1, 2, 2, 4)))
        pods = [from_manifest(random_pod(random, f"p{number}", setup.machine)) for number in range(8)]
        states = []
        for _ in range(10):
            inventory = setup.inventory()
            for pod in random.sample(pods, random.randint(0, 3)):
                inventory = next(outcomes(inventory, pod)).inventory
            states.append(Possibilities.of(inventory))
        for asks, for_zones in ((Asks(pod.demand), each) for pod in pods for each in (False, True)):
            seen = {}
            for state in states:
                if (outline := state.outline()) and (limits := outline.kind.limits(asks, for_zones=for_zones)):
                    verdict = state.judge(asks)
                    found = (
                        verdict.admitted,
                        verdict.reason,
                        verdict.admitted or verdict.cause,
                        for_zones and verdict.zones,
                    )
                    first, before = seen.setdefault(
                        (outline.kind, *map(min, outline.amounts, limits)), (outline, found)
                    )
                    assert found == before, (index, asks.demand)
                    alike += first != outline
    assert alike > 500

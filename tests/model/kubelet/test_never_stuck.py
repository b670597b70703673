"""The fingerprint never matches the scheduler's, nor is a pod accounted for, while the zones lack it.

A history is the state of the API server and the kubelet after each small step that either takes. The agent's reads
then fall on any moments of it, in their order, and the watch may be any way behind.
"""

import copy
import random
from dataclasses import dataclass, field

import pytest

from nodetopo.model.kubelet.checkpoints import Checkpoints, CpuCheckpoint, DeviceCheckpoint, MemoryCheckpoint
from nodetopo.model.kubelet.reconcile import PodResources, Readings, reconcile
from nodetopo.model.objects.demand import ContainerSpec, Resources, compute_demand
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.fingerprint import fingerprint
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Holding, MemoryBlock
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Options, Unsettled, build_snapshot, in_view_of

GPU = "example.com/gpu"
HARDWARE = Hardware((NumaZone(0, {"memory": 1000}),), tuple(Core(0, 0, (cpu,)) for cpu in range(32)))
CONTAINERS = {"warm": "init", "app": "app", "helper": "app"}
LIMITS = {"cpu": 1, "memory": 10, GPU: 1}
DEMAND = compute_demand([ContainerSpec(name, kind, Resources(LIMITS, LIMITS)) for name, kind in CONTAINERS.items()])
NODE = Node("n0", "n0", {}, {})
BLOCK = MemoryBlock("memory", 10, (0,))


@dataclass
class World:
    api: dict = field(default_factory=dict)  # name -> phase, acknowledged
    listed: set = field(default_factory=set)
    admitted: set = field(default_factory=set)
    cpus: dict = field(default_factory=dict)
    devices: dict = field(default_factory=dict)
    blocks: dict = field(default_factory=dict)
    memory_used: int = 0
    restarting: bool = False  # a kubelet lists nothing until it has its pods again


def life(world, name, first_id, rng):
    """One pod's steps."""
    world.api[name] = "Pending", False
    yield
    world.listed.add(name)
    yield
    for offset, container in enumerate(CONTAINERS):
        if rng.random() < 0.1:
            break
        world.devices.setdefault(name, {})[container] = {GPU: (f"g{first_id + offset}",)}
        yield
        world.cpus.setdefault(name, {})[container] = (first_id + offset,)
        yield
        world.memory_used += 10
        yield
        world.blocks.setdefault(name, {})[container] = (BLOCK,)
        yield
    else:
        world.admitted.add(name)
        for status in (("Pending", True), ("Running", True)):
            world.api[name] = status
            yield from range(rng.choice([1, 8]))
        if rng.random() < 0.5:
            return
    world.listed.remove(name)
    yield
    world.api[name] = "Succeeded" if name in world.admitted else "Failed", True
    yield
    if rng.random() < 0.5:
        del world.api[name]
        yield


def restart(world):
    yield from range(10)
    world.restarting = True
    yield from range(3)
    world.restarting = False


def history(rng):
    world = World()
    lives = [life(world, f"p{number}", 3 * number, rng) for number in range(3)] + [restart(world)]
    states = [copy.deepcopy(world)]
    while lives:
        chosen = lives[0] if rng.random() < 0.7 else rng.choice(lives)
        if next(chosen, StopIteration) is StopIteration:
            lives.remove(chosen)
        states.append(copy.deepcopy(world))
    return states


def pods(world):
    return tuple(Pod(name, "ns", name, "n0", phase, DEMAND, name, seen) for name, (phase, seen) in world.api.items())


def podresources(world):
    def holding(name, container):
        held = (each.get(name, {}) for each in (world.cpus, world.blocks, world.devices))
        cpus, memory, devices = (each.get(container, empty) for each, empty in zip(held, ((), (), {}), strict=True))
        return Holding("ns", name, "", container, "app", cpus, memory, devices)

    listing = {("ns", name): (holding(name, "app"), holding(name, "helper")) for name in world.listed}
    listing = {} if world.restarting else listing
    gpus = {GPU: {f"g{number}": (0,) for number in range(32)}}
    return PodResources(listing, {}, tuple(range(32)), (MemoryBlock("memory", 1000, (0,)),), gpus)


def schedulers_fingerprint(world, informer):
    counted = ("Running",) if informer == "shared" else ("Running", "Succeeded", "Failed")
    return fingerprint(("ns", name) for name, (phase, _) in world.api.items() if phase in counted)


@pytest.mark.parametrize("informer", ["dedicated", "shared"])
@pytest.mark.parametrize("with_checkpoints", [True, False])
def test_a_match_means_that_the_zones_have_every_live_pod(informer, with_checkpoints):
    rng = random.Random(7)
    matches = accounted = 0
    for _ in range(40):
        states = history(rng)
        for _ in range(60):
            start = rng.randrange(len(states))
            moments = sorted(min(start + rng.randrange(rng.choice([2, 25])), len(states) - 1) for _ in range(6))
            watch, listed, cpu, memory, devices, publishing = (states[moment] for moment in moments)
            checkpoints = Checkpoints(
                CpuCheckpoint("static", cpu.cpus),
                MemoryCheckpoint("Static", memory.blocks, {0: {"memory": memory.memory_used}}),
                DeviceCheckpoint(devices.devices, {}),
            )
            files = checkpoints if with_checkpoints else Checkpoints()
            found = reconcile(Readings(pods(watch), HARDWARE, Policies(), podresources(listed), files))
            starting = frozenset(name for name in watch.api if rng.random() < 0.5)
            unsettled = Unsettled(found.holders.missing, starting, found.holders.unwatched, found.holders.obscured)
            snapshot = build_snapshot("n0", found.inventory, pods(watch), NODE, Options(informer=informer), unsettled)
            for name in {pod.uid for pod in pods(watch) if not pod.finished}.intersection(snapshot.accounted):
                held = [each for each in found.inventory.holdings if each.uid == name and each.cpus and each.devices]
                assert len(held) == len(CONTAINERS)
                accounted += 1
            snapshot = in_view_of(snapshot, pods(publishing))
            if snapshot.fingerprint.value != schedulers_fingerprint(publishing, informer):
                continue
            # A pod that was bound only after all reads is beyond any agent, until the scheduler counts it.
            known = watch.api.keys() | listed.listed | {name for name, s in publishing.api.items() if s[0] == "Running"}
            live = {name for name in known if name in states[-1].admitted and name in publishing.listed}
            waiting = {name for name in known if publishing.api.get(name) == ("Pending", False)}
            assert not waiting
            each = len(CONTAINERS) if with_checkpoints else len(CONTAINERS) - 1
            for resource, (whole, unit) in {"cpu": (32_000, 1000), GPU: (32, 1), "memory": (1000, 10)}.items():
                assert snapshot.zones[0].supply.available[resource] <= whole - len(live) * each * unit
            matches += bool(live)
    assert matches > 50
    assert (accounted > 50) == with_checkpoints


def test_a_quiet_node_always_matches():
    rng = random.Random(8)
    for _ in range(30):
        end = history(rng)[-1]
        found = reconcile(Readings(pods(end), HARDWARE, Policies(), podresources(end), Checkpoints()))
        snapshot = build_snapshot("n0", found.inventory, pods(end), None, Options(), Unsettled(found.holders.missing))
        assert snapshot.fingerprint.value == schedulers_fingerprint(end, "dedicated")

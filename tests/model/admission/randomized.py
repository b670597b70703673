"""Seeded random nodes, and pods sized so that they often only just fit."""

import itertools
from dataclasses import dataclass
from random import Random

from nodetopo.model.admission import idle_inventory
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device, Inventory
from nodetopo.model.topology.policies import Policies
from tests.lab.hardware import GIB, Machine, Numa

GPU, NIC, KEY = "example.com/gpu", "example.com/nic", "example.com/key"
SETTINGS = list(itertools.product(("container", "pod"), ("single-numa-node", "restricted", "best-effort", "none")))
CHOOSERS = ("distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache")
MIB = 1 << 20


@dataclass(frozen=True)
class Setup:
    machine: Machine
    policies: Policies
    reserved_cpus: tuple[int, ...]
    devices: tuple[Device, ...]

    def inventory(self) -> Inventory:
        reserved = {self.machine.numas[0].id: {"memory": GIB}}
        return idle_inventory(hardware_of(self.machine), self.policies, self.reserved_cpus, reserved, self.devices)

    def kubelet_config(self) -> dict:
        policies = self.policies
        return {
            "topologyManagerPolicy": policies.topology_manager_policy,
            "topologyManagerScope": policies.topology_manager_scope,
            "topologyManagerPolicyOptions": dict(policies.topology_manager_policy_options),
            "cpuManagerPolicy": policies.cpu_manager_policy,
            "cpuManagerPolicyOptions": dict(policies.cpu_manager_policy_options),
            "memoryManagerPolicy": policies.memory_manager_policy,
            "featureGates": dict(policies.feature_gates),
            "reservedSystemCPUs": ",".join(map(str, self.reserved_cpus)),
        }


def hardware_of(machine: Machine) -> Hardware:
    threads = {}
    for cpu, (numa, core) in sorted(machine.cpus().items()):
        threads.setdefault((numa.id, numa.socket, core), []).append(cpu)
    zones = (
        NumaZone(
            numa.id,
            {
                "memory": numa.memory,
                "hugepages-2Mi": numa.hugepages.get(2048, 0) * 2 * MIB,
                "hugepages-1Gi": numa.hugepages.get(1048576, 0) * GIB,
            },
            {other.id: 10 if other is numa else 12 if other.socket == numa.socket else 32 for other in machine.numas},
        )
        for numa in machine.numas
    )
    return Hardware(tuple(zones), tuple(Core(zone, socket, tuple(cpus)) for (zone, socket, _), cpus in threads.items()))


def random_setup(random: Random, index: int, zones: int, chooser_share: float = 0.15) -> Setup:
    """Successive indexes go through every scope and policy."""
    scope, policy = SETTINGS[index % len(SETTINGS)]
    machine = _machine(random, zones)
    ids = [numa.id for numa in machine.numas]
    static = random.random() < 0.93
    options = random.choices(
        [(), ("full-pcpus-only",), ("strict-cpu-reservation",), ("distribute-cpus-across-cores",)], [6, 4, 1, 1]
    )[0]
    if "distribute-cpus-across-cores" not in options and random.random() < chooser_share:
        options += (random.choice(CHOOSERS),)
    closest = ids == list(range(zones)) and random.random() < 0.3
    policies = Policies(
        policy,
        scope,
        {"prefer-closest-numa-nodes": "true"} if closest else {},
        "static" if static else "none",
        dict.fromkeys(options if static else (), "true"),
        "Static" if random.random() < 0.8 else "None",
        {"KubeletInUserNamespace": True, "CPUManagerPolicyAlphaOptions": True},
    )
    several = [tuple(sorted(random.sample(ids, min(2, zones)))) for _ in range(zones)]
    attached = {
        GPU: [(zone,) for zone in ids for _ in range(random.randint(0, 3))] or [(ids[-1],)],
        NIC: several + random.choice([[], [(random.choice(ids),)], [(random.choice(ids),), ()]]),
        KEY: [()] * 3,
    }
    devices = tuple(
        Device(resource, f"d{number}", on, healthy=number == 0 or random.random() < 0.9)
        for resource, places in attached.items()
        for number, on in enumerate(places)
    )
    reserved = {0, *random.sample(sorted(machine.cpus()), random.randint(0, 2))}
    return Setup(machine, policies, tuple(sorted(reserved)), devices)


def _machine(random: Random, zones: int) -> Machine:
    step = 8 if zones <= 4 and random.random() < 0.15 else 1
    per_socket = random.choice([size for size in (1, 2, 4) if zones % size == 0])
    cores = random.choice([2, 4, 4, 6])
    numas = [
        Numa(
            index * step,
            socket=index // per_socket,
            cores=cores,
            memory=random.choice([12, 16, 16]) * GIB,
            hugepages={2048: random.choice([0, 512, 512]), 1048576: random.choice([0, 2, 4])},
        )
        for index in range(zones)
    ]
    if zones == 3 and random.random() < 0.5:
        numas[-1] = Numa(numas[-1].id, cores=0)
    return Machine(tuple(numas), threads=random.choice([1, 2, 2, 2]))


def random_pod(random: Random, name: str, machine: Machine) -> dict:
    zone_cpus = machine.numas[0].cores * machine.threads
    style = random.choices(["guaranteed", "burstable", "pod-level"], [17, 2, 1])[0]
    large = random.random() < 0.25

    def container(name: str, **more: object) -> dict:
        wide = large and random.random() < 0.7
        cpus = random.randint(zone_cpus + 1, 2 * zone_cpus + 1) if wide else random.randint(1, zone_cpus // 2 + 1)
        cpus += cpus % 2 * (random.random() < 0.8)
        limits = {
            "cpu": f"{cpus}" if random.random() < 0.9 else "500m",
            "memory": f"{random.randint(9, 20)}Gi"
            if wide and random.random() < 0.7
            else f"{random.randint(1, 8) * 512}Mi",
        }
        for resource, chance, amounts in (
            ("hugepages-2Mi", 0.12, ["0", "128Mi", "512Mi", "1536Mi"]),
            ("hugepages-1Gi", 0.12, ["1Gi", "1Gi", "2Gi", "5Gi"]),
            (GPU, 0.25, ["0", "1", "1", "1", "2", "3"]),
            (NIC, 0.15, ["1", "1", "2", "3"]),
            (KEY, 0.08, ["1", "2"]),
        ):
            if random.random() < chance:
                limits[resource] = random.choice(amounts)
        if random.random() < 0.02:
            limits["memory"] = "1.1Gi"
        requests = limits | {"memory": "64Mi"} if style == "burstable" else limits
        return {"name": name, "image": "hollow:1", "resources": {"limits": limits, "requests": requests}, **more}

    kinds = [{"restartPolicy": "Always"}, {"command": ["exit", "0"]}]
    spec = {
        "initContainers": [
            container(f"i{i}", **random.choice(kinds)) for i in range(random.choice([0, 0, 0, 1, 1, 2]))
        ],
        "containers": [container(f"c{i}") for i in range(random.choice([1, 1, 1, 2, 2, 3]))],
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
    }
    if style == "pod-level":
        only = spec["containers"][0]
        whole = {resource: only["resources"]["limits"][resource] for resource in ("cpu", "memory")}
        only["resources"] = {"limits": whole, "requests": whole}
        spec |= {"initContainers": [], "containers": [only], "resources": only["resources"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "uid": name}, "spec": spec}

"""The model beside a real kubelet. It advances its own inventory, and copies only CPU ids that it cannot foresee."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations, permutations
from random import Random

from msgspec.structs import replace

from nodetopo.model.admission import Outcome, Verdict, admit, outcomes, readmit, release
from nodetopo.model.base.cpuset import parse_cpulist
from nodetopo.model.base.quantity import parse_amounts, total
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.objects.pods import Pod
from nodetopo.model.placement.totals import shortage
from nodetopo.model.topology.inventory import Inventory
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.pods import pod as plain_pod
from tests.lab.waiting import until
from tests.model.admission.randomized import CHOOSERS, Setup, random_pod


@dataclass
class Agreement:
    counts: Counter = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)


def start_node(lab: Cluster, name: str, setup: Setup) -> Node:
    node = lab.add_node(name, setup.machine, **setup.kubelet_config())
    for resource in sorted({device.resource for device in setup.devices}):
        devices = [device for device in setup.devices if device.resource == resource]
        node.add_devices(resource, {device.id: list(device.zones) for device in devices}).fail(
            *(device.id for device in devices if not device.healthy)
        )
    healthy = Counter(device.resource for device in setup.devices if device.healthy)
    until(lambda: all(node.status()["allocatable"][r] == str(n) for r, n in healthy.items()), "devices to fail")
    return node


class Comparison:
    def __init__(self, node: Node, setup: Setup) -> None:
        self.result = Agreement()
        self._node, self._setup, self._inventory = node, setup, setup.inventory()
        self._allocatable = parse_amounts(node.status()["allocatable"])
        self._running: list[Pod] = []

    def play(self, random: Random, admissions: int) -> Agreement:
        """Stops at a disagreement, after which the two states would differ."""
        rejected = False
        for number in range(admissions):
            while self._running and random.random() < (0.7 if rejected else 0.25):
                self._delete(self._running.pop(random.randrange(len(self._running))))
            rejected = not self.run(random_pod(random, f"{self._node.name}-{number}", self._setup.machine))
            if self.result.disagreements:
                break
        return self.result

    def run(self, manifest: dict) -> bool:
        status = self._node.run(manifest)
        stored = self._node.cluster.get(f"/api/v1/namespaces/default/pods/{manifest['metadata']['name']}")
        pod = decode_pod(json.dumps({"metadata": stored["metadata"], "spec": stored["spec"]}).encode())
        reason = status.get("reason", "")
        real = (reason, {} if reason else self._real_holdings(pod), {} if reason else self._real_memory())

        stated = self._with_totals(pod, admit(self._inventory, pod), reason)
        possible = [self._with_totals(pod, each, reason) for each in outcomes(self._inventory, pod)]
        matching = next((each for each in possible if self._alike(pod, self._summary(pod, each), real)), None)
        if (
            matching is None
            or stated.admitted not in (None, matching.admitted)
            or (
                stated.admitted is not None
                and stated.exact
                and (stated.reason, stated.zones) != (reason, matching.zones)
            )
        ):
            self.result.disagreements.append(
                f"{self._setup}\nheld: {self._inventory.holdings}\n{self._inventory.memory}\npod: {stored['spec']}\n"
                f"kubelet: {real} {status.get('message')}\nmodel: {self._summary(pod, stated)} {stated.message}"
            )
            return False
        self._inventory = self._with_real_cpus(matching.inventory, pod, real[1])
        self._running += [] if reason else [pod]
        self._count(pod, stated, reason)
        return not reason

    def restart(self, policy: str, scope: str) -> Agreement:
        """The last thing to do with the node."""
        stated = readmit(self._inventory, self._running, policy, scope)
        self._sweep(f"before-{self._node.name}")
        self._node.stop()
        self._node.config |= {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
        self._node.start()
        self._node.run(plain_pod(f"after-{self._node.name}", {}))  # the older pods have had their turn by then
        # A rejected pod's status tells so only once its containers have been stopped.
        denials = [line for line in self._node.kubelet.log.splitlines() if "Pod admission denied" in line]
        real = {pod.uid: next((line for line in denials if pod.uid in line), "") for pod in self._running}
        for pod in self._running:
            verdict = stated[pod.uid]
            self.result.counts[
                f"readmission {'unknown' if verdict.admitted is None else verdict.reason or 'admitted'}"
            ] += 1
            if verdict.admitted is not None and bool(real[pod.uid]) == verdict.admitted:
                self.result.disagreements.append(
                    f"{self._setup.policies}\nheld: {self._inventory.holdings}\n{self._inventory.memory}\npod: {pod}\n"
                    f"restarted with {policy}, {scope}\nkubelet: {real[pod.uid]}\nmodel: {verdict.message}"
                )
        return self.result

    def _count(self, pod: Pod, stated: Verdict, reason: str) -> None:
        containers, counts = pod.demand.containers, self.result.counts
        counts["admissions"] += 1
        counts[f"verdict {'OutOf...' if reason.startswith('OutOf') else reason or 'admitted'}"] += 1
        counts["verdict left to the kubelet's pick of devices"] += stated.admitted is None
        counts["zones or reason left to the kubelet's pick of devices"] += not stated.exact
        counts["admitted across zones"] += any(len(zones) > 1 for zones in stated.zones.values())
        counts.update({f"with {each.kind} containers" for each in containers if each.kind != "app"})
        counts.update({f"with {name}" for each in containers for name in each.limits.keys() - {"cpu", "memory"}})
        policies = self._setup.policies
        counts[f"under {policies.topology_manager_policy}, {policies.topology_manager_scope} scope"] += 1
        options = (*policies.cpu_manager_policy_options, *policies.topology_manager_policy_options)
        counts.update(f"under {option}" for option in options)

    def _delete(self, pod: Pod) -> None:
        self.result.counts["deletions"] += 1
        spans = {block.zones for holding in self._inventory.holdings for block in holding.memory}
        if not any(set(one) & set(other) for one, other in combinations(spans, 2)):
            self._node.cluster.delete_pod(pod.name)
            self._inventory = release(self._inventory, pod.uid)
            return
        # Where unequal spans overlap, what each zone gets back depends on the order in which the kubelet removes
        # containers, which is that of a Go map. So have it remove this pod's alone, and accept any order of those.
        self.result.counts["deletions whose effect may depend on the kubelet's order"] += 1
        self._sweep(f"before-{pod.name}")
        self._node.cluster.delete_pod(pod.name)
        self._sweep(f"after-{pod.name}")
        holdings = [replace(h, uid=h.container) if h.uid == pod.uid else h for h in self._inventory.holdings]
        apart = replace(self._inventory, holdings=tuple(holdings))
        possible = [reduce(release, order, apart) for order in permutations(c.name for c in pod.demand.containers)]
        real = self._real_memory()
        self._inventory = next((each for each in possible if _memory(each) == real), possible[0])
        if _memory(self._inventory) != real:
            self.result.disagreements.append(f"{self._setup}\n{apart.holdings}\nafter deleting {pod.name}: {real}")

    def _sweep(self, name: str) -> None:
        """The memory manager removes ended containers only when it admits the next."""
        self._node.run(plain_pod(name, {}))
        self._node.cluster.delete_pod(name)

    def _with_totals(self, pod: Pod, verdict: Verdict, real_reason: str) -> Verdict:
        if not verdict.admitted:
            return verdict
        totals = self._allocatable, total(each.demand.requested for each in self._running), len(self._running)
        asked = pod.demand.requested
        # Of several devices or sizes of hugepages that are short, the kubelet names any one.
        named = {name: n for name, n in asked.items() if name in ("cpu", "memory", real_reason.removeprefix("OutOf"))}
        if short := shortage(*totals, named) or shortage(*totals, asked):
            return Outcome(False, short.reason, short.message, inventory=release(verdict.inventory, pod.uid))
        return verdict

    def _summary(self, pod: Pod, verdict: Verdict) -> tuple:
        if not verdict.admitted:
            return verdict.reason or "unknown", {}, {}
        held = {}
        for holding in (each for each in verdict.inventory.holdings if each.uid == pod.uid):
            held[holding.container, "cpu"] = sorted(holding.cpus)
            held |= {(holding.container, block.resource): (block.size, block.zones) for block in holding.memory}
            held |= {(holding.container, name): self._attached(name, ids) for name, ids in holding.devices.items()}
        return "", {key: value for key, value in held.items() if value}, _memory(verdict.inventory)

    def _alike(self, pod: Pod, stated: tuple, real: tuple) -> bool:
        """Where an option picks the CPUs, the model tells only their zones, and how many a container reuses."""
        if self._setup.policies.cpu_manager_policy_options.keys().isdisjoint(CHOOSERS):
            return stated == real
        zone_of = self._inventory.hardware.zone_of_cpus()
        steered = self._setup.policies.topology_manager_policy != "none"

        def kinds(reason, held, memory):
            counted, so_far = [], set()
            for each in pod.demand.containers:
                so_far.update(cpus := held.get((each.name, "cpu"), ()))
                counted += [Counter(zone_of[cpu] if steered else 0 for cpu in some) for some in (cpus, so_far)]
            return reason, counted, {key: value for key, value in held.items() if key[1] != "cpu"}, memory

        return kinds(*stated) == kinds(*real)

    def _with_real_cpus(self, inventory: Inventory, pod: Pod, held: dict) -> Inventory:
        """As the agent's next report would tell. It changes nothing unless an option picks the CPUs."""
        holdings = (
            replace(each, cpus=tuple(held.get((each.container, "cpu"), ()))) if each.uid == pod.uid else each
            for each in inventory.holdings
        )
        return replace(inventory, holdings=tuple(holdings))

    def _real_holdings(self, pod: Pod) -> dict:
        held = {}
        for container, cpus in self._checkpoint("cpu_manager_state").get("entries", {}).get(pod.uid, {}).items():
            held[container, "cpu"] = sorted(parse_cpulist(cpus))
        for container, blocks in self._checkpoint("memory_manager_state").get("entries", {}).get(pod.uid, {}).items():
            held |= {(container, block["type"]): (block["size"], tuple(block["numaAffinity"])) for block in blocks}
        for entry in self._checkpoint("device-plugins/kubelet_internal_checkpoint")["Data"]["PodDeviceEntries"] or ():
            if entry["PodUID"] == pod.uid:
                ids = {name for names in entry["DeviceIDs"].values() for name in names}
                held[entry["ContainerName"], entry["ResourceName"]] = self._attached(entry["ResourceName"], ids)
        return held

    def _real_memory(self) -> dict:
        return {
            int(zone): (
                {resource: row["free"] for resource, row in state["memoryMap"].items()},
                tuple(state["cells"]) if state["numberOfAssignments"] else (),
            )
            for zone, state in self._checkpoint("memory_manager_state").get("machineState", {}).items()
        }

    def _attached(self, resource: str, ids) -> list:
        """Devices on the same zones are interchangeable, and the kubelet picks among them at random."""
        return sorted(each.zones for each in self._setup.devices if each.resource == resource and each.id in ids)

    def _checkpoint(self, name: str) -> dict:
        return json.loads((self._node.state / name).read_text())


def _memory(inventory: Inventory) -> dict:
    return {zone.zone: (dict(zone.free), zone.group) for zone in inventory.memory}

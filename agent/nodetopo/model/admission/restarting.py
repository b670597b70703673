"""What a restarted kubelet does with the pods that it finds running.

It admits each one again, oldest first. For what a container still holds, a manager offers only the zones that it is in,
so a policy can reject the pod but never move it. A rejection frees nothing until all pods have had their turn.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import or_

from msgspec.structs import replace

from nodetopo.model.admission.asks import Ask, Asks
from nodetopo.model.admission.cpus import Cpus
from nodetopo.model.admission.devices import Devices, Stock, attachment
from nodetopo.model.admission.hints import Affinity, Hints, fallback_zones, preferred_zones
from nodetopo.model.admission.managers import UNGUIDED, Rules, Run
from nodetopo.model.admission.masks import Family, containing, mask_of
from nodetopo.model.admission.memory import Memory
from nodetopo.model.admission.merge_cost import too_slow
from nodetopo.model.admission.options import enabled
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.pools import Pools, facts_of, pools_of
from nodetopo.model.admission.verdict import (
    TOPOLOGY_AFFINITY_ERROR,
    UNEXPECTED_ADMISSION_ERROR,
    RejectedError,
    UnknownError,
    Verdict,
)
from nodetopo.model.admission.wording import amount_of, listed, zone_names
from nodetopo.model.base.quantity import CPU
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.inventory import Holding, Inventory
from nodetopo.model.topology.policies import TopologyPolicy, TopologyScope

_ZONE_LIMIT = "max-allowable-numa-nodes"
_RACE = "it depends on whether its device plugin registers again before the kubelet meets the pod"


def readmit(
    inventory: Inventory,
    pods: Sequence[Pod],
    policy: TopologyPolicy | None = None,
    scope: TopologyScope | None = None,
    node: Node | None = None,
) -> dict[str, Verdict]:
    """The verdict on each pod, by UID, after a restart with that policy and scope. `pods` has the oldest first."""
    policies = replace(
        inventory.policies,
        topology_manager_policy=policy or inventory.policies.topology_manager_policy,
        topology_manager_scope=scope or inventory.policies.topology_manager_scope,
    )
    zones, limit = len(inventory.hardware.zones), policies.topology_manager_policy_options.get(_ZONE_LIMIT, "8")
    if policies.topology_manager_policy != "none" and limit.isdecimal() and zones > int(limit):
        cause = f"the kubelet would not start, as the node has more zones than its option {_ZONE_LIMIT} allows"
        return dict.fromkeys((pod.uid for pod in pods), Verdict(False, "", cause, f"it has {zones}"))
    by_socket = policies.pins_cpus and enabled(policies.cpu_manager_policy_options, "align-by-socket")
    if by_socket and policies.topology_manager_policy == "single-numa-node":
        cause = "the kubelet would not start, as single-numa-node does not go with its option align-by-socket"
        return dict.fromkeys((pod.uid for pod in pods), Verdict(False, "", cause))
    restarted = replace(inventory, policies=policies)
    asking = [(pod, Asks(pod.demand)) for pod in pods]
    early = _in_turn(restarted, asking, node, plugins_back=True)
    if not any(ask.devices for _, asks in asking for ask in asks.containers):
        return early
    late = _in_turn(restarted, asking, node, plugins_back=False)
    return {uid: _agreed(early[uid], late[uid]) for uid in early}


def _agreed(one: Verdict, other: Verdict) -> Verdict:
    if one.admitted == other.admitted or one.admitted is None:
        return one
    if other.admitted is None:
        return other
    return Verdict(None, "", _RACE, f"if not, {other.message}" if one.admitted else f"if so, {one.message}")


def _in_turn(
    inventory: Inventory, asking: Sequence[tuple[Pod, Asks]], node: Node | None, *, plugins_back: bool
) -> dict[str, Verdict]:
    try:
        pools = pools_of(inventory, facts_of(node))
    except UnknownError as error:
        return dict.fromkeys((pod.uid for pod, _ in asking), Verdict(None, cause=str(error)))
    verdicts = {}
    for pod, asks in asking:
        try:
            rules = Rules(inventory, mine := pools.only_for(asks.pod), asks)
            run = _Readmission(rules, mine, inventory, pod, plugins_back=plugins_back)
            verdicts[pod.uid] = run.rejection() if run.rejection else too_slow(rules, mine) or Verdict(True)
        except UnknownError as error:
            verdicts[pod.uid] = Verdict(None, cause=str(error))
            continue
        left = run.pools.copy()
        pools = Pools(pools.every_zone, left.cpus or pools.cpus, left.memory or pools.memory, pools.devices)
    return verdicts


class _Readmission(Run):
    """Only an init container's memory is allocated anew, as it was given back when the next container started."""

    def __init__(self, rules: Rules, pools: Pools, inventory: Inventory, pod: Pod, *, plugins_back: bool) -> None:
        self._held: Mapping[str, Holding] = {
            each.container: each
            for each in inventory.holdings
            if (each.uid == pod.kubelet_uid if each.uid else (each.namespace, each.pod) == (pod.namespace, pod.name))
        }
        self._devices, self._plugins_back = inventory.devices, plugins_back
        for ask in rules.asks.containers:
            held = self._held.get(ask.name) or Holding("", "", "", "")
            if (
                (pools.cpus and len(held.cpus) != ask.cpus)
                or (pools.memory and ask.memory and ask.kind != "init" and not held.memory)
                or any(
                    count and name in pools.devices and name not in held.devices for name, count in ask.devices.items()
                )
            ):
                raise UnknownError(f"the agent's report does not tell all that {ask.who} holds")
        super().__init__(rules, pools, Picks())

    def _affinity(self, ask: Ask) -> Affinity:
        policy, every_zone = self.rules.policy, self.pools.every_zone
        if policy == "none":
            return UNGUIDED
        hints, places = self._hints(ask)
        zones = preferred_zones(hints, self.rules.distances) if hints else every_zone
        if zones and (policy != "single-numa-node" or not hints or zones.bit_count() == 1):
            return Affinity(0 if policy == "single-numa-node" and zones == every_zone else zones, True)
        if policy == "best-effort":
            return Affinity(fallback_zones(hints, self.rules.distances, every_zone), False)
        wanted = "one zone" if policy == "single-numa-node" else "the same, fewest zones"
        cause = f"{policy} wants all that {ask.who} has in {wanted}"
        raise RejectedError(partial(Verdict, False, TOPOLOGY_AFFINITY_ERROR, cause, f"it has {listed(places)}"))

    def _hints(self, ask: Ask) -> tuple[tuple[Hints, ...], list[str]]:
        """The managers' hints, and where each resource is, in words."""
        pools, hints, places = self.pools, [], []
        names = [ask.name] if ask.name else [each.name for each in self.rules.asks.containers]
        held = [self._held[name] for name in names if name in self._held]
        if pools.cpus and ask.cpus:
            mine = mask_of(cpu for each in held for cpu in each.cpus)
            cpus = Cpus(pools.cpus.settings, pools.cpus.free)
            cpus.reusable = mine  # a set of zones must contain them all
            hints.append(cpus.hints(ask.cpus))
            places.append(f"{amount_of(CPU, 1000 * mine.bit_count())} in {zone_names(cpus.layout.zones_of(mine))}")
        if pools.memory and ask.memory:
            blocks = next((each.memory for each in held if each.memory), ())
            if not blocks and (fresh := pools.memory.hints(ask.memory)).families:
                hints += [fresh] * len(ask.memory)
                places.append("memory to be allocated again")
            # Where the sizes differ, as between a pod and its first container, the manager states no preference.
            elif blocks and {each.resource: each.size for each in blocks if each.size} == _above_zero(ask):
                zones = mask_of(blocks[0].zones)
                hints.append(Hints((Family(zones, (containing(zones),)),), zones.bit_count()))
                places.append(f"memory in {zone_names(zones)}")
        for pool, count in pools.zoned_devices(ask) if self._plugins_back else ():
            name = pool.installed.resource
            stock = self._stock(name, held)
            mine_only = Devices(pool.installed, stock) if stock else pool
            hints.append(mine_only.hints(count) if sum(stock.values()) in (0, count) else Hints((), 1))
            zones = reduce(or_, stock, 0) & pools.every_zone
            places.append(f"{amount_of(name, count)} in {zone_names(zones) or 'no zone'}")
        return tuple(hints), places

    def _stock(self, resource: str, held: list[Holding]) -> Stock:
        ids = {one for each in held for one in each.devices.get(resource, ())}
        stock: Stock = {}
        for device in self._devices:
            if device.resource == resource and device.id in ids:
                attached = attachment(device.zones)
                stock[attached] = stock.get(attached, 0) + device.count
        return stock

    def _allocate(self, ask: Ask, affinity: Affinity) -> None:
        held = self._held.get(ask.name)
        # The device manager passes a running container, and checks any other against the plugin's healthy devices.
        for name in ask.devices.keys() & self.pools.devices.keys() if ask.kind == "init" else ():
            ids = held.devices.get(name, ()) if held else ()
            failed = any(each.resource == name and each.id in ids and not each.healthy for each in self._devices)
            if failed or not self._plugins_back:
                cause = f"{ask.who} has ended, so the kubelet wants its {name} registered and healthy"
                raise RejectedError(partial(Verdict, False, UNEXPECTED_ADMISSION_ERROR, cause))
        if self.pools.cpus and ask.cpus:
            self.pools.cpus.check_whole_cores(ask, restarted=True)
        if ask.kind == "init" and not (held and held.memory):
            super()._allocate(ask._replace(cpus=0, devices={}), affinity)

    def _return_memory(self, memory: Memory) -> None:
        """No container starts, so nothing is given back."""


def _above_zero(ask: Ask) -> dict[str, int]:
    return {name: size for name, size in ask.memory.items() if size}

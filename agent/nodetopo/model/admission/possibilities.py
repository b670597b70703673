"""The inventories that a kubelet may have, where it is not known which."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.departures import fits_at_any_fill, only_gains_from_room
from nodetopo.model.admission.granting import after, release
from nodetopo.model.admission.judging import doubted, every_run
from nodetopo.model.admission.managers import Rules
from nodetopo.model.admission.outlines import Outline, outline_of
from nodetopo.model.admission.picks import Reach
from nodetopo.model.admission.pools import NodeFacts, Pools, facts_of, pools_of
from nodetopo.model.admission.replicas import Replicas, count_replicas
from nodetopo.model.admission.verdict import UnknownError, Verdict
from nodetopo.model.base.quantity import CPU, Amounts
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.policies import Policies, TopologyPolicy, TopologyScope

_MOST = 64
_TOO_MANY = Verdict(None, cause="the pods before it can land in too many ways to try them all")
_WHICH_POLICY = "whether a flag sets the topologyManagerPolicy that the kubelet's file does not name"
_WHICH_FLAGS = "whether a flag overrides the kubelet's file"
_ADMITTED = Verdict(True)
_NO_POOLS = Pools(0, None, None, {})


class _Possibility:
    """An inventory, with what is worked out from it once."""

    __slots__ = ("_key", "_pools", "facts", "inventory")

    def __init__(self, inventory: Inventory, facts: NodeFacts) -> None:
        self.inventory, self.facts = inventory, facts
        self._pools: Pools | None = None
        self._key: Hashable = None

    def pools(self) -> Pools:
        """What the inventory has free. Raises UnknownError."""
        if self._pools is None:
            self._pools = pools_of(self.inventory, self.facts)
        return self._pools

    def meet(self, asks: Asks) -> tuple[Rules, Pools]:
        """The rules and the pools that have a say on the pod. Raises UnknownError."""
        pools = _NO_POOLS if asks.pins_nothing else self.pools().only_for(asks.pod)
        return Rules(self.inventory, pools, asks), pools

    def key(self) -> Hashable:
        if self._key is None:
            policies = self.inventory.policies
            settings = policies.topology_manager_policy, policies.topology_manager_scope, policies.whole_cores_only
            self._key = settings, _likeness(self.inventory)
        return self._key


class Possibilities:
    """An immutable, bounded set of inventories of one node. Beyond the bound it is unknown, and stays so."""

    __slots__ = ("_doubt", "_members", "_next")

    def __init__(self, members: Iterable[_Possibility], doubt: Verdict | None = None) -> None:
        distinct = tuple(members)
        if len(distinct) > 1:
            distinct = tuple({each.key(): each for each in distinct}.values())
        self._doubt = _TOO_MANY if len(distinct) > _MOST else doubt
        self._members = () if self._doubt else distinct
        self._next: tuple[object, Possibilities] | None = None  # the last arrival that was to be remembered

    @classmethod
    def of(cls, inventory: Inventory, node: Node | None = None) -> "Possibilities":
        reported = _Possibility(inventory, facts_of(node))
        with suppress(UnknownError):  # each verdict will say it
            reported.pools()  # now, so that no question waits for it
        others = (replace(inventory, policies=each) for each in _alternatives(inventory))
        return cls([reported, *(_Possibility(each, reported.facts) for each in others)])

    @classmethod
    def unknown(cls, cause: str, detail: str = "") -> "Possibilities":
        return cls((), Verdict(None, "", cause, detail))

    @property
    def inventories(self) -> tuple[Inventory, ...]:
        return tuple(each.inventory for each in self._members)

    @property
    def policies(self) -> Policies | None:
        return self._members[0].inventory.policies if self._members else None

    def outline(self) -> Outline | None:
        """None unless there is exactly one inventory, which the model understands."""
        with suppress(UnknownError):
            for each in self._members if len(self._members) == 1 else ():
                return outline_of(each.inventory, each.facts, each.pools())
        return None

    def judge(self, asks: Asks) -> Verdict:
        """A yes or a no only where it holds for each inventory, whatever the kubelet picks."""
        return self.count(asks, 1).verdict

    def count(self, asks: Asks, most: int) -> Replicas:
        """The verdict, and how many such pods, up to `most`, are certain to be admitted one after another."""
        if self._doubt:
            return Replicas(_ADMITTED, most) if asks.pins_nothing else Replicas(self._doubt, 0)
        common = None
        try:
            for each in self._members:
                found = count_replicas(*each.meet(asks), most)
                most = found.admitted
                if common:
                    verdict = _common(common.verdict, found.verdict, each.inventory.policies)
                    found = Replicas(verdict, most, common.landings)
                if (common := found).verdict.admitted is None:
                    return Replicas(common.verdict, 0)
        except UnknownError as error:
            return Replicas(_unknown(error), 0)
        return common or Replicas(_TOO_MANY, 0)

    def admit(self, pod: Pod, *, running: bool = False, remember: bool = False) -> "Possibilities":
        """Each way in which the kubelet may admit or reject the pod. If it is `running`, it was not rejected.

        A node's pods are replayed over its report after each of their changes, which is what to `remember` is for.
        """
        key = pod.kubelet_uid, pod.demand.containers
        if (known := self._next) and known[0] == key:
            return known[1]
        asks, may_reject = Asks(pod.demand), False
        if self._doubt or asks.pins_nothing:
            return self
        members: list[_Possibility] = []
        try:
            for each in self._members:
                inventory = each.inventory
                if any(holding.uid == pod.kubelet_uid for holding in inventory.holdings):
                    members.append(each)
                    continue
                for run in every_run(*each.meet(asks), Reach.LATER_PODS):
                    may_reject |= bool(run.rejection)
                    if not (running and run.rejection):
                        members.append(_Possibility(after(inventory, pod, run), each.facts))
                    if len(members) > 8 * _MOST:
                        return Possibilities((), _TOO_MANY)
        except UnknownError as error:
            return Possibilities((), _unknown(error))
        if not members:
            return self.unknown("a pod runs on the node that its last report leaves no room for", pod.name)
        found = Possibilities(members)
        if remember and not may_reject:
            self._next = key, found
        return found

    def release(self, uid: str) -> "Possibilities":
        """Without the pod that the kubelet knows by `uid`."""
        try:
            left = [(each, release(each.inventory, uid)) for each in self._members]
        except UnknownError as error:
            return Possibilities((), _unknown(error))
        if all(inventory is each.inventory for each, inventory in left):
            return self
        return Possibilities(_Possibility(inventory, each.facts) for each, inventory in left)

    def has_admitted(self, pod: Pod) -> bool:
        """Whether it is remembered that the pod is admitted in any case."""
        return bool(self._next and self._next[0] == (pod.kubelet_uid, pod.demand.containers))

    def still_admits(self, asks: Asks, leaving: Collection[str] | None = None) -> bool:
        """For a pod that is admitted: whether that is certain too once any of the pods `leaving` have left.

        They are named by the kubelet's UIDs. None stands for all pods.
        """
        try:
            for each in self._members:
                inventory, (rules, fullest) = each.inventory, each.meet(asks)
                if not (fullest and inventory.holdings) or only_gains_from_room(rules, fullest):
                    continue
                uids = {holding.uid for holding in inventory.holdings} if leaving is None else leaving
                emptiest = pools_of(release(inventory, *uids), each.facts).only_for(asks.pod)
                if not fits_at_any_fill(rules, fullest, emptiest):
                    return False
        except UnknownError:
            return False
        return not self._doubt

    def __or__(self, other: "Possibilities") -> "Possibilities":
        return self if other is self else Possibilities(self._members + other._members, self._doubt or other._doubt)

    def free(self) -> dict[int, Amounts]:
        """What is certainly free in each zone, of the resources that the node ties to zones."""
        try:
            tables = [_free(each.pools()) for each in self._members]
        except UnknownError:
            return {}
        if len(tables) < 2:
            return tables[0] if tables else {}
        return {
            zone: {name: min(table[zone].get(name, 0) for table in tables) for name in amounts}
            for zone, amounts in tables[0].items()
        }


def _alternatives(inventory: Inventory) -> list[Policies]:
    """The other settings that the kubelet's flags may have put in force, as far as its holdings allow them."""
    policies = inventory.policies
    if not (policies.topology_manager_policy_assumed or policies.unconfirmed):
        return []
    others = [
        replace(policies, topology_manager_policy=policy, topology_manager_scope=scope)
        for policy in get_args(TopologyPolicy)
        for scope in get_args(TopologyScope)
    ]
    threads = max((len(core.cpus) for core in inventory.hardware.cores), default=1)
    if policies.unconfirmed and threads > 1 and not any(len(each.cpus) % threads for each in inventory.holdings):
        options = {**policies.cpu_manager_policy_options, "full-pcpus-only": "true"}
        others.append(replace(policies, cpu_manager_policy_options=options))
    return others


def _unknown(error: UnknownError) -> Verdict:
    return Verdict(None, cause=str(error))


def _common(one: Verdict, other: Verdict, policies: Policies) -> Verdict:
    if other.admitted is None:
        return other
    question = _WHICH_FLAGS if policies.unconfirmed else "where the pods before it land"
    question = _WHICH_POLICY if policies.topology_manager_policy_assumed else question
    if other.admitted != one.admitted:
        return doubted(f"it depends on {question}", one, other)
    if not one.exact or (other.exact and (other.reason, other.zones) == (one.reason, one.zones)):
        return one
    caveat = f"the zones may differ, because it is not known {question}"
    return replace(one, cause=caveat if one.admitted else one.cause, exact=False)


def _free(pools: Pools) -> dict[int, Amounts]:
    table: dict[int, Amounts] = {}
    for zone in pools.zones:
        amounts = dict(pools.memory.free.get(zone, {})) if pools.memory else {}
        if pools.cpus:
            amounts[CPU] = 1000 * pools.cpus.available(zone)
        amounts.update({name: pool.available(zone) for name, pool in pools.devices.items() if pool.has_zones})
        table[zone.bit_length() - 1] = amounts
    return table


def _likeness(inventory: Inventory) -> Hashable:
    """Equal for inventories that differ only in which of a zone's cores, or of equal devices, each pod holds."""
    holders = dict.fromkeys(inventory.allocatable_cpus, "free")
    holders.update({cpu: each.uid for each in inventory.holdings for cpu in each.cpus})
    owners = {(name, one): each.uid for each in inventory.holdings for name, ids in each.devices.items() for one in ids}
    things: Counter[Hashable] = Counter(
        (core.zone, core.socket, *sorted([holders.get(cpu, "reserved") for cpu in core.cpus]))
        for core in inventory.hardware.cores
    )
    things.update((each.uid, block) for each in inventory.holdings for block in each.memory)
    things.update((zone.zone, zone.group, *sorted(zone.free.items())) for zone in inventory.memory)
    for device in inventory.devices:
        things[device.resource, device.zones, device.healthy, owners.get((device.resource, device.id))] += device.count
    return frozenset(things.items())

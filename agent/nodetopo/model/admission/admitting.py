"""From an inventory and a pod to a verdict."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import astuple, replace

from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.devices import Picks
from nodetopo.model.admission.managers import Managers, blocks_of
from nodetopo.model.admission.masks import mask_of, members_of
from nodetopo.model.admission.memory import Memory
from nodetopo.model.admission.verdict import Decision, RejectedError, UnknownError, Verdict
from nodetopo.model.inventory import Device, Holding, Inventory
from nodetopo.model.placement import counted_blocks
from nodetopo.model.pods import Pod
from nodetopo.model.quantity import Amounts

_MOST_OUTCOMES = 256

Outcome = tuple[Decision, Managers | None]  # the managers as the pod leaves them


def admit(inventory: Inventory, pod: Pod) -> Verdict:
    """What the kubelet would do with the pod. Where that is unknown, the inventory stays as it is."""
    return _verdict(inventory, pod, *decide(inventory, Asks(pod.demand), {}))


def outcomes(inventory: Inventory, pod: Pod) -> Iterator[Verdict]:
    """Each thing that the kubelet may do, as it is free to pick among devices. There is at least one."""
    return (_verdict(inventory, pod, *outcome) for outcome in _outcomes(inventory, Asks(pod.demand)))


def release(inventory: Inventory, uid: str) -> Inventory:
    """The inventory without the pod that the kubelet knows by `uid`."""
    kept = tuple(holding for holding in inventory.holdings if holding.uid != uid)
    if len(kept) == len(inventory.holdings):
        return inventory
    memory = Memory(inventory)
    memory.give_back(
        counted_blocks(holding for holding in inventory.holdings if holding.uid == uid),
        mask_of(zone for holding in kept for block in holding.memory for zone in block.zones),
    )
    return replace(inventory, memory=memory.zones(), holdings=kept)


def decide(inventory: Inventory, asks: Asks, unhealthy: Amounts) -> Outcome:
    """`unhealthy` counts the node's unhealthy devices. The kubelet does not list the idle ones, yet they set how many
    zones it accepts; so the verdict is known only if it is the same wherever they are.
    """
    decision, managers = _agreed(inventory, asks)
    if unhealthy and managers and (unlisted := _unlisted(inventory, asks, unhealthy)):
        other, _ = _agreed(replace(inventory, devices=inventory.devices + unlisted), asks)
        if other.admitted != decision.admitted:
            cause = f"it depends on the zones of unhealthy {unlisted[0].resource}, which the kubelet does not tell"
            return Decision(None, message=cause), None
        return replace(decision, exact=decision.exact and other.zones == decision.zones), managers
    return decision, managers


def _agreed(inventory: Inventory, asks: Asks) -> Outcome:
    each = _outcomes(inventory, asks)
    first, managers = next(each)
    if first.exact or not asks.shares_devices or inventory.policies.topology_manager_policy == "none":
        return first, managers
    others = [decision for decision, _ in islice(each, _MOST_OUTCOMES)]
    if len(others) == _MOST_OUTCOMES or any(other.admitted != first.admitted for other in others):
        rejected = next((f"; with some, {one.message}" for one in (first, *others) if one.admitted is False), "")
        return Decision(None, message=f"it depends on which devices the kubelet happens to pick{rejected}"), None
    return replace(first, exact=all(other.zones == first.zones for other in others)), managers


def _outcomes(inventory: Inventory, asks: Asks) -> Iterator[Outcome]:
    picks: Picks | None = Picks()
    while picks:
        managers = None
        try:
            managers = Managers(inventory, asks)
            managers.admit(picks)
            decision = Decision(True, zones=managers.zones())
        except RejectedError as error:
            decision = error.decision
        except UnknownError as error:
            decision, managers = Decision(None, message=str(error)), None
        yield replace(decision, exact=False) if picks.made else decision, managers
        picks = picks.next()


def _unlisted(inventory: Inventory, asks: Asks, unhealthy: Amounts) -> tuple[Device, ...]:
    """The unhealthy devices that the inventory lacks, where they would count most: on every zone."""
    zones = tuple(zone.id for zone in inventory.hardware.zones)
    unlisted: list[Device] = []
    for resource, asked in asks.pod.devices.items():
        known = [device for device in inventory.devices if device.resource == resource]
        if any(device.zones for device in known):
            count = unhealthy.get(resource, 0) - sum(not device.healthy for device in known)
            unlisted += [Device(resource, "", zones, healthy=False)] * min(count, asked, len(known))
    return tuple(unlisted)


def _verdict(inventory: Inventory, pod: Pod, decision: Decision, managers: Managers | None) -> Verdict:
    if managers and managers.pools.memory:
        inventory = replace(inventory, memory=managers.pools.memory.zones())
    if managers and decision.admitted:
        holdings = (
            Holding(
                pod.namespace,
                pod.name,
                pod.kubelet_uid,
                grant.ask.name,
                grant.ask.kind,
                members_of(grant.cpus),
                blocks_of(grant) if grant.ask.kind != "init" else (),
                {
                    resource: tuple(sorted(name for ids in stock.values() for name in ids))
                    for resource, stock in grant.devices.items()
                    if stock
                },
            )
            for grant in managers.grants
        )
        held = tuple(holding for holding in holdings if holding.cpus or holding.memory or holding.devices)
        inventory = replace(inventory, holdings=inventory.holdings + held)
    return Verdict(*astuple(decision), inventory=inventory)

"""From an inventory and a pod to a verdict."""

from collections.abc import Iterator

from msgspec.structs import astuple, replace

from nodetopo.model.admission.asks import Asks
from nodetopo.model.admission.managers import Managers, blocks_of
from nodetopo.model.admission.masks import mask_of
from nodetopo.model.admission.memory import Memory
from nodetopo.model.admission.picks import Picks
from nodetopo.model.admission.verdict import Decision, RejectedError, UnknownError, Verdict
from nodetopo.model.base.cpuset import members_of
from nodetopo.model.base.quantity import Amounts
from nodetopo.model.objects.pods import Pod
from nodetopo.model.topology.inventory import Device, Holding, Inventory
from nodetopo.model.topology.placement import counted_blocks

_EFFORT = 4096  # runs times zones squared, which is about what a run costs

Outcome = tuple[Decision, Managers | None]  # the managers as the pod leaves them


def admit(inventory: Inventory, pod: Pod) -> Verdict:
    """What the kubelet would do with the pod. Where that is unknown, the inventory stays as it is."""
    return _verdict(inventory, pod, *decide(inventory, Asks(pod.demand), {}))


def outcomes(inventory: Inventory, pod: Pod) -> Iterator[Verdict]:
    """Each thing that the kubelet may do, as it is free to pick among devices. There is at least one."""
    asks = Asks(pod.demand)
    picks: Picks | None = Picks()
    while picks:
        yield _verdict(inventory, pod, *_run(inventory, asks, picks))
        picks = picks.next(every=True)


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
    """What holds whichever devices the kubelet picks."""
    picks = Picks()
    first, managers = _run(inventory, asks, picks)
    if not picks.made:
        return first, managers
    policies = inventory.policies
    hinted_in_turn = policies.topology_manager_policy != "none" and policies.topology_manager_scope == "container"
    runs_left = _EFFORT // max(len(inventory.hardware.zones), 1) ** 2
    exact, decision = True, first
    while True:
        if decision.admitted != first.admitted:
            cause = "it depends on which devices the kubelet happens to pick"
            return Decision(None, message=f"{cause}; with some, {decision.message or first.message}"), None
        exact &= (decision.reason, decision.zones) == (first.reason, first.zones)
        exact &= not first.admitted or all(pick.matters and hinted_in_turn for pick in picks.made)
        if not hinted_in_turn or not (following := picks.next(every=False)):
            return replace(first, exact=exact), managers
        if not runs_left:
            return Decision(None, message="the kubelet can pick its devices in too many ways to try them all"), None
        picks, runs_left = following, runs_left - 1
        decision, _ = _run(inventory, asks, picks)


def _run(inventory: Inventory, asks: Asks, picks: Picks) -> Outcome:
    try:
        managers = Managers(inventory, asks)
        managers.admit(picks)
    except RejectedError as error:
        return error.decision, managers
    except UnknownError as error:
        return Decision(None, message=str(error)), None
    return Decision(True, zones=managers.zones()), managers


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

"""Who holds what: podresources, completed from the checkpoints and intersected with the live pods."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from nodetopo.model.base.value import Value
from nodetopo.model.kubelet.checkpoints import Checkpoints
from nodetopo.model.objects.pods import Container, Pod
from nodetopo.model.topology.inventory import Holding
from nodetopo.model.topology.policies import Policies

PodName = tuple[str, str]  # namespace, name
Listing = Mapping[PodName, tuple[Holding, ...]]  # podresources' List, which has no UIDs


class Holders(Value, frozen=True):
    holdings: tuple[Holding, ...]
    missing: frozenset[str]  # UIDs of live pods whose holdings are not (all) in `holdings`
    unwatched: frozenset[PodName]  # pods that the kubelet lists and the pod watch has not shown
    vanished: frozenset[str]  # those of `missing` that were admitted: they are ending, or the kubelet is starting
    disputed: frozenset[str]  # UIDs of live pods that the kubelet does not list, or has not reported on
    obscured: frozenset[str] = frozenset()  # UIDs of live pods with holdings that only a missing checkpoint shows
    unlisted: frozenset[str] = frozenset()  # those of `disputed` that were admitted


def find_holders(
    pods: Collection[Pod], listing: Listing, checkpoints: Checkpoints, policies: Policies, devices: Collection[str]
) -> Holders:
    """`pods` must have been read before `listing`, and that before `checkpoints`. `devices` are resource names."""
    by_name = {(pod.namespace, pod.name): pod for pod in pods}
    unwatched = dict(_unwatched(by_name, listing, checkpoints))
    holdings = [each for name, uid in unwatched.items() for each in _merge(name, uid, listing[name], checkpoints)]
    missing, disputed = set(), set()
    for name, pod in by_name.items():
        if pod.finished:
            continue
        listed = None if name in unwatched else listing.get(name)
        held = {each.container: each for each in _merge(name, pod.kubelet_uid, listed or (), checkpoints, pod)}
        whole = (pod.acknowledged and listed is not None) or all(
            _has_all(pod, container, held.get(container.name), checkpoints, policies, devices)
            for container in pod.demand.containers
        )
        if whole or pod.acknowledged:  # half of an admission is left out: it may yet be rejected
            holdings += held.values()
        if not whole:
            missing.add(pod.uid)
        if not pod.acknowledged or listed is None:
            disputed.add(pod.uid)
    holdings.sort(key=lambda each: (each.namespace, each.pod, each.uid))
    vanished = frozenset(pod.uid for pod in pods if pod.acknowledged and pod.uid in missing)
    obscured = frozenset(pod.uid for pod in pods if _is_obscured(pod, checkpoints, policies, devices))
    unlisted = frozenset(pod.uid for pod in pods if pod.acknowledged and pod.uid in disputed)
    return Holders(
        tuple(holdings), frozenset(missing), frozenset(unwatched), vanished, frozenset(disputed), obscured, unlisted
    )


def _is_obscured(pod: Pod, checkpoints: Checkpoints, policies: Policies, devices: Collection[str]) -> bool:
    """An init container's CPUs and devices stay with its pod, and podresources does not list them."""
    return not pod.finished and any(
        (policies.pins_cpus and not checkpoints.cpu and pod.demand.exclusive_cpus(container))
        or (not checkpoints.devices and any(resource in devices for resource in container.limits))
        for container in pod.demand.containers
        if container.kind == "init"
    )


def _unwatched(
    pods: Mapping[PodName, Pod], listing: Listing, checkpoints: Checkpoints
) -> Iterator[tuple[PodName, str]]:
    """Listed pods that are unknown, or that replace a known one of the same name, each with its UID or "".

    Such a pod's UID is that of the checkpoint entry that holds the very same things.
    """
    unknown = {uid for file in _files(checkpoints) for uid in file} - {pod.kubelet_uid for pod in pods.values()}
    candidates: dict[object, list[str]] = {}
    for uid in sorted(unknown):
        for holding in _merge(("", ""), uid, (), checkpoints):
            candidates.setdefault(_signature(holding, checkpoints), []).append(uid)
    for name, listed in listing.items():
        pod = pods.get(name)
        signatures = [each for holding in listed if (each := _signature(holding, checkpoints))] if unknown else []
        if pod and any(signature in candidates for signature in signatures):
            own = _merge(name, pod.kubelet_uid, (), checkpoints)
            if not {_signature(holding, checkpoints) for holding in own}.isdisjoint(signatures):
                continue
        uid = next((uid for each in signatures for uid in candidates.get(each, ()) if uid in unknown), "")
        unknown.discard(uid)
        if uid or not pod:
            yield name, uid


def _files(checkpoints: Checkpoints) -> list[Mapping[str, Mapping[str, object]]]:
    return [file.entries for file in (checkpoints.cpu, checkpoints.memory, checkpoints.devices) if file]


def _signature(holding: Holding, checkpoints: Checkpoints) -> tuple[object, ...] | None:
    held = (
        holding.cpus if checkpoints.cpu else (),
        holding.memory if checkpoints.memory else (),
        tuple(sorted(holding.devices.items())) if checkpoints.devices else (),
    )
    return (holding.container, *held) if any(held) else None


def _merge(
    name: PodName, uid: str, listed: tuple[Holding, ...], checkpoints: Checkpoints, pod: Pod | None = None
) -> Iterator[Holding]:
    """One pod's holdings. The checkpoints win, as they were read last."""
    cpus = checkpoints.cpu.entries.get(uid, {}) if checkpoints.cpu else {}
    memory = checkpoints.memory.entries.get(uid, {}) if checkpoints.memory else {}
    devices = checkpoints.devices.entries.get(uid, {}) if checkpoints.devices else {}
    shown = {holding.container: holding for holding in listed}
    kinds = {container.name: container.kind for container in pod.demand.containers} if pod else {}
    for container in {**kinds, **shown, **cpus, **memory, **devices}:
        base = shown.get(container) or Holding(*name, uid, container, "init" if container else "app")
        holding = replace(
            base,
            uid=uid,
            kind=kinds.get(container, base.kind),
            cpus=cpus.get(container, base.cpus),
            memory=memory.get(container, base.memory),
            devices={**base.devices, **devices.get(container, {})},
        )
        if holding.cpus or holding.memory or holding.devices or holding.claims:
            yield holding


def _has_all(
    pod: Pod,
    container: Container,
    held: Holding | None,
    checkpoints: Checkpoints,
    policies: Policies,
    devices: Collection[str],
) -> bool:
    """Whether the container has all that admission gives it, as far as we can see."""
    held = held or Holding("", "", "", "")
    listed = container.kind != "init"
    if policies.pins_cpus and (listed or checkpoints.cpu) and len(held.cpus) < pod.demand.exclusive_cpus(container):
        return False
    if policies.pins_memory and pod.demand.can_pin and listed and not held.memory:  # an init container's goes early
        return False
    return not (listed or checkpoints.devices) or all(
        len(held.devices.get(resource, ())) >= count
        for resource, count in container.limits.items()
        if resource in devices
    )

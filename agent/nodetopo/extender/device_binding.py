"""Gives a pod that is being bound the DRA devices beside its CPUs, and none that another claim has.

The scheduler picks devices without a thought for zones, and writes them just before it calls bind. Until then its pick
is invisible. So before a node's devices change, the pods that may have picked some of them are waited for.
"""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Collection, Sequence
from dataclasses import dataclass, field

from cachetools import TTLCache

from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.claim_requests import ClaimRequests, StoredClaim
from nodetopo.extender.events import EventRecorder
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.dra.alignment import Alignment, Landing, align
from nodetopo.model.dra.claims import DraCatalog, ResourceClaim
from nodetopo.model.dra.device_requests import AllocatedClaim
from nodetopo.model.dra.node_devices import NodeDevices
from nodetopo.model.dra.reallocation import Reallocation, is_understood, reallocate
from nodetopo.model.placement.claimed_devices import landing, must_align
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest

log = logging.getLogger(__name__)

_MOST_PODS = 5000


class NoDevicesError(UnavailableError):
    """The pod may not be bound with the devices that it has, and there are no others."""


@dataclass(eq=False)
class _Claim:
    now: StoredClaim
    allocated: StoredClaim  # as it was when it last had an allocation
    entries: frozenset[str]
    is_own: bool  # it was allocated for this pod alone, so it may be cleared

    @property
    def as_allocated(self) -> AllocatedClaim:
        return AllocatedClaim(self.allocated.claim, self.entries)

    def is_(self, other: ResourceClaim) -> bool:
        return (other.namespace, other.name) == (self.now.claim.namespace, self.now.claim.name)


@dataclass
class _NodeWork:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    unbound: dict[str, list[_Claim]] = field(default_factory=dict)  # by UID, the claims of the pods in bind


@dataclass
class _Filtered:
    nodes: Collection[str]
    unallocated: Collection[str]  # the names of its claims that had no devices then
    arrived: asyncio.Event = field(default_factory=asyncio.Event)  # its bind has read its claims


class DeviceBinder:
    """For the event loop's thread only."""

    def __init__(
        self, cluster: ClusterState, requests: ClaimRequests, events: EventRecorder, metrics: ExtenderMetrics
    ) -> None:
        self._cluster, self._requests, self._events, self._metrics = cluster, requests, events, metrics
        self._nodes = defaultdict[str, _NodeWork](_NodeWork)
        self._filtered: TTLCache[str, _Filtered] = TTLCache(_MOST_PODS, timing.PRE_BIND)  # by UID
        self._on_their_way: TTLCache[str, _Filtered] = TTLCache(_MOST_PODS, timing.PICK_UNSEEN)
        self._changing_until: dict[str, float] = {}  # by node

    def changing_nodes(self) -> Collection[str]:
        """The nodes on which the scheduler may just have picked a device that a bind is taking."""
        now = time.monotonic()
        self._changing_until = {node: until for node, until in self._changing_until.items() if until > now}
        return self._changing_until

    def expect(self, request: PodRequest, nodes: Collection[str]) -> None:
        """A pod with claims has passed the filter on these nodes."""
        claims = request.claims(self._cluster.catalog().dra)
        unallocated = claims.objects.keys() - {each.claim.name for each in claims.allocated}
        self._filtered[request.pod.uid] = self._on_their_way[request.pod.uid] = _Filtered(nodes, unallocated)

    async def undo_failed_attempt(self, request: PodRequest) -> bool:
        """A failed bind leaves the pod tied to its devices, right or wrong. True if some were given back."""
        pod, has_cleared = request.pod, False
        for claim, _ in request.claims(self._cluster.catalog().dra).allocated:
            if claim.is_left_over_for(pod.name) and not self._is_in_bind(claim):
                with contextlib.suppress(UnavailableError):
                    now = await self._requests.get(claim.namespace, claim.name)
                    if (
                        now.claim.is_left_over_for(pod.name)
                        and not now.claim.reserved_for
                        and now.has_only_known_fields
                    ):
                        await self._requests.clear(now)
                        has_cleared = True
        return has_cleared

    @contextlib.asynccontextmanager
    async def binding(self, request: PodRequest, node: str) -> AsyncIterator[None]:
        """Read the pod's claims. Within this, and until `seal`, other pods' binds may take their devices."""
        uid, filtered = request.pod.uid, self._filtered.pop(request.pod.uid, None)
        try:
            claims = await self._read(request, node, filtered.unallocated if filtered else ())
        finally:
            self._on_their_way.pop(uid, None)
            if filtered:
                filtered.arrived.set()
        if not claims:
            yield
            return
        work = self._nodes[node]
        work.unbound[uid] = claims
        try:
            yield
        except NoDevicesError:
            async with work.lock:
                for claim in (each for each in claims if each.is_own):
                    with contextlib.suppress(UnavailableError):
                        await self._clear(claim)
            raise
        finally:
            self.seal(uid, node)

    def has_claims(self, uid: str, node: str) -> bool:
        return node in self._nodes and uid in self._nodes[node].unbound

    def seal(self, uid: str, node: str) -> None:
        """The pod's devices are final."""
        if work := self._nodes.get(node):
            work.unbound.pop(uid, None)
            if not work.unbound:
                del self._nodes[node]

    def is_settled(self, request: PodRequest, state: NodeState) -> bool:
        """Whether the pod can be bound with the devices that it has now."""
        work = self._nodes.get(state.node.name)
        if not (work and request.pod.uid in work.unbound):
            return True
        return not work.lock.locked() and self._is_well(request, state, work)

    async def settle(self, request: PodRequest, state: NodeState) -> None:
        """Change the pod's devices if it is to land as `state` says. Raises NoDevicesError, or ApiError."""
        node, uid = state.node.name, request.pod.uid
        if self.is_settled(request, state):
            return
        work = self._nodes[node]
        async with work.lock:
            if self._is_well(request, state, work):
                return
            self._changing_until[node] = time.monotonic() + timing.TURN
            try:
                await self._await_unseen_picks(node)
                if plan := self._plan(request, state, work):
                    await self._carry_out(work.unbound[uid], *plan)
                    self._metrics.reallocations.inc()
                    message = "Its claims have other devices than the scheduler picked, beside its CPUs or not in use."
                    self._events.record(request.pod, "Normal", "DevicesReallocated", message)
            finally:
                self._changing_until[node] = time.monotonic() + timing.PICK_OUTDATED
                asyncio.get_running_loop().call_later(2 * timing.PICK_OUTDATED, self._cluster.touch, node)

    async def _read(self, request: PodRequest, node: str, unallocated: Collection[str]) -> list[_Claim]:
        pod, asks, state = request.pod, request.claims(self._cluster.catalog().dra), self._cluster.node_state(node)
        names = dict(asks.objects)
        if (
            state
            and (provided := asks.provided(state.node))
            and (name := await self._requests.for_extended_resources(pod))
        ):
            names[name], unallocated = provided, [*unallocated, name]
        claims = []
        for now in await asyncio.gather(*(self._requests.get(pod.namespace, name) for name in names)):
            claim = now.claim
            if not claim.allocation:
                raise NoDevicesError(f"the ResourceClaim {claim.name} has lost its allocation")
            is_fresh = claim.name in unallocated or claim.allocation.by_scheduling
            is_own = is_fresh and not (now.is_reserved_for_others(pod) or claim.deleting or self._is_in_bind(claim))
            claims.append(_Claim(now, now, names[claim.name], is_own))
        return claims

    def _is_in_bind(self, claim: ResourceClaim) -> bool:
        work = self._nodes.get(claim.allocation.node if claim.allocation else "")
        return bool(work) and any(
            each.is_(claim) for claims in (work.unbound.values() if work else ()) for each in claims
        )

    def _is_well(self, request: PodRequest, state: NodeState, work: _NodeWork) -> bool:
        try:
            return self._plan(request, state, work) is None
        except NoDevicesError:  # a pod that is on its way may yet yield its devices
            return False

    def _plan(
        self, request: PodRequest, state: NodeState, work: _NodeWork
    ) -> tuple[Reallocation, Sequence[_Claim]] | None:
        """None if all is well. Else the pod's new devices, and the claims of other unbound pods that must yield."""
        node = state.node.name
        devices, lands = (self._cluster.node_state(node) or state).devices, landing(request, state)
        claims, dra = work.unbound[request.pod.uid], self._cluster.catalog().dra
        others = [
            each for uid, listed in work.unbound.items() if uid != request.pod.uid for each in listed if each.is_own
        ]
        overbooked = devices.overbooked()
        broken = [
            each
            for each in claims
            if not each.now.claim.allocation or (each.is_own and devices.mask_of(each.now.claim) & overbooked)
        ]
        far = [each for each in claims if _alignment(each, devices, lands).far]
        if not (broken or far):
            return None
        movable = [
            each
            for each in claims
            if each.is_own and each.allocated.has_only_known_fields and is_understood(each.as_allocated, devices, dra)
        ]
        best: tuple[Reallocation, Sequence[_Claim]] | None = None
        least = sum(_alignment(each, devices, lands).far for each in claims) if not broken else None
        if all(each in movable for each in broken):
            some = [each for each in movable if each in broken or each in far]
            for changed, yielding in ((some, []), (movable, []), (movable, others)) if some else ():
                found = reallocate(
                    [each.as_allocated for each in changed], _without(devices, changed + yielding), dra, lands
                )
                rest = sum(_alignment(each, devices, lands).far for each in claims if each not in changed)
                if found and (least is None or found.far + rest < least):
                    best, least = (found, _in_the_way(found, yielding, devices)), found.far + rest
        if best is None and broken:
            raise NoDevicesError(
                f"the devices of the ResourceClaim {broken[0].now.claim.name} have gone to another claim"
            )
        if must_align(request, state) and (
            claim := _avoidable(best[0] if best else None, claims, movable, devices, dra, lands)
        ):
            raise NoDevicesError(f"{claim} cannot get its devices in the zone of the pod's CPUs")
        return best

    async def _await_unseen_picks(self, node: str) -> None:
        waits = [each.arrived.wait() for each in list(self._on_their_way.values()) if node in each.nodes]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timing.PICK_UNSEEN):
                await asyncio.gather(*waits)

    async def _carry_out(self, claims: Sequence[_Claim], found: Reallocation, yielding: Sequence[_Claim]) -> None:
        """No device is in two claims at any moment, as all are cleared before any is written."""
        changed = [each for each in claims if each.now.claim.name in found.results]
        await _all(*map(self._clear, (*changed, *yielding)))

        async def write(claim: _Claim) -> None:
            results = found.results[claim.now.claim.name]
            claim.now = claim.allocated = await self._requests.allocate(claim.now, claim.allocated, results)

        await _all(*map(write, changed))

    async def _clear(self, claim: _Claim) -> None:
        if claim.now.claim.allocation:
            claim.now = await self._requests.clear(claim.now)


async def _all(*requests: Awaitable[None]) -> None:
    """The first failure is raised only once all are over."""
    for result in await asyncio.gather(*requests, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


def _alignment(claim: _Claim, devices: NodeDevices, lands: Landing) -> Alignment:
    return align(None, devices, (), [claim.as_allocated], lands)


def _without(devices: NodeDevices, claims: Sequence[_Claim]) -> NodeDevices:
    return devices.keeping(lambda holder: not any(each.is_(holder) for each in claims))


def _in_the_way(found: Reallocation, others: Sequence[_Claim], devices: NodeDevices) -> list[_Claim]:
    """The claims that have one of the new devices, or a partition that may overlap with one."""
    taken = {each.device for results in found.results.values() for each in results}
    counters = {name for device in devices.devices if device.id in taken for name, _ in device.consumes}
    ids = taken | {device.id for device in devices.devices if any(name in counters for name, _ in device.consumes)}
    return [
        each for each in others if each.now.claim.allocation and not ids.isdisjoint(each.now.claim.allocation.devices)
    ]


def _avoidable(
    found: Reallocation | None,
    claims: Sequence[_Claim],
    movable: Sequence[_Claim],
    devices: NodeDevices,
    dra: DraCatalog,
    lands: Landing,
) -> str:
    """A claim that would have far devices, although the filter would have refused the node for that."""
    if found is None and movable:
        found = reallocate([each.as_allocated for each in movable], _without(devices, movable), dra, lands)
    fixed = (_alignment(each, devices, lands).avoidable for each in claims if not each.is_own)
    return (found.avoidable if found else "") or next(filter(None, fixed), "")

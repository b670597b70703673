"""Asks the autoscaler for nodes, where pods fit the existing nodes' totals but none of their zones."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from itertools import chain, groupby
from typing import NamedTuple

from nodetopo.api.names import PLACEHOLDER
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.strategies import placeholders
from nodetopo.extender.strategies.outlook import Outlook
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.kube.api import ApiError
from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.objects.room_conditions import RoomCondition, Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.totals import room_for
from nodetopo.model.planning.scale_up import NewNode, Pool, ScaleUp

log = logging.getLogger(__name__)

_STRATEGY = Strategy.AUTOSCALING
_MOST_PODS = 200  # that are planned for at once. The others have their turn as these are placed
_FEW_NODES = 100  # then a placeholder avoids them all, and need not be replaced when one of them gets room
_ASKING = RoomCondition(_STRATEGY, True, "NodeRequested", "A placeholder asks the autoscaler for a node.")
_BY_TOTALS = RoomCondition(
    _STRATEGY, False, "LeftToAutoscaler", "Totals are short too, which the autoscaler sees itself."
)
_NO_POOL = RoomCondition(_STRATEGY, False, "NoPool", "No empty node like one of the cluster's would admit the pod.")
_USELESS = RoomCondition(
    _STRATEGY, False, "NewNodeDidNotHelp", "A new node would not admit the pod, so no other is asked for."
)


class _Request(NamedTuple):
    node: NewNode
    avoided: Sequence[NodeState]


class _Plan(NamedTuple):
    requests: Mapping[str, _Request]  # by the placeholder's key
    conditions: Mapping[str, RoomCondition]  # by UID


class Autoscaling:
    """For the event loop's thread only."""

    def __init__(self, kit: Toolkit, namespace: str) -> None:
        self._kit, self._namespace = kit, namespace
        self._created: dict[str, ClusterPod] = {}  # by UID, the placeholders that the watch has not shown yet
        self._deleted: set[str] = set()  # the UIDs of those that it still shows
        self._keys: dict[str, str] = {}  # by the UID of a waiting pod
        self._problem = ""
        kit.metrics.placeholders.set_function(lambda: len(kit.tracker.placeholders()))

    async def withdraw(self, uid: str) -> None:
        """The pod is about to fill a node. Its placeholder would then fit nowhere, and buy another."""
        if key := self._keys.pop(uid, ""):
            with contextlib.suppress(UnavailableError):  # the next round tries again
                for each in self._existing():
                    if each.labels.get(PLACEHOLDER) == key:
                        await self._delete(each)

    async def reconcile(self, units: Sequence[Sequence[PodRecord]]) -> None:
        """`units` are the pods and groups that have waited long enough, in the order of their turn."""
        kit = self._kit
        told = {pod.uid: kit.conditions.get(pod, _STRATEGY) for unit in units for pod in unit}
        if not kit.settings.autoscaler:
            for pod in (pod for unit in units for pod in unit):
                kit.conditions.set(pod, _STRATEGY, None)
            units = []
        units = [
            unit for unit in units if not any((was := told[pod.uid]) and was.reason == _USELESS.reason for pod in unit)
        ]
        key = _STRATEGY, frozenset(pod.uid for unit in units for pod in unit)
        if not ((units or self._existing()) and kit.searches.is_due(key)):
            return
        asked_at = {uid: was.since for uid, was in told.items() if was and was.active}
        plan: _Plan | None = _Plan({}, {})
        if units:
            plan = await kit.searches.run(_STRATEGY, key, partial(_plan, units, kit.outlooks.of(units[-1]), asked_at))
        if plan is None:
            return
        try:
            await self._apply(plan.requests)
        except UnavailableError as error:
            if str(error) != self._problem:
                log.warning("cannot keep the autoscaler's placeholders: %s", error)
            self._problem = str(error)
        else:
            self._problem = ""
        failed = RoomCondition(_STRATEGY, False, "ApiError", f"Its placeholder cannot be written: {self._problem}")
        for pod in filter(None, (kit.waiting(pod) for unit in units for pod in unit)):
            condition = plan.conditions.get(pod.uid)
            kit.conditions.set(pod, _STRATEGY, failed if self._problem and condition is _ASKING else condition)

    async def _apply(self, requests: Mapping[str, _Request]) -> None:
        by_labels, kept = self._kit.settings.autoscaler == "karpenter", set()
        for each in self._existing():
            request = requests.get(key := each.labels.get(PLACEHOLDER, ""))
            hosts = placeholders.hosts_to_avoid(*request) if request and not by_labels else ()
            is_current = request and {*placeholders.avoided_hosts(each)}.issuperset(chain(*hosts))
            if not is_current or key in kept:
                await self._delete(each)
                continue
            kept.add(key)
            if isinstance(each, PodRecord) and not each.refusal and each.uid not in self._created:
                await self._mark(each)
        self._keys = {pod.uid: key for key, request in requests.items() for pod in request.node.pods}
        unlabelled = (state.node for request in requests.values() for state in request.avoided if by_labels)
        for name in {node.name for node in unlabelled if placeholders.EXISTING not in node.labels}:
            await self._kit.requests.patch_node(name, {"labels": {placeholders.EXISTING: "true"}})
        for key, (node, avoided) in requests.items():
            if key not in kept and all(map(self._kit.waiting, node.pods)):
                manifest = placeholders.placeholder(
                    node,
                    None if by_labels else placeholders.hosts_to_avoid(node, avoided),
                    self._kit.settings.owner_pod,
                )
                created = (await self._kit.requests.create_pod(self._namespace, manifest)).pod
                self._created[created.uid] = created
                await self._mark(created)

    def _existing(self) -> list[ClusterPod]:
        seen = {pod.uid: pod for pod in self._kit.tracker.placeholders() if pod.namespace == self._namespace}
        self._created = {
            uid: pod
            for uid, pod in self._created.items()
            if uid not in seen and time.time() < pod.created + timing.EVICTION_UNSEEN
        }
        self._deleted &= seen.keys() | self._created.keys()
        return [pod for uid, pod in (self._created | seen).items() if uid not in self._deleted and not pod.terminating]

    async def _mark(self, pod: ClusterPod) -> None:
        """Autoscalers take only pods that a scheduler has given up on."""
        condition = placeholders.UNSCHEDULABLE | {"lastTransitionTime": timestamp(time.time())}
        await self._kit.requests.patch_status(pod, {"conditions": [condition]})

    async def _delete(self, pod: ClusterPod) -> None:
        try:
            await self._kit.requests.delete(pod)
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
        self._deleted.add(pod.uid)


def _plan(
    units: Sequence[Sequence[PodRecord]],
    outlook: Outlook,
    asked_at: Mapping[str, float],
    check_time: Callable[[], None],
) -> _Plan:
    scale_up, conditions = ScaleUp(outlook.base, outlook.soon.snapshot, check_time), dict[str, RoomCondition]()
    for pods, together in _batches(units):
        demanded = scale_up.add(pods, outlook.soon.nodes, together=together)
        for condition, those in zip((_ASKING, _BY_TOTALS, _NO_POOL), demanded, strict=True):
            conditions.update({pod.uid: condition for pod in those})
    requests = {}
    for node in scale_up.new_nodes():
        since = min((asked_at[pod.uid] for pod in node.pods if pod.uid in asked_at), default=None)
        if since is not None and _has_useless_node(node, scale_up.pools, timestamp(since)):
            conditions.update({pod.uid: _USELESS for pod in node.pods})
        else:
            requests[placeholders.key_of(node)] = _Request(node, list(_avoided(node, outlook)))
    return _Plan(requests, conditions)


def _batches(units: Sequence[Sequence[PodRecord]]) -> Iterator[tuple[list[PodRecord], bool]]:
    """Each group, and each run of single pods that ask for the same."""
    left = _MOST_PODS
    for _, alike in groupby(units, lambda unit: unit[0].uid if unit[1:] else (unit[0].demand.requested, unit[0].rules)):
        batch = list(alike)
        if left > 0:
            yield [pod for unit in batch[:left] for pod in unit], len(batch[0]) > 1
        left -= sum(map(len, batch))


def _has_useless_node(node: NewNode, pools: Sequence[Pool], since: str) -> bool:
    """Whether a node has come with the labels that were asked for, but with hardware that refuses the pods."""
    others = (pool for pool in pools if not any(pool is each for each in node.pools))
    alike = (pool for pool in others if any(each.labels.items() <= pool.labels.items() for each in node.pools))
    return any(state.node.created >= since for pool in alike for state in pool.states)


def _avoided(node: NewNode, outlook: Outlook) -> Iterator[NodeState]:
    """The nodes on which the autoscaler would take the placeholder to fit.

    A new node without a report is left out. The placeholder then fits there, and no second node is added meanwhile.
    """
    starting = timestamp(min(time.time() - timing.NODE_STARTING, *(pod.created for pod in node.pods)))
    requests, is_small = placeholders.requests_of(node), len(outlook.base) <= _FEW_NODES
    for state in outlook.soon.snapshot:
        real = outlook.base[state.node.name]
        has_room = any(
            room_for(state.node.allocatable, each.requested, each.pod_count, requests) for each in (state, real)
        )
        if (is_small or has_room) and (state.inventory or state.node.created < starting):
            yield state

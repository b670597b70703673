"""Preempts for a pod on the nodes that have room in their totals, but in no zone."""

import asyncio
import dataclasses
import time
from collections.abc import Callable, Collection, Hashable
from functools import partial

from cachetools import LRUCache, TTLCache

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.extender import timing
from nodetopo.extender.evictor import Eviction, NotEvictedError
from nodetopo.extender.reservations import Owner
from nodetopo.extender.strategies.outlook import Outlook
from nodetopo.extender.strategies.toolkit import Toolkit
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted
from nodetopo.model.objects.room_conditions import RoomCondition, Strategy
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.victim_rules import Cost, VictimRules
from nodetopo.model.planning.waiting_pods import Assignment
from nodetopo.model.planning.zone_preemption import PreemptionPlan, VictimFinder, lacks_only_a_zone

_MOST_PODS, _MOST_SHAPES = 10_000, 16

WhyNot = tuple[str, str]  # a condition's reason and message
_NO_VICTIMS = "NoVictims", "Evicting pods of lower priority would not free enough."
_BUDGET = "DisruptionBudget", "The evictions that would help would break a disruption budget."


def why_not_preempting(kit: Toolkit, pod: ClusterPod) -> WhyNot | None:
    """What rules it out without a search."""
    if not kit.settings.zone_preemption:
        return "Disabled", "Preemption by zone is turned off."
    if not pod.preempts:
        return "PolicyNever", "The pod's preemptionPolicy is Never."
    if not kit.tracker.has_pods_below(pod.priority):
        return "NoLowerPriority", "No running pod has a lower priority, so none can be preempted."
    return None


def search_within_caps(
    search: Callable[[VictimRules], PreemptionPlan | None], rules: VictimRules
) -> PreemptionPlan | WhyNot:
    """Where only victims beyond the caps would do, those: the evictor then refuses them, and says why."""
    capped = False

    def within_caps(victims: Collection[ClusterPod]) -> bool:
        nonlocal capped
        allowed = not rules.within_caps or rules.within_caps(tuple(victims))
        capped |= not allowed
        return allowed

    plan = search(dataclasses.replace(rules, within_caps=within_caps))
    plan = plan or (search(dataclasses.replace(rules, within_caps=lambda _: True)) if capped else None)
    return plan or (_BUDGET if rules.budgets.in_the_way else _NO_VICTIMS)


async def carry_out(kit: Toolkit, strategy: Strategy, plan: PreemptionPlan) -> WhyNot | None:
    """Hold the room, record that on the pods, and only then evict. So a new extender evicts nobody else for them."""
    pods = [pod for pod, _ in plan.assignments]

    def helps() -> bool:
        return all(map(kit.waiting, pods)) and bool(kit.outlooks.has_room(plan.assignments, plan.victims))

    eviction = Eviction(strategy, pods, plan.victims, helps)
    action = f"{counted(len(plan.victims), 'pod')} of lower priority" if plan.victims else "pods that are terminating"
    try:
        await kit.evictor.check(eviction)
        records = list(filter(None, map(kit.waiting, pods)))
        if len(records) < len(pods):
            raise NotEvictedError("ClusterChanged", "The cluster changed before the evictions.")
        for record, (pod, node) in zip(records, plan.assignments, strict=True):
            kit.reservations.give_up(pod.uid)
            kit.reservations.keep(pod, node, Owner.PREEMPTION, timing.NEXT_ATTEMPT)
            held = RoomCondition.holding(strategy, "Preempting", node, f"It waits for the end of {action}.")
            kit.conditions.set(record, strategy, held)
        if not all(await asyncio.gather(*map(kit.conditions.write, records))):
            raise NotEvictedError("ClusterChanged", "The cluster changed before the evictions.")
        await kit.evictor.evict(eviction)
    except (NotEvictedError, UnavailableError) as error:
        for pod in pods:
            kit.reservations.give_up(pod.uid)
        return getattr(error, "reason", "ApiError"), str(error)
    return None


def renew_held_room(kit: Toolkit, assignments: Collection[Assignment], since: float) -> bool:
    """Keep the room while pods are ending there, or while the nodes cannot be judged. False if it is lost."""
    verdict = kit.outlooks.has_room(list(assignments))
    nodes = {node for _, node in assignments}
    is_unjudged = verdict is None and time.time() < since + timing.DEFERRED_PREEMPTION
    if verdict is not False and (is_unjudged or any(pod.node in nodes for pod in kit.outlooks.ending())):
        for pod, node in assignments:
            kit.reservations.keep(pod, node, Owner.PREEMPTION, timing.NEXT_ATTEMPT)
    return verdict is not False and all(kit.reservations.kept(pod.uid) for pod, _ in assignments)


class ZonePreemption:
    """For the event loop's thread only. Its caller holds the lock `choosing`."""

    def __init__(self, kit: Toolkit) -> None:
        self._kit = kit
        self._with_scheduler: TTLCache[str, None] = TTLCache(_MOST_PODS, timing.LEFT_TO_SCHEDULER)  # by UID
        self._refused_at: TTLCache[str, float] = TTLCache(_MOST_PODS, timing.DOUBT)  # by UID
        self._known: set[str] = set()  # the UIDs of the pods whose condition this process has seen
        self._why_not = LRUCache[Hashable, WhyNot](_MOST_PODS)  # by shape
        self._hopeless = LRUCache[Hashable, dict[str, int]](_MOST_SHAPES)

    def note_refusal(self, uid: str) -> None:
        self._refused_at.setdefault(uid, time.monotonic())

    def leave_to_scheduler(self, uid: str) -> None:
        self._with_scheduler[uid] = None

    def forget(self, uid: str) -> None:
        self._known.discard(uid)

    def has_room_coming(self, pod: ClusterPod) -> bool:
        """Whether room is held for the pod, so that nobody else may go for it."""
        kit, record = self._kit, self._kit.cluster.pod(pod.uid)
        condition = record and kit.conditions.get(record, Strategy.PREEMPTION)
        if record and record.holds_room and pod.uid not in self._known and not kit.reservations.kept(pod.uid):
            if not (condition and condition.held_node):  # another strategy of an earlier process holds it
                return True
            kit.reservations.keep(pod, condition.held_node, Owner.PREEMPTION, timing.NEXT_ATTEMPT)
        if (kept := kit.reservations.kept(pod.uid)) is None or kept.owner is not Owner.PREEMPTION:
            return kept is not None
        self._known.add(pod.uid)
        return renew_held_room(kit, [Assignment(pod, kept.pod.nominated_node)], condition.since if condition else 0)

    async def reconcile(self, pod: PodRecord) -> None:
        kit = self._kit
        offered, condition = self._offered(pod), kit.conditions.get(pod, Strategy.PREEMPTION)
        was_held = bool(condition and condition.held_node)
        if (offered is None and not was_held) or self.has_room_coming(pod):
            return
        if not (outcome := why_not_preempting(kit, pod)) and offered is not None:
            if not (was_held or self._is_due(pod, offered)):
                outcome = self._why_not.get(_key(pod, offered))
            elif isinstance(found := await self.search(pod, offered), PreemptionPlan):
                if not (outcome := await self.carry_out(found)):
                    kit.searches.succeeded(_key(pod, offered))
                    return
            else:
                outcome = found
            if outcome:
                self._why_not[_key(pod, offered)] = outcome
        if was_held:
            kit.reservations.give_up(pod.uid)
        if outcome:
            kit.conditions.tell(pod, Strategy.PREEMPTION, *outcome)
        elif was_held:
            kit.conditions.set(pod, Strategy.PREEMPTION, None)

    async def outbids(self, pod: ClusterPod, cost: Cost) -> bool:
        """Preempt in the scheduler's place, if a node that lacks only a zone has victims that cost no more."""
        offered = self._offered(pod)
        if offered is None or why_not_preempting(self._kit, pod):
            return False
        plan = await self.search(pod, offered)
        if not isinstance(plan, PreemptionPlan) or self._kit.victim_rules(evicting=True).cost(plan.victims) > cost:
            return False
        return not await self.carry_out(plan)

    async def carry_out(self, plan: PreemptionPlan) -> WhyNot | None:
        self._known.update(pod.uid for pod, _ in plan.assignments)
        return await carry_out(self._kit, Strategy.PREEMPTION, plan)

    async def search(self, pod: ClusterPod, offered: Collection[str]) -> PreemptionPlan | WhyNot | None:
        """None if the pod needs no victims after all, or the search ran out of time."""
        kit, request, key = self._kit, PodRequest(pod), _key(pod, offered)
        hopeless = self._hopeless.setdefault(key, {})
        search = partial(_search, request, offered, kit.outlooks.of([pod]), kit.victim_rules(evicting=True), hopeless)
        found = await kit.searches.run(Strategy.PREEMPTION, key, search)
        return None if self._offered(pod) is None or self._is_about_to_be_woken(pod) else found

    def _offered(self, pod: ClusterPod) -> Collection[str] | None:
        """The nodes to search; None if the pod is not ours to preempt for. The scheduler frees no DRA device at all."""
        now = self._kit.waiting(pod)
        if now and now.refusal and now.refusal.reason == "Unschedulable" and PodRequest(pod).spec.resource_claims:
            return self._kit.cluster.node_names()
        return self._kit.waker.offered(pod.uid)

    def _is_about_to_be_woken(self, pod: ClusterPod) -> bool:
        """For a pod with claims, only the search can tell."""
        offered = self._kit.waker.offered(pod.uid)
        return bool(offered and not PodRequest(pod).spec.resource_claims and self._kit.waker.has_room_for(pod, offered))

    def _is_due(self, pod: PodRecord, offered: Collection[str]) -> bool:
        kit, request = self._kit, PodRequest(pod)
        waited = time.monotonic() - self._refused_at.get(pod.uid, 0)
        if (
            waited < timing.SCHEDULER_FIRST
            or self._with_scheduler_now(pod)
            or not kit.searches.is_due(_key(pod, offered))
        ):
            return False
        if waited < timing.DOUBT and kit.verdicts.is_settling(request, list(offered)):
            return False
        return not self._is_about_to_be_woken(pod)

    def _with_scheduler_now(self, pod: PodRecord) -> bool:
        """Whether the scheduler is preempting for the pod."""
        if pod.uid in self._with_scheduler:
            return True
        return (
            bool(pod.nominated_node) and self._kit.outlooks.has_room([Assignment(pod, pod.nominated_node)]) is not False
        )


def _key(pod: ClusterPod, offered: Collection[str]) -> Hashable:
    return PodRequest(pod).shape, isinstance(offered, frozenset) and offered


def _search(
    request: PodRequest,
    offered: Collection[str],
    outlook: Outlook,
    rules: VictimRules,
    hopeless: dict[str, int],
    check_time: Callable[[], None],
) -> PreemptionPlan | WhyNot:
    (snapshot, nodes), pod = outlook.soon, request.pod
    judge, among = Judge(request, snapshot), {*offered, pod.nominated_node}
    has_claims = bool(request.spec.resource_claims)
    for name in nodes if has_claims else ():
        check_time()
        if judge.verdict(snapshot[name]).admitted:
            return PreemptionPlan([Assignment(pod, name)], ())

    def search(rules: VictimRules) -> PreemptionPlan | None:
        finder = VictimFinder(judge, [name for name in nodes if name in among], outlook.unbound, check_time, hopeless)
        found = finder.best(
            snapshot,
            rules,
            lambda state: has_claims or state.node.name == pod.nominated_node or lacks_only_a_zone(judge, state),
        )
        return PreemptionPlan([Assignment(pod, found[0])], found[1]) if found else None

    return search_within_caps(search, rules)

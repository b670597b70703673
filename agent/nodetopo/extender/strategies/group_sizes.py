"""How many members a pod group needs, and how many it has."""

import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from nodetopo.cluster.object_table import Table
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.watches import Watches
from nodetopo.extender import timing
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.strategies.pod_tracker import PodTracker
from nodetopo.kube.api import COSCHEDULING_GROUPS, POD_GROUPS, Kind
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.objects.pod_groups import KUEUE_COUNT, GroupForm, GroupName, PodGroup, PodGroupJson, to_pod_group
from nodetopo.model.objects.pods import SUCCEEDED
from nodetopo.model.planning.victim_rules import RunningGroup

_KINDS: dict[GroupForm, Kind] = {"kubernetes": POD_GROUPS, "coscheduling": COSCHEDULING_GROUPS}


class Census(NamedTuple):
    minimum: int
    placed: int  # the members that have a node, or have done their work
    waiting: list[PodRecord]  # those that the scheduler may place, the most important and then the oldest first
    problem: str = ""  # why the minimum is not known, as a clause

    @property
    def needed(self) -> int:
        """The members that must be placed at once. With none, each goes by itself."""
        return 1 if self.problem else max(self.minimum - self.placed, 0) if self.minimum > 1 else 0


class GroupSizes:
    """For the event loop's thread only."""

    def __init__(self, cluster: ClusterState, watches: Watches, tracker: PodTracker, requests: PodRequests) -> None:
        """It adds the watches of PodGroups."""
        self._tracker, self._requests = tracker, requests
        self._minimums: dict[GroupName, int] = {}
        self._absent_at: dict[GroupForm, float] = {}  # when the API server last said that it lacks the kind
        self._watches = {
            form: watches.add(
                kind,
                PodGroupJson,
                to_pod_group,
                self._table(cluster, form),
                often_absent=True,
                name=f"{form} podgroups",
            )
            for form, kind in _KINDS.items()
        }

    async def look_for_kind(self, form: GroupForm) -> None:
        """Call it before `census`. The CRD may have been installed since the watch last tried."""
        watch = self._watches.get(form)
        if watch and watch.state.problem and time.monotonic() > self._absent_at.get(form, 0) + timing.GROUP_REWAKE:
            try:
                is_served = await self._requests.is_served(watch.kind)
            except UnavailableError:
                return
            if not is_served:
                self._absent_at[form] = time.monotonic()
            elif self._absent_at.pop(form, None) or watch.state.status == HTTPStatus.NOT_FOUND:
                watch.retry_now()

    def census(self, group: GroupName, seen: PodRecord | None = None) -> Census:
        """`seen` is a member that the watch may not have shown yet."""
        members = self._tracker.members(group)
        members += [seen] if seen and all(each.uid != seen.uid for each in members) else []
        waiting = sorted(filter(_can_be_placed, members), key=lambda pod: (-pod.priority, pod.created, pod.name))
        # An earlier run may have had the group's name, so a pod that has succeeded counts only for its own controller.
        owners = {pod.controller_name for pod in waiting if pod.controller or group.form == "kueue"}
        done = sum(pod.phase == SUCCEEDED and pod.controller_name in owners for pod in members)
        minimum, problem = self._minimum(group, members)
        return Census(minimum, sum(map(_runs, members)) + done, waiting, problem)

    def running(self) -> dict[GroupName, RunningGroup]:
        return {
            group: RunningGroup(self._minimum(group, members)[0], [pod for pod in members if _runs(pod)])
            for group, members in self._tracker.groups().items()
        }

    def _minimum(self, group: GroupName, members: Sequence[PodRecord]) -> tuple[int, str]:
        if group.form == "kueue":
            count = max((pod.member_of.total_count for pod in members if pod.member_of), default=0)
            return count, "" if count else f"has no size: the annotation {KUEUE_COUNT} must be a positive number"
        if minimum := self._minimums.get(group):
            return minimum, ""
        state = self._watches[group.form].state
        if state.problem and group.form in self._absent_at:  # nothing in this cluster gives the label a meaning
            return 1, ""
        if state.problem and state.status != HTTPStatus.NOT_FOUND:
            return 0, f"has no known size, as the extender {state.problem}"
        return 0, "has no PodGroup object"

    def _table(self, cluster: ClusterState, form: GroupForm) -> Table[PodGroup]:
        def changed(old: PodGroup | None, new: PodGroup | None) -> None:
            if new:
                self._minimums[GroupName(form, new.namespace, new.name)] = new.minimum
            elif old:
                self._minimums.pop(GroupName(form, old.namespace, old.name), None)

        return Table(cluster.lock, changed)


def _runs(pod: PodRecord) -> bool:
    return bool(pod.node) and not (pod.terminating or pod.finished)


def _can_be_placed(pod: PodRecord) -> bool:
    is_gated = bool(pod.rules.spec and pod.rules.spec.scheduling_gates)
    return not (pod.node or pod.terminating or pod.finished or is_gated)

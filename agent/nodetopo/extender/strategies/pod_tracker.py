"""The pods that the strategies ask about in every round, kept apart from the cluster's 150,000."""

from collections import Counter

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.extender.conditions import lasting
from nodetopo.model.objects.pod_groups import GroupName

_ByUid = dict[str, PodRecord]


class PodTracker(Subscriber):
    """Any thread may ask. Create it before the watches start."""

    def __init__(self, cluster: ClusterState) -> None:
        self.version = 0  # it changes with any verdict
        self._lock = cluster.lock
        self._members: dict[GroupName, _ByUid] = {}
        self._terminating: _ByUid = {}
        self._placeholders: _ByUid = {}
        self._outdated: _ByUid = {}
        self._priorities = Counter[int]()  # of the unfinished pods that have a node
        cluster.subscribe(self)

    def members(self, group: GroupName) -> list[PodRecord]:
        with self._lock:
            return list(self._members.get(group, {}).values())

    def groups(self) -> dict[GroupName, list[PodRecord]]:
        with self._lock:
            return {group: list(members.values()) for group, members in self._members.items()}

    def terminating(self) -> list[PodRecord]:
        return self._listed(self._terminating)

    def placeholders(self) -> list[PodRecord]:
        return self._listed(self._placeholders)

    def with_outdated_conditions(self) -> list[PodRecord]:
        return self._listed(self._outdated)

    def has_pods_below(self, priority: int) -> bool:
        with self._lock:
            return any(count and each < priority for each, count in self._priorities.items())

    def node_state_changed(self, name: str) -> None:
        self.version += 1

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if old:
            self._priorities[old.priority] -= bool(old.node) and not old.finished
            for kept in (self._terminating, self._placeholders, self._outdated):
                kept.pop(old.uid, None)
            if old.member_of:
                del self._members[old.member_of.group][old.uid]
                if not self._members[old.member_of.group]:
                    del self._members[old.member_of.group]
        if not new:
            return
        if new.member_of:
            self._members.setdefault(new.member_of.group, {})[new.uid] = new
        if new.is_placeholder:
            self._placeholders[new.uid] = new
        if new.node and not new.finished:
            self._priorities[new.priority] += 1
            if new.terminating:
                self._terminating[new.uid] = new
            elif new.room_conditions and len(new.room_conditions) > len(lasting(new)):
                self._outdated[new.uid] = new

    def _listed(self, pods: _ByUid) -> list[PodRecord]:
        with self._lock:
            return list(pods.values())

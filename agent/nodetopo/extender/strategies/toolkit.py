"""What all the strategies work with."""

import asyncio
from dataclasses import dataclass, field

from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.state import ClusterState
from nodetopo.extender.conditions import Conditions
from nodetopo.extender.evictor import Evictor
from nodetopo.extender.metrics import ExtenderMetrics
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.extender.reservations import Reservations
from nodetopo.extender.settings import StrategySettings
from nodetopo.extender.strategies.group_sizes import GroupSizes
from nodetopo.extender.strategies.outlook import Outlooks
from nodetopo.extender.strategies.pod_tracker import PodTracker
from nodetopo.extender.strategies.searches import Searches
from nodetopo.extender.verdict_cache import VerdictCache
from nodetopo.extender.waking import Waker
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.planning.budgets import Budgets
from nodetopo.model.planning.victim_rules import VictimRules


@dataclass(frozen=True)
class Toolkit:
    settings: StrategySettings
    cluster: ClusterState
    tracker: PodTracker
    sizes: GroupSizes
    outlooks: Outlooks
    searches: Searches
    reservations: Reservations
    verdicts: VerdictCache
    waker: Waker
    evictor: Evictor
    conditions: Conditions
    requests: PodRequests
    metrics: ExtenderMetrics
    schedulers: set[str] = field(default_factory=set)  # the names of those that are known to call this extender
    choosing: asyncio.Lock = field(default_factory=asyncio.Lock)  # from a search for room until that room is held

    def waiting(self, pod: ClusterPod) -> PodRecord | None:
        """The pod as it is now, if it still waits and no binding of it is under way."""
        now = self.cluster.pod(pod.uid)
        is_waiting = now and not (now.node or now.terminating or now.finished)
        return now if is_waiting and not self.reservations.is_under_way(pod.uid) else None

    def victim_rules(self, *, evicting: bool) -> VictimRules:
        """With `evicting`, for victims that the extender evicts. Else for those that the scheduler deletes."""
        caps = self.evictor.within_caps() if evicting else None
        return VictimRules(Budgets(self.cluster.budgets.values()), self.sizes.running(), caps)

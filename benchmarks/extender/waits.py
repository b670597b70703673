"""Watches a lab cluster as the aggregator does: how jobs end, and how long each waits while `fit` would say yes."""

import logging
import time
from collections import Counter
from typing import Self

from nodetopo.cluster.collector import ReportConsumer
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.process import ClusterFollower
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.subscribers import Subscriber
from nodetopo.cluster.watches import Watches
from nodetopo.kube.login.loading import connect
from nodetopo.model.catalog.catalog import CATALOG_KINDS
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.serving.workers import Workers
from tests.extender.scenarios import AGENTS
from tests.lab.cluster import Cluster
from tests.lab.waiting import until


class Waits(Subscriber):
    def __init__(self, lab: Cluster) -> None:
        # By the pod's name:
        self.longest = Counter()  # the seconds for which one node had room for it without a break
        self.messages: dict[str, str] = {}  # the kubelet's, of a rejection
        self._ended: dict[str, str] = {}
        self._since: dict[tuple[str, str], float] = {}  # by pod and node
        logging.getLogger("nodetopo").setLevel(logging.ERROR)
        self._state = state = ClusterState(ClusterSettings(agent_url=AGENTS))
        watches = Watches(connect(lab.kubeconfig), state)
        watches.add_catalog(CATALOG_KINDS)
        self._follower = ClusterFollower(state, watches, ReportConsumer(), Workers())
        state.subscribe(self)

    def __enter__(self) -> Self:
        self._follower.start()
        until(lambda: not self._follower.unready(), "the first sync")
        return self

    def __exit__(self, *_: object) -> None:
        self._follower.stop()

    def pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        if new and new.node and new.refusal:
            self.messages[new.name] = f"on {new.node}, {new.refusal.message}"
            self._ended.setdefault(new.name, new.refusal.reason)
        elif new and new.finished and not new.terminating:
            self.messages.setdefault(new.name, f"on {new.node}")
            self._ended.setdefault(new.name, new.phase)
        elif old and not new:
            self._ended.setdefault(old.name, "preempted")

    def look(self) -> dict[str, str]:
        """Judge the waiting pods. Returns how each pod that is over has ended."""
        now, snapshot = time.monotonic(), self._state.snapshot()
        judges = (Judge(PodRequest(pod), snapshot) for pod in self._state.waiting_pods())
        rooms = [
            (each.request.pod.name, state.node.name)
            for each in judges
            for state in snapshot
            if each.verdict(state).admitted
        ]
        self._since = {room: self._since.get(room, now) for room in rooms}
        for (name, _), since in self._since.items():
            self.longest[name] = max(self.longest[name], now - since)
        return dict(self._ended)

"""The aggregator's watches, and what their health means for its answers."""

import math
import time
from functools import partial
from typing import Any

from nodetopo.cluster.accounts import quotas
from nodetopo.cluster.accounts.pod_records import PodRecordJson, to_record
from nodetopo.cluster.agents import discovery
from nodetopo.cluster.rollouts import node_groups, revisions
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.topology import to_topology
from nodetopo.kube import api as kinds
from nodetopo.kube.api import Api, Kind
from nodetopo.kube.watch import Watch
from nodetopo.model.objects.gaps import Gap, GapReason
from nodetopo.model.objects.meta import Named, name_of
from nodetopo.model.objects.nodes import NodeJson, to_node
from nodetopo.model.topology.nrt import TopologyJson

NAMESPACES = Kind("v1", "namespaces")

_PATIENCE_SECONDS = 30  # with an optional kind that fails for another cause than its absence or a permission
_REASONS: dict[int, GapReason] = {403: "Forbidden", 404: "NotInstalled"}
_ONE_NAMESPACE = (
    "only the namespace {} is watched: other pods are left out, also of nodes' requests, and no topology is found stale"
)


class Watches:
    def __init__(self, api: Api, state: ClusterState) -> None:
        settings = state.settings
        scope = settings.namespace
        record = partial(to_record, settings.restart_threshold)
        self.required: dict[str, Watch[Any, Any]] = {
            "nodes": Watch(api, kinds.NODES, NodeJson, to_node, state.nodes),
            "pods": Watch(api, kinds.PODS, PodRecordJson, record, state.pods, namespace=scope),
        }
        optional: list[Watch[Any, Any]] = [
            Watch(api, kinds.TOPOLOGIES, TopologyJson, to_topology, state.topologies),
            Watch(api, kinds.QUOTAS, quotas.QuotaJson, quotas.to_quota, state.quotas, namespace=scope),
            Watch(
                api,
                kinds.DAEMONSETS,
                revisions.DaemonSetJson,
                revisions.to_daemon_set,
                state.daemon_sets,
                namespace=scope,
            ),
            Watch(
                api, kinds.REVISIONS, revisions.RevisionJson, revisions.to_revision, state.revisions, namespace=scope
            ),
            Watch(
                api,
                kinds.NODE_GROUPS,
                node_groups.NodeGroupJson,
                node_groups.to_group,
                state.groups,
                longest_delay=30,
                often_absent=True,
            ),
        ]
        if not scope:  # only to tell an empty namespace from one that does not exist
            optional.append(
                Watch(api, NAMESPACES, Named, name_of, state.namespaces, longest_delay=30, often_absent=True)
            )
        self.watches = self.required | {watch.kind.plural: watch for watch in optional}
        self._notes = [Gap("pods", "Restricted", _ONE_NAMESPACE.format(scope))] if scope else []
        self._api, self._state = api, state
        self._synced, self._patient_until = False, math.inf

    def find_agents(self) -> None:
        """Add the watch of the agents' pods, before any is started."""
        self.watches["agents"] = Watch(
            self._api,
            kinds.PODS,
            discovery.AgentPodJson,
            discovery.to_agent_pod,
            self._state.agent_pods,
            namespace=self._api.namespace,
            label_selector=discovery.AGENT_LABELS,
        )

    def wait_no_longer(self) -> None:
        self._patient_until = -math.inf

    def unready(self) -> str:
        """Why there is nothing to answer with yet. Once empty it stays so: old data is served with its age."""
        if self._synced:
            return ""
        now = time.monotonic()
        states = {name: watch.state for name, watch in self.watches.items()}
        waiting = {name: state for name, state in states.items() if not state.synced}
        if not waiting.keys() & self.required:
            self._patient_until = min(self._patient_until, now + _PATIENCE_SECONDS)
            waiting = {
                name: state
                for name, state in waiting.items()
                if state.status not in _REASONS and not (state.problem and now > self._patient_until)
            }
        if not waiting:
            self._synced = True
        causes = [state.problem or f"listing {name}" for name, state in waiting.items()]
        return f"not synced yet: {'; '.join(causes)}" if causes else ""

    def age(self) -> float:
        states = [watch.state for watch in self.watches.values()]
        broken = [each.broken_since for each in states if each.synced and each.broken_since and each.status != 404]
        return max(round(time.monotonic() - min(broken), 3), 0.001) if broken else 0

    def gaps(self) -> list[Gap]:
        gaps = [
            Gap(name, _REASONS.get(each.status, "Unavailable"), each.problem)
            for name, watch in self.watches.items()
            if (each := watch.state).problem and not (watch.often_absent and each.status == 404)
        ]
        return gaps + self._notes

    def skipped(self) -> int:
        return sum(watch.decoder.skipped for watch in self.watches.values())

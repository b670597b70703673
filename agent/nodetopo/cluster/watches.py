"""The watches that feed the state, and what their health means for its answers."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nodetopo.api.names import AGENT_LABELS
from nodetopo.cluster.accounts import quotas
from nodetopo.cluster.accounts.pod_records import PodRecordJson, to_record
from nodetopo.cluster.agents import discovery
from nodetopo.cluster.rollouts import node_groups, revisions
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.topology import to_topology
from nodetopo.kube import api as kinds
from nodetopo.kube.api import Api
from nodetopo.kube.watch import Watch
from nodetopo.model.dra import claims, slices, taint_rules
from nodetopo.model.objects.disruption_budgets import DisruptionBudgetJson, to_budget
from nodetopo.model.objects.gaps import Gap, GapReason
from nodetopo.model.objects.meta import Named, name_of
from nodetopo.model.objects.nodes import NodeJson, to_node
from nodetopo.model.topology.nrt import TopologyJson

_WAIT_SECONDS = 30  # for an optional kind that fails for another cause than its absence or a permission
_RARE: dict[str, Any] = {"longest_delay": 30, "often_absent": True}  # for a kind that a server may well lack
_REASONS: dict[int, GapReason] = {403: "Forbidden", 404: "NotInstalled"}
_ONE_NAMESPACE = (
    "only the namespace {} is watched: other pods are left out, also of nodes' requests, and no topology is found stale"
)


class Watches:
    def __init__(self, api: Api, state: ClusterState) -> None:
        settings = state.settings
        scope = settings.namespace
        self._api, self._state = api, state
        record = partial(to_record, settings.restart_threshold)
        self.required: dict[str, Watch[Any, Any]] = {
            "nodes": Watch(api, kinds.NODES, NodeJson, to_node, state.nodes, on_state=self._tell_unseen),
            "pods": Watch(
                api, kinds.PODS, PodRecordJson, record, state.pods, namespace=scope, on_state=self._tell_unseen
            ),
        }
        self._dra = _for_dra(api, state, self._tell_unseen)
        optional = (
            _for_scheduling(api, state) + self._dra + ([] if settings.scheduling_only else _for_accounting(api, state))
        )
        self.watches = self.required | {watch.kind.plural: watch for watch in optional}
        self._notes = [Gap("pods", "Restricted", _ONE_NAMESPACE.format(scope))] if scope else []
        self._synced, self._waiting_until = False, math.inf
        self._telling = threading.Lock()
        self._tell_unseen()

    def find_agents(self) -> None:
        """Add the watch of the agents' pods, before any is started."""
        self.watches["agents"] = Watch(
            self._api,
            kinds.PODS,
            discovery.AgentPodJson,
            discovery.to_agent_pod,
            self._state.agent_pods,
            namespace=self._api.namespace,
            label_selector=AGENT_LABELS,
        )

    def wait_no_longer(self) -> None:
        self._waiting_until = -math.inf

    def unready(self) -> str:
        """Why there is nothing to answer with yet. Once empty it stays so: old data is served with its age."""
        if self._synced:
            return ""
        now = time.monotonic()
        states = {name: watch.state for name, watch in self.watches.items()}
        waiting = {name: state for name, state in states.items() if not state.synced}
        if not waiting.keys() & self.required:
            self._waiting_until = min(self._waiting_until, now + _WAIT_SECONDS)
            waiting = {
                name: state
                for name, state in waiting.items()
                if state.status not in _REASONS and not (state.problem and now > self._waiting_until)
            }
        if not waiting:
            self._synced = True
        causes = [state.problem or f"listing {name}" for name, state in waiting.items()]
        return f"not synced yet: {'; '.join(causes)}" if causes else ""

    def broken(self) -> str:
        """Why the nodes or the pods are not being followed now; empty while they are."""
        return next((watch.state.problem for watch in self.required.values() if watch.state.problem), "")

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

    def _tell_unseen(self) -> None:
        scope = self._state.settings.namespace
        with self._telling:  # several watches call it, and the later word must stand
            narrow = f"only the namespace {scope} is watched" if scope else ""
            failing = (each.state.problem for each in self._dra if each.state.problem and each.state.status != 404)
            self._state.set_unseen(self.broken() or narrow, next(failing, narrow))


def _for_scheduling(api: Api, state: ClusterState) -> list[Watch[Any, Any]]:
    scope = state.settings.namespace
    return [
        Watch(api, kinds.TOPOLOGIES, TopologyJson, to_topology, state.topologies),
        Watch(api, kinds.DISRUPTION_BUDGETS, DisruptionBudgetJson, to_budget, state.budgets, namespace=scope, **_RARE),
    ]


def _for_dra(api: Api, state: ClusterState, on_state: Callable[[], None]) -> list[Watch[Any, Any]]:
    dra, scope = state.dra, state.settings.namespace
    watch: Callable[..., Watch[Any, Any]] = partial(Watch, api, on_state=on_state, **_RARE)
    return [
        watch(kinds.RESOURCE_SLICES, slices.SliceJson, slices.to_slice, dra.slices),
        watch(kinds.RESOURCE_CLAIMS, claims.ClaimJson, claims.to_claim, dra.claims, namespace=scope),
        watch(kinds.RESOURCE_CLAIM_TEMPLATES, claims.TemplateJson, claims.to_template, dra.templates, namespace=scope),
        watch(kinds.DEVICE_CLASSES, claims.ClassJson, claims.to_class, dra.classes),
        watch(kinds.DEVICE_TAINT_RULES, taint_rules.TaintRuleJson, taint_rules.to_rule, dra.taint_rules),
    ]


def _for_accounting(api: Api, state: ClusterState) -> list[Watch[Any, Any]]:
    scope = state.settings.namespace
    watches: list[Watch[Any, Any]] = [
        Watch(api, kinds.QUOTAS, quotas.QuotaJson, quotas.to_quota, state.quotas, namespace=scope),
        Watch(
            api, kinds.DAEMONSETS, revisions.DaemonSetJson, revisions.to_daemon_set, state.daemon_sets, namespace=scope
        ),
        Watch(api, kinds.REVISIONS, revisions.RevisionJson, revisions.to_revision, state.revisions, namespace=scope),
        Watch(api, kinds.NODE_GROUPS, node_groups.NodeGroupJson, node_groups.to_group, state.groups, **_RARE),
    ]
    if not scope:  # only to tell an empty namespace from one that does not exist
        watches.append(Watch(api, kinds.NAMESPACES, Named, name_of, state.namespaces, **_RARE))
    return watches

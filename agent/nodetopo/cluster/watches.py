"""The watches that feed the state, and what their health means for its answers."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any

from nodetopo.api.names import AGENT_LABELS
from nodetopo.cluster.agents import discovery
from nodetopo.cluster.pod_records import PodRecordJson, to_record
from nodetopo.cluster.state import ClusterState
from nodetopo.cluster.topology import to_topology
from nodetopo.kube import api as kinds
from nodetopo.kube.api import Api, Kind
from nodetopo.kube.watch import Sink, Watch
from nodetopo.model.catalog.catalog import CATALOG_KINDS
from nodetopo.model.dra import claims, slices, taint_rules
from nodetopo.model.objects.disruption_budgets import DisruptionBudgetJson, to_budget
from nodetopo.model.objects.gaps import Gap, GapReason
from nodetopo.model.objects.nodes import NodeJson, to_node
from nodetopo.model.topology.nrt import TopologyJson

_WAIT_SECONDS = 30  # for an optional kind that fails for another cause than its absence or a permission
_REASONS: dict[int, GapReason] = {403: "Forbidden", 404: "NotInstalled"}
_ONE_NAMESPACE = (
    "only the namespace {} is watched: other pods are left out, also of nodes' requests, and no topology is found stale"
)


class Watches:
    def __init__(self, api: Api, state: ClusterState) -> None:
        settings = state.settings
        scope = settings.namespace
        self.api, self._state = api, state
        self.watches: dict[str, Watch[Any, Any]] = {}  # by the kind's plural, unless two kinds share it
        tell, record = self._tell_problems, partial(to_record, settings.restart_threshold)
        self.add(kinds.NODES, NodeJson, to_node, state.nodes, on_state=tell)
        self.add(kinds.PODS, PodRecordJson, record, state.pods, namespaced=True, on_state=tell)
        self.required = dict(self.watches)
        self.add(kinds.TOPOLOGIES, TopologyJson, to_topology, state.topologies)
        optional = partial(self.add, often_absent=True)
        optional(kinds.DISRUPTION_BUDGETS, DisruptionBudgetJson, to_budget, state.budgets, namespaced=True)
        dra, for_dra = state.dra, partial(optional, on_state=tell)
        self._dra = [
            for_dra(kinds.RESOURCE_SLICES, slices.SliceJson, slices.to_slice, dra.slices),
            for_dra(kinds.RESOURCE_CLAIMS, claims.ClaimJson, claims.to_claim, dra.claims, namespaced=True),
            for_dra(
                kinds.RESOURCE_CLAIM_TEMPLATES, claims.TemplateJson, claims.to_template, dra.templates, namespaced=True
            ),
            for_dra(kinds.DEVICE_CLASSES, claims.ClassJson, claims.to_class, dra.classes),
            for_dra(kinds.DEVICE_TAINT_RULES, taint_rules.TaintRuleJson, taint_rules.to_rule, dra.taint_rules),
        ]
        self._notes = [Gap("pods", "Restricted", _ONE_NAMESPACE.format(scope))] if scope else []
        self._synced, self._waiting_until = False, math.inf
        self._telling = threading.Lock()
        self._tell_problems()

    def add(
        self,
        kind: Kind,
        wire: type[Any],
        convert: Callable[[Any], Any],
        sink: Sink[Any],
        *,
        namespaced: bool = False,
        often_absent: bool = False,
        on_state: Callable[[], None] = lambda: None,
        name: str = "",
    ) -> Watch[Any, Any]:
        """Add a watch, before any is started. One that is `namespaced` keeps to the namespace of the settings."""
        self.watches[name or kind.plural] = watch = Watch(
            self.api,
            kind,
            wire,
            convert,
            sink,
            namespace=self._state.settings.namespace if namespaced else "",
            longest_delay=30 if often_absent else 4,
            often_absent=often_absent,
            on_state=on_state,
        )
        return watch

    def add_catalog(self, fields: Iterable[str]) -> None:
        """Add the watches of these fields of `Catalog`."""
        for field in fields:
            kind, table = CATALOG_KINDS[field], self._state.catalog_tables.tables[field]
            tell = partial(self._tell_catalog_problem, field)
            served = Kind(kind.api_version, kind.plural)
            self.add(
                served, kind.wire, kind.convert, table, namespaced=kind.namespaced, often_absent=True, on_state=tell
            )

    def find_agents(self) -> None:
        """Add the watch of the agents' pods."""
        self.watches["agents"] = Watch(
            self.api,
            kinds.PODS,
            discovery.AgentPodJson,
            discovery.to_agent_pod,
            self._state.agent_pods,
            namespace=self._state.settings.agent_namespace or self.api.namespace,
            label_selector=AGENT_LABELS,
        )

    def add_of_agents(self, kind: Kind, wire: type[Any], convert: Callable[[Any], Any], sink: Sink[Any]) -> None:
        """Add a watch of the objects with the agents' labels. With an agent URL, their namespace is not known."""
        settings = self._state.settings
        namespace = settings.agent_namespace or ("" if settings.agent_url else self.api.namespace)
        self.watches[kind.plural] = Watch(
            self.api, kind, wire, convert, sink, namespace=namespace, label_selector=AGENT_LABELS, often_absent=True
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

    def _tell_catalog_problem(self, field: str) -> None:
        """A kind that the API server does not serve has no objects, which is no problem."""
        state = self.watches[CATALOG_KINDS[field].plural].state
        self._state.set_catalog_problem(field, "" if state.status == HTTPStatus.NOT_FOUND else state.problem)

    def _tell_problems(self) -> None:
        scope = self._state.settings.namespace
        with self._telling:  # several watches call it, and the later word must stand
            narrow = f"only the namespace {scope} is watched" if scope else ""
            failing = (each.state.problem for each in self._dra if each.state.problem and each.state.status != 404)
            self._state.set_watch_problems(self.broken() or narrow, next(failing, narrow))

"""Stands in for the agents: each simulated node's topology object and report, from the agent's own snapshot."""

import time
from collections.abc import Callable

from nodetopo.kube.api import TOPOLOGIES, Api, ApiError, apply
from nodetopo.kube.watch import Watch
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.objects.meta import Named, name_of
from nodetopo.model.topology import nrt
from nodetopo.model.topology.report import Report, build_report
from nodetopo.model.topology.snapshot import Options, Snapshot, build_snapshot
from nodetopo.model.usage.amounts import PEAK_SECONDS
from nodetopo.model.usage.stats_summary import SummaryReader
from nodetopo.simulate.cluster_view import ByNode
from nodetopo.simulate.kubelet import KubeletState


class SimulatedAgents:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._snapshots: dict[str, Snapshot] = {}
        self._written: dict[str, nrt.TopologyJson] = {}
        self._summaries: dict[str, SummaryReader] = {}

    def watch_deletions(self, look_again: Callable[[str], None]) -> Watch[Named, str | None]:
        """`look_again` is asked to publish each node whose object someone deletes."""

        def on_change(name: str) -> None:
            if not existing.of(name) and self._written.pop(name, None) is not None:
                look_again(name)

        existing = ByNode[str](str, on_change)
        return Watch(self._api, TOPOLOGIES, Named, name_of, existing)

    def require_crd(self) -> None:
        try:
            self._api.request("GET", TOPOLOGIES.path(), {"limit": "1"})
        except ApiError as error:
            if error.status != 404:
                raise
            remedy = "kubectl apply -f deploy/crd.yaml"
            raise UnavailableError(f"the NodeResourceTopology CRD is not installed: {remedy}") from None

    def publish(self, state: KubeletState) -> None:
        node = state.seen.node
        snapshot = build_snapshot(node.name, state.inventory, state.pods(), node, Options())
        self._snapshots[node.name] = snapshot
        topology = nrt.render(snapshot)
        if self._written.get(node.name) != topology:
            self._written[node.name] = topology  # beforehand, or a deletion before the answer would be overlooked
            try:
                apply(self._api, TOPOLOGIES.path(node.name), nrt.manifest(topology))
            except ApiError:
                self._written.pop(node.name, None)
                raise

    def report(self, name: str, summary: bytes) -> Report | None:
        """The report that the node's agent would give. Only one thread may ask."""
        if not (snapshot := self._snapshots.get(name)):
            return None
        reader, now = self._summaries.setdefault(name, SummaryReader(PEAK_SECONDS)), time.time()
        return build_report(snapshot, now, reader.read(summary, now))

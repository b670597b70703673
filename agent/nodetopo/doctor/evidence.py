"""What the checks look at. Each part is read when first needed, and raises UnavailableError if it cannot be."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec

from nodetopo.aggregator.answers.zones import node_wide_report, zone_documents
from nodetopo.api.documents import AgentDocument, Cluster, NodeDocument
from nodetopo.api.names import AGENT_LABELS
from nodetopo.client.connection import Connection
from nodetopo.client.services import Obstacle
from nodetopo.cluster.pod_records import PodRecordJson
from nodetopo.cluster.topology import Topology, to_topology
from nodetopo.doctor.objects import Controller, PodObject
from nodetopo.doctor.probing import Probe, probe_agents
from nodetopo.kube.api import DAEMONSETS, NODES, PODS, RESOURCE_SLICES, TOPOLOGIES, ApiError, Kind
from nodetopo.kube.client import Client
from nodetopo.kube.decoding import Wire
from nodetopo.kube.watch import list_objects
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.nodes import NodeJson
from nodetopo.model.topology import nrt

T = TypeVar("T")

MOST_NODES = 10  # whose pods a check lists
_CAUSES: dict[int, str] = {
    HTTPStatus.FORBIDDEN: "you may not list {}",
    HTTPStatus.NOT_FOUND: "the CRD of {} is not installed",
}


class _TopologyMeta(nrt.TopologyMeta, frozen=True):
    creation_timestamp: str = ""


class TopologyObject(nrt.TopologyJson, frozen=True):
    metadata: _TopologyMeta


class _SliceSpec(Value, frozen=True):
    driver: str
    node_name: str = ""


class _Slice(Value, frozen=True):
    metadata: Meta
    spec: _SliceSpec


class Evidence:
    def __init__(self, connection: Connection, selector: str, namespace: str) -> None:
        """Raises UnavailableError where nothing answers at all."""
        self.connection, self.namespace, self.selector = connection, namespace, selector
        self.refusal: ApiError | None = None  # why there is no account of the cluster
        self._lists: dict[object, list[Any] | ApiError] = {}
        try:
            self._cluster: Cluster | None = connection.cluster
        except ApiError as error:
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.SERVICE_UNAVAILABLE):
                raise
            self._cluster, self.refusal = None, error

    @property
    def cluster(self) -> Cluster:
        if not self._cluster:
            raise UnavailableError(str(self.refusal))
        return self._cluster

    @property
    def aggregator_is_down(self) -> bool:
        """Whether an aggregator is installed, but does not answer or is not ready."""
        if absence := self.connection.absence:
            return absence.obstacle is Obstacle.DOWN
        return bool(self.refusal and self.refusal.status == HTTPStatus.SERVICE_UNAVAILABLE)

    @property
    def api(self) -> Client:
        if isinstance(self._api, str):
            raise UnavailableError(self._api)
        return self._api

    @cached_property
    def nodes(self) -> list[NodeDocument]:
        if self._cluster:
            return self.connection.nodes(self.selector)
        names = sorted(each.metadata.name for each in self.listed(NODES, NodeJson, label_selector=self.selector))
        objects = {each.metadata.name: to_topology(each) for each in self.listed(TOPOLOGIES, TopologyObject)}
        return [_without_pods(name, objects.get(name)) for name in names]

    @cached_property
    def published(self) -> list[NodeDocument]:
        """The nodes that have a topology object."""
        if not (published := [node for node in self.nodes if node.topology != "missing"]):
            self.require_objects()
            raise UnavailableError("no node has a topology object")
        return published

    @cached_property
    def objects(self) -> dict[str, TopologyObject]:
        names = {node.name for node in self.published}
        return {
            each.metadata.name: each for each in self.listed(TOPOLOGIES, TopologyObject) if each.metadata.name in names
        }

    @cached_property
    def agent_pods(self) -> dict[str, PodObject]:
        """The agents' pods by node. Of two, as during a rollout, the one that is better off."""
        pods = self.listed(PODS, PodObject, label_selector=AGENT_LABELS)
        pods = sorted(pods, key=lambda pod: (not pod.metadata.deletion_timestamp, pod.ready, bool(pod.started_at)))
        return {pod.spec.node_name: pod for pod in pods if pod.spec.node_name}

    @cached_property
    def dra_drivers(self) -> dict[str, set[str]]:
        """The DRA drivers that have devices on each node, for nodes that have any."""
        drivers = defaultdict[str, set[str]](set)
        for node in self.nodes:
            for driver in (*node.dra_without_zone, *(driver for zone in node.zones for driver in zone.dra)):
                drivers[node.name].add(driver)
        # An aggregator without the permission knows none.
        for each in () if drivers else self.optional(lambda: self.listed(RESOURCE_SLICES, _Slice)) or ():
            drivers[each.spec.node_name].add(each.spec.driver)
        return dict(drivers)

    def agent(self, node: NodeDocument) -> AgentDocument | Probe | None:
        """What the node's agent has said, to the aggregator or to us."""
        return node.agent or self._probes.get(node.name)

    def require_objects(self) -> None:
        """Raises UnavailableError if the topology objects could not be read, as they would then look absent."""
        ever_listed = any(node.topology != "missing" for node in self.nodes)  # a watch that broke later loses none
        if self._cluster and not ever_listed and (gaps := self.connection.gaps([TOPOLOGIES.plural])):
            raise UnavailableError(gaps[0].message)

    def daemon_sets(self) -> list[Controller]:
        return self.listed(DAEMONSETS, Controller)

    def pods_of(self, workload: Controller) -> list[PodObject]:
        selector = str(workload.spec.selector.selector())
        return self.listed(PODS, PodObject, namespace=workload.metadata.namespace, label_selector=selector)

    def pods_on(self, node: str) -> list[PodRecordJson]:
        return self.listed(PODS, PodRecordJson, field_selector=f"spec.nodeName={node}")

    def get(self, path: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.api.request("GET", path), type=kind)
        except ValueError as error:
            raise UnavailableError(f"{path} is unreadable: {error}") from None

    def listed(self, kind: Kind, wire: type[Wire], **scope: Any) -> list[Wire]:
        """The objects within `scope`, which is that of a Watch. Each list is asked for once, also if it fails."""
        key = (kind, wire, *sorted(scope.items()))
        if key not in self._lists:
            try:
                self._lists[key] = list_objects(self.api, kind, wire, **scope)
            except ApiError as error:
                said = _CAUSES[error.status].format(kind.plural) if error.status in _CAUSES else str(error)
                self._lists[key] = ApiError(error.status, said)
        if isinstance(listed := self._lists[key], ApiError):
            raise listed
        return listed

    @staticmethod
    def optional(read: Callable[[], T]) -> T | None:
        """What `read` gives, or None if it cannot be had: for evidence that only adds detail."""
        with contextlib.suppress(UnavailableError):
            return read()
        return None

    @cached_property
    def _probes(self) -> dict[str, Probe]:
        """What some of the agents say that no aggregator has told us of, by node."""
        pods = self.optional(lambda: self.agent_pods) or {}
        unheard = [pods[node.name] for node in self.nodes if not node.agent and node.name in pods]
        return probe_agents(self.api, unheard) if unheard else {}

    @cached_property
    def _api(self) -> Client | str:
        """The API server, or why there is none: with a URL, the kubeconfig may be absent or of another cluster."""
        if not self.connection.by_url:
            return self.connection.api
        if self._cluster and self._cluster.simulated:
            return "this cluster is simulated, and has no API server to ask"
        try:
            api = self.connection.api
            if self._cluster and self.nodes:
                api.request("GET", NODES.path(self.nodes[0].name), timeout=10)
        except (InputError, ApiError) as error:
            elsewhere = isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND
            return "the kubeconfig is of another cluster than the aggregator's" if elsewhere else str(error)
        return api


def _without_pods(name: str, topology: Topology | None) -> NodeDocument:
    """A node as far as its object tells. Checks that need its pods ask for `cluster` first."""
    return NodeDocument(
        name=name,
        ready=True,
        cordoned=False,
        pods=0,
        allocatable={},
        requested={},
        limits={},
        estimated={},
        free={},
        used={},
        topology="current" if topology else "missing",
        zones=zone_documents(topology) if topology else [],
        node_wide=node_wide_report(topology) if topology else None,
        topology_manager_policy=topology.policy if topology else "",
        publishers=topology.publishers if topology else (),
    )

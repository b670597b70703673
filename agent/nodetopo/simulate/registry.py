"""The Node objects of one run: adding them, their leases, and removing them and nothing else.

Each node carries its run's id in a label, and each run renews a Lease of that name. So a later run can tell the nodes
that a killed one left from those of one that is alive.
"""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec

from nodetopo.kube.api import LEASES, NODES, RESOURCE_SLICES, TOPOLOGIES, Api, ApiError, apply, merge
from nodetopo.kube.backoff import Backoff
from nodetopo.kube.watch import Store, Watch
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.machines.machine import RUN, Machine
from nodetopo.model.objects.meta import Named, name_of
from nodetopo.model.objects.nodes import Node, NodeJson, to_node
from nodetopo.simulate import dra, manifests
from nodetopo.simulate.manifests import LEASE_NAMESPACE

log = logging.getLogger(__name__)

T = TypeVar("T")

_RENEW_SECONDS = 1
_DEAD_AFTER_SECONDS = 5
_NOT_READY = "node.kubernetes.io/not-ready"
_AT_ONCE = 8
_ATTEMPTS = 5


class Registry:
    def __init__(self, api: Api) -> None:
        self.run = secrets.token_hex(4)
        self._api = api
        self._has_written = False
        self._renewing = threading.Lock()
        self._leaving = threading.Event()

    def make_room(self, names: Collection[str], cancelled: threading.Event) -> None:
        """Remove the dead runs that hold any of these names. If anything else holds one, raise and change nothing."""
        taken = [node for node in self._nodes() if node.name in names]
        if foreign := sorted(node.name for node in taken if RUN not in node.labels):
            more = f" (and so do {len(foreign) - 1} more)" if foreign[1:] else ""
            raise InputError(f"the node {foreign[0]} exists and is not simulated{more}; choose another name")
        holders = {node.labels[RUN]: node.name for node in taken}
        seen = {run: self._renewed_at(run) for run in holders}
        if holders:
            log.info("an earlier run left %d of these nodes; checking that it has ended", len(taken))
        # Watching for a change needs no agreement between two machines' clocks.
        deadline = time.monotonic() + _DEAD_AFTER_SECONDS
        while any(seen.values()) and time.monotonic() < deadline:
            if cancelled.wait(_RENEW_SECONDS / 2):
                return
            for run, name in holders.items():
                if self._renewed_at(run) not in (seen[run], ""):
                    raise UnavailableError(f"a simulator that is still running has the node {name}")
        for run in holders:
            log.info("removed %d nodes of an earlier run", self._remove(run))

    def keep_alive(self) -> None:
        """Renew the run's Lease until `leave`. A node's own heartbeat reports failures."""
        while not self._leaving.wait(_RENEW_SECONDS):
            with self._renewing, contextlib.suppress(ApiError):
                if self._has_written and not self._leaving.is_set():
                    self._renew()

    def add(self, machines: Sequence[Machine], cancelled: threading.Event) -> None:
        if any(machine.dra for machine in machines) and self._slices(self.run) is None:
            raise UnavailableError("the nodes have DRA devices, but resource.k8s.io/v1 is absent or forbidden")
        self._renew()
        self._has_written = True
        _for_each(lambda machine: None if cancelled.is_set() else self._create(machine), machines)

    def leave(self) -> int:
        """Remove what this run added, and return the number of nodes."""
        with self._renewing:
            self._leaving.set()
        try:
            return self._remove(self.run) if self._has_written else 0
        except ApiError as error:
            remedy = f"run it again, or: kubectl delete nodes -l {RUN}={self.run}"
            raise UnavailableError(f"cannot remove the simulated nodes: {error}\n{remedy}") from None

    def remove_dependents(self, name: str, uid: str) -> None:
        """Delete what a node owned, as a test cluster may lack a garbage collector. Another may have its name."""
        for path in (TOPOLOGIES.path(name), LEASES.path(name, LEASE_NAMESPACE)):
            metadata = self._metadata(path)
            if any(owner["uid"] == uid for owner in metadata.get("ownerReferences", ())):
                delete(self._api, path, uid=metadata["uid"])

    def _create(self, machine: Machine) -> None:
        manifest, path = manifests.node(machine, self.run), NODES.path(machine.name)
        try:
            stored = self._api.request("POST", NODES.path(), body=msgspec.json.encode(manifest))
        except ApiError as error:
            # The answer to an earlier attempt may have been lost.
            if error.status != 409 or self._metadata(path).get("labels", {}).get(RUN) != self.run:
                raise
            stored = self._api.request("GET", path)
        node = to_node(msgspec.json.decode(stored, type=NodeJson))
        # The API server taints each new node, and a test cluster may lack the controller that undoes it.
        kept = [taint for taint in node.taints if taint.key != _NOT_READY]
        if len(kept) < len(node.taints):
            merge(self._api, path, {"metadata": {"uid": node.uid}, "spec": {"taints": kept}})
        for each in dra.slices(machine, node, self.run):
            apply(self._api, RESOURCE_SLICES.path(each["metadata"]["name"]), each)

    def _remove(self, run: str) -> int:
        def remove(node: Node) -> None:
            # The node goes last: it is what leads a later run to the rest.
            self.remove_dependents(node.name, node.uid)
            delete(self._api, NODES.path(node.name), uid=node.uid)

        _for_each(lambda name: delete(self._api, RESOURCE_SLICES.path(name)), self._slices(run) or ())
        nodes = self._nodes(f"{RUN}={run}")
        _for_each(remove, nodes)
        delete(self._api, _lease_path(run))
        return len(nodes)

    def _nodes(self, selector: str = "") -> list[Node]:
        store = Store[Node]()
        Watch(self._api, NODES, NodeJson, to_node, store, label_selector=selector).list()
        return list(store.items.values())

    def _slices(self, run: str) -> list[str] | None:
        """The names of a run's ResourceSlices; None where the API or the permission is missing."""
        store = Store[str]()
        try:
            Watch(self._api, RESOURCE_SLICES, Named, name_of, store, label_selector=f"{RUN}={run}").list()
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None
        return list(store.items.values())

    def _renew(self) -> None:
        apply(self._api, _lease_path(self.run), manifests.lease(_lease_name(self.run), _DEAD_AFTER_SECONDS), timeout=5)

    def _renewed_at(self, run: str) -> str:
        return str(self._metadata(_lease_path(run)).get("resourceVersion", ""))

    def _metadata(self, path: str) -> dict[str, Any]:
        """An object's metadata; empty if there is no such object."""
        try:
            return dict(msgspec.json.decode(self._api.request("GET", path))["metadata"])
        except ApiError as error:
            if error.status != 404:
                raise
            return {}


def delete(api: Api, path: str, *, uid: str = "") -> None:
    """Delete an object at once. It is no error if it has gone, or if another has taken its name."""
    options = {"gracePeriodSeconds": 0, **({"preconditions": {"uid": uid}} if uid else {})}
    try:
        api.request("DELETE", path, body=msgspec.json.encode(options))
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def _lease_name(run: str) -> str:
    return f"nodetopo-simulator-{run}"


def _lease_path(run: str) -> str:
    return LEASES.path(_lease_name(run), LEASE_NAMESPACE)


def _for_each(write: Callable[[T], None], items: Iterable[T]) -> None:
    """Several at once, waiting out a busy server. The first lasting failure ends it."""

    def persist(item: T) -> None:
        backoff = Backoff()
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                return write(item)
            except ApiError as error:
                if not attempts_left or (400 <= error.status < 500 and error.status != 429):
                    raise
                time.sleep(backoff.delay(error.retry_after))
        return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(persist, items))

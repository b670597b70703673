"""Keeps the node's object in the API server equal to the newest snapshot, and writes only when it is not."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

import msgspec

from nodetopo.kube.api import FIELD_MANAGER, TOPOLOGIES, Api, ApiError, apply, merge
from nodetopo.kube.backoff import Backoff
from nodetopo.model.topology import nrt
from nodetopo.model.topology.nrt import TopologyJson
from nodetopo.model.topology.report import Overwrite
from nodetopo.model.topology.snapshot import Snapshot, in_view_of, with_newcomers
from nodetopo.node.api_view import ApiView
from nodetopo.node.pacing import Budget, Notifier
from nodetopo.node.work_status import WorkStatus

log = logging.getLogger(__name__)

_ECHO_SECONDS = 3  # for the watch to show our own write
_WRITE_SECONDS = 5
_WRITES = {"per_second": 4, "burst": 4}
# For newly bound pods. When it runs out, so many are starting that the scheduler's fingerprint differs anyway.
_SIGNINGS = {"per_second": 4, "burst": 8}
# A pod's end wakes the scheduler. A write begun at once would be in flight when the next pod has to be signed.
_SUCCESSOR_SECONDS = 0.025
_OTHER_PUBLISHERS_ANNOTATIONS = ("k8stopoawareschedwg/", nrt.FINGERPRINT_ANNOTATION)


class Publisher:
    def __init__(
        self, api: Api, view: ApiView, due: Notifier, status: WorkStatus, doubts: Callable[[], Sequence[str]]
    ) -> None:
        """While there are `doubts`, the object says that the agent is not ready."""
        self.published = False  # at some time
        self.overwritten: Overwrite | None = None
        self.certificate = ""  # the digest of the agent's own, if it has made one
        self._api, self._view, self._due, self._status = api, view, due, status
        self._doubts = doubts
        self._snapshot: Snapshot | None = None
        self._known: frozenset[str] = frozenset()  # UIDs of the pods that the object was last made for
        self._unfinished: frozenset[str] = frozenset()  # UIDs of the pods that its zones were last made for
        self._ours: TopologyJson | None = None  # as the API server last had it, when it was right
        self._signed_ahead = False  # its fingerprint has pods that its zones lack
        self._written_at = 0.0
        self._rendered: tuple[object, TopologyJson] | None = None
        self._budget = Budget(**_WRITES)
        self._signing_budget = Budget(**_SIGNINGS)

    def offer(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._due.notify()

    def note_pods(self) -> None:
        """The fingerprint may have to change, without waiting for a scan to succeed."""
        if self._signed_ahead or self._has_newcomer():
            self._due.notify()

    def run(self, stopped: threading.Event) -> None:
        backoff = Backoff()
        while not stopped.is_set():
            if delay := self._next_budget().wait():
                self._due.wait(delay)
                continue
            deadline = time.monotonic() + _SUCCESSOR_SECONDS
            while self._expects_successor() and (left := deadline - time.monotonic()) > 0:
                self._due.wait(left)
            try:
                self.publish()
            except ApiError as error:
                stopped.wait(backoff.delay(error.retry_after))
                continue
            backoff.reset()
            self._due.wait(_ECHO_SECONDS if self._awaits_echo() else math.inf)
            if self._ours and not self._awaits_echo() and not self._view.has_seen(self._ours):
                self._view.reconnect()

    def publish(self) -> None:
        """Write the snapshot's object unless the API server has it already. Raises ApiError."""
        snapshot, node = self._snapshot, self._view.node()
        if not (snapshot and node and snapshot.node_uid == node.uid) or self._view.problems():
            return
        self._signed_ahead = True  # until we know better, so that no change of a pod slips by meanwhile
        budget, pods = self._next_budget(), self._view.pods() or ()
        snapshot = with_newcomers(snapshot, pods)
        self._signed_ahead = bool(snapshot.lacking)
        wanted = self._render(in_view_of(snapshot, pods), ready=not self._doubts())
        current = self._ours if self._awaits_echo() else self._view.topology()
        if current and _same(current, wanted):
            self._status.problem = ""
        else:
            self._note_overwrite(current)
            budget.spend()
            with self._status.attempt():
                current = self._write(wanted)
            self._written_at = time.monotonic()
        self._ours, self._known, self.published = current, frozenset(pod.uid for pod in pods), True
        self._unfinished = _unfinished(snapshot)

    def _render(self, snapshot: Snapshot, *, ready: bool) -> TopologyJson:
        """The last object is kept, as the watch's echo of each write leads here again."""
        source = snapshot, ready, self.certificate
        if not self._rendered or self._rendered[0] != source:
            self._rendered = source, nrt.render(snapshot, ready=ready, certificate=self.certificate)
        return self._rendered[1]

    def _expects_successor(self) -> bool:
        """Whether a pod has ended, and there is nothing more urgent to tell."""
        snapshot = self._snapshot
        if not (snapshot and snapshot.fingerprint and self._unfinished - _unfinished(snapshot)):
            return False
        return not (snapshot.lacking or self._signed_ahead or self._has_newcomer() or self._doubts())

    def _has_newcomer(self) -> bool:
        return any(pod.uid not in self._known for pod in self._view.pods() or ())

    def _next_budget(self) -> Budget:
        """Until a newly bound pod is signed, the scheduler may take the old zones and forget the pod's reservation."""
        return self._signing_budget if self._has_newcomer() and not self._signing_budget.wait() else self._budget

    def _awaits_echo(self) -> bool:
        recent = time.monotonic() - self._written_at < _ECHO_SECONDS
        return bool(recent and self._ours and not self._view.has_seen(self._ours))

    def _write(self, wanted: TopologyJson) -> TopologyJson:
        path, manifest = TOPOLOGIES.path(wanted.metadata.name), nrt.manifest(wanted)
        try:
            written = _decode(apply(self._api, path, manifest, timeout=_WRITE_SECONDS))
            # An apply leaves other managers' owners and annotations, such as those of the publisher before us.
            if not _same(written, wanted):
                removed = dict.fromkeys([*_stale_annotations(written), nrt.AGENT_CERTIFICATE])
                patch = {"metadata": {**manifest["metadata"], "annotations": removed | wanted.metadata.annotations}}
                written = _decode(merge(self._api, path, patch, timeout=_WRITE_SECONDS))
        except ApiError as error:
            raise ApiError(error.status, f"cannot write the topology object: {error}", error.retry_after) from None
        if not _same(written, wanted):
            raise ApiError(0, "the topology object comes back changed: is the CRD outdated, or does a webhook edit it?")
        log.debug("wrote the topology object, version %s", written.metadata.resource_version)
        return written

    def _note_overwrite(self, current: TopologyJson | None) -> None:
        if not (current and self._ours) or _same(current, self._ours):
            return
        others = [each for each in current.metadata.managed_fields if each.publishes and each.manager != FIELD_MANAGER]
        if others:  # else it is a write of ours whose answer was lost
            manager = max(others, key=lambda each: each.time).manager
            if not self.overwritten or self.overwritten.manager != manager:
                log.warning("%s changed the topology object; restoring it. Is a second publisher running?", manager)
            self.overwritten = Overwrite(manager, time.time(), self.overwritten.count + 1 if self.overwritten else 1)
            self._ours = None


def _unfinished(snapshot: Snapshot) -> frozenset[str]:
    return frozenset(pod.uid for pod in snapshot.pods if not pod.finished)


def _same(current: TopologyJson, wanted: TopologyJson) -> bool:
    return (
        (current.zones, current.attributes, current.topology_policies)
        == (wanted.zones, wanted.attributes, wanted.topology_policies)
        and current.metadata.owner_references == wanted.metadata.owner_references
        and current.metadata.certificate == wanted.metadata.certificate
        and not _stale_annotations(current)
    )


def _stale_annotations(topology: TopologyJson) -> list[str]:
    return [name for name in topology.metadata.annotations if name.startswith(_OTHER_PUBLISHERS_ANNOTATIONS)]


def _decode(body: bytes) -> TopologyJson:
    try:
        return msgspec.json.decode(body, type=TopologyJson)
    except ValueError as error:
        raise ApiError(0, f"the answer is unreadable: {error}") from None

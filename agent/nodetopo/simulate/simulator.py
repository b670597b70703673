"""Simulates the kubelet of every node of a scenario."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from nodetopo.kube.api import LEASES, NODES, PODS, Api, ApiError, apply, merge
from nodetopo.kube.backoff import Backoff
from nodetopo.model.objects.pods import RUNNING
from nodetopo.serving.workers import Workers
from nodetopo.simulate import dra, manifests
from nodetopo.simulate.cluster_view import ClusterView
from nodetopo.simulate.kubelet import KubeletState, Life, advance
from nodetopo.simulate.objects import SeenPod
from nodetopo.simulate.registry import Registry, delete
from nodetopo.simulate.scenario import Scenario
from nodetopo.simulate.usage.sampler import Sampler
from nodetopo.simulate.work_queue import WorkQueue

log = logging.getLogger(__name__)

_LEASE_SECONDS = 40
_HEARTBEAT_SECONDS = 15  # one may be lost before the control plane calls the node unreachable
_THREADS = 8
_LOG_SECONDS = 30


class Simulator:
    def __init__(self, api: Api, scenario: Scenario, on_state: Callable[[KubeletState], None]) -> None:
        """`on_state` is called for a node before its pods' status is written, and again if it raises ApiError."""
        self.states: dict[str, KubeletState] = {}  # only the thread that has taken a name from `_changes` writes it
        self.workers = Workers()
        self.usage = Sampler(api, scenario, self.states.get)
        self._api, self._machines, self._on_state = api, scenario.machines, on_state
        self._registry = Registry(api)
        self._changes, self._heartbeats = WorkQueue(), WorkQueue()
        self._view = ClusterView(api, self._registry.run, self._machines, self._changes.add)
        self._backoffs = {name: Backoff() for name in self._machines}
        # The version of each pod that has been answered; the watch brings the answer back only later.
        self._answered: dict[str, dict[str, tuple[str, str]]] = {name: {} for name in self._machines}
        self._unvisited = set(self._machines)
        self._logged_at = -float("inf")

    @property
    def run(self) -> str:
        return self._registry.run

    def start(self, cancelled: threading.Event) -> None:
        """Add the nodes and start their kubelets. Call `stop` even if it raises."""
        self._registry.make_room(self._machines, cancelled)
        self.workers.start("run's lease", self._registry.keep_alive)
        self._registry.add(list(self._machines.values()), cancelled)
        for watch in self._view.watches:
            watch.list()  # or the first objects would call the zones of running pods free
            self.workers.start(watch.kind.plural, watch.run)
        self.usage.start(self.workers)
        for index, name in enumerate(self._machines):
            self._changes.add(name)
            self._heartbeats.add(name, index * _HEARTBEAT_SECONDS / max(len(self._machines), 1000))
        for _ in range(_THREADS):
            self.workers.start("kubelet", partial(self._changes.work, self._visit))
            self.workers.start("heartbeat", partial(self._heartbeats.work, self._beat))

    def stop(self) -> int:
        """Remove the nodes, and return their number."""
        for watch in self._view.watches:
            watch.stop()
        self.usage.stop()
        for queue in (self._changes, self._heartbeats):
            queue.stop(patience=5)  # a write in flight could bring back what is about to be removed
        return self._registry.leave()

    def look_again(self, name: str) -> None:
        self._changes.add(name)

    def problems(self) -> list[str]:
        starting = [f"{len(self._unvisited)} nodes are not set up yet"] if self._unvisited else []
        return [*self.workers.crashes, *starting, *filter(None, (each.state.problem for each in self._view.watches))]

    def _visit(self, name: str) -> float | None:
        try:
            wait = self._reconcile(name)
        except ApiError as error:
            self._log_error(name, error)
            return self._backoffs[name].delay(error.retry_after)
        self._backoffs[name].reset()
        self._unvisited.discard(name)
        return wait

    def _reconcile(self, name: str) -> float | None:
        """Bring a node up to date, and return the seconds until one of its pods is due to end."""
        seen, before = self._view.node(name), self.states.get(name)
        if before and (not seen or seen.node.uid != before.seen.node.uid):
            self._registry.remove_dependents(name, before.seen.node.uid)
            log.info("the node %s was deleted, and is no longer simulated", name)
            del self.states[name]
            self.usage.look_again(name)
            before = None
        if not seen:
            return None
        machine = self._machines[name]
        state = advance(before or KubeletState(seen, machine.inventory), seen, self._view.pods.of(name), time.time())
        if machine.dra:
            started = [each for each, _ in state.running() if not before or each.pod.uid not in before.lives]
            state = dra.with_claims(self._api, state, started)
        self.states[name] = state
        self.usage.look_again(name)

        writes = [partial(self._on_state, state), *(partial(self._answer, *each) for each in state.lives.values())]
        if not seen.node.ready:  # the control plane missed its heartbeats
            patch = {"metadata": {"uid": seen.node.uid}, "status": manifests.node_status(machine)}
            writes.insert(0, partial(self._patch_status, NODES.path(name), patch))
        self._answered[name] = {uid: each for uid, each in self._answered[name].items() if uid in state.lives}
        _try_each(writes)
        ends = [life.ends_at - time.time() for _, life in state.running() if life.ends_at is not None]
        return min(ends, default=None)

    def _answer(self, seen: SeenPod, life: Life) -> None:
        pod, answered = seen.pod, self._answered[seen.pod.node]
        if answered.get(pod.uid) == (seen.version, life.phase):
            return
        path = PODS.path(pod.name, pod.namespace)
        differs = pod.phase != life.phase or (life.phase == RUNNING and not seen.ready)
        # A Job's controller keeps its finalizer on a deleted pod until it sees how the pod ended.
        if differs and (seen.has_finalizers or not seen.deleting):
            self._patch_status(path, {"metadata": {"uid": pod.uid}, "status": manifests.pod_status(seen.json(), life)})
        if seen.deleting:
            delete(self._api, path, uid=pod.uid)
        answered[pod.uid] = seen.version, life.phase

    def _patch_status(self, path: str, patch: object) -> None:
        try:
            merge(self._api, f"{path}/status", patch)
        except ApiError as error:
            if error.status != 404:  # the watch is about to say so too
                raise

    def _beat(self, name: str) -> float:
        if seen := self._view.node(name):
            lease = manifests.lease(name, _LEASE_SECONDS, seen.node)
            try:
                apply(self._api, LEASES.path(name, manifests.LEASE_NAMESPACE), lease, timeout=10)
            except ApiError as error:
                self._log_error(name, error)
                return Backoff(first=_HEARTBEAT_SECONDS / 3).delay(error.retry_after)
        return _HEARTBEAT_SECONDS

    def _log_error(self, name: str, error: ApiError) -> None:
        """Log at most one error in 30 s, since every node has the same one while the API server is down."""
        quiet = time.monotonic() - self._logged_at < _LOG_SECONDS
        if not quiet:
            self._logged_at = time.monotonic()
        log.log(logging.DEBUG if quiet else logging.WARNING, "cannot write for the node %s: %s; retrying", name, error)


def _try_each(writes: list[partial[None]]) -> None:
    """One object that the API server refuses does not hold up the node's others."""
    refused = None
    for write in writes:
        try:
            write()
        except ApiError as error:
            if error.status in (0, 429):
                raise
            refused = error
    if refused:
        raise refused

"""One simulated node's decisions: which pods it admits, and when they end."""

import logging
from collections.abc import Collection, Mapping

import msgspec

from nodetopo.model.admission import release
from nodetopo.model.base.duration import parse_duration
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.objects.pods import FAILED, RUNNING, SUCCEEDED, Pod
from nodetopo.model.topology.inventory import Inventory
from nodetopo.simulate.admission import admit_pod
from nodetopo.simulate.objects import DURATION, SeenNode, SeenPod

log = logging.getLogger(__name__)

_UNKNOWN = "NotSimulated"  # in place of a guess, where the model cannot tell what the kubelet would do


class _PodWithSpec(Value, frozen=True):
    spec: PodSpec


class Life(Value, frozen=True):
    phase: str
    started_at: float = 0  # Unix time
    ends_at: float | None = None
    reason: str = ""  # for a rejection
    message: str = ""


class KubeletState(Value, frozen=True):
    seen: SeenNode
    inventory: Inventory
    lives: Mapping[str, tuple[SeenPod, Life]] = {}  # by UID
    started_containers: int = 0

    def pods(self) -> list[Pod]:
        """The node's pods as they will be once their status is written."""
        return [
            msgspec.structs.replace(seen.pod, phase=life.phase, acknowledged=True) for seen, life in self.lives.values()
        ]

    def running(self) -> list[tuple[SeenPod, Life]]:
        return [(seen, life) for seen, life in self.lives.values() if life.phase == RUNNING]


def advance(state: KubeletState, node: SeenNode, pods: Collection[SeenPod], now: float) -> KubeletState:
    """End what is due to end, and then admit or reject the newcomers."""
    inventory, started = state.inventory, state.started_containers
    lives = {
        seen.pod.uid: (seen, _aged(state.lives[seen.pod.uid][1], seen, now))
        for seen in pods
        if seen.pod.uid in state.lives
    }
    for before, _ in state.running():
        if before.pod.uid not in lives or lives[before.pod.uid][1].phase != RUNNING:
            inventory = release(inventory, before.pod.kubelet_uid)
    for seen in sorted((seen for seen in pods if seen.pod.uid not in lives), key=lambda seen: seen.order):
        life = _aged(Life(RUNNING, now), seen, now)
        if life.phase == RUNNING:
            neighbours = [other for other, its in lives.values() if its.phase == RUNNING]
            life, inventory = _admit(inventory, node, neighbours, seen, now)
            started += len(seen.pod.demand.containers) if life.phase == RUNNING else 0
        lives[seen.pod.uid] = seen, life
    return KubeletState(node, inventory, lives, started)


def _aged(life: Life, seen: SeenPod, now: float) -> Life:
    if seen.pod.finished:
        return Life(seen.pod.phase)
    if life.phase == RUNNING and life.ends_at is not None and life.ends_at <= now:
        return Life(SUCCEEDED, life.started_at)
    if life.phase == RUNNING and seen.deleting:
        return Life(FAILED, life.started_at)
    return life


def _admit(
    inventory: Inventory, node: SeenNode, neighbours: list[SeenPod], seen: SeenPod, now: float
) -> tuple[Life, Inventory]:
    try:
        spec = msgspec.json.decode(seen.raw, type=_PodWithSpec).spec
    except ValueError as error:  # a newer API server's
        return Life(FAILED, now, reason=_UNKNOWN, message=f"its spec is not understood: {error}"), inventory
    verdict = admit_pod(inventory, node.node, neighbours, seen, spec)
    if not verdict.admitted:
        return Life(FAILED, now, reason=verdict.reason or _UNKNOWN, message=verdict.message), verdict.inventory
    try:
        ends_at = now + parse_duration(seen.duration) if seen.duration else None
    except InputError as error:
        log.warning("the pod %s/%s runs until deleted: %s: %s", seen.pod.namespace, seen.pod.name, DURATION, error)
        ends_at = None
    return Life(RUNNING, now, ends_at), verdict.inventory

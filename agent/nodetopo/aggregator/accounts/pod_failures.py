"""Containers that keep restarting, and pods that a kubelet rejected."""

import logging

from nodetopo.cluster.pod_records import PodRecord

log = logging.getLogger(__name__)

_REJECTED_SECONDS = 3600
_MOST_REJECTED = 10_000  # a controller can have pods rejected in a tight loop


def log_restarts(old: PodRecord | None, new: PodRecord) -> None:
    """Log each container's restarts, once for each new count."""
    known = {each.container: each.restarts for each in old.restarting} if old else {}
    for each in new.restarting:
        if each.restarts > known.get(each.container, 0):
            log.warning(
                "container %s of pod %s/%s on %s has restarted %d times; state: %s; last reason: %s",
                *(each.container, new.namespace, new.name, new.node, each.restarts),
                *(each.state or "unknown", each.last_reason or "unknown"),
            )


class Rejections:
    """The last hour's rejections. They outlive their pods, which controllers soon delete. Times are Unix time."""

    def __init__(self) -> None:
        self._pods: dict[str, tuple[float, PodRecord]] = {}

    def note(self, pod: PodRecord, now: float) -> None:
        if pod.node and pod.refusal and (at := pod.refusal.at or now) > now - _REJECTED_SECONDS:
            self._pods[pod.uid] = at, pod
            if len(self._pods) > _MOST_REJECTED:
                del self._pods[next(iter(self._pods))]

    def recent(self, now: float) -> list[PodRecord]:
        self._pods = {uid: each for uid, each in self._pods.items() if each[0] > now - _REJECTED_SECONDS}
        return [pod for _, pod in self._pods.values()]

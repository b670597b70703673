"""Whether the watch has shown all that an earlier leader bound. Nothing tells an extender that it has taken over."""

import asyncio
import time
from collections import deque

from nodetopo.cluster.state import ClusterState
from nodetopo.extender import timing
from nodetopo.extender.pod_requests import PodRequests


class Takeover:
    """After each pause, nodes are checked with the API server until a binding of ours comes back through the watch.

    The watch keeps the order of writes, so by then it has shown every earlier binding, whoever made it.
    """

    def __init__(self, cluster: ClusterState, requests: PodRequests) -> None:
        self._cluster, self._requests = cluster, requests
        self._bound: deque[str] = deque(maxlen=16)  # UIDs, since the pause
        self._caught_up = False
        self._active_at = 0.0
        self._listing = asyncio.Lock()  # a burst of lists would delay the very binding that makes them needless

    def resume(self) -> None:
        """A binding begins, and no other is under way."""
        if time.monotonic() - self._active_at > timing.LEADER_PAUSE:
            self._bound.clear()
            self._caught_up = False

    def bound(self, uid: str) -> None:
        self._bound.append(uid)
        self._active_at = time.monotonic()

    async def knows_pods_of(self, node: str) -> bool:
        """Whether the watch has shown every pod that is bound to the node. Raises ApiError."""
        if self._has_caught_up():
            return True
        async with self._listing:
            return self._has_caught_up() or all(map(self._is_seen, await self._requests.unfinished_on(node)))

    def _has_caught_up(self) -> bool:
        self._caught_up = self._caught_up or any(map(self._is_seen, self._bound))
        return self._caught_up

    def _is_seen(self, uid: str) -> bool:
        pod = self._cluster.pod(uid)
        return bool(pod and pod.node)

"""Records Events. They are sent in the background, and dropped where they come faster than they may be sent."""

import asyncio
import logging
import time
from itertools import count
from typing import Literal

from cachetools import TTLCache

from nodetopo.api.names import EXTENDER_NAME
from nodetopo.extender import timing
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import UnavailableError, shortened
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod

log = logging.getLogger(__name__)

_MOST_WAITING = {"Normal": 500, "Warning": 1000}
_MOST_REMEMBERED = 5000


class EventRecorder:
    """For the event loop's thread only."""

    def __init__(self, requests: PodRequests) -> None:
        self._requests = requests
        self._waiting: asyncio.PriorityQueue[tuple[bool, int, str, object]] = asyncio.PriorityQueue()
        self._numbers = count()
        self._recorded: TTLCache[tuple[str, str], None] = TTLCache(_MOST_REMEMBERED, timing.EVENT_REPEAT)  # UID, reason

    def record(self, about: Pod | Node, severity: Literal["Normal", "Warning"], reason: str, message: str) -> None:
        if (about.uid, reason) in self._recorded or self._waiting.qsize() >= _MOST_WAITING[severity]:
            return
        self._recorded[about.uid, reason] = None
        # As for the kubelet's Events, a Node is known by its name: `kubectl describe node` looks for that UID.
        subject = {"apiVersion": "v1", "kind": "Node", "name": about.name, "uid": about.name}
        if isinstance(about, Pod):
            subject |= {"kind": "Pod", "namespace": about.namespace, "uid": about.uid}
        namespace, at = subject.get("namespace", "default"), timestamp(time.time())
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "generateName": f"{about.name[:50].rstrip('.-')}-"},
            "involvedObject": subject,
            "type": severity,
            "reason": reason,
            "message": shortened(message, 1000),
            "source": {"component": EXTENDER_NAME},
            "firstTimestamp": at,
            "lastTimestamp": at,
            "count": 1,
        }
        self._waiting.put_nowait((severity == "Normal", next(self._numbers), namespace, event))

    async def run(self) -> None:
        """Send Events, warnings first, until cancelled."""
        has_warned = False
        while True:
            *_, namespace, event = await self._waiting.get()
            try:
                await self._requests.create_event(namespace, event)
            except UnavailableError as error:
                log.log(logging.DEBUG if has_warned else logging.WARNING, "cannot record an Event: %s", error)
                has_warned = True
            await asyncio.sleep(1 / timing.EVENTS_PER_SECOND)

"""Records Events. They are sent in the background, and dropped where they come faster than they may be sent."""

import asyncio
import logging
import time
from collections import OrderedDict
from itertools import count
from typing import Literal

from nodetopo.api.names import EXTENDER_NAME
from nodetopo.extender import timing
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.times import timestamp
from nodetopo.model.base.errors import UnavailableError, shortened
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import Pod

log = logging.getLogger(__name__)

_MOST_WAITING = {"Normal": 100, "Warning": 1000}
_MOST_REMEMBERED = 5000


class EventRecorder:
    """For the event loop's thread only."""

    def __init__(self, requests: PodRequests) -> None:
        self._requests = requests
        self._waiting: asyncio.PriorityQueue[tuple[bool, int, str, object]] = asyncio.PriorityQueue()
        self._numbers = count()
        self._recorded: OrderedDict[tuple[str, str], float] = OrderedDict()  # when, by UID and reason

    def record(self, about: Pod | Node, severity: Literal["Normal", "Warning"], reason: str, message: str) -> None:
        key, now = (about.uid, reason), time.monotonic()
        is_repeated = key in self._recorded and now - self._recorded[key] < timing.EVENT_REPEAT
        if is_repeated or self._waiting.qsize() >= _MOST_WAITING[severity]:
            return
        self._recorded[key] = now
        if len(self._recorded) > _MOST_REMEMBERED:
            self._recorded.popitem(last=False)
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

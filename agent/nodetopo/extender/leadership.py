"""Whether this extender's scheduler leads. Only then may it write what no call of the scheduler has asked for."""

import asyncio
import contextlib
import logging
import math
import socket
import time

from nodetopo.extender import timing
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.model.base.errors import UnavailableError

log = logging.getLogger(__name__)


class Leadership:
    """A scheduler calls its extender only while it leads. For the event loop's thread only."""

    def __init__(self, requests: PodRequests, lease: tuple[str, str] | None) -> None:
        """`lease` is the namespace and the name of the scheduler's lease."""
        self._requests, self._lease = requests, lease
        self._has_led = asyncio.Event()
        self._leads, self._known_at = False, -math.inf

    def note_call(self) -> None:
        self._has_led.set()
        self._leads, self._known_at = True, time.monotonic()

    async def leads(self) -> bool:
        """Without a lease to go by, it is presumed."""
        if self._lease and time.monotonic() - self._known_at > timing.LEASE_CHECK:
            try:  # a scheduler's identity is its host name, which is its pod's, and a random part
                self._leads = (await self._requests.lease_holder(*self._lease)).startswith(f"{socket.gethostname()}_")
            except UnavailableError as error:
                log.warning("cannot read the scheduler's lease %s: %s", "/".join(self._lease), error)
            self._known_at = time.monotonic()
        return self._leads or not self._lease

    async def is_certain(self) -> bool:
        """Whether it leads by the lease, or without one has at least been called."""
        return await self.leads() if self._lease else self._has_led.is_set()

    async def give_way(self) -> bool:
        """Where nothing shows who leads, wait for another replica's extender to act first. True if it has waited."""
        if self._lease or self._has_led.is_set():
            return False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timing.STANDBY):
                await self._has_led.wait()
        return True

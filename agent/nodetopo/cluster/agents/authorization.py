"""The token that a reader shows to the agents. Every node sees it, so it is never the reader's own."""

import asyncio
import time

from nodetopo.cluster.settings import ClusterSettings
from nodetopo.kube import tokens
from nodetopo.kube.api import Api, ApiError
from nodetopo.kube.credentials import read_token
from nodetopo.serving.reloading import Reloaded

_LIFETIME_SECONDS = 3600
_RENEW_SECONDS = _LIFETIME_SECONDS / 2
_RETRY_SECONDS = 5
_REFUSED_SECONDS = 60  # not sooner: each new token makes every agent ask the API server


class AgentAuthorization:
    """The token of --agent-token-file, or else one of the viewer account, which the API server is asked for."""

    def __init__(self, api: Api, settings: ClusterSettings) -> None:
        """Raises InputError for a token file that is unusable."""
        self.problem = ""  # why the last request for a token failed
        self._api, self._account = api, settings.viewer_account
        self._file = Reloaded(read_token, settings.agent_token_file) if settings.agent_token_file else None
        self._issued, self._renew_at, self._renewing = "", 0.0, asyncio.Lock()

    async def headers(self) -> dict[str, str]:
        if self._file:
            return {"Authorization": self._file.current()}
        async with self._renewing:
            if time.monotonic() >= self._renew_at:
                await self._renew()
        return {"Authorization": f"Bearer {self._issued}"} if self._issued else {}

    def note_refusal(self) -> None:
        """An agent has called the token invalid, as after the account was deleted and created again."""
        self._renew_at = min(self._renew_at, time.monotonic() + _REFUSED_SECONDS)

    async def _renew(self) -> None:
        try:
            self._issued = await asyncio.to_thread(tokens.request_token, self._api, self._account, _LIFETIME_SECONDS)
            self.problem = ""
        except ApiError as error:
            self.problem = f"there is no --agent-token-file, and no token of {self._account} can be had: {error}"
        self._renew_at = time.monotonic() + (_RETRY_SECONDS if self.problem else _RENEW_SECONDS)

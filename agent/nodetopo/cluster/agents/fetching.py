"""Reads one node's agent over HTTP. Each answer is bounded in size and time."""

import os
import ssl
import time
from contextlib import AbstractAsyncContextManager
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

import aiohttp

from nodetopo import __version__
from nodetopo.api.names import AGENT_NAME
from nodetopo.cluster.agents.discovery import probe_url
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.kube.credentials import client_context, read_token
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.serving.reloading import Reloaded

NODE_SECONDS = 15
MAX_REPLY_BYTES = 4 << 20  # a node of 1,000 pods takes a quarter of it
TOO_LARGE = f"its answer is larger than {MAX_REPLY_BYTES >> 20} MiB"
TOO_SLOW = f"no answer within {NODE_SECONDS} s"


class Reply(NamedTuple):
    body: bytes
    sent_at: float  # Unix time by the sender's clock, which may be off


class AgentClient:
    def __init__(self, settings: ClusterSettings) -> None:
        """Raises InputError for a CA or token file that is unusable."""
        authority, token = settings.agent_ca_file, settings.agent_token_file
        self._context = Reloaded(_read_authority, authority) if authority else None
        self._token = Reloaded(read_token, token) if token else None
        self._server_name = None if settings.agent_url else AGENT_NAME

    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),  # thousands of idle connections cost more
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": f"nodetopo/{__version__}", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(total=NODE_SECONDS, ceil_threshold=2 * NODE_SECONDS),
        )

    async def read(self, session: aiohttp.ClientSession, url: str, *, fresh: bool = False) -> Reply:
        """The agent's report. For a `fresh` one, the agent first scans its kubelet. Raises UnavailableError."""
        try:
            async with self._get(session, url, {"Cache-Control": "no-cache"} if fresh else {}) as response:
                if response.status != 200:
                    told = (await response.content.read(300)).decode(errors="replace").strip()
                    raise UnavailableError(f"it answered {response.status}" + (f": {told}" if told else ""))
                return Reply(await _body(response), _clock(response.headers.get("Date", "")))
        except TimeoutError:
            raise UnavailableError(TOO_SLOW) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UnavailableError(_cause(error)) from None

    async def seems_well(self, session: aiohttp.ClientSession, url: str) -> bool:
        """Whether the agent whose report is at `url` answers its probe, and does not call itself unready."""
        try:
            async with self._get(session, probe_url(url), {}) as response:
                return response.status != 503  # a proxy before it may pass on nothing but the report
        except (TimeoutError, aiohttp.ClientError, OSError, ValueError):
            return False

    def _get(
        self, session: aiohttp.ClientSession, url: str, headers: dict[str, str]
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        secure = url.startswith("https://")
        return session.get(
            url,
            headers=headers | ({"Authorization": self._token.current()} if self._token and secure else {}),
            ssl=self._context.current() if self._context else True,
            server_hostname=self._server_name if secure else None,
            allow_redirects=False,
        )


async def _body(response: aiohttp.ClientResponse) -> bytes:
    pieces, size = [], 0
    async for piece in response.content.iter_any():
        pieces.append(piece)
        size += len(piece)
        if size > MAX_REPLY_BYTES:
            raise UnavailableError(TOO_LARGE)
    return b"".join(pieces)


def _clock(date: str) -> float:
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return time.time()


def _cause(error: Exception) -> str:
    """Not the error's repr, which may hold the request's headers."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is refused: {getattr(error.certificate_error, 'verify_message', '')}"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed: {getattr(error.os_error, 'reason', '')}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer is not HTTP"
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0).lower()
    return str(error)[:300] or type(error).__name__


def _read_authority(path: Path) -> ssl.SSLContext:
    try:
        pem = path.read_text(errors="replace")
        if pem:  # an empty one would stand for the system's authorities
            return client_context(pem)
        cause = "it is empty"
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise InputError(f"cannot use the CA file {path}: {cause}")

"""Reads one node's agent. Each answer is bounded in size and time, and only a verified agent gets a token."""

import asyncio.sslproto
import contextlib
import os
import resource
import ssl
import time
from email.utils import parsedate_to_datetime
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import aiohttp

from nodetopo import __version__
from nodetopo.api.names import AGENT_NAME
from nodetopo.cluster.agents.authorization import AgentAuthorization
from nodetopo.cluster.agents.discovery import Endpoint, probe_url
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.kube.api import Api
from nodetopo.kube.credentials import client_context
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.serving.options import IDLE_SECONDS
from nodetopo.serving.reloading import Reloaded
from nodetopo.serving.tls import NEEDS_TLS

NODE_SECONDS = 15
MAX_REPLY_BYTES = 4 << 20  # a node of 1,000 pods takes a quarter of it
TOO_LARGE = f"its answer is larger than {MAX_REPLY_BYTES >> 20} MiB"
TOO_SLOW = f"no answer within {NODE_SECONDS} s"

_TLS_BUFFER_BYTES = 4 << 10
_MISMATCH = "its certificate is not the one that its topology object names"
_UNPUBLISHED = "it requires TLS, and there is neither --agent-ca-file nor a topology object that names its certificate"


class Reply(NamedTuple):
    body: bytes
    sent_at: float  # Unix time by the sender's clock, which may be off


class AgentClient:
    def __init__(self, api: Api, settings: ClusterSettings) -> None:
        """Raises InputError for a CA or token file that is unusable."""
        self._authority = Reloaded(_read_authority, settings.agent_ca_file) if settings.agent_ca_file else None
        self._authorization = AgentAuthorization(api, settings)
        self._discovers = not settings.agent_url

    def session(self) -> aiohttp.ClientSession:
        """It keeps a connection to each agent, because a TLS handshake costs several times as much as a read."""
        allow_many_connections()
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS - NODE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": f"nodetopo/{__version__}", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(total=NODE_SECONDS, ceil_threshold=2 * NODE_SECONDS),
        )

    async def read(self, session: aiohttp.ClientSession, agent: Endpoint, *, fresh: bool = False) -> Reply:
        """The agent's report. For a `fresh` one, the agent first scans its kubelet. Raises UnavailableError."""
        headers = await self._authorization.headers() if agent.url.startswith("https://") else {}
        if fresh:
            headers["Cache-Control"] = "no-cache"
        try:
            async with await self._get(session, agent, agent.url, headers) as response:
                if response.status != HTTPStatus.OK:
                    told = await _beginning(response)
                    if told == NEEDS_TLS and self._discovers:
                        raise UnavailableError(_UNPUBLISHED + await self._excuse(session, agent))
                    raise UnavailableError(self._refusal(response.status, told))
                return Reply(await _body(response), _clock(response.headers.get("Date", "")))
        except aiohttp.ServerFingerprintMismatch:
            raise UnavailableError(_MISMATCH + await self._excuse(session, agent)) from None
        except TimeoutError:
            raise UnavailableError(TOO_SLOW) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UnavailableError(_cause(error)) from None

    async def seems_well(self, session: aiohttp.ClientSession, agent: Endpoint) -> bool:
        """Whether the agent answers its probe, and does not call itself unready."""
        try:
            async with await self._get(session, agent, probe_url(agent.url), {}) as response:
                await _body(response)  # or the connection could not be used again
                # A proxy before the agent may pass on nothing but the report, and answer 404 here.
                return response.status != HTTPStatus.SERVICE_UNAVAILABLE
        except (TimeoutError, aiohttp.ClientError, OSError, ValueError, UnavailableError):
            return False

    async def _get(
        self, session: aiohttp.ClientSession, agent: Endpoint, url: str, headers: dict[str, str]
    ) -> aiohttp.ClientResponse:
        trust: ssl.SSLContext | aiohttp.Fingerprint | bool = True  # the system's authorities
        if self._authority:
            trust = self._authority.current()
        elif agent.certificate:
            trust = _pinned(agent.certificate)
        name = AGENT_NAME if self._discovers and url.startswith("https://") else None
        return await session.get(url, headers=headers, ssl=trust, server_hostname=name, allow_redirects=False)

    async def _excuse(self, session: aiohttp.ClientSession, agent: Endpoint) -> str:
        """What an unverified agent's open probe says. That is usually why it has not published its certificate."""
        url = probe_url(agent.url).replace("https://", "http://", 1)
        with contextlib.suppress(TimeoutError, aiohttp.ClientError, OSError, ValueError):
            async with session.get(url, allow_redirects=False) as response:
                if response.status == HTTPStatus.SERVICE_UNAVAILABLE:
                    return f"; its probe says: {await _beginning(response)}"
        return ""

    def _refusal(self, status: int, told: str) -> str:
        if status == HTTPStatus.UNAUTHORIZED:
            self._authorization.note_refusal()
            told = self._authorization.problem or told
        return f"it answered {status}" + (f": {told}" if told else "")


def allow_many_connections() -> None:
    """Make room for thousands of idle connections. Each takes a file descriptor, and 256 KiB in asyncio's TLS."""
    asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS reports no hard limit, and then refuses that
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@lru_cache(maxsize=1 << 15)
def _pinned(digest: str) -> aiohttp.Fingerprint:
    """One object for each digest, since aiohttp pools connections by its identity."""
    return aiohttp.Fingerprint(bytes.fromhex(digest))


async def _beginning(response: aiohttp.ClientResponse) -> str:
    return (await response.content.read(300)).decode(errors="replace").strip()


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

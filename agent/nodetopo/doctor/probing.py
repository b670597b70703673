"""Without an aggregator, a few agents are asked through the API server's pod proxy."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http import HTTPStatus

import msgspec

from nodetopo.api.names import AGENT_PORT
from nodetopo.doctor.objects import PodObject
from nodetopo.kube.api import PODS, ApiError, RefusedError
from nodetopo.kube.client import Client
from nodetopo.kube.tokens import Account, request_token, viewer_beside
from nodetopo.model.base.value import Value
from nodetopo.model.topology.report import Overwrite
from nodetopo.serving.access import TOKEN_HEADER
from nodetopo.serving.tls import NEEDS_TLS

MOST_AGENTS = 20
_SECONDS = 2
_REPORT = "/api/v1/node"


class Probe(Value, frozen=True):
    """A part of the agent's report."""

    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    overwritten: Overwrite | None = None


def probe_agents(api: Client, pods: Sequence[PodObject]) -> dict[str, Probe]:
    """What the agents that answer say, by node. Pods that are not ready are asked first."""
    chosen = sorted((pod for pod in pods if pod.started_at), key=lambda pod: pod.ready)[:MOST_AGENTS]
    viewer_token = cache(partial(_viewer_token, api))
    with ThreadPoolExecutor(MOST_AGENTS) as pool:
        probes = pool.map(partial(_probe, api, viewer_token), chosen)
        return {pod.spec.node_name: probe for pod, probe in zip(chosen, probes, strict=True) if probe}


def _probe(api: Client, viewer_token: Callable[[Account], str], pod: PodObject) -> Probe | None:
    ports = (port.container_port for each in pod.spec.containers for port in each.ports if port.name == "http")
    target = f"{pod.metadata.name}:{next(ports, AGENT_PORT)}"

    def get(scheme: str, path: str, headers: dict[str, str] | None = None) -> bytes:
        proxy = f"{PODS.path(f'{scheme}:{target}', pod.metadata.namespace)}/proxy"
        return api.request("GET", proxy + path, timeout=_SECONDS, headers=headers)

    def report() -> bytes:
        try:
            return get("http", _REPORT)
        except RefusedError as error:
            if error.said != NEEDS_TLS:
                raise
        if token := viewer_token(viewer_beside(pod.metadata.namespace, pod.spec.service_account_name, "agent")):
            return get("https", _REPORT, {TOKEN_HEADER: f"Bearer {token}"})
        get("http", "/readyz")
        return b"{}"

    try:
        return msgspec.json.decode(report(), type=Probe)
    except RefusedError as error:
        unready = error.status == HTTPStatus.SERVICE_UNAVAILABLE and not error.by_api_server
        return Probe(problems=tuple(error.said.splitlines())) if unready else None
    except (ApiError, ValueError, RecursionError):
        return None


def _viewer_token(api: Client, viewer: Account) -> str:
    """Empty where none can be had, or where it would travel unencrypted to the API server."""
    with contextlib.suppress(ApiError):
        return request_token(api, viewer) if api.credentials.server.startswith("https://") else ""
    return ""

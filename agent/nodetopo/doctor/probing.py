"""Without an aggregator, a few agents are asked through the API server's pod proxy. They never get a token."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

import msgspec

from nodetopo.api.names import AGENT_PORT
from nodetopo.doctor.objects import PodObject
from nodetopo.kube.api import PODS, Api, ApiError, RefusedError
from nodetopo.model.base.value import Value
from nodetopo.model.topology.report import Overwrite

MOST_AGENTS = 20
_SECONDS = 2


class Probe(Value, frozen=True):
    """A part of the agent's report."""

    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    overwritten: Overwrite | None = None


def probe_agents(api: Api, pods: Sequence[PodObject]) -> dict[str, Probe]:
    """What the agents that answer say, by node. Pods that are not ready are asked first."""
    chosen = sorted((pod for pod in pods if pod.started_at), key=lambda pod: pod.ready)[:MOST_AGENTS]
    with ThreadPoolExecutor(MOST_AGENTS) as pool:
        probes = pool.map(partial(_probe, api), chosen)
        return {pod.spec.node_name: probe for pod, probe in zip(chosen, probes, strict=True) if probe}


def _probe(api: Api, pod: PodObject) -> Probe | None:
    ports = (port.container_port for each in pod.spec.containers for port in each.ports if port.name == "http")
    scheme = "https" if pod.spec.says("tls-cert-file") else "http"
    proxy = PODS.path(f"{scheme}:{pod.metadata.name}:{next(ports, AGENT_PORT)}", pod.metadata.namespace) + "/proxy"
    try:
        if pod.spec.says("auth[= ]kubernetes"):
            api.request("GET", f"{proxy}/readyz", timeout=_SECONDS)
            return Probe()
        return msgspec.json.decode(api.request("GET", f"{proxy}/api/v1/node", timeout=_SECONDS), type=Probe)
    except RefusedError as error:
        unready = error.status == HTTPStatus.SERVICE_UNAVAILABLE and not error.by_api_server
        return Probe(problems=tuple(error.said.splitlines())) if unready else None
    except (ApiError, ValueError, RecursionError):
        return None

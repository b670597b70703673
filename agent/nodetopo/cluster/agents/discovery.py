"""Where a node's agent answers: at its pod's IP, or at a URL made from a template."""

import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import msgspec

from nodetopo.api.names import AGENT_PORT
from nodetopo.kube.credentials import host_port
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import RUNNING

_REPORT = "/api/v1/node"


class Endpoint(NamedTuple):
    url: str = ""  # of the report; empty where no agent is known
    certificate: str = ""  # the SHA-256 that the agent has published of its certificate


class AgentPod(Value, frozen=True):
    uid: str
    node: str
    address: str  # with the port; empty unless it runs
    rank: tuple[bool, str]  # during a rollout a node may have two


class _Meta(Meta, frozen=True):
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class _Port(Value, frozen=True):
    container_port: int
    name: str = ""


class _Container(Value, frozen=True):
    ports: tuple[_Port, ...] = ()


class _Spec(Value, frozen=True):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()


class _Status(Value, frozen=True):
    phase: str = ""
    ip: str = msgspec.field(default="", name="podIP")


class AgentPodJson(Value, frozen=True):
    metadata: _Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def to_agent_pod(pod: AgentPodJson) -> AgentPod:
    meta, ports = pod.metadata, [port for container in pod.spec.containers for port in container.ports]
    named = (each.container_port for each in ports if each.name == "http")
    port = next(named, ports[0].container_port if ports else AGENT_PORT)
    address = host_port(pod.status.ip, port) if pod.status.phase == RUNNING and _is_ip(pod.status.ip) else ""
    return AgentPod(meta.uid, pod.spec.node_name, address, (not meta.deletion_timestamp, meta.creation_timestamp or ""))


def pod_url(pods: Iterable[AgentPod], *, tls: bool) -> str:
    """The report's URL at the newest pod that runs; empty if none does."""
    best = max((pod for pod in pods if pod.address), key=lambda pod: pod.rank, default=None)
    return f"{'https' if tls else 'http'}://{best.address}{_REPORT}" if best else ""


def template_url(template: str, node: Node) -> str:
    """The report's URL; empty if the template needs an address that the node lacks."""
    if "{address}" in template and not _is_ip(node.address):
        return ""
    address = f"[{node.address}]" if ":" in node.address else node.address
    url = urlsplit(template.replace("{address}", address).replace("{name}", quote(node.name, safe="")))
    return url._replace(path=url.path.rstrip("/").removesuffix(_REPORT) + _REPORT).geturl()


def probe_url(report_url: str) -> str:
    """The readiness probe of the agent whose report is there."""
    url = urlsplit(report_url)
    return url._replace(path=url.path.removesuffix(_REPORT) + "/readyz").geturl()


def check_template(template: str) -> str:
    if unknown := re.search(r"\{[^{}]*\}?|\}", template.replace("{address}", "").replace("{name}", "")):
        raise InputError(f"{quoted(unknown[0])} is neither {{name}} nor {{address}}")
    try:
        url = urlsplit(template_url(template, Node("", "name", {}, {}, address="127.0.0.1")))
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"{quoted(template)} is not a URL such as http://{{address}}:8080")
    if url.username is not None:
        raise InputError("the URL may not hold a user or password; see --agent-token-file")
    return template


def _is_ip(text: str) -> bool:
    """A node writes its own status, so its address must not be able to change any other part of a URL."""
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text

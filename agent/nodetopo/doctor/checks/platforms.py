"""What is known to keep the agent from working on particular distributions."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding
from nodetopo.kube.api import NODES
from nodetopo.kube.times import unix_time
from nodetopo.model.base.units import counted
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_YEAR_SECONDS = 365 * 86400


class _NodeMeta(Meta, frozen=True):
    labels: dict[str, str] = {}
    creation_timestamp: str | None = None


class _NodeInfo(Value, frozen=True):
    kubelet_version: str = ""


class _NodeStatus(Value, frozen=True):
    node_info: _NodeInfo = _NodeInfo()


class _PlatformNode(Value, frozen=True):
    metadata: _NodeMeta
    status: _NodeStatus = _NodeStatus()


class _Hint(NamedTuple):
    applies: Callable[[_PlatformNode], bool]
    message: str  # with a place for the nodes
    remedy: str


def _is_openshift(node: _PlatformNode) -> bool:
    return "node.openshift.io/os_id" in node.metadata.labels


def _has_another_root(node: _PlatformNode) -> bool:
    return "+k0s" in node.status.node_info.kubelet_version or "microk8s.io/cluster" in node.metadata.labels


def _is_a_year_old(node: _PlatformNode) -> bool:
    return time.time() - (unix_time(node.metadata.creation_timestamp) or time.time()) > _YEAR_SECONDS


_HINTS = (
    _Hint(
        _is_openshift,
        "OpenShift runs {}. Its restricted-v2 SCC forbids the agent's hostPath volumes and user, whatever Pod "
        "Security labels say, and the service account's CA did not sign the kubelet's certificate.",
        "Install the chart with `--set openshift.enabled=true`.",
    ),
    _Hint(
        _has_another_root,
        "k0s or MicroK8s runs {}, so the kubelet's root is not /var/lib/kubelet. The device plugins' directory may "
        "not have moved with it.",
        "Set the chart's `kubelet.rootDir` to the kubelet's --root-dir, and `kubelet.devicePluginsDir` to where "
        "kubelet_internal_checkpoint is: on k0s, /var/lib/kubelet/device-plugins.",
    ),
    _Hint(
        _is_a_year_old,
        "The kubelet's self-signed certificate may have expired on {} older than a year: kubeadm and Talos never "
        "renew it.",
        "Install this version's manifests, and pass no --kubelet-ca-file. The agent then trusts the node's own "
        "pki/kubelet.crt, expired or not.",
    ),
)


def platform_hints(evidence: Evidence, troubled: Collection[str]) -> Iterator[Finding]:
    """Notes on the platforms of the `troubled` nodes, whose agent is missing, is not ready or has a warning."""
    if not troubled:
        return
    listed = evidence.optional(lambda: evidence.listed(NODES, _PlatformNode, label_selector=evidence.selector)) or ()
    nodes = [node for node in listed if node.metadata.name in troubled]
    for hint in _HINTS:
        if names := sorted(node.metadata.name for node in nodes if hint.applies(node)):
            yield Finding("PlatformHint", "note", hint.message.format(counted(len(names), "node")), hint.remedy, names)

"""The interface to an API server, real or in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote

import msgspec

from nodetopo.model.base.errors import UnavailableError, printable
from nodetopo.model.base.value import Value

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"

Query = Mapping[str, str]


class ApiError(UnavailableError):
    """A request failed. `status` is 0 when no answer came."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(printable(message[:500]))
        self.status = status
        self.retry_after = retry_after


class UnansweredError(ApiError):
    """No answer came. `network_error` is the root cause."""

    def __init__(self, message: str, network_error: BaseException) -> None:
        super().__init__(0, message)
        self.network_error = network_error


class TimedOutError(UnansweredError):
    """The server took the connection, and then said nothing in time."""


class RefusedError(ApiError):
    """A server answered, and not with success."""

    def __init__(
        self, status: int, said: str, retry_after: float, *, by_api_server: bool, challenge: str, body: bytes = b""
    ) -> None:
        super().__init__(status, f"{said} ({status})", retry_after)
        self.body = body
        self.said = said  # the server's own text, which is not safe to print as it is
        self.by_api_server = by_api_server  # and not by a pod or service behind its proxy
        self.challenge = challenge  # the WWW-Authenticate header


class _Details(Value, frozen=True):
    retry_after_seconds: float = 0


class _Status(Value, frozen=True):
    kind: str = ""
    code: int = 0
    message: str = ""
    details: _Details = _Details()


def status_error(body: bytes, status: int = 0, retry_after: float = 0, challenge: str = "") -> RefusedError:
    """The error that a Status object, or any other body, describes."""
    try:
        told = msgspec.json.decode(body, type=_Status)
    except (ValueError, RecursionError):
        told = _Status()
    return RefusedError(
        status or told.code,
        told.message or body[:2000].decode(errors="replace").strip(),
        retry_after or told.details.retry_after_seconds,
        by_api_server=told.kind == "Status",
        challenge=challenge,
        body=body,
    )


class Stream(Protocol):
    def __iter__(self) -> Iterator[bytes]:
        """The body in pieces of any size, as they arrive. Raises ApiError if the connection breaks."""

    def close(self) -> None:
        """End the iteration. Any thread may call it."""


class Api(Protocol):
    """Requests to an API server, from any thread. Every failure is an ApiError."""

    namespace: str  # of the context, or of the pod that this process runs in

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: bytes | None = None,
        *,
        content_type: str = JSON,
        timeout: float = 30,
    ) -> bytes: ...

    def stream(self, path: str, query: Query, *, silence: float) -> Stream:
        """GET a long answer, which ends after `silence` seconds without data."""


@dataclass(frozen=True)
class Kind:
    api_version: str
    plural: str
    older_versions: tuple[str, ...] = ()  # that a server may have in its place

    def path(self, name: str = "", namespace: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}" + (f"/{quote(name, safe=':')}" if name else "")

    @property
    def why_not_served(self) -> str:
        """What a 404 for a list of this kind means."""
        if self == TOPOLOGIES:
            return "the CRD is not installed"
        return f"the API server does not serve {'them' if self.older_versions else self.api_version}"


NODES = Kind("v1", "nodes")
PODS = Kind("v1", "pods")
NAMESPACES = Kind("v1", "namespaces")
SECRETS = Kind("v1", "secrets")
CONFIG_MAPS = Kind("v1", "configmaps")
EVENTS = Kind("v1", "events")
SERVICES = Kind("v1", "services")
QUOTAS = Kind("v1", "resourcequotas")
LEASES = Kind("coordination.k8s.io/v1", "leases")
MUTATING_POLICIES = Kind(
    "admissionregistration.k8s.io/v1", "mutatingadmissionpolicies", ("admissionregistration.k8s.io/v1beta1",)
)
DAEMONSETS = Kind("apps/v1", "daemonsets")
DEPLOYMENTS = Kind("apps/v1", "deployments")
REVISIONS = Kind("apps/v1", "controllerrevisions")
DISRUPTION_BUDGETS = Kind("policy/v1", "poddisruptionbudgets")
RESOURCE_SLICES = Kind("resource.k8s.io/v1", "resourceslices")
RESOURCE_CLAIMS = Kind("resource.k8s.io/v1", "resourceclaims")
RESOURCE_CLAIM_TEMPLATES = Kind("resource.k8s.io/v1", "resourceclaimtemplates")
DEVICE_CLASSES = Kind("resource.k8s.io/v1", "deviceclasses")
DEVICE_TAINT_RULES = Kind(
    "resource.k8s.io/v1", "devicetaintrules", ("resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3")
)
TOPOLOGIES = Kind("topology.node.k8s.io/v1alpha2", "noderesourcetopologies")
NODE_GROUPS = Kind("atlassian.com/v1", "nodegroups")
RESOURCE_USAGES = Kind("kwok.x-k8s.io/v1alpha1", "resourceusages")
CLUSTER_RESOURCE_USAGES = Kind("kwok.x-k8s.io/v1alpha1", "clusterresourceusages")
POD_GROUPS = Kind("scheduling.k8s.io/v1beta1", "podgroups", ("scheduling.k8s.io/v1alpha2",))
COSCHEDULING_GROUPS = Kind("scheduling.x-k8s.io/v1alpha1", "podgroups")

FIELD_MANAGER = "nodetopo"


def apply(api: Api, path: str, manifest: object, *, timeout: float = 30) -> bytes:
    """Server-side apply, taking over any field that another manager owns."""
    query = {"fieldManager": FIELD_MANAGER, "force": "true"}
    return api.request("PATCH", path, query, msgspec.json.encode(manifest), content_type=APPLY, timeout=timeout)


def merge(api: Api, path: str, patch: object, *, timeout: float = 30) -> bytes:
    query = {"fieldManager": FIELD_MANAGER}
    return api.request("PATCH", path, query, msgspec.json.encode(patch), content_type=MERGE, timeout=timeout)

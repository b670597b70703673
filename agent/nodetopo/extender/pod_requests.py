"""The extender's requests to the API server, besides its watches. Each raises ApiError, or BusyError."""

from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus

import msgspec

from nodetopo.extender import timing
from nodetopo.extender.protocol import VersionedPod, read_pod
from nodetopo.kube.api import (
    EVENTS,
    FIELD_MANAGER,
    JSON,
    LEASES,
    MERGE,
    NODES,
    PODS,
    STRATEGIC_MERGE,
    Api,
    ApiError,
    Kind,
    Query,
)
from nodetopo.kube.versions import as_served
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Named
from nodetopo.model.objects.pods import FAILED, SUCCEEDED, Pod
from nodetopo.serving.queues import BoundedQueue

WOKEN_ANNOTATION = "nodetopo.io/woken"


class _LeaseSpec(Value, frozen=True):
    holder_identity: str = ""


class _Lease(Value, frozen=True):
    spec: _LeaseSpec = _LeaseSpec()


class _PodList(Value, frozen=True):
    items: list[Named] | None = None


class PodRequests:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue = BoundedQueue("API requests", threads=16, most_waiting=4096)

    def close(self) -> None:
        self._queue.close()

    async def get(self, namespace: str, name: str) -> VersionedPod:
        return _answered_pod(await self.request("GET", PODS.path(name, namespace)))

    async def unfinished_on(self, node: str) -> list[str]:
        """The UIDs of the node's pods, as of now: no cache that may lag answers it."""
        query = {"fieldSelector": f"spec.nodeName={node},status.phase!={SUCCEEDED},status.phase!={FAILED}"}
        listed = msgspec.json.decode(await self.request("GET", PODS.path(), query), type=_PodList)
        return [each.metadata.uid for each in listed.items or ()]

    async def bind(self, pod: Pod, node: str, version: str = "") -> None:
        """Bind the pod. With a `version`, that is refused once the pod has changed, however late it arrives."""
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "resourceVersion": version},
            "target": {"kind": "Node", "name": node},
        }
        await self.request("POST", f"{PODS.path(pod.name, pod.namespace)}/binding", None, msgspec.json.encode(binding))

    async def touch(self, pod: Pod) -> None:
        """Change an annotation. Through the status, that needs no right to change a pod's spec."""
        await self.patch_status(pod, {}, wake=True)

    async def patch_status(self, pod: Pod, status: object, *, wake: bool = False) -> VersionedPod:
        """Conditions are merged by their types."""
        annotations = {"annotations": {WOKEN_ANNOTATION: datetime.now(UTC).isoformat()}} if wake else {}
        patch = msgspec.json.encode({"metadata": {"uid": pod.uid, **annotations}, "status": status})
        path, query = f"{PODS.path(pod.name, pod.namespace)}/status", {"fieldManager": FIELD_MANAGER}
        return _answered_pod(await self.request("PATCH", path, query, patch, STRATEGIC_MERGE))

    async def evict(self, pod: Pod, *, dry_run: bool = False) -> None:
        options = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] * dry_run}
        named = {"namespace": pod.namespace, "name": pod.name}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": named, "deleteOptions": options}
        await self.request(
            "POST", f"{PODS.path(pod.name, pod.namespace)}/eviction", None, msgspec.json.encode(eviction)
        )

    async def create_pod(self, namespace: str, manifest: object) -> VersionedPod:
        return _answered_pod(
            await self.request("POST", PODS.path(namespace=namespace), None, msgspec.json.encode(manifest))
        )

    async def delete(self, pod: Pod) -> None:
        options = msgspec.json.encode({"preconditions": {"uid": pod.uid}})
        await self.request("DELETE", PODS.path(pod.name, pod.namespace), None, options)

    async def patch_node(self, name: str, metadata: object) -> None:
        await self.request("PATCH", NODES.path(name), None, msgspec.json.encode({"metadata": metadata}), MERGE)

    async def is_served(self, kind: Kind) -> bool:
        try:
            await self._queue.run(partial(as_served, self._api, kind))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True

    async def create_event(self, namespace: str, event: object) -> None:
        await self.request("POST", EVENTS.path(namespace=namespace), None, msgspec.json.encode(event))

    async def lease_holder(self, namespace: str, name: str) -> str:
        lease = await self.request("GET", LEASES.path(name, namespace))
        return msgspec.json.decode(lease, type=_Lease).spec.holder_identity

    async def request(
        self, method: str, path: str, query: Query | None = None, body: bytes | None = None, content_type: str = JSON
    ) -> bytes:
        request = partial(self._api.request, content_type=content_type, timeout=timing.API_REQUEST)
        return await self._queue.run(partial(request, method, path, query, body))


def _answered_pod(body: bytes) -> VersionedPod:
    try:
        return read_pod(body)
    except InputError as error:
        raise ApiError(0, f"the API server's answer is unreadable: {error}") from None

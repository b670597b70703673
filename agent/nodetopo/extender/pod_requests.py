"""The extender's requests to the API server, besides its watches. Each raises ApiError, or BusyError."""

from datetime import UTC, datetime
from functools import partial

import msgspec

from nodetopo.extender.protocol import VersionedPod, read_pod
from nodetopo.kube.api import PODS, Api, merge
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Named
from nodetopo.model.objects.pods import FAILED, SUCCEEDED, Pod
from nodetopo.serving.queues import BoundedQueue

WOKEN_ANNOTATION = "nodetopo.io/woken"

_SECONDS = 10


class _PodList(Value, frozen=True):
    items: list[Named] | None = None


class PodRequests:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue = BoundedQueue("API requests", threads=16, most_waiting=4096)

    def close(self) -> None:
        self._queue.close()

    async def get(self, namespace: str, name: str) -> VersionedPod:
        return read_pod(await self._request("GET", PODS.path(name, namespace)))

    async def unfinished_on(self, node: str) -> list[str]:
        """The UIDs of the node's pods, as of now: no cache that may lag answers it."""
        query = {"fieldSelector": f"spec.nodeName={node},status.phase!={SUCCEEDED},status.phase!={FAILED}"}
        listed = msgspec.json.decode(await self._request("GET", PODS.path(), query), type=_PodList)
        return [each.metadata.uid for each in listed.items or ()]

    async def bind(self, pod: Pod, node: str, version: str = "") -> None:
        """Bind the pod. With a `version`, that is refused once the pod has changed, however late it arrives."""
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "resourceVersion": version},
            "target": {"kind": "Node", "name": node},
        }
        await self._request("POST", f"{PODS.path(pod.name, pod.namespace)}/binding", None, msgspec.json.encode(binding))

    async def touch(self, pod: Pod) -> None:
        """Change an annotation. Through the status, that needs no right to change a pod's spec."""
        patch = {"metadata": {"uid": pod.uid, "annotations": {WOKEN_ANNOTATION: datetime.now(UTC).isoformat()}}}
        path = f"{PODS.path(pod.name, pod.namespace)}/status"
        await self._queue.run(partial(merge, self._api, path, patch, timeout=_SECONDS))

    async def _request(
        self, method: str, path: str, query: dict[str, str] | None = None, body: bytes | None = None
    ) -> bytes:
        return await self._queue.run(partial(self._api.request, method, path, query, body, timeout=_SECONDS))

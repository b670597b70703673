"""Reads and rewrites the allocations of ResourceClaims. Each request raises ApiError, or BusyError."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from nodetopo.cluster.state import ClusterState
from nodetopo.extender.pod_requests import PodRequests
from nodetopo.kube.api import FIELD_MANAGER, MERGE, PODS, RESOURCE_CLAIMS, ApiError
from nodetopo.model.dra.claims import ClaimJson, ResourceClaim, Result, to_claim
from nodetopo.model.objects.pods import Pod

_Object = dict[str, Any]

# A claim with any other field is not fully understood.
_OF_A_REQUEST = {"name", "deviceClassName", "selectors", "allocationMode", "count", "tolerations", "capacity"}
_OF_A_CONSTRAINT = {"requests", "matchAttribute", "distinctAttribute"}
_OF_A_RESULT = {"request", "driver", "pool", "device", "tolerations", "shareID", "consumedCapacity"}


class StoredClaim(NamedTuple):
    claim: ResourceClaim
    stored: _Object

    @property
    def has_only_known_fields(self) -> bool:
        spec, status = self.stored["spec"], self.stored.get("status", {})
        devices, allocation = spec.get("devices", {}), status.get("allocation", {})
        requests = devices.get("requests", ())
        options = (each for request in requests for each in request.get("firstAvailable") or [request["exactly"]])
        return (
            _only([spec], {"devices"})
            and _only([devices], {"requests", "constraints", "config"})
            and _only(requests, {"name", "exactly", "firstAvailable"})
            and _only(options, _OF_A_REQUEST)
            and _only(devices.get("constraints", ()), _OF_A_CONSTRAINT)
            and _only([status], {"allocation", "reservedFor"})
            and _only([allocation], {"devices", "nodeSelector", "allocationTimestamp"})
            and _only(allocation.get("devices", {}).get("results", ()), _OF_A_RESULT)
        )

    def is_reserved_for_others(self, pod: Pod) -> bool:
        return any(each.get("uid") != pod.uid for each in self.stored.get("status", {}).get("reservedFor", ()))


class ClaimRequests:
    """The cluster's state has each answer before the request returns."""

    def __init__(self, cluster: ClusterState, requests: PodRequests) -> None:
        self._cluster, self._requests = cluster, requests

    async def get(self, namespace: str, name: str) -> StoredClaim:
        return self._learn(await self._requests.request("GET", RESOURCE_CLAIMS.path(name, namespace)))

    async def for_extended_resources(self, pod: Pod) -> str:
        """The name of the claim that the scheduler has made for the pod's extended resources, if any."""
        stored = msgspec.json.decode(await self._requests.request("GET", PODS.path(pod.name, pod.namespace)))
        return str(stored.get("status", {}).get("extendedResourceClaimStatus", {}).get("resourceClaimName", ""))

    async def clear(self, now: StoredClaim) -> StoredClaim:
        """The scheduler allocates such a claim anew, so nothing is lost if the extender ends after this."""
        return await self._patch(now, {"allocation": None, "reservedFor": None})

    async def allocate(self, now: StoredClaim, like: StoredClaim, results: Sequence[Result]) -> StoredClaim:
        """Give a claim that was cleared the status of `like`, but with other devices."""
        status = like.stored["status"]
        allocation, devices = status["allocation"], status["allocation"]["devices"]
        earlier = {each["request"]: each for each in devices["results"]}
        new = [_result(each, earlier[each.request]) for each in results]
        return await self._patch(now, status | {"allocation": allocation | {"devices": devices | {"results": new}}})

    async def _patch(self, now: StoredClaim, status: _Object) -> StoredClaim:
        """It is refused if the claim has changed, as when another pod has begun to use it."""
        path = f"{RESOURCE_CLAIMS.path(now.claim.name, now.claim.namespace)}/status"
        patch = {"metadata": {"resourceVersion": now.stored["metadata"]["resourceVersion"]}, "status": status}
        query = {"fieldManager": FIELD_MANAGER}
        return self._learn(await self._requests.request("PATCH", path, query, msgspec.json.encode(patch), MERGE))

    def _learn(self, body: bytes) -> StoredClaim:
        stored = msgspec.json.decode(body)
        try:
            claim = to_claim(msgspec.convert(stored, ClaimJson))
        except ValueError as error:
            raise ApiError(0, f"a ResourceClaim cannot be read: {error}") from None
        self._cluster.dra.claims.learn(stored["metadata"]["uid"], claim)
        return StoredClaim(claim, stored)


def _only(objects: Iterable[_Object], fields: set[str]) -> bool:
    return all(each.keys() <= fields for each in objects)


def _result(result: Result, earlier: _Object) -> _Object:
    driver, _, rest = result.device.partition("/")
    pool, _, device = rest.rpartition("/")
    new = {"request": result.request, "driver": driver, "pool": pool, "device": device}
    new |= {"tolerations": earlier["tolerations"]} if "tolerations" in earlier else {}
    if result.consumed is None:
        return new
    consumed = {name: f"{amount}m" if amount % 1000 else str(amount // 1000) for name, amount in result.consumed}
    return new | {"shareID": str(uuid.uuid4()), "consumedCapacity": consumed}

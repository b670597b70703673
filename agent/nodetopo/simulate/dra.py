"""A simulated node's DRA drivers: the slices that they publish, and the claims that they prepare."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from nodetopo.kube.api import RESOURCE_CLAIMS, Api, ApiError
from nodetopo.model.base.value import Value
from nodetopo.model.dra.claims import ClaimJson, to_claim
from nodetopo.model.dra.slices import STANDARD_ZONE
from nodetopo.model.machines.machine import RUN, Machine
from nodetopo.model.objects.nodes import Node
from nodetopo.model.topology.inventory import Claim, Holding
from nodetopo.simulate.kubelet import KubeletState
from nodetopo.simulate.objects import SeenPod


class _ClaimName(Value, frozen=True):
    name: str
    resource_claim_name: str = ""


class _Resources(Value, frozen=True):
    claims: tuple[_ClaimName, ...] = ()


class _ClaimingContainer(Value, frozen=True):
    name: str
    resources: _Resources = _Resources()


class _ClaimingSpec(Value, frozen=True):
    containers: tuple[_ClaimingContainer, ...] = ()
    resource_claims: tuple[_ClaimName, ...] = ()


class _ClaimingStatus(Value, frozen=True):
    resource_claim_statuses: tuple[_ClaimName, ...] = ()


class _ClaimingPod(Value, frozen=True):
    spec: _ClaimingSpec
    status: _ClaimingStatus


def slices(machine: Machine, node: Node, run: str) -> Iterator[dict[str, Any]]:
    """The node's ResourceSlices, one for each driver. The pool is named after the node."""
    owner = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}
    for driver, devices in groupby(sorted(machine.dra, key=lambda each: each.driver), lambda each: each.driver):
        yield {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceSlice",
            "metadata": {"name": f"{node.name}-{driver}", "labels": {RUN: run}, "ownerReferences": [owner]},
            "spec": {
                "driver": driver,
                "nodeName": node.name,
                "pool": {"name": node.name, "generation": 1, "resourceSliceCount": 1},
                "devices": [{"name": each.name, "attributes": {STANDARD_ZONE: {"int": each.zone}}} for each in devices],
            },
        }


def with_claims(api: Api, state: KubeletState, started: list[SeenPod]) -> KubeletState:
    """The state once the containers of the pods that have just `started` hold their claims. Raises ApiError."""
    holdings = {(each.uid, each.container): each for each in state.inventory.holdings}
    for seen in started:
        pod = seen.pod
        for container, names in _claims_by_container(seen).items():
            key = pod.kubelet_uid, container
            claims = tuple(_prepared(api, pod.namespace, name) for name in names)
            holdings[key] = replace(holdings.get(key, Holding(pod.namespace, pod.name, *key)), claims=claims)
    return replace(state, inventory=replace(state.inventory, holdings=tuple(holdings.values())))


def _claims_by_container(seen: SeenPod) -> dict[str, list[str]]:
    """The ResourceClaims of each app container that has any."""
    pod = msgspec.json.decode(seen.raw, type=_ClaimingPod)
    named = (*pod.spec.resource_claims, *pod.status.resource_claim_statuses)
    objects = {each.name: each.resource_claim_name for each in named if each.resource_claim_name}
    return {
        container.name: names
        for container in pod.spec.containers
        if (names := [objects[each.name] for each in container.resources.claims if each.name in objects])
    }


def _prepared(api: Api, namespace: str, name: str) -> Claim:
    """A claim that is missing or not allocated has no devices. A real kubelet would keep its pod waiting."""
    try:
        claim = to_claim(msgspec.json.decode(api.request("GET", RESOURCE_CLAIMS.path(name, namespace)), type=ClaimJson))
    except ApiError as error:
        if error.status != 404:
            raise
        return Claim(namespace, name)
    return Claim(namespace, name, claim.allocation.devices if claim.allocation else ())

"""The kubelet's podresources socket."""

import os
import random
import time
from collections import ChainMap
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import grpc
from google.protobuf.message import DecodeError
from xxhash import xxh3_64_intdigest

from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.kubelet.checkpoints import attach
from nodetopo.model.kubelet.holdings import PodName
from nodetopo.model.kubelet.reconcile import PodResources
from nodetopo.model.topology.inventory import Claim, Holding, MemoryBlock
from nodetopo.node.sources import podresources_pb2 as pb

_DEADLINE_SECONDS = 3
_ATTEMPTS = 3
_OPTIONS = (
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.default_authority", "localhost"),  # the kubelet refuses a path here
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit the old one's backoff
)

_DeviceZones = dict[str, dict[str, tuple[int, ...]]]  # by resource, then by id


class Incarnation(NamedTuple):
    inode: int
    since: float  # Unix time


class _ListedPod(NamedTuple):
    name: PodName
    holdings: tuple[Holding, ...]
    device_zones: _DeviceZones


class PodResourcesClient:
    def __init__(self, socket: Path) -> None:
        self.socket = socket
        self._channel: grpc.Channel | None = None
        self._pods: dict[int, _ListedPod] = {}  # by the hash of their encoding
        self._healthy: tuple[int, _DeviceZones] = 0, {}  # likewise

    def incarnation(self) -> Incarnation:
        """A value that changes when the kubelet restarts, since it makes a new socket."""
        try:
            status = self.socket.stat()
        except FileNotFoundError:
            raise self._error("it does not exist; is the kubelet running? See --podresources-socket") from None
        except OSError as error:
            raise self._error(f"{error.strerror}; the agent must run as the socket's owner, root") from None
        if not os.access(self.socket, os.W_OK):
            raise self._error("Permission denied; the agent must run as the socket's owner, root")
        return Incarnation(status.st_ino, status.st_mtime)

    def read(self) -> PodResources:
        try:
            pods = self._read_pods()
            offer = pb.EncodedOffer.FromString(self._call("GetAllocatableResources"))
            if (digest := sum(map(xxh3_64_intdigest, offer.devices))) != self._healthy[0]:  # in whatever order
                self._healthy = digest, _device_zones(map(pb.ContainerDevices.FromString, offer.devices))
        except DecodeError as error:
            raise self._error(f"its reply is unreadable: {error}") from None
        in_use: dict[str, ChainMap[str, tuple[int, ...]]] = {}
        for pod in pods:
            for resource, zones in pod.device_zones.items():
                in_use.setdefault(resource, ChainMap()).maps.append(zones)
        listing = {pod.name: pod.holdings for pod in pods}
        return PodResources(listing, in_use, tuple(sorted(offer.cpu_ids)), _blocks(offer.memory), self._healthy[1])

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _read_pods(self) -> Collection[_ListedPod]:
        """Few pods change from one scan to the next, and hashing bytes is far cheaper than walking messages."""
        listing = pb.EncodedListing.FromString(self._call("List"))
        known, self._pods = self._pods, {}
        for encoded in listing.pod_resources:
            digest = xxh3_64_intdigest(encoded)
            self._pods[digest] = known.get(digest) or _listed_pod(pb.PodResources.FromString(encoded))
        return self._pods.values()

    def _call(self, method: str, attempt: int = 1) -> bytes:
        channel = self._channel = self._channel or grpc.insecure_channel(f"unix:{self.socket}", _OPTIONS)
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"/v1.PodResourcesLister/{method}")
        try:
            return call(b"", timeout=_DEADLINE_SECONDS)
        except grpc.RpcError as error:
            # All clients share the kubelet's rate limit, which frees a call every 10 ms.
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED and attempt < _ATTEMPTS:
                time.sleep(random.uniform(0.01, 0.03) * attempt)
                return self._call(method, attempt + 1)
            self.close()
            raise self._error(f"{method}: {error.code().name}: {error.details()}") from None

    def _error(self, cause: str) -> UnavailableError:
        return UnavailableError(f"cannot read the kubelet's podresources socket {self.socket}: {cause}")


def _listed_pod(pod: pb.PodResources) -> _ListedPod:
    device_zones: _DeviceZones = {}
    holdings = [
        Holding(
            pod.namespace,
            pod.name,
            "",
            container.name,
            cpus=tuple(sorted(container.cpu_ids)),
            memory=_blocks(container.memory),
            devices=_held_devices(container.devices, device_zones),
            claims=tuple(map(_claim, container.dynamic_resources)),
        )
        for container in pod.containers
    ]
    if pod.cpu_ids or pod.memory:
        cpus = tuple(sorted(pod.cpu_ids))
        holdings.append(Holding(pod.namespace, pod.name, "", "", cpus=cpus, memory=_blocks(pod.memory)))
    return _ListedPod((pod.namespace, pod.name), tuple(holdings), device_zones)


def _zones(topology: pb.TopologyInfo) -> tuple[int, ...]:
    return tuple(sorted({node.id for node in topology.nodes}))


def _blocks(memory: Iterable[pb.ContainerMemory]) -> tuple[MemoryBlock, ...]:
    return tuple(sorted(MemoryBlock(each.memory_type, each.size, _zones(each.topology)) for each in memory))


def _device_zones(entries: Iterable[pb.ContainerDevices]) -> _DeviceZones:
    """The kubelet sends an entry for each id and zone, so there are many entries and few topologies."""
    found: _DeviceZones = {}
    topologies: dict[bytes, tuple[int, ...]] = {}
    for entry in entries:
        if (encoded := entry.topology.SerializeToString()) not in topologies:
            topologies[encoded] = _zones(entry.topology)
        attach(found.setdefault(entry.resource_name, {}), entry.device_ids, topologies[encoded])
    return found


def _held_devices(entries: Iterable[pb.ContainerDevices], zones: _DeviceZones) -> dict[str, tuple[str, ...]]:
    """A container's ids by resource. Their zones are added to `zones`."""
    held = _device_zones(entries)
    for resource, by_id in held.items():
        zones.setdefault(resource, {}).update(by_id)
    return {resource: tuple(sorted(by_id)) for resource, by_id in held.items()}


def _claim(claim: pb.DynamicResource) -> Claim:
    devices: list[str] = []
    for each in claim.claim_resources:
        named = f"{each.driver_name}/{each.pool_name}/{each.device_name}"
        devices += [named] if each.device_name else [device.name for device in each.cdi_devices]
    return Claim(claim.claim_namespace, claim.claim_name, tuple(devices))

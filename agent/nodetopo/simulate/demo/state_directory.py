"""A simulated kubelet as an agent reads it: a podresources socket, and the managers' checkpoint files."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import msgspec

from nodetopo.model.base.cpuset import format_cpulist
from nodetopo.model.topology.inventory import Claim, Device, Holding, Inventory, MemoryBlock
from nodetopo.node.sources import podresources_pb2 as pb
from nodetopo.node.sources.checkpoints import FILES
from nodetopo.simulate.kubelet import KubeletState


class StateDirectory:
    def __init__(self, path: Path) -> None:
        self.path, self.socket = path, path / "kubelet.sock"
        self.refuses = False  # as a kubelet does while some other client uses up the rate limit
        (path / FILES["devices"]).parent.mkdir(parents=True)
        self._replies: Mapping[str, bytes] = {}
        self._files: Mapping[str, bytes] = {}
        methods: dict[str, Any] = {
            name: grpc.unary_unary_rpc_method_handler(partial(self._reply, name))
            for name in ("List", "GetAllocatableResources")
        }
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)
        self._server = grpc.server(ThreadPoolExecutor(1), [service])
        self._server.add_insecure_port(f"unix:{self.socket}")
        self._server.start()

    def update(self, state: KubeletState) -> None:
        inventory = state.inventory
        self._replies = {
            "List": _listing(state).SerializeToString(),
            "GetAllocatableResources": _allocatable(inventory).SerializeToString(),
        }
        files = {FILES[kind]: msgspec.json.encode(render(inventory)) for kind, render in _CHECKPOINTS.items()}
        for name, content in files.items():
            if content != self._files.get(name):
                partial_file = self.path / ".partial"
                partial_file.write_bytes(content)
                partial_file.replace(self.path / name)
        self._files = files

    def close(self) -> None:
        self._server.stop(grace=1).wait()  # without any, an agent's gRPC library prints a complaint

    def _reply(self, method: str, _request: bytes, context: grpc.ServicerContext) -> bytes:
        if self.refuses:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
        return self._replies[method]


def _listing(state: KubeletState) -> pb.ListPodResourcesResponse:
    holdings = {(each.uid, each.container): each for each in state.inventory.holdings}

    def container(uid: str, name: str) -> pb.ContainerResources:
        if not (held := holdings.get((uid, name))):
            return pb.ContainerResources(name=name)
        devices = _devices(_held_devices(state.inventory, held))
        return pb.ContainerResources(
            name=name,
            cpu_ids=held.cpus,
            memory=_memory(held.memory),
            devices=devices,
            dynamic_resources=map(_claim, held.claims),
        )

    return pb.ListPodResourcesResponse(
        pod_resources=[
            pb.PodResources(
                name=pod.name,
                namespace=pod.namespace,
                containers=[container(pod.uid, each.name) for each in pod.demand.containers if each.kind != "init"],
            )
            for pod in state.pods()
            if not pod.finished
        ]
    )


def _allocatable(inventory: Inventory) -> pb.AllocatableResourcesResponse:
    blocks = [MemoryBlock(*amount, (zone.zone,)) for zone in inventory.memory for amount in zone.allocatable.items()]
    return pb.AllocatableResourcesResponse(
        cpu_ids=inventory.allocatable_cpus, memory=_memory(blocks), devices=_devices(inventory.devices)
    )


def _held_devices(inventory: Inventory, holding: Holding) -> list[Device]:
    return [device for device in inventory.devices if device.id in holding.devices.get(device.resource, ())]


def _devices(devices: Iterable[Device]) -> list[pb.ContainerDevices]:
    return [
        pb.ContainerDevices(resource_name=each.resource, device_ids=[each.id], topology=_topology(each.zones))
        for each in devices
    ]


def _claim(claim: Claim) -> pb.DynamicResource:
    devices = (
        pb.ClaimResource(driver_name=driver, pool_name=pool, device_name=name)
        for driver, pool, name in (each.split("/") for each in claim.devices)
    )
    return pb.DynamicResource(claim_name=claim.name, claim_namespace=claim.namespace, claim_resources=devices)


def _memory(blocks: Iterable[MemoryBlock]) -> list[pb.ContainerMemory]:
    return [
        pb.ContainerMemory(memory_type=each.resource, size=each.size, topology=_topology(each.zones)) for each in blocks
    ]


def _topology(zones: Iterable[int]) -> pb.TopologyInfo:
    return pb.TopologyInfo(nodes=[pb.NUMANode(id=zone) for zone in zones])


def _entries(inventory: Inventory, render: Callable[[Holding], object]) -> dict[str, dict[str, object]]:
    entries: dict[str, dict[str, object]] = {}
    for holding in inventory.holdings:
        if entry := render(holding):
            entries.setdefault(holding.uid, {})[holding.container] = entry
    return entries


def _cpu_checkpoint(inventory: Inventory) -> object:
    shared = set(inventory.hardware.zone_of_cpus()).difference(*(each.cpus for each in inventory.holdings))
    return {
        "policyName": inventory.policies.cpu_manager_policy,
        "defaultCpuSet": format_cpulist(shared),
        "entries": _entries(inventory, lambda held: format_cpulist(held.cpus)),
    }


def _memory_checkpoint(inventory: Inventory) -> object:
    def blocks(held: Holding) -> object:
        return [{"numaAffinity": each.zones, "type": each.resource, "size": each.size} for each in held.memory]

    zones = {
        zone.zone: {"memoryMap": {key: {"reserved": size - zone.free[key]} for key, size in zone.allocatable.items()}}
        for zone in inventory.memory
    }
    policy = inventory.policies.memory_manager_policy
    return {"policyName": policy, "machineState": zones, "entries": _entries(inventory, blocks)}


def _device_checkpoint(inventory: Inventory) -> object:
    entries = []
    for held in inventory.holdings:
        by_zone: dict[str, dict[int, list[str]]] = {}
        for device in _held_devices(inventory, held):
            for zone in device.zones or (-1,):
                by_zone.setdefault(device.resource, {}).setdefault(zone, []).append(device.id)
        entries += [
            {"PodUID": held.uid, "ContainerName": held.container, "ResourceName": resource, "DeviceIDs": ids}
            for resource, ids in by_zone.items()
        ]
    return {"Data": {"PodDeviceEntries": entries}}


_CHECKPOINTS = {"cpu": _cpu_checkpoint, "memory": _memory_checkpoint, "devices": _device_checkpoint}

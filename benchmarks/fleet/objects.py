"""A large cluster's objects, as bulky as real ones: with managed fields, conditions, volumes and image lists.

A node has 30 pods, each of another workload and namespace. Ten are pinned, and three belong to DaemonSets.
Two have anti-affinity, one has a spread constraint, and six have a volume that is attached to the node.
"""

import json
import time
import uuid
from functools import cache

import msgspec

from nodetopo.model.admission import admit, idle_inventory
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.topology import nrt
from nodetopo.model.topology.hardware import Core, Hardware, NumaZone
from nodetopo.model.topology.inventory import Device
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.report import build_report
from nodetopo.model.topology.snapshot import Options, build_snapshot
from nodetopo.model.usage.amounts import ContainerUsage, PodUsage, Usage, Used
from tests.model.placement import objects as rules

PODS_PER_NODE = 30
NAMESPACES = 200
DAEMON_SETS = 3
REPLICAS = 25
GI = 1 << 30
DRIVER = "gpu.example.com"
TIME = "2026-01-01T00:00:00Z"

_PINNED = range(DAEMON_SETS, DAEMON_SETS + 10)
_APART, _SPREAD = (13, 14), (15,)
WITH_VOLUME = range(24, 30)
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def encode(value: object) -> bytes:
    return msgspec.json.encode(value)


def uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def node_name(index: int) -> str:
    return f"worker-{index:05}.example.internal"


def node(index: int) -> dict:
    name = node_name(index)
    amounts = {"cpu": "63", "memory": f"{255 << 20}Ki", "pods": "110", "example.com/gpu": "4"}
    amounts |= {"ephemeral-storage": "450Gi", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}
    labels = {f"feature.example.com/feature-{each}": "true" for each in range(12)}
    labels |= {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": f"pool-{index % 10}"}
    labels[rules.ZONE] = _zone(index)
    kinds = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": [{"type": kind, "status": value, "lastHeartbeatTime": TIME} for kind, value in kinds.items()],
        "addresses": [{"type": "InternalIP", "address": f"127.1.{index // 250}.{index % 250 + 1}"}],
        "images": [{"names": [f"example.com/image@sha256:{each:064}"], "sizeBytes": GI} for each in range(25)],
    }
    metadata = {"name": name, "uid": uid(name), "labels": labels, "managedFields": [_managed("kubelet", status)]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def pod(index: int, slot: int, generation: int = 0) -> bytes:
    """The pod in a node's slot. Each generation is another pod of the same workload."""
    workload = f"app-{slot}" if slot < DAEMON_SETS else f"app-{slot}-{index // REPLICAS}"
    name = f"{workload}-5d8f7c9b6d-{index:05}{generation or ''}"
    size = 0 if slot < DAEMON_SETS else index // REPLICAS
    values = {
        b"name": name.encode(),
        b"uid": uid(name).encode(),
        b"namespace": namespace_of(index, slot).encode(),
        b"claim": claim_name(index, slot).encode(),
        b"workload": workload.encode(),
        b"node": node_name(index).encode(),
        b"memory": b"%dMi" % (256 + size),
        b"hash": b"old" if slot == 0 and index % 10 == 0 else b"new",
    }
    return _pod_template(slot) % values


def namespace_of(index: int, slot: int) -> str:
    return f"team-{(slot + 31 * (0 if slot < DAEMON_SETS else index // REPLICAS)) % NAMESPACES}"


def claim_name(index: int, slot: int) -> str:
    return f"data-app-{slot}-{index:05}"


def storage(index: int, slot: int) -> tuple[dict, dict, dict]:
    """The pod's claim, its zonal volume and its attachment."""
    claim, namespace = claim_name(index, slot), namespace_of(index, slot)
    name, reference = f"pvc-{uid(claim)}", {"namespace": namespace, "name": claim, "uid": uid(claim)}
    made = (
        rules.claim(claim, "zonal", "50Gi", namespace=namespace, annotations=rules.BOUND, volumeName=name),
        rules.volume(name, "zonal", "50Gi", on={rules.ZONE: [_zone(index)]}, driver=rules.DRIVER, claimRef=reference),
        rules.attachment(name, node_name(index)),
    )
    statuses = {"phase": "Bound"}, {"phase": "Bound"}, {"attached": True}
    return tuple(stored(each | {"status": status}) for each, status in zip(made, statuses, strict=True))


def stored(manifest: dict) -> dict:
    """With the metadata that the API server adds."""
    added = {"uid": uid(manifest["kind"] + manifest["metadata"]["name"]), "creationTimestamp": TIME}
    return manifest | {"metadata": manifest["metadata"] | added | {"managedFields": [_managed("creator", manifest)]}}


def _zone(index: int) -> str:
    return f"zone-{index % 3}"


def daemon_set(slot: int) -> dict:
    metadata = {"name": f"app-{slot}", "namespace": f"team-{slot}", "uid": f"app-{slot}"}
    return {"metadata": metadata, "spec": {"updateStrategy": {"type": "OnDelete"}}}


def revision(slot: int) -> dict:
    metadata = {"uid": f"revision-{slot}", "labels": {"controller-revision-hash": "new"}}
    return {"metadata": metadata | {"ownerReferences": [{"uid": f"app-{slot}", "controller": True}]}, "revision": 2}


def quota(index: int) -> dict:
    metadata = {"name": "compute", "namespace": f"team-{index}", "uid": f"quota-{index}"}
    hard, used = {"requests.cpu": "4000", "requests.memory": "8Ti"}, {"requests.cpu": "650", "requests.memory": "260Gi"}
    return {"metadata": metadata, "spec": {"hard": hard}, "status": {"hard": hard, "used": used}}


def resource_slice(index: int) -> dict:
    """Eight GPUs, with the attributes that NVIDIA's driver gives."""

    def device(number: int) -> dict:
        texts = {"type": "gpu", "productName": "Example H100 80GB", "brand": "Example", "architecture": "Hopper"}
        texts |= {"uuid": f"GPU-{uid(f'{index}-{number}')}", "resource.kubernetes.io/pcieRoot": f"pci0000:{number}0"}
        texts["resource.kubernetes.io/pciBusID"] = f"0000:{number}1:00.0"
        versions = {"driverVersion": "580.65.6", "cudaDriverVersion": "13.0.0", "cudaComputeCapability": "9.0.0"}
        attributes = {name: {"string": text} for name, text in texts.items()}
        attributes |= {name: {"version": text} for name, text in versions.items()}
        attributes["resource.kubernetes.io/numaNode"] = {"int": number // 4}
        return {"name": f"gpu-{number}", "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}}

    name = node_name(index)
    spec = {"driver": DRIVER, "nodeName": name, "pool": {"name": name, "generation": 1, "resourceSliceCount": 1}}
    return {"metadata": {"uid": uid(f"slice-{index}")}, "spec": spec | {"devices": list(map(device, range(8)))}}


def resource_claim(index: int, number: int) -> dict:
    """An allocated claim for one of the node's GPUs."""
    name, node = f"app-{index:05}-{number}-gpu-x7k2p", node_name(index)
    result = {"request": "gpu", "driver": DRIVER, "pool": node, "device": f"gpu-{number}"}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    return {
        "metadata": {"name": name, "namespace": "team-0", "uid": uid(name)},
        "spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": DRIVER}}]}},
        "status": {
            "allocation": {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [term]}},
            "reservedFor": [{"resource": "pods", "name": name.removesuffix("-gpu-x7k2p"), "uid": uid(f"of-{name}")}],
        },
    }


def agents_view(index: int, *, dra: bool = False, certificate: str = "") -> tuple[bytes, bytes]:
    """The node's topology object and its agent's report, both from the agent's own code."""
    pods = [decode_pod(pod(index, slot)) for slot in range(PODS_PER_NODE)]
    inventory = _inventory()
    holdings = tuple(
        msgspec.structs.replace(held, namespace=each.namespace, pod=each.name, uid=each.uid)
        for held, each in zip(inventory.holdings, (pods[slot] for slot in _PINNED), strict=True)
    )
    dra_zones = {f"{DRIVER}/{node_name(index)}/gpu-{number}": number // 4 for number in range(8 * dra)}
    inventory = msgspec.structs.replace(inventory, holdings=holdings, dra_zones=dra_zones)
    snapshot = build_snapshot(node_name(index), inventory, pods, Node("", node_name(index), {}, {}), Options())
    used = Used(0.123456 + index / 1e6, 200_000_000 + index, 50_000_000)
    containers = (ContainerUsage("app", used, used, 1234.5), ContainerUsage("proxy", used, used, 1234.5))
    samples = (PodUsage(each.uid, each.namespace, each.name, used, used, 1234.5, containers) for each in pods)
    report = build_report(snapshot, time.time(), Usage(0.125, used, tuple(samples)))
    manifest = nrt.manifest(nrt.render(snapshot, certificate=certificate))
    manifest["metadata"] |= {"uid": uid(f"topology-{index}"), "managedFields": [{"manager": "nodetopo", "time": TIME}]}
    return encode(manifest), encode(report).replace(b"%", b"%%").replace(b'"sampledAt":0.125', b'"sampledAt":%f')


@cache
def _inventory():
    cores = tuple(Core(core // 16, core // 16, (core, core + 32)) for core in range(32))
    zones = tuple(NumaZone(zone, {"memory": 128 * GI}, {zone: 10, 1 - zone: 21}) for zone in (0, 1))
    policies = Policies("single-numa-node", cpu_manager_policy="static", memory_manager_policy="Static")
    devices = [Device("example.com/gpu", f"gpu-{each}", (each // 2,)) for each in range(4)]
    inventory = idle_inventory(Hardware(zones, cores), policies, [0], {0: {"memory": GI}}, devices)
    for slot in _PINNED:
        inventory = admit(inventory, decode_pod(pod(0, slot))).inventory
    return inventory


@cache
def _pod_template(slot: int) -> bytes:
    asked = {"cpu": "2" if slot in _PINNED else "250m", "memory": "%(memory)s"}
    resources = {"app": {"requests": asked, "limits": asked if slot in _PINNED else {"memory": "4Gi"}}}
    if slot % 3 == 0 and slot not in _PINNED:
        resources["proxy"] = {"requests": {"cpu": "10m", "memory": "16Mi"}}
    mounts = [{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": True}]
    common = {"image": "example.com/team/application:1.2.3", "volumeMounts": mounts}
    spec = {
        "nodeName": "%(node)s",
        "containers": [
            {"name": name, "resources": each, "env": [{"name": f"SETTING_{n}", "value": "value"} for n in range(5)]}
            | {"ports": [{"containerPort": 8000 + len(name)}], "imagePullPolicy": "IfNotPresent", **common}
            for name, each in resources.items()
        ],
        "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
        "tolerations": [
            {"key": f"node.kubernetes.io/{each}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for each in ("not-ready", "unreachable")
        ],
        "serviceAccountName": "default",
    }
    if slot in _APART:
        spec["affinity"] = rules.affinity(apart=[rules.term(app="%(workload)s")])
    if slot in _SPREAD:
        spec["topologySpreadConstraints"] = [rules.spread(app="%(workload)s")]
    if slot in WITH_VOLUME:
        spec["volumes"] += rules.uses("%(claim)s")
    status = {
        "phase": "Running",
        "startTime": TIME,
        "podIP": "10.0.0.1",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": TIME} for kind in _CONDITIONS],
        "containerStatuses": [
            {"name": name, "resources": each, "allocatedResources": each.get("requests", {}), "restartCount": 0}
            | {"state": {"running": {"startedAt": TIME}}, "lastState": {}, "ready": True, "started": True, **common}
            | {"imageID": f"example.com/team/application@sha256:{0:064}", "containerID": f"containerd://{0:064}"}
            for name, each in resources.items()
        ],
    }
    kind = "DaemonSet" if slot < DAEMON_SETS else "ReplicaSet"
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": "%(workload)s", "uid": "%(workload)s", "controller": True}
    metadata = {
        "name": "%(name)s",
        "namespace": "%(namespace)s",
        "uid": "%(uid)s",
        "resourceVersion": "1",
        "creationTimestamp": TIME,
        "labels": {"app": "%(workload)s", "controller-revision-hash": "%(hash)s"},
        "ownerReferences": [owner],
        "managedFields": [_managed("kube-controller-manager", spec), _managed("kubelet", status)],
    }
    return encode({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status})


def _managed(manager: str, owned: dict) -> dict:
    def fields(value: object) -> dict:
        if isinstance(value, dict):
            return {f"f:{key}": fields(each) for key, each in value.items()}
        items = value[:5] if isinstance(value, list) else []
        return {f"k:{json.dumps({'name': index})}": fields(each) for index, each in enumerate(items)}

    return {
        "manager": manager,
        "operation": "Update",
        "time": TIME,
        "fieldsType": "FieldsV1",
        "fieldsV1": fields(owned),
    }

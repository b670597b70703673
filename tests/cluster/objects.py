"""API objects for the aggregator, as plain dicts, and an API server in memory that holds them."""

import msgspec

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.kube import api as kinds
from nodetopo.kube.memory import MemoryApi
from nodetopo.model.catalog.catalog import CATALOG_KINDS
from nodetopo.model.topology.fingerprint import fingerprint

GI = 1 << 30
KINDS = {
    "PodDisruptionBudget": kinds.DISRUPTION_BUDGETS,
    "ResourceSlice": kinds.RESOURCE_SLICES,
    "ResourceClaim": kinds.RESOURCE_CLAIMS,
    "ResourceClaimTemplate": kinds.RESOURCE_CLAIM_TEMPLATES,
    "DeviceClass": kinds.DEVICE_CLASSES,
    "DeviceTaintRule": kinds.DEVICE_TAINT_RULES,
    "Node": kinds.NODES,
    "Pod": kinds.PODS,
    "DaemonSet": kinds.DAEMONSETS,
    "ControllerRevision": kinds.REVISIONS,
    "NodeResourceTopology": kinds.TOPOLOGIES,
    "NodeGroup": kinds.NODE_GROUPS,
} | {each.kind: kinds.Kind(each.api_version, each.plural) for each in CATALOG_KINDS.values()}
AGENT_LABELS = {"app.kubernetes.io/name": "nodetopo", "app.kubernetes.io/component": "agent"}


class Objects(MemoryApi):
    def __init__(self, *objects, without=()):
        super().__init__(kind for name, kind in KINDS.items() if name not in without)
        for each in objects:
            self.add(each)

    def add(self, manifest):
        path = KINDS[manifest["kind"]].path(namespace=manifest["metadata"].get("namespace", ""))
        return msgspec.json.decode(self.request("POST", path, body=msgspec.json.encode(manifest)))

    def change(self, manifest, patch=None):
        kinds.merge(self, _path(manifest), patch or manifest)

    def remove(self, manifest):
        self.request("DELETE", _path(manifest), body=b'{"gracePeriodSeconds": 0}')

    def get(self, route, settings=None, **query):
        """What a single list answers, as JSON would give it."""
        return plain(list_once(self, settings or AggregatorSettings()).get(f"/api/v1/{route}", query))


def plain(answer):
    return msgspec.json.decode(msgspec.json.encode(answer))


def node(name, *, ready=True, cordoned=False, labels=None, address="127.0.0.1", allocatable=None):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"unschedulable": cordoned},
        "status": {
            "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"} | (allocatable or {}),
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "addresses": [{"type": "InternalIP", "address": address}],
        },
    }


def pod(name, on, *requests, namespace="default", phase="Running", limits=None, status=None, **metadata):
    """One container for each mapping of requests. `on` is empty for a pod without a node."""
    containers = [
        {"name": f"c{index}", "resources": {"requests": each, "limits": limits or {}}}
        for index, each in enumerate(requests or [{}])
    ]
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": {"nodeName": on, "containers": containers},
        "status": {"phase": phase if on else "Pending", **(status or {})},
    }


def agent_pod(on, port, *, name=None, namespace="default", **metadata):
    manifest = pod(name or f"agent-{on}", on, namespace=namespace, labels=AGENT_LABELS, **metadata)
    manifest["spec"]["containers"][0]["ports"] = [{"name": "http", "containerPort": port}]
    manifest["status"]["podIP"] = "127.0.0.1"
    return manifest


def quota(name, hard, used=None, *, namespace="default", **spec):
    return {
        "kind": "ResourceQuota",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"hard": hard, **spec},
        "status": {"used": used or {}},
    }


def topology(name, *available, pods=None, **attributes):
    """One zone for each mapping of what is available. The fingerprint covers `pods`, of the default namespace."""
    if pods is not None:
        attributes["nodeTopologyPodsFingerprint"] = fingerprint(("default", each) for each in pods)
    return {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": name},
        "attributes": [{"name": key, "value": value} for key, value in attributes.items()],
        "zones": [
            {
                "name": f"node-{index}",
                "type": "Node",
                "resources": [
                    {"name": resource, "capacity": amount, "allocatable": amount, "available": amount}
                    for resource, amount in zone.items()
                ],
            }
            for index, zone in enumerate(available)
        ],
    }


def _path(manifest):
    metadata = manifest["metadata"]
    return KINDS[manifest["kind"]].path(metadata["name"], metadata.get("namespace", ""))

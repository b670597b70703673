"""The demo's scheduler and controllers, in as few lines as will keep its cluster believable."""

import itertools
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from xxhash import xxh32_hexdigest

from nodetopo.kube.api import (
    DAEMONSETS,
    DEVICE_CLASSES,
    NODE_GROUPS,
    PODS,
    QUOTAS,
    RESOURCE_CLAIMS,
    REVISIONS,
    Api,
    Kind,
    apply,
    merge,
)
from nodetopo.kube.times import timestamp
from nodetopo.model.base.quantity import format_quantity, total
from nodetopo.model.machines.machine import Machine
from nodetopo.model.objects.pod_json import decode_pod
from nodetopo.model.placement.cluster_pod import cluster_pod
from nodetopo.model.placement.judge import Judge
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.placement.scoring import best_node
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.simulate.demo import workloads
from nodetopo.simulate.demo.workloads import DemoWorkload

_STEP_SECONDS = 1
_REPLICAS = 2  # of each passing workload, at most


class _List(msgspec.Struct):
    items: list[msgspec.Raw]


class ControlPlane:
    def __init__(self, api: Api, machines: Mapping[str, Machine]) -> None:
        self._api = api
        self._pools = {name: machine.labels["pool"] for name, machine in machines.items()}
        self._random = random.Random(0)

    def populate(self) -> None:
        self._add_claim(workloads.MISALIGNED, workloads.MISALIGNED_NODE, workloads.MISALIGNED_DEVICE)
        created = itertools.count(int(time.time()) - 3600)  # a kubelet admits the oldest first
        for workload, nodes in workloads.STANDING:
            for index, node in enumerate(nodes):
                name = f"{workload.name}-{index}" if nodes[1:] else workload.name
                self.add_pod(workload, name, node, creationTimestamp=timestamp(next(created)))
        for workload, outdated in workloads.DAEMONS:
            self._add_daemon_set(workload, outdated)
        self._add_unschedulable(workloads.UNSCHEDULABLE)
        for pool in dict.fromkeys(self._pools.values()):
            spec = {"nodeGroupName": pool, "nodeSelector": {"matchLabels": {"pool": pool}}}
            self._create(NODE_GROUPS, {"metadata": {"name": pool}, "spec": spec})

    def add_pod(self, workload: DemoWorkload, name: str, node: str, **metadata: object) -> None:
        pod = workload.pod(name)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload.name, "uid": workload.name}
        pod["metadata"] |= {"ownerReferences": [{**owner, "controller": True}], **metadata}
        pod["spec"]["nodeName"] = node
        self._create(PODS, pod)

    def update_quotas(self) -> None:
        for namespace, hard in workloads.QUOTAS.items():
            listed = msgspec.json.decode(self._api.request("GET", PODS.path(namespace=namespace)), type=_List)
            pods = (decode_pod(bytes(raw)) for raw in listed.items)
            requested = total(pod.demand.requested for pod in pods if not pod.finished)
            resources = {key: key.removeprefix("requests.") for key in hard}
            used = {key: format_quantity(resource, requested.get(resource, 0)) for key, resource in resources.items()}
            quota = {"spec": {"hard": hard}, "status": {"hard": hard, "used": used}}
            apply(self._api, QUOTAS.path("compute", namespace), quota)

    def churn(self, snapshot: Callable[[], ClusterSnapshot], stopped: threading.Event) -> None:
        """Pods come and go, but not on the nodes whose state is there to be looked at."""
        alive = {workload.name: deque[str]() for workload in workloads.PASSING}
        while not stopped.wait(_STEP_SECONDS):
            workload = self._random.choice(workloads.PASSING)
            replicas = alive[workload.name]
            wanted = self._random.randint(1, _REPLICAS)
            if len(replicas) < wanted and (node := self._choose_node(workload, snapshot())):
                replicas.append(self._replica_name(workload))
                self.add_pod(workload, replicas[-1], node)
            elif replicas:
                self._api.request("DELETE", PODS.path(replicas.popleft(), workload.namespace))
            self.update_quotas()

    def _choose_node(self, workload: DemoWorkload, snapshot: ClusterSnapshot) -> str | None:
        """The node that the extender's filter and scores choose for the workload."""
        request = PodRequest(cluster_pod(decode_pod(msgspec.json.encode(workload.pod()))))
        names = (name for name in self._nodes_of(workload) if name not in workloads.STILL_NODES)
        chosen = best_node(Judge(request, snapshot), (snapshot[name] for name in names))
        return chosen.node.name if chosen else None

    def _add_unschedulable(self, workload: DemoWorkload) -> None:
        self._create(PODS, workload.pod())
        nodes, in_pool = len(self._pools), len(self._nodes_of(workload))
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": f"0/{nodes} nodes are available: {in_pool} cannot align pod, "
            f"{nodes - in_pool} node(s) didn't match Pod's node affinity/selector.",
            "lastTransitionTime": timestamp(time.time() - 600),
        }
        status = {"phase": "Pending", "conditions": [condition]}
        merge(self._api, f"{PODS.path(workload.name, workload.namespace)}/status", {"status": status})

    def _add_claim(self, workload: DemoWorkload, node: str, device: str) -> None:
        """Add a claim with its class, allocated as the scheduler would leave it."""
        driver = workloads.DRA_DRIVER
        selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
        self._create(DEVICE_CLASSES, {"metadata": {"name": driver}, "spec": {"selectors": selectors}})
        spec = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": driver}}]}}
        named = {"namespace": workload.namespace, "name": workload.name}
        self._create(RESOURCE_CLAIMS, {"metadata": named, "spec": spec})
        allocation = {
            "devices": {"results": [{"request": "gpu", "driver": driver, "pool": node, "device": device}]},
            "nodeSelector": {
                "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
            },
        }
        status = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": workload.name}]}
        merge(self._api, f"{RESOURCE_CLAIMS.path(workload.name, workload.namespace)}/status", {"status": status})

    def _add_daemon_set(self, workload: DemoWorkload, outdated: list[str]) -> None:
        spec = {"selector": {"matchLabels": {"app": workload.name}}, "updateStrategy": {"type": "OnDelete"}}
        named = {"namespace": workload.namespace, "name": workload.name}
        uid = self._create(DAEMONSETS, {"metadata": named, "spec": spec})
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": workload.name, "uid": uid, "controller": True}
        hashes = {revision: xxh32_hexdigest(workload.name.encode(), revision) for revision in (1, 2)}

        def owned(revision: int) -> dict[str, object]:
            labels = {"app": workload.name, "controller-revision-hash": hashes[revision]}
            return {"labels": labels, "ownerReferences": [owner]}

        for revision, digest in hashes.items():
            metadata = {**named, "name": f"{workload.name}-{digest}", **owned(revision)}
            self._create(REVISIONS, {"metadata": metadata, "revision": revision})
        for node in self._nodes_of(workload):
            self.add_pod(workload, self._replica_name(workload), node, **owned(1 if node in outdated else 2))

    def _nodes_of(self, workload: DemoWorkload) -> list[str]:
        return [name for name, pool in self._pools.items() if workload.pool in ("", pool)]

    def _replica_name(self, workload: DemoWorkload) -> str:
        return f"{workload.name}-{''.join(self._random.choices('bcdfghjklmnpqrstvwxz2456789', k=5))}"

    def _create(self, kind: Kind, manifest: dict[str, Any]) -> str:
        """Create the object, and return its UID."""
        path = kind.path(namespace=manifest["metadata"].get("namespace", ""))
        created = self._api.request("POST", path, body=msgspec.json.encode(manifest))
        return str(msgspec.json.decode(created)["metadata"]["uid"])

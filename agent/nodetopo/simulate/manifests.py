"""What a kubelet writes to the API server: its Node, its Lease, and the status of its pods."""

import time
from typing import Any

from nodetopo import __version__
from nodetopo.kube.times import micro_timestamp, timestamp
from nodetopo.model.base.quantity import Amounts, format_quantity
from nodetopo.model.machines.machine import RUN, SIMULATED, Machine
from nodetopo.model.objects.nodes import Node
from nodetopo.model.objects.pods import FAILED, RUNNING
from nodetopo.simulate.kubelet import Life

LEASE_NAMESPACE = "kube-node-lease"

_HEALTHY = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID"),
    "Ready": ("True", "KubeletReady"),
}
_POD_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
_ENDED_BY_SIGTERM = 143


def node(machine: Machine, run: str) -> dict[str, object]:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": machine.name, "labels": {**machine.node_labels(), SIMULATED: "true", RUN: run}},
        "spec": {"taints": [{"key": SIMULATED, "value": "true", "effect": "NoSchedule"}] if machine.tainted else []},
        "status": node_status(machine),
    }


def node_status(machine: Machine) -> dict[str, object]:
    """A Node's status. It names no address, so that nothing in the cluster dials someone else's."""
    now = timestamp(time.time())
    return {
        "capacity": _quantities(machine.capacity()),
        "allocatable": _quantities(machine.allocatable()),
        "conditions": [
            {"type": kind, "status": status, "reason": reason, "lastHeartbeatTime": now, "lastTransitionTime": now}
            for kind, (status, reason) in _HEALTHY.items()
        ],
        "nodeInfo": {"kubeletVersion": f"nodetopo-{__version__}", "operatingSystem": "linux", "architecture": "amd64"},
    }


def lease(name: str, seconds: int, owner: Node | None = None) -> dict[str, object]:
    owners = [{"apiVersion": "v1", "kind": "Node", "name": owner.name, "uid": owner.uid}] if owner else []
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "namespace": LEASE_NAMESPACE, "ownerReferences": owners},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": seconds, "renewTime": micro_timestamp(time.time())},
    }


def pod_status(pod: dict[str, Any], life: Life) -> dict[str, object]:
    """A merge patch for `pod`'s status."""
    started, now, running = timestamp(life.started_at), timestamp(time.time()), life.phase == RUNNING
    others = [each for each in pod["status"].get("conditions", ()) if each["type"] not in _POD_CONDITIONS]
    status: dict[str, object] = {"phase": life.phase, "startTime": started, "conditions": others}
    if life.reason:
        rejected = {"reason": life.reason, "message": f"Pod was rejected: {life.message}"}
        return {**status, **rejected, "containerStatuses": None, "initContainerStatuses": None}

    def container(spec: dict[str, Any], *, init: bool) -> dict[str, object]:
        code = _ENDED_BY_SIGTERM if life.phase == FAILED and not init else 0
        ended = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": started if init else now}
        alive = running and not init
        return {
            "name": spec["name"],
            "image": spec.get("image", ""),
            "imageID": "",
            "ready": running,
            "started": alive,
            "restartCount": 0,
            "state": {"running": {"startedAt": started}} if alive else {"terminated": {**ended, "startedAt": started}},
        }

    own = [
        {"type": kind, "status": str(running or kind == "Initialized"), "lastTransitionTime": now}
        for kind in _POD_CONDITIONS
    ]
    return {
        **status,
        "conditions": others + own,
        "initContainerStatuses": [
            container(each, init=each.get("restartPolicy") != "Always")
            for each in pod["spec"].get("initContainers", ())
        ],
        "containerStatuses": [container(each, init=False) for each in pod["spec"]["containers"]],
    }


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: format_quantity(resource, amount) for resource, amount in amounts.items()}

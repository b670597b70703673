"""Stands in for kube-scheduler: it offers the demo's waiting pods to the real extender, and has it bind them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import urllib3

from nodetopo.kube.api import PODS, STRATEGIC_MERGE, Api
from nodetopo.kube.times import timestamp
from nodetopo.model.placement.snapshot import ClusterSnapshot
from nodetopo.simulate.demo.workloads import DemoWorkload

_NAME = "nodetopo"
_PAUSE_SECONDS = 0.05


class Scheduler:
    def __init__(self, api: Api, extender_port: int, snapshot: Callable[[], ClusterSnapshot]) -> None:
        self._api, self._snapshot = api, snapshot
        self._extender = urllib3.HTTPConnectionPool("127.0.0.1", extender_port, maxsize=4, retries=False)
        self._tried: dict[str, str] = {}  # by UID, the version of each pod at its last attempt

    def submit(self, workload: DemoWorkload) -> list[str]:
        """Create the workload's pods, and return their names."""
        names = [f"{workload.name}-{index}" for index in range(workload.members)] or [workload.name]
        for pod in map(workload.pod, names):
            pod["spec"]["schedulerName"] = _NAME
            self._api.request("POST", PODS.path(namespace=workload.namespace), body=msgspec.json.encode(pod))
        return names

    def run(self, stopped: threading.Event) -> None:
        """A pod is tried again whenever it changes, as when the extender wakes it."""
        query = {"fieldSelector": f"spec.schedulerName={_NAME},spec.nodeName="}
        with ThreadPoolExecutor(4) as attempts:  # a group's members wait for each other in bind
            while not stopped.wait(_PAUSE_SECONDS):
                for pod in msgspec.json.decode(self._api.request("GET", PODS.path(), query))["items"]:
                    uid, version = pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]
                    if self._tried.get(uid) != version:
                        self._tried[uid] = version
                        attempts.submit(self._attempt, pod)

    def _attempt(self, pod: dict[str, Any]) -> None:
        meta, snapshot, selector = pod["metadata"], self._snapshot(), pod["spec"]["nodeSelector"]
        names = [state.node.name for state in snapshot if selector.items() <= state.node.labels.items()]
        reply = self._call("filter", {"Pod": pod, "NodeNames": names})
        if passed := reply["NodeNames"]:
            named = {"PodName": meta["name"], "PodNamespace": meta["namespace"], "PodUID": meta["uid"]}
            self._call("bind", named | {"Node": passed[0]})
        elif causes := list(reply["FailedAndUnresolvableNodes"].values()):
            message = f"0/{len(snapshot)} nodes are available: {causes.count(causes[0])} {causes[0]}."
            if all(each.get("message") != message for each in pod.get("status", {}).get("conditions", ())):
                condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
                patch = {"status": {"conditions": [condition | {"lastTransitionTime": timestamp(time.time())}]}}
                path = f"{PODS.path(meta['name'], meta['namespace'])}/status"
                self._api.request("PATCH", path, body=msgspec.json.encode(patch), content_type=STRATEGIC_MERGE)

    def _call(self, verb: str, request: object) -> Any:
        return msgspec.json.decode(self._extender.request("POST", f"/{verb}", body=msgspec.json.encode(request)).data)

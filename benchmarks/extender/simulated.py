"""Simulated nodes on the lab's API server, and the stock scheduler over them, with or without the extender."""

import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from nodetopo.kube.api import PODS, Api
from nodetopo.kube.watch import Watch
from nodetopo.model.objects.pod_json import PodJson, to_pod
from nodetopo.model.objects.pods import Pod
from tests.extender.scenarios import GPU, start_extender
from tests.lab.cluster import Cluster
from tests.lab.pods import pod
from tests.lab.processes import Server
from tests.simulate.running import TOLERATIONS

TIMEOUT = 900


class Bindings:
    """The pods as a watch shows them, and when each was first seen bound."""

    def __init__(self, api: Api, prefix: str = "") -> None:
        """Only pods whose names begin with `prefix` count."""
        self._prefix = prefix
        self.pods: dict[str, Pod] = {}
        self.times: dict[str, float] = {}
        self.watch = Watch(api, PODS, PodJson, to_pod, self)
        threading.Thread(target=self.watch.run, daemon=True).start()

    def replace(self, items: dict[str, Pod]) -> None:
        for uid, item in items.items():
            self.update(uid, item)

    def update(self, uid: str, item: Pod | None) -> None:
        if item and item.node and item.name.startswith(self._prefix):
            self.pods[uid] = item
            self.times.setdefault(uid, time.monotonic())

    def count(self, phase: str) -> int:
        return sum(each.phase == phase for each in list(self.pods.values()))


def group(name: str, count: int, gpus: int = 0) -> dict:
    """Nodes of two zones, each with 32 CPUs, 128Gi and that many GPUs."""
    zone = {"count": 2, "cores": 16, "memory": "128Gi", "devices": {GPU: gpus} if gpus else {}}
    return {"name": name, "count": count, "zones": [zone], "policies": {"topologyManagerPolicy": "single-numa-node"}}


def tolerant(name: str, limits: dict[str, object]) -> dict:
    return pod(name, limits, tolerations=TOLERATIONS)


def start_warm_extender(lab: Cluster, agents: str, *flags: str) -> Server:
    extender = start_extender(lab, *flags, agents=agents)
    await_reports(extender, [each["metadata"]["name"] for each in lab.get("/api/v1/nodes")["items"]])
    return extender


def await_reports(extender: Server, names: list[str]) -> None:
    def has_all() -> bool:
        reply = extender.http.post(f"{extender.url}/filter", json=offer(names, 1), timeout=TIMEOUT).json()
        return len(reply["NodeNames"]) == len(names) or time.sleep(1)

    extender.until(has_all, "every node's report", TIMEOUT)


def offer(names: list[str], cpus: int) -> dict:
    """What the scheduler sends about a pinned pod."""
    manifest = pod("probe", {"cpu": cpus, "memory": "1Gi"})
    resources = manifest["spec"]["containers"][0]["resources"]
    resources["requests"] = resources["limits"]
    return {"Pod": manifest, "NodeNames": names}


def create(api: Api, manifests: Sequence[dict], threads: int = 4) -> None:
    path = PODS.path(namespace="default")
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda each: api.request("POST", path, body=json.dumps(each).encode()), manifests))


def add_daemons(lab: Cluster, api: Api) -> None:
    """A pod on each node in the place of the agent's. scheduler-plugins never resyncs an empty node."""
    spec = {"tolerations": TOLERATIONS, "priorityClassName": "system-node-critical"}
    names = [each["metadata"]["name"] for each in lab.get("/api/v1/nodes")["items"]]
    create(api, [pod(f"agent-{name}", {}, nodeName=name, **spec) for name in names])

"""Questions to an aggregator that has listed some objects. Its pods pin nothing, so no agent is needed."""

import json

from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from tests.cluster import objects as cluster
from tests.model.placement import objects
from tests.model.placement.objects import HOST, ZONE


def node(name, zone=None, cpus=16, **more):
    labels = {HOST: name, **({ZONE: zone} if zone else {}), **more.pop("labels", {})}
    return cluster.node(name, labels=labels, allocatable={"cpu": str(cpus), **more.pop("allocatable", {})}, **more)


def pod(name, on="", cpus=1, *, app=None, namespace="default", owner=None, ports=(), **spec):
    """`owner` is a kind and a name, such as ReplicaSet/web-5d8f."""
    containers = [{"name": "app", "resources": {"requests": {"cpu": str(cpus)}}, "ports": list(ports)}]
    made = objects.manifest("v1", "Pod", name, namespace, {"app": app or name}, spec={"containers": containers, **spec})
    if owner:
        kind, _, owner_name = owner.partition("/")
        made["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner_name, "uid": owner, "controller": True}]
    if on:
        made["spec"]["nodeName"], made["status"] = (
            on,
            {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        )
    return made


def workload(name, replicas, cpus=1, *, kind="Deployment", claims=(), **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, "", cpus, **spec)["spec"]}
    templates = {"volumeClaimTemplates": list(claims)} if claims else {}
    return objects.manifest("apps/v1", kind, name, spec={"replicas": replicas, "template": template, **templates})


class Asking:
    def __init__(self, *manifests):
        self.api = cluster.Objects(*manifests)

    def fit(self, *manifests, **query):
        return self._routes().post("/api/v1/fit", json.dumps(manifests).encode(), query)

    def reasons(self, *manifests):
        """By node: the reason, or else True for a yes and None for unknown."""
        return {item.name: item.reason or item.fits for item in self.fit(*manifests).items}

    def together(self, *manifests):
        return self.fit(*manifests, together="true").together

    def room(self, manifest):
        return self._routes().post("/api/v1/plan/room", json.dumps(manifest).encode())

    def room_for_pod(self, name):
        return self._routes().post("/api/v1/plan/room", b"", {"pod": name})

    def nodes(self, like, *manifests):
        return self._routes().post("/api/v1/plan/nodes", json.dumps(manifests).encode(), {"like": like})

    def drain(self, *nodes):
        return self._routes().get("/api/v1/plan/drain", {"nodes": ",".join(nodes)})

    def _routes(self):
        return list_once(self.api, AggregatorSettings())

"""A DRA driver with no hardware, and DRA's objects.

driver = add_driver(node, [device("g0", {STANDARD_ZONE: 1})])  # with its slice, and the class "gpu"
lab.add(claim("c", request(1)))
lab.add(pod_with_claims("p", {"cpu": 2, "memory": "1Gi"}, "c"))  # for lab.start_scheduler() to place
"""

from tests.lab import wire
from tests.lab.node import Node
from tests.lab.pods import pod
from tests.lab.waiting import until

API = "/apis/resource.k8s.io/v1"
DRIVER = "gpu.example.com"
STANDARD_ZONE = "resource.kubernetes.io/numaNode"

_TYPES = {bool: "bool", int: "int", str: "string", list: "ints"}
_pb = wire._compile("dra.proto")


class Driver:
    """Prepares whatever the scheduler has allocated."""

    def __init__(self, node: Node, name: str) -> None:
        self.node, self.name, self.server = node, name, None
        self.socket = node.state / f"plugins_registry/{len(node.plugins)}.sock"
        self._registered = False

    def register(self) -> None:
        """The kubelet finds the socket by itself, also after a restart."""
        if self.server:
            return
        info = _pb.PluginInfo(type="DRAPlugin", name=self.name, supported_versions=["v1.DRAPlugin"])
        services = {
            "pluginregistration.Registration": {
                "GetInfo": wire.unary(lambda _: info, _pb.Empty),
                "NotifyRegistrationStatus": wire.unary(self._notified, _pb.Empty),
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
                "NodePrepareResources": wire.unary(self._prepare, _pb.Claims),
                "NodeUnprepareResources": wire.unary(self._unprepare, _pb.Claims),
            },
        }
        self.server = wire.serve(self.socket, services)
        until(lambda: self._registered, f"the kubelet to find {self.name}")

    def _notified(self, _) -> None:
        self._registered = True

    def _prepare(self, asked):
        prepared = _pb.Prepared()
        for each in asked.claims:
            stored = self.node.cluster.get(f"{API}/namespaces/{each.namespace}/resourceclaims/{each.name}")
            for result in stored["status"]["allocation"]["devices"]["results"]:
                if result["driver"] == self.name:
                    prepared.claims[each.uid].devices.add(
                        request_names=[result["request"]],
                        pool_name=result["pool"],
                        device_name=result["device"],
                        cdi_device_ids=[f"{self.name}/hollow={result['device']}"],
                    )
        return prepared

    def _unprepare(self, asked):
        return _pb.Unprepared(claims={each.uid: _pb.Empty() for each in asked.claims})


def add_driver(node: Node, devices: list[dict], name: str = DRIVER, kind: str = "gpu") -> Driver:
    """The slice comes after the driver, as a kubelet deletes the slices of drivers that it does not know."""
    driver = Driver(node, name)
    driver.register()
    node.plugins.append(driver)
    node.cluster.add(resource_slice(devices, name, node.name))
    if not node.cluster.find(f"{API}/deviceclasses/{kind}"):
        node.cluster.add(device_class(kind, name))
    return driver


def device(name: str, attributes=(), **more: object) -> dict:
    """An attribute's type is that of its value, unless the value is a dict, which is taken as it is."""
    typed = {
        key: {_TYPES[type(each)]: each} if type(each) in _TYPES else each for key, each in dict(attributes).items()
    }
    return {"name": name, "attributes": typed, **more}


def resource_slice(devices: list[dict], driver=DRIVER, node="n", generation=1, count=1, name="", counters=()) -> dict:
    """The pool has the node's name. Without a node, every node reaches the devices."""
    pool = {"name": node or "fabric", "generation": generation, "resourceSliceCount": count}
    where = {"nodeName": node} if node else {"allNodes": True}
    spec = {
        "driver": driver,
        "pool": pool,
        "devices": devices,
        **where,
        **({"sharedCounters": counters} if counters else {}),
    }
    return _object("ResourceSlice", name or f"{pool['name']}-{driver}-{generation}", spec)


def device_class(name: str = "gpu", driver: str = DRIVER) -> dict:
    return _object("DeviceClass", name, {"selectors": [{"cel": {"expression": f'device.driver == "{driver}"'}}]})


def request(count: int | str = 1, *expressions: str, name: str = "r", kind: str = "gpu", **more: object) -> dict:
    """`count` may be "All"."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    selectors = [{"cel": {"expression": each}} for each in expressions]
    return {"name": name, "exactly": {"deviceClassName": kind, "selectors": selectors, **amount, **more}}


def claim(name: str, *requests: dict, **more: object) -> dict:
    return _object("ResourceClaim", name, {"devices": {"requests": list(requests), **more}})


def template(name: str, *requests: dict, **more: object) -> dict:
    return _object("ResourceClaimTemplate", name, {"spec": claim(name, *requests, **more)["spec"]})


def allocated(cluster, namespace: str = "default") -> dict[str, list[str]]:
    """By claim, the names of its devices."""
    claims = cluster.get(f"{API}/namespaces/{namespace}/resourceclaims")["items"]
    allocations = {each["metadata"]["name"]: each["status"].get("allocation") for each in claims}
    return {name: [each["device"] for each in one["devices"]["results"]] for name, one in allocations.items() if one}


def pod_with_claims(name: str, limits: dict, *claims: str, **spec: object) -> dict:
    manifest = pod(name, limits, resourceClaims=[{"name": each, "resourceClaimName": each} for each in claims], **spec)
    manifest["spec"]["containers"][0]["resources"]["claims"] = [{"name": each} for each in claims]
    return manifest


def _object(kind: str, name: str, spec: dict) -> dict:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}

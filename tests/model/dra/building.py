"""DRA's objects as the API server sends them, written in a line."""

import msgspec

from nodetopo.model.dra import claims, slices
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.dra.node_devices import node_devices
from nodetopo.model.objects.nodes import Node

DRIVER = "gpu.example.com"
NODE = Node("u", "n", {}, {}, labels={"rack": "a"}, kubelet_version=(1, 34))
_TYPES = {bool: "bool", int: "int", str: "string", list: "ints"}


def device(name, attributes=(), **more):
    """An attribute's type is that of its value, unless the value is a dict, which is taken as it is."""
    typed = {
        key: {_TYPES[type(each)]: each} if type(each) in _TYPES else each for key, each in dict(attributes).items()
    }
    return {"name": name, "attributes": typed, **more}


def gpus(*zones, **attributes):
    return [device(f"g{n}", {slices.STANDARD_ZONE: zone, "index": n, **attributes}) for n, zone in enumerate(zones)]


def slice_json(devices, driver=DRIVER, node="n", generation=1, count=1, name="s"):
    pool = {"name": node or "fabric", "generation": generation, "resourceSliceCount": count}
    where = {"nodeName": node} if node else {"allNodes": True}
    return {"metadata": {"name": name}, "spec": {"driver": driver, "pool": pool, "devices": devices, **where}}


def resource_slice(devices, **more):
    return slices.to_slice(msgspec.convert(slice_json(devices, **more), slices.SliceJson))


def request(count=1, *expressions, name="r", kind="gpu", **more):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    selectors = [{"cel": {"expression": each}} for each in expressions]
    return {"name": name, "exactly": {"deviceClassName": kind, "selectors": selectors, **amount, **more}}


def claim(name, *requests, holds=None, node="n", admin=False, pods=(), **more):
    wire = {"metadata": {"namespace": "ns", "name": name}, "spec": {"devices": {"requests": requests, **more}}}
    if holds is not None:
        results = [{"driver": DRIVER, "pool": node, "device": each, "adminAccess": admin} for each in holds]
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
        wire["status"] = {
            "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": terms}},
            "reservedFor": [{"resource": "pods", "name": each} for each in pods],
        }
    return claims.to_claim(msgspec.convert(wire, claims.ClaimJson))


def catalog(*known, extended="", **more):
    """Each claim serves as a template of the same name too."""
    return claims.Catalog(
        {"gpu": claims.DeviceClass("gpu", (f'device.driver == "{DRIVER}"',), extended)},
        {("ns", each.name): each for each in known},
        {("ns", each.name): claims.ClaimTemplate("ns", each.name, each.spec) for each in known},
        **more,
    )


def asks_for(*requests, **more):
    """A pod with a claim of its own for these requests."""
    known = catalog(claim("t", *requests, **more))
    return ClaimAsks("ns", [{"name": "gpu", "resourceClaimTemplateName": "t"}], {}, known)


def devices_of(devices, held=()):
    return node_devices([resource_slice(devices)], [claim("holder", holds=held)])

"""DRA's objects as the API server sends them, written in a line."""

import msgspec

from nodetopo.model.dra import claims, slices
from nodetopo.model.dra.judging import ClaimAsks
from nodetopo.model.dra.node_devices import node_devices
from nodetopo.model.objects.nodes import Node
from tests.lab.dra import DRIVER, device, request
from tests.lab.dra import resource_slice as slice_json

__all__ = ["DRIVER", "device", "request", "slice_json"]

NODE = Node("u", "n", {}, {}, labels={"rack": "a"}, kubelet_version=(1, 34))


def gpus(*zones, **attributes):
    return [device(f"g{n}", {slices.STANDARD_ZONE: zone, "index": n, **attributes}) for n, zone in enumerate(zones)]


def resource_slice(devices, **more):
    return slices.to_slice(msgspec.convert(slice_json(devices, **more), slices.SliceJson))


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
    return claims.DraCatalog(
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

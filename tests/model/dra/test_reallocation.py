"""Which devices bind gives a claim in place of the scheduler's."""

import pytest
from msgspec.structs import replace

from nodetopo.model.dra.alignment import Landing
from nodetopo.model.dra.claims import Result
from nodetopo.model.dra.device_requests import AllocatedClaim
from nodetopo.model.dra.reallocation import reallocate
from nodetopo.model.dra.slices import STANDARD_ZONE
from tests.model.admission.building import container, pod
from tests.model.dra.building import catalog, claim, devices_of, gpus, request

IN_ZONE_1 = Landing(pod(container("app", 2)).demand, {"app": [1]}, {0: 8, 1: 8})


def picked(count, held=(), **more):
    """On a node with three GPUs in each zone, of which the scheduler has picked the first."""
    given = claim("c", request(count), holds=[f"g{n}" for n in range(count)], **more)
    results = tuple(Result(given.spec.requests[0][0].name, each.device, None) for each in given.allocation.results)
    given = replace(given, allocation=replace(given.allocation, results=results))
    devices = devices_of(gpus(0, 0, 0, 1, 1, 1), held)
    found = reallocate([AllocatedClaim(given, frozenset({"gpu"}))], devices, catalog(), IN_ZONE_1)
    return sorted(each.device.rpartition("/")[2] for each in found.results["c"]), found.far


@pytest.mark.parametrize(
    ("count", "held", "devices", "far"),
    [
        (2, [], ["g3", "g4"], 0),
        (2, ["g3", "g4"], ["g0", "g5"], 1),
        (2, ["g3", "g4", "g5"], ["g0", "g1"], 2),
        (4, [], ["g0", "g3", "g4", "g5"], 1),
    ],
)
def test_as_many_devices_as_possible_come_from_the_zone_of_the_cpus(count, held, devices, far):
    assert picked(count, held) == (devices, far)


def test_a_constraint_outweighs_nearness():
    assert picked(2, ["g3", "g4"], constraints=[{"matchAttribute": STANDARD_ZONE}]) == (["g0", "g1"], 2)

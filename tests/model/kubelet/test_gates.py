"""AllAlpha and AllBeta mean different gates in different releases."""

import pytest

from nodetopo.model.kubelet.checkpoints import Checkpoints
from nodetopo.model.kubelet.reconcile import PodResources, Readings, reconcile
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.policies import Policies

GATE = "PodLevelResourceManagers"


@pytest.mark.parametrize(
    ("gates", "version", "on"),
    [
        ({"AllAlpha": True}, (1, 36), True),
        ({"AllBeta": True}, (1, 36), False),
        ({"AllAlpha": True}, (1, 37), False),
        ({"AllBeta": True}, (1, 37), True),
        ({"AllBeta": True, GATE: False}, (1, 37), False),
        ({"AllBeta": True}, (), True),
        ({}, (1, 37), None),
    ],
)
def test_pod_level_managers_follow_the_kubelets_version(gates, version, on):
    readings = Readings((), Hardware((), ()), Policies(feature_gates=gates), PodResources(), Checkpoints(), version)
    assert reconcile(readings).inventory.policies.feature_gates.get(GATE) is on

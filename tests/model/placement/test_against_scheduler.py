"""`fit` beside the real API server and scheduler. `benchmarks.placement` compares many more pods."""

from tests.model.placement.against_scheduler import compare_pods

REASONS = (
    *("ExceededQuota", "LimitRanger", "RuntimeClass", "Priority", "NodeAffinity", "TaintToleration", "NodePorts"),
    *("VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits", "PodTopologySpread", "InterPodAffinity"),
    "OutOfcpu",
)


def test_no_verdict_differs_and_none_is_unknown(fresh_lab):
    counts = compare_pods(fresh_lab, seed=1, pods=150)
    assert [reason for reason in REASONS if not counts[reason]] == []
    assert counts["yes"] > 100
    assert counts["replicas"] > 2

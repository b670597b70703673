"""Real kubelets bear plans out. `python -m benchmarks.plans --seeds N` tries more clusters."""

from tests.model.planning.on_kubelets import carry_out


def test_moves_are_admitted_a_drains_pods_run_and_a_restart_rejects_the_pods_named(lab):
    counts = carry_out(lab, seed=1)
    assert all(counts[each] for each in ("moves", "evictions", "rejected", "readmitted")), counts

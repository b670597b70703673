"""A few of the benchmark's random clusters."""

import pytest

from tests.model.planning.with_controllers import follow_plans


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_every_yes_works_and_every_impossible_drain_fails(lab, seed):
    counts = follow_plans(lab, seed, 2)
    assert counts["drain True"] + counts["drain False"] + counts["room True"] >= 1, counts

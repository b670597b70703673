"""Waiting for the kubelet and the API server to agree, on a clock that the test sets."""

from nodetopo.model.kubelet.holdings import Holders
from nodetopo.model.kubelet.reconcile import Reconciled
from nodetopo.model.kubelet.settling import Settling
from nodetopo.model.topology.hardware import Hardware
from nodetopo.model.topology.inventory import Inventory
from nodetopo.model.topology.policies import Policies


def found(*, half_written=False, unwatched=(), vanished=()):
    holders = Holders((), frozenset(vanished), frozenset(unwatched), frozenset(vanished), frozenset())
    return Reconciled(Inventory(Hardware((), ()), Policies()), holders, half_written, ())


def follow(state):
    """The moment and the judgement of each look, if no event ever comes."""
    patience, now = Settling(), 0.0
    while True:
        judgement = patience.judge((), state, now)
        yield now, judgement
        if judgement.look_again is None:
            return
        now += judgement.look_again + 1e-6


def test_a_half_written_checkpoint_is_not_published_until_it_has_lasted():
    looks = list(follow(found(half_written=True)))
    assert [judgement.publishable for _, judgement in looks] == [False] * (len(looks) - 1) + [True]
    assert 1 <= looks[-1][0] < 2


def test_steady_churn_does_not_freeze_the_object():
    patience = Settling()
    verdicts = [patience.judge((), found(vanished=[f"p{tenth}"]), tenth / 10).publishable for tenth in range(12)]
    assert verdicts == [False] * 10 + [True] * 2


def test_a_static_pod_without_a_mirror_leaves_the_fingerprint_and_is_then_left_alone():
    looks = list(follow(found(unwatched=[("ns", "static")])))
    assert all(bool(judgement.unsettled.unwatched) == (now < 3) for now, judgement in looks)
    assert [round(now) for now, judgement in looks if judgement.watch_lags] == [2, 4, 8, 16, 32]
    assert looks[-1][1].publishable


def test_a_settled_node_needs_no_further_look():
    assert [now for now, _ in follow(found())] == [0]

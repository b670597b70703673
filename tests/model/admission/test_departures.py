"""A yes that is said to outlast departures holds for every set of pods that may leave."""

from collections import Counter
from itertools import combinations

from nodetopo.model.admission import Asks, Possibilities, release
from tests.model.admission.building import container, holding, node, pod
from tests.model.admission.test_properties import histories


def test_freed_room_can_draw_an_init_container_away_from_the_gpus():
    def outlasts(inventory, *containers, init=()):
        possible, asks = Possibilities.of(inventory), Asks(pod(*containers, init=init).demand)
        assert possible.judge(asks).admitted
        return possible.still_admits(asks)

    busy, app = holding(node(gpus=[[1]]), container("job", 7)), container("app", 2, gpus=1)
    assert not outlasts(busy, app, init=[container("init", 2)])
    assert outlasts(busy, app, init=[container("init", 2, gpus=1)])
    assert outlasts(busy, app)
    assert outlasts(busy, container("app", 2), container("helper", 2))


def test_on_random_nodes():
    counts = Counter()
    for _, inventory, asked in histories("departures", 300, (2, 2, 3, 4)):
        possible, asks = Possibilities.of(inventory), Asks(asked.demand)
        uids = sorted({each.uid for each in inventory.holdings})
        if 0 < len(uids) < 6 and possible.judge(asks).admitted:
            subsets = (each for size in range(len(uids)) for each in combinations(uids, size + 1))
            verdicts = {Possibilities.of(release(inventory, *each)).judge(asks).admitted for each in subsets}
            said = possible.still_admits(asks)
            assert not (said and False in verdicts), (inventory, asked.demand)
            counts[said, False not in verdicts, len(asks.containers) > 1] += 1
    assert counts[True, True, True] > 100
    assert counts[False, False, True] > 3

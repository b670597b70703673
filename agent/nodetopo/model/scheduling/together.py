"""Placing all replicas of several workloads at once.

A yes is a placement that holds in whatever order the pods reach each kubelet. The search is greedy, and starts again
with the workload that was left short. Where that fails for a few replicas, it backtracks.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from nodetopo.model.base.units import counted
from nodetopo.model.objects.pods import PENDING, Pod
from nodetopo.model.scheduling.fit import Judge
from nodetopo.model.scheduling.fit_answer import PlacedWorkload, Together, WorkloadFit
from nodetopo.model.scheduling.node_state import NodeState
from nodetopo.model.scheduling.pinning import can_be_pinned
from nodetopo.model.scheduling.together_backtracking import Load, Placement, backtrack
from nodetopo.model.scheduling.together_rules import Separation

_MOST_ATTEMPTS = 6
_MOST_TRIALS = 15_000  # admissions in all, when orders of arrival are compared


def place_together(
    judges: Sequence[Judge], alone: Sequence[WorkloadFit], states: Sequence[NodeState], check_time: Callable[[], None]
) -> Together:
    """`alone` has each judge's answer on `states`. `check_time` raises to give up."""
    return _Search(judges, alone, states, check_time).answer()


class _Search:
    def __init__(
        self,
        judges: Sequence[Judge],
        alone: Sequence[WorkloadFit],
        states: Sequence[NodeState],
        check_time: Callable[[], None],
    ) -> None:
        self._judges, self._alone, self._states, self._check_time = judges, alone, states, check_time
        self._wanted = [each.replicas.wanted for each in alone]
        self._hopeless = any(each.replicas.fit < each.replicas.wanted for each in alone)
        self._rules = [Separation(judge.workload) for judge in judges]
        self._pinned = [can_be_pinned(judge.workload.demand) or bool(judge.claims) for judge in judges]
        asks = [(judge.workload.demand, judge.claims or None) for judge in judges]
        self._alike = list(map(asks.index, asks))  # the first workload that is the same to a node
        self._proven: dict[tuple[int, frozenset[tuple[int, int]]], bool] = {}
        self._trials_left = _MOST_TRIALS

    def answer(self) -> Together:
        order, placement = self._best_attempt()
        if self._short(placement) and not self._hopeless:
            placement = self._backtracked(order, careful=False) or placement
        if short := self._short(placement):
            return self._failed(placement, short)
        if fragile := [node for node, load in enumerate(placement) if not self._in_any_order(node, load)]:
            greedy = self._attempt(order, careful=True)
            careful = self._backtracked(order, careful=True) if self._short(greedy) else greedy
            if not careful:
                name = self._states[fragile[0]].node.name
                cause = f"whether {name} admits its share may depend on the order in which the pods arrive"
                return self._told(None, f"There is room for all replicas, but {cause}.", placement)
            placement = careful
        for judge, rule, wanted in zip(self._judges, self._rules, self._wanted, strict=True):
            if wanted and (doubt := "failing device selector" if judge.claims.failure else rule.unmodelled):
                cause = f"the {doubt} of {judge.workload.title} may forbid it"
                return self._told(None, f"There is room for all replicas, but {cause}.", placement)
        replicas, nodes = counted(sum(self._wanted), "replica"), counted(sum(map(bool, placement)), "node")
        return self._told(True, f"All fit at once: {replicas} on {nodes}.", placement)

    def _best_attempt(self) -> tuple[list[int], Placement]:
        """DaemonSets go first, as they have no choice, and then the workloads with the least room to spare."""

        def ease(index: int) -> tuple[bool, float]:
            return not self._judges[index].is_daemon, self._alone[index].replicas.fit / max(self._wanted[index], 1)

        order = sorted(range(len(self._judges)), key=ease)
        attempts: list[tuple[list[int], Placement]] = []
        while len(attempts) < (1 if self._hopeless else _MOST_ATTEMPTS) and all(
            order != tried for tried, _ in attempts
        ):
            attempts.append((order, self._attempt(order, careful=False)))
            short = self._short(attempts[-1][1])
            order = [*short, *(index for index in order if index not in short)]
        return min(attempts, key=lambda attempt: sum(self._short(attempt[1]).values()))

    def _attempt(self, order: list[int], *, careful: bool) -> Placement:
        """A `careful` one gives a node only what it admits in any order."""
        placement = [Load() for _ in self._states]
        for turn, index in enumerate(order):
            left = self._wanted[index]
            for node in self._nodes_for(index, order[turn + 1 :], placement):
                if not left:
                    break
                self._check_time()
                count = min(left, self._room(index, node, placement[node]))
                while careful and count and not self._in_any_order(node, placement[node] + Load({index: count})):
                    count -= 1
                placement[node] += Load({index: count})
                left -= count
        return placement

    def _backtracked(self, order: list[int], *, careful: bool) -> Placement | None:
        """None where there is no placement, or too many to try."""
        usable = [[node for node, item in enumerate(each.items) if item.replicas] for each in self._alone]
        known: dict[tuple[int, int, tuple[int, ...]], bool] = {}

        def nodes_for(index: int, placement: Placement) -> list[int]:
            return self._home_of_claims(index, placement) if self._judges[index].claims.shared else usable[index]

        def takes(index: int, node: int, load: Load) -> bool:
            if (key := (index, node, tuple(load.elements()))) not in known:
                self._check_time()
                has_room = load[index] < (self._alone[index].items[node].replicas or 0) and self._room(
                    index, node, load
                )
                known[key] = bool(has_room) and (not careful or self._in_any_order(node, load + Load([index])))
            return known[key]

        return backtrack([(index, self._wanted[index]) for index in order], len(self._states), nodes_for, takes)

    def _nodes_for(self, index: int, later: list[int], placement: Placement) -> list[int]:
        """First the nodes that the later workloads need least, and among those the ones not yet shared."""
        if self._judges[index].claims.shared:
            return self._home_of_claims(index, placement)
        own = self._alone[index].items
        needs = [
            (self._alone[other].items, self._wanted[other] / max(self._alone[other].replicas.fit, 1)) for other in later
        ]

        def cost(node: int) -> tuple[float, int]:
            lost = sum((items[node].replicas or 0) * need for items, need in needs)
            return lost / (own[node].replicas or 1), sum(self._pinned[other] for other in placement[node])

        return sorted((node for node, item in enumerate(own) if item.replicas), key=cost)

    def _home_of_claims(self, index: int, placement: Placement) -> list[int]:
        """All pods that share a claim go to one node: the one that has it already, or else the best for them all."""
        claims = self._judges[index].claims.shared
        sharers = [other for other, judge in enumerate(self._judges) if judge.claims.shared & claims]
        if homes := [node for node, load in enumerate(placement) if load.keys() & sharers]:
            return homes if len(homes) == 1 else []

        def served(node: int) -> float:
            return min(self._room(other, node, placement[node]) / max(self._wanted[other], 1) for other in sharers)

        return [max(range(len(placement)), key=served)] if placement else []

    def _room(self, index: int, node: int, load: Load) -> int:
        rule, state = self._rules[index], self._states[node]
        if any(rule.clashes_with(self._rules[other]) for other in load):
            return 0
        if any(rule.avoids(pod.namespace, pod.labels) for pod in state.pods):
            return 0
        for other in load.elements():
            state = self._with_one(state, other)
        room = (self._judges[index].on(state) if load else self._alone[index].items[node]).replicas or 0
        return min(room, 1) if rule.clashes_with(rule) else room

    def _in_any_order(self, node: int, load: Load) -> bool:
        """Each pod gets the first zone or device that serves, so a small pod may take what a large one needs."""
        pinned = Load(self._alike[index] for index in load.elements() if self._pinned[index])
        if len(pinned) < 2:
            return True
        key = node, frozenset(pinned.items())
        if key not in self._proven:
            self._proven[key] = self._tried_in_every_order(self._states[node], pinned)
        return self._proven[key]

    def _tried_in_every_order(self, start: NodeState, load: Load) -> bool:
        """Orders merge once they leave the same pods waiting, the same amounts free and the same zones joined."""
        reached: Iterable[tuple[NodeState, Load, frozenset[tuple[int, ...]]]] = [(start, load, frozenset())]
        for _ in range(load.total()):
            merged = {}
            for state, waiting, joined in reached:
                self._check_time()
                for index in waiting:
                    self._trials_left -= 1
                    verdict = self._judges[index].room_on(state)
                    if not verdict.admitted or self._trials_left < 0:
                        return False
                    after, rest = self._with_one(state, index), waiting - Load([index])
                    spans = joined.union(verdict.zones.values())
                    merged[frozenset(rest.items()), repr(after.possibilities.free()), spans] = after, rest, spans
            reached = merged.values()
        return True

    def _with_one(self, state: NodeState, index: int) -> NodeState:
        judge, uid = self._judges[index], f"together-{len(state.pods)}"
        pod = Pod(uid, judge.workload.namespace, uid, state.node.name, PENDING, judge.workload.demand, uid)
        return state.with_pod(pod, claims=judge.claims)

    def _short(self, placement: Placement) -> Counter[int]:
        """How many replicas of each workload have no place."""
        short = Counter(dict(enumerate(self._wanted)))
        for load in filter(None, placement):
            short.subtract(load)
        return +short

    def _failed(self, placement: Placement, short: Counter[int]) -> Together:
        index = next(iter(short))
        lacking = f"{short[index]:,} of {counted(self._wanted[index], 'replica')}"
        others = f", nor for all of {counted(len(short) - 1, 'other workload')}" * (len(short) > 1)
        cause = f"no place was found for {lacking} of {self._judges[index].workload.title}{others}"
        unsure = [any(item.fits is None for item in each.items) for each in self._alone]
        ruled_out = any(not unsure[each] and self._alone[each].replicas.fit < self._wanted[each] for each in short)
        if any(unsure) and not ruled_out:
            return self._told(
                None, f"Not known to fit at once: on the nodes whose answer is known, {cause}.", placement
            )
        return self._told(False, f"They do not all fit at once: {cause}.", placement)

    def _told(self, fits: bool | None, message: str, placement: Placement) -> Together:
        nodes: list[dict[str, int]] = [{} for _ in self._alone]
        for state, load in zip(self._states, placement, strict=True):
            for index, count in load.items():
                nodes[index][state.node.name] = count
        items = [
            PlacedWorkload(each.kind, each.namespace, each.name, each.role, each.replicas.wanted, sum(on.values()), on)
            for each, on in zip(self._alone, nodes, strict=True)
        ]
        return Together(fits, message, items)

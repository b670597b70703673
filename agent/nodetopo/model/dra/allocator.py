"""The search for devices that satisfy a pod's claims, as the scheduler makes it.

It knows only numbers. What is free is a vector, which has the count of each kind of interchangeable devices, what is
left of each shared device's capacities, and what is left of each counter that partitions share. To pick a device costs
some of those. Thousands of nodes come to a few such problems, so the answers are cached.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

MOST_DEVICES = 32  # of one claim

_MOST_STEPS = 20_000
_MOST_OUTCOMES = 128

Free = tuple[int, ...]
Cost = tuple[tuple[int, int], ...]  # places in the vector, with amounts


class Candidate(NamedTuple):
    """A kind of device that suits a request."""

    kind: int
    cost: Cost
    values: tuple[Hashable, ...]  # its attribute for each of the claim's constraints; None where that does not apply
    repeats: bool = True  # one request may pick it again
    needs: tuple[Cost, ...] = ()  # what must be free, but is not taken, if it is the request's first pick, second, ...
    leaks: Cost = ()  # stays taken for the rest of the search, each time that it is tried and breaks a constraint
    is_refused: bool = False  # it is tried, and may leak, but is never picked
    is_shared: bool = False


class Option(NamedTuple):
    wanted: int
    candidates: tuple[Candidate, ...]
    takes_all: bool = False  # it takes each candidate once


class Claim(NamedTuple):
    requests: tuple[tuple[Option, ...], ...]  # each with its alternatives
    distinct: tuple[bool, ...]  # for each constraint, whether its values must differ, and not match


class Choice(NamedTuple):
    """What one request gets."""

    option: int
    kinds: tuple[int, ...]


class Solution(NamedTuple):
    free: Free  # afterwards
    choices: tuple[Choice, ...]  # for the requests of all claims, in order


class Outcomes(NamedTuple):
    """What may be free, where it is not known which devices earlier pods get."""

    states: tuple[Free, ...]  # the first is that of the scheduler's own order
    is_cut: bool = False  # there were too many ways, so only that order is followed


class TooComplexError(Exception):
    pass


Problem = tuple[Claim, ...]
_Seen = tuple[frozenset[Hashable], ...]  # for each constraint, the values of the devices picked so far


@lru_cache(maxsize=4096)
def solve(problem: Problem, free: Free) -> Solution | None:
    """The first solution, which has the most preferred alternatives. Raises TooComplexError."""
    is_leaky = _is_leaky(problem) or _may_lack_needs(problem, free)
    return next(_Search(problem, is_leaky=is_leaky).solutions(free), None)


@lru_cache(maxsize=4096)
def after(problem: Problem, before: Outcomes) -> Outcomes:
    """Once the claims are allocated. A state in which they cannot be stays as it is. Raises TooComplexError."""
    firsts = [(solve(problem, free), free) for free in before.states]
    own_order = firsts[0][0].free if firsts[0][0] else firsts[0][1]
    if before.is_cut or _is_leaky(problem):
        return Outcomes((own_order,), is_cut=True)
    states: dict[Free, None] = {}
    try:
        for first, free in firsts:
            others = _Search(_narrowed(problem, first.choices)).solutions(free) if first else ()
            states |= dict.fromkeys(each.free for each in islice(others, _MOST_OUTCOMES + 1)) or {free: None}
            if len(states) > _MOST_OUTCOMES:
                break
    except TooComplexError:
        return Outcomes((own_order,), is_cut=True)
    return Outcomes(tuple(states)) if len(states) <= _MOST_OUTCOMES else Outcomes((own_order,), is_cut=True)


def rounds(problems: Sequence[Problem], before: Outcomes) -> int:
    """How many of the problems are certain to be solved, one after another."""
    for done, problem in enumerate(problems):
        try:
            before = after(problems[done - 1], before) if done else before
            if not all(solve(problem, free) for free in before.states):
                return done
        except TooComplexError:
            return done
    return len(problems)


def _narrowed(problem: Problem, choices: Sequence[Choice]) -> Problem:
    chosen = iter(choices)
    return tuple(
        claim._replace(requests=tuple((options[next(chosen).option],) for options in claim.requests))
        for claim in problem
    )


def _candidates(problem: Problem) -> list[Candidate]:
    options = (option for claim in problem for request in claim.requests for option in request)
    return [candidate for option in options for candidate in option.candidates]


def _is_leaky(problem: Problem) -> bool:
    return any(candidate.leaks for candidate in _candidates(problem))


def _may_lack_needs(problem: Problem, free: Free) -> bool:
    candidates = _candidates(problem)
    spent = {place for candidate in candidates for place, _ in candidate.cost}
    needs = (each for candidate in candidates for need in candidate.needs for each in need)
    return any(place in spent or free[place] < amount for place, amount in needs)


def _less(free: Free, cost: Cost) -> Free | None:
    left = list(free)
    for place, amount in cost:
        left[place] -= amount
        if left[place] < 0:
            return None
    return tuple(left)


class _Search:
    """Depth first. It never goes on twice from one state, unless each attempt counts because it may leak."""

    def __init__(self, problem: Problem, *, is_leaky: bool = False) -> None:
        self._requests = [
            (claim, options, not index) for claim in problem for index, options in enumerate(claim.requests)
        ]
        self._visited: set[Hashable] = set()
        self._steps = count()
        self._is_leaky = is_leaky
        self._leaked = Counter[int]()  # by place in the vector
        self._leaked_values: dict[int, _Seen] = {}  # by the claim's id

    def solutions(
        self, free: Free, choices: tuple[Choice, ...] = (), seen: _Seen = (), size: int = 0
    ) -> Iterator[Solution]:
        """`size` is the number of devices that the current claim has."""
        turn = len(choices)
        if turn == len(self._requests) or self._requests[turn][2]:
            seen, size = (), 0
        if (turn, free, seen, size) in self._visited and not self._is_leaky:
            return
        self._visited.add((turn, free, seen, size))
        if turn == len(self._requests):
            yield Solution(free, choices)
            return
        claim, options, _ = self._requests[turn]
        seen = seen or _unseen(claim)
        for number, option in enumerate(options):
            if option.wanted and size + option.wanted <= MOST_DEVICES:
                for left, now_seen, kinds in self._picks(claim, option, free, seen, 0, ()):
                    yield from self.solutions(left, (*choices, Choice(number, kinds)), now_seen, size + option.wanted)

    def _picks(
        self, claim: Claim, option: Option, free: Free, seen: _Seen, start: int, kinds: tuple[int, ...]
    ) -> Iterator[tuple[Free, _Seen, tuple[int, ...]]]:
        """Each way to complete the request with the candidates from `start` on."""
        if len(kinds) == option.wanted:
            yield free, seen, kinds
            return
        candidates = option.candidates[start : start + 1 if option.takes_all else None]
        if not (option.takes_all or self._is_leaky or _may_suffice(candidates, free, option.wanted - len(kinds))):
            return
        for place, candidate in enumerate(candidates, start):
            if next(self._steps) > _MOST_STEPS:
                raise TooComplexError
            left = _less(free, candidate.cost)
            if left is None or (self._leaked and any(left[at] < self._leaked[at] for at, _ in candidate.cost)):
                continue
            now_seen, needs = _with_values(claim, seen, candidate), candidate.needs[len(kinds) : len(kinds) + 1]
            leaked_values = _with_values(claim, self._leaked_values.get(id(claim), _unseen(claim)), candidate)
            if now_seen is None or leaked_values is None or candidate.is_refused:
                self._leaked.update(dict(candidate.leaks))
            elif needs and _less(free, needs[0]) is None:
                if self._is_leaky:
                    self._leaked_values[id(claim)] = leaked_values
                    self._leak_devices(candidate, free)
            else:
                following = place + (option.takes_all or not candidate.repeats)
                following = 0 if self._is_leaky and not option.takes_all else following
                yield from self._picks(claim, option, left, now_seen, following, (*kinds, candidate.kind))

    def _leak_devices(self, candidate: Candidate, free: Free) -> None:
        """The scheduler undoes nothing after that check, so each free device of the kind stays taken."""
        if not candidate.is_shared:
            devices = min((free[at] - self._leaked[at]) // amount for at, amount in candidate.cost if amount)
            self._leaked.update({at: devices * amount for at, amount in candidate.cost})


def _may_suffice(candidates: Sequence[Candidate], free: Free, wanted: int) -> bool:
    """By what each candidate could give if it were alone."""
    for each in candidates:
        wanted -= min((free[place] // amount for place, amount in each.cost if amount), default=wanted)
        if wanted <= 0:
            return True
    return False


def _unseen(claim: Claim) -> _Seen:
    return (frozenset(),) * len(claim.distinct)


def _with_values(claim: Claim, seen: _Seen, candidate: Candidate) -> _Seen | None:
    """None if the candidate breaks a constraint."""
    if not seen:
        return seen
    for values, value, distinct in zip(seen, candidate.values, claim.distinct, strict=True):
        if value is not None and values and (value in values) == distinct:
            return None
    return tuple(
        values if value is None else values | {value} for values, value in zip(seen, candidate.values, strict=True)
    )

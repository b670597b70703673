"""The CEL selectors of device classes and requests."""

import re
from collections.abc import Collection, Hashable
from functools import cache, lru_cache
from typing import Any

import celpy
from celpy import celtypes
from celpy.evaluation import Activation, Evaluator, base_functions

from nodetopo.model.base.errors import printable
from nodetopo.model.dra.cel_values import EVERYTHING, FUNCTIONS, device_variable
from nodetopo.model.dra.slices import DraDevice

_LONGEST = 10 * 1024  # as the API server allows
_LONGEST_CACHED = 512
_MOST_RESULTS = 4096
_MOST_STEPS = 100_000  # for one question: a few seconds
_TOO_COSTLY = "its selectors take too long to evaluate"
_MACROS = ("has", "bind", "filter", "all", "exists", "exists_one")
_WRAPPERS = {"expr", "conditionalor", "conditionaland", "relation", "addition", "multiplication", "unary"}
# The library's parser lacks CEL's optional fields, of which `.?name.orValue(default)` is the usual form.
_STRING_OR_OPTIONAL = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\.\?(\w+)\s*\.orValue\(""")


class _Results:
    """An expression's result for each device that it has met, by the traits that it reads. Threads may share it."""

    def __init__(self) -> None:
        self.known: tuple[frozenset[str], dict[Hashable, bool | str]] = frozenset(), {}  # replaced as one


@lru_cache(maxsize=256)
def _results_of(_expression: str) -> _Results:
    return _Results()


class Selectors:
    """Evaluates selectors for one question: each once for all devices that agree in what it reads, as CEL is slow."""

    def __init__(self) -> None:
        self._results: dict[str, _Results] = {}
        self._trees: dict[str, Any] = {}
        self.steps_left = _MOST_STEPS

    def match(self, expressions: tuple[str, ...], device: DraDevice) -> bool | str:
        """Whether the device meets them all, or else why that cannot be told."""
        for expression in expressions:
            if (shared := self._results.get(expression)) is None:
                is_short = len(expression) <= _LONGEST_CACHED
                shared = self._results[expression] = _results_of(expression) if is_short else _Results()
            read, results = shared.known
            if (result := results.get(_seen(device, read))) is None:
                now_read = set(read)
                result = self._evaluate(expression, device, now_read)
                if len(now_read) > len(read) or len(results) >= _MOST_RESULTS:
                    shared.known = read, results = frozenset(now_read), {}
                if self.steps_left >= 0:
                    results[_seen(device, read)] = result
            if result is not True:
                return result
        return True

    def _evaluate(self, expression: str, device: DraDevice, read: set[str]) -> bool | str:
        if len(expression) > _LONGEST:
            return f"a selector is longer than the limit of {_LONGEST} characters"
        tree = self._trees.get(expression) or self._trees.setdefault(expression, _tree_of(expression))
        if isinstance(tree, str):
            return f"a selector {tree}"
        if self.steps_left < 0:
            return _TOO_COSTLY
        try:
            variable = device_variable(device, read)
        except ValueError as error:
            read.add(EVERYTHING)
            return printable(str(error))
        try:
            result = _Evaluator(tree, Activation(vars={"device": variable}, functions=FUNCTIONS), self).evaluate()
        except _TooCostlyError:
            return _TOO_COSTLY
        except Exception:  # the library passes on whatever its operands raise
            return "a selector fails on a device, which may lack an attribute, and the scheduler may stop at that"
        return bool(result) if isinstance(result, bool | celtypes.BoolType) else "a selector is not true or false"


def _seen(device: DraDevice, read: Collection[str]) -> Hashable:
    traits = [each for each in device.traits if each.name in read or EVERYTHING in read] if read else ()
    return device.driver, device.shared, *[(*each, each.value is True or each.value is False) for each in traits]


class _TooCostlyError(Exception):
    pass


class _Evaluator(Evaluator):
    def __init__(self, ast: Any, activation: Activation, budget: Selectors) -> None:
        super().__init__(ast, activation)
        self._budget = budget

    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _Evaluator(ast, self.activation, self._budget)

    def _visit_tree(self, tree: Any) -> Any:
        self._budget.steps_left -= 1
        if self._budget.steps_left < 0:
            raise _TooCostlyError
        return super()._visit_tree(tree)

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] != "bind":
            return super().member_dot_arg(tree)
        name, value, body = tree.children[2].children
        return self.sub_evaluator(body).evaluate({str(next(name.scan_values(bool))): self.visit(value)})


@cache
def _environment() -> celpy.Environment:
    return celpy.Environment()


def _tree_of(expression: str) -> Any:
    """A tree takes hundreds of times the memory of its text, so only those of short selectors outlast a question."""
    return _parsed(expression) if len(expression) <= _LONGEST_CACHED else _parsed.__wrapped__(expression)


@lru_cache(maxsize=64)
def _parsed(expression: str) -> Any:
    """The tree, or else what keeps it from being evaluated."""
    plain = _STRING_OR_OPTIONAL.sub(lambda found: found[1] or f'.fieldOr("{found[2]}", ', expression)
    try:
        tree = flattened(_environment().compile(plain))
    except (celpy.CELParseError, RecursionError):  # type: ignore[attr-defined]
        return "has syntax that is wrong or not modelled"
    for part in tree.iter_subtrees():
        if part.data in ("ident_arg", "member_dot_arg"):
            called = str(part.children[part.data == "member_dot_arg"])
            if called == "map" or not (called in FUNCTIONS or called in _MACROS or called in base_functions):
                return f"calls {printable(called)}, which is not modelled"
        if part.data in ("list_lit", "map_lit") and any(part.find_data("ident")):
            return "puts a variable in a list or map, which is not modelled"  # nested, they grow beyond any bound
    return tree


def flattened(tree: Any) -> Any:
    """The parser wraps each operand in a node for every level of precedence; walking those is most of the cost."""
    while tree.data in _WRAPPERS and len(tree.children) == 1:
        tree = tree.children[0]
    tree.children = [child if isinstance(child, str) else flattened(child) for child in tree.children]
    return tree

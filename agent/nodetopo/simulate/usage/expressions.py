"""CEL with KWOK's variables and functions."""

import random
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import celpy
from celpy import celtypes
from celpy.evaluation import Activation, Evaluator, base_functions

from nodetopo.model.base.errors import InputError
from nodetopo.model.dra.selectors import flattened
from nodetopo.simulate.usage.values import NANO, Quantity, Struct, is_omitted

Functions = Mapping[str, Callable[..., Any]]

_LONGEST = 10_000
_STATEFUL = ("Usage", "CumulativeUsage", "StartedContainersTotal", "startedContainersTotal")  # the caller's to supply
_VARYING = {"Now", "Rand", "SinceSecond", *_STATEFUL}
_MACROS = ("has", "dyn", "map", "filter", "all", "exists", "exists_one", "reduce", "min")
_FUNCTIONS: Functions = {
    "Now": lambda: celtypes.TimestampType(datetime.now(UTC)),
    "Rand": lambda: celtypes.DoubleType(random.random()),
    "SinceSecond": lambda owner: celtypes.DoubleType(time.time() - owner["metadata"]["creationTimestamp"].timestamp()),
    "UnixSecond": lambda moment: celtypes.DoubleType(moment.timestamp()),
    "Quantity": lambda text: Quantity.parse(str(text)),
}


class Scope:
    """What the expressions of one container see."""

    def __init__(self, node: Struct, pod: Struct, container: Struct, stateful: Functions) -> None:
        variables = {"node": node, "pod": pod, "container": container}
        self.activation = Activation(vars=variables, functions={**_FUNCTIONS, **stateful})


class Expression:
    def __init__(self, text: str) -> None:
        """Compile the expression. Raises InputError."""
        if len(text) > _LONGEST:
            raise InputError(f"longer than the limit of {_LONGEST} characters")
        try:
            self._tree = flattened(_environment().compile(text))
        except celpy.CELParseError as error:  # type: ignore[attr-defined]
            raise InputError(f"a syntax error at line {error.line}, column {error.column}") from None
        except RecursionError:
            raise InputError("nested too deeply") from None
        called = {
            str(call.children[call.data == "member_dot_arg"])
            for call in self._tree.iter_subtrees()
            if call.data in ("ident_arg", "member_dot_arg")
        }
        if unknown := called.difference(_FUNCTIONS, _STATEFUL, _MACROS, base_functions):
            raise InputError(f"there is no function {min(unknown)}")
        self.varies = not called.isdisjoint(_VARYING)  # else it changes only when the pod or the node does

    def evaluate(self, scope: Scope) -> int:
        """The expression's value, in billionths of a unit. Raises InputError."""
        try:
            result: object = _Evaluator(self._tree, scope.activation).evaluate()
            if isinstance(result, Quantity):
                return result.nano
            if isinstance(result, timedelta):
                return round(result.total_seconds() * NANO) * NANO
            if isinstance(result, int | float):
                return round(float(result) * NANO) if isinstance(result, float) else int(result) * NANO
        except Exception as error:  # the library passes on whatever its operands raise
            raise InputError(_cause(error)) from None
        raise InputError("the result is not a number, quantity, bool or duration")


class _Evaluator(Evaluator):
    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _Evaluator(ast, self.activation)

    def macro_has_eval(self, exprlist: Any) -> celtypes.BoolType:
        value = self.visit_children(exprlist)[0]
        return celtypes.BoolType(not isinstance(value, Exception) and not is_omitted(value))


@cache
def _environment() -> celpy.Environment:
    return celpy.Environment()


def _cause(error: BaseException) -> str:
    if isinstance(error.__cause__, InputError):
        error = error.__cause__
    text = str(error.args[0]) if error.args else type(error).__name__
    return text.partition(" (in activation")[0].replace("celpy.celtypes.", "")[:200]

"""Conditions on the values of arguments.

A constant that breaks one is an error at the call. A random argument is only in an impossible state,
which a chain will leave or never enter, so the result is then NaN or a density of 0.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from revpy.builtins.registry import LIBRARY, F
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import Slot, is_symbolic
from revpy.language.callables import Builtin, BuiltinBinding, Site
from revpy.language.display import brief
from revpy.language.matching import Argument, Match
from revpy.language.signature import declared_names
from revpy.language.variables import Scope

_RANDOM = Slot(())


class Condition(NamedTuple):
    labels: tuple[str, ...]
    holds: Callable[..., Any]
    wording: str  # completes "needs ..."


def each(wording: str, holds: Callable[[Any], Any], *labels: str) -> list[Condition]:
    """The same condition on several arguments. One that is NULL meets it."""
    return [Condition((label,), lambda x: x is None or holds(x), f"'{label}' to be {wording}") for label in labels]


def _is_positive(x: Any) -> bool:
    return bool(x) and all(map(_is_positive, x)) if isinstance(x, list) else bool(0 < x < math.inf)


def positive(*labels: str) -> list[Condition]:
    return each("above 0 and finite", _is_positive, *labels)


def finite(*labels: str) -> list[Condition]:
    return each("finite", math.isfinite, *labels)


def increasing(lower: str, upper: str) -> list[Condition]:
    wording = f"'{lower}' to be below '{upper}', and both to be finite"
    return [Condition((lower, upper), lambda a, b: -math.inf < a < b < math.inf, wording)]


class Guarded(Builtin):
    """A builtin with conditions on its arguments."""

    conditions: Sequence[Condition]

    @cached_property
    def _placed(self) -> list[tuple[list[int], Condition]]:
        labels = [parameter.label for parameter in self.signature.parameters]
        return [([labels.index(label) for label in c.labels], c) for c in self.conditions]

    def require(self, name: str, arguments: Sequence[Any], may_be_symbolic: bool = True) -> None:
        for places, condition in self._placed:
            given = [arguments[place] for place in places]
            if not (may_be_symbolic and is_symbolic(given)) and not condition.holds(*given):
                raise RevError(f"{name}() needs {condition.wording}, but got {' and '.join(map(brief, given))}")

    def bind(self, site: Site, arguments: Sequence[Argument], matched: Match) -> BuiltinBinding:
        kind = BuiltinBinding if not self.conditions else _GuardedBinding if self.pure else _OnceBinding
        return kind(self, site, arguments, matched)


class _GuardedBinding(BuiltinBinding):
    builtin: Guarded

    def call(self, nodes: Sequence[Node], scope: Scope) -> Node:
        self.builtin.require(self.as_called, self._arrange([_RANDOM if node.random else node.value for node in nodes]))
        return super().call(nodes, scope)

    def lower(self, operands: Sequence[Any]) -> Any:
        self.builtin.require(self.as_called, self._arrange(operands))
        return super().lower(operands)


class _OnceBinding(BuiltinBinding):
    """A builtin that is not pure runs once, so even the present values of random arguments must be right."""

    builtin: Guarded

    def _arrange(self, values: Sequence[Any]) -> list[Any]:
        self.builtin.require(self.as_called, arranged := super()._arrange(values), False)
        return arranged


def declare_guarded(
    declaration: str, function: Callable[..., Any], conditions: Sequence[Condition], **options: Any
) -> None:
    """Like `declare`."""
    builtin = Guarded(declaration, declared_names(declaration)[1][0], function, **options)
    builtin.conditions = conditions
    LIBRARY.add(builtin)


def guarded(declaration: str, conditions: Sequence[Condition], **options: Any) -> Callable[[F], F]:
    """Declare a traceable function with conditions."""

    def register(function: F) -> F:
        declare_guarded(declaration, function, conditions, traced=function, **options)
        return function

    return register

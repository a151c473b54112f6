"""Calls whose result is wanted now, made fast in loops.

A formula is a call together with the operators nested in its arguments; what is left are its leaves. Once it
has run a few times, it is rewritten as one Python function for the types that the leaves last had, which
makes no node for intermediate results and resolves nothing. Leaves of other types take the general way.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.graph.types import Type
from revpy.language import syntax
from revpy.language.callables import Binding, BuiltinBinding, Overloads
from revpy.language.syntax import Expression
from revpy.language.variables import Scope

if TYPE_CHECKING:
    from revpy.language.expressions import ExpressionCompiler

_RUNS_BEFORE_REWRITING = 20


def _is_operator(expression: Expression) -> bool:
    return (
        isinstance(expression, syntax.Call) and not expression.name.isidentifier() and expression.name != syntax.VECTOR
    )


def _leaves(call: syntax.Call) -> Iterator[Expression]:
    for argument in call.arguments:
        if isinstance(argument, syntax.Call) and _is_operator(argument):
            yield from _leaves(argument)
        else:
            yield argument


class Formula:
    def __init__(self, compiler: "ExpressionCompiler", call: syntax.Call, as_live: Callable[[Scope], Node]) -> None:
        """`as_live` makes the call if its name turns out to be that of a live function."""
        self.compiler, self.interpreter, self.call, self.as_live = compiler, compiler.interpreter, call, as_live
        self.leaves = list(_leaves(call))
        self.evaluators = [compiler.compile(leaf) for leaf in self.leaves]
        self.run: Callable[[Scope], Node] = self._general
        self._patience = self._runs_left = _RUNS_BEFORE_REWRITING

    def _overloads(self, call: syntax.Call) -> Overloads:
        return self.interpreter.function_named(call.name, call.position)

    def _general(self, scope: Scope) -> Node:
        if self._overloads(self.call).live:
            return self.as_live(scope)
        return self._finish(scope, [evaluate(scope) for evaluate in self.evaluators])

    def _finish(self, scope: Scope, leaves: Sequence[Node]) -> Node:
        types = [leaf.type for leaf in leaves]
        result = self._apply(self.call, iter(leaves), scope)
        self._runs_left -= 1
        if self._runs_left == 0:
            self._patience = self._runs_left = 2 * self._patience  # types that keep changing are not chased
            self.run = _Rewrite(self, types).function() or self.run
        return result

    def _apply(self, call: syntax.Call, leaves: Iterator[Node], scope: Scope) -> Node:
        nodes = [
            self._apply(a, leaves, scope) if isinstance(a, syntax.Call) and _is_operator(a) else next(leaves)
            for a in call.arguments
        ]
        return self.compiler.apply(self._overloads(call).site(call.labels), nodes, scope, call.position)


class _NotByTypeAlone(Exception):
    """Part of the formula needs more than the types of the leaves to choose and call its function."""


class _Rewrite:
    """Source for a formula. Nothing from the script enters the text: it refers to all by generated names."""

    def __init__(self, formula: Formula, types: Sequence[Type]) -> None:
        self.formula = formula
        self.leaves = iter(zip(itertools.count(), formula.leaves, types))
        self.names: dict[str, Any] = {"Node": Node, "RevError": RevError}
        self.reads: list[str] = []
        self.guards: list[str] = []
        self.nodes: list[str] = []

    def name(self, value: Any) -> str:
        self.names[f"_{len(self.names)}"] = value
        return f"_{len(self.names) - 1}"

    def operand(self, expression: Expression) -> tuple[str, str, Type]:
        """Source for its value and for its node, and its type."""
        if isinstance(expression, syntax.Call) and _is_operator(expression):
            binding, values, _ = self.resolve(expression)
            if not isinstance(binding, BuiltinBinding) or not binding.builtin.any_numbers:
                raise _NotByTypeAlone
            value = f"{self.name(binding.builtin.function)}({values})"
            return value, f"Node({value}, {self.name(binding.type)})", binding.type
        number, leaf, type_ = next(self.leaves)
        if isinstance(leaf, syntax.Literal):
            self.nodes.append(self.name(Node(leaf.value, type_)))
            return self.name(leaf.value), self.nodes[-1], type_
        node, evaluate = f"leaf{number}", self.name(self.formula.evaluators[number])
        known = f"scope.get({self.name(leaf.name)}) or " if isinstance(leaf, syntax.Variable) else ""
        self.reads.append(f"{node} = {known}{evaluate}(scope)")
        self.guards.append(f"{node}.type is {self.name(type_)}")
        self.nodes.append(node)
        return f"{node}.value", node, type_

    def resolve(self, call: syntax.Call) -> tuple[Binding, str, str]:
        """The binding, and source for the arguments' values and nodes."""
        operands = [self.operand(argument) for argument in call.arguments]
        binding = self.formula._overloads(call).site(call.labels).by_type.get(tuple(o[2] for o in operands))
        if binding is None:
            raise _NotByTypeAlone
        converters = binding.converters if isinstance(binding, BuiltinBinding) else [None] * len(operands)
        values = [f"{self.name(convert)}({o[0]})" if convert else o[0] for o, convert in zip(operands, converters)]
        return binding, "".join(f"{value}, " for value in values), "".join(f"{o[1]}, " for o in operands)

    def result(self) -> str:
        binding, values, nodes = self.resolve(self.formula.call)
        if not isinstance(binding, BuiltinBinding) or not binding.plain or binding.tail is None:
            return f"{self.name(binding.call)}(({nodes}), scope)"
        builtin = binding.builtin
        context = f"{self.name(self.formula.interpreter)}, " * builtin.takes_context
        value = f"{self.name(builtin.function)}({context}{values}{', '.join(map(self.name, binding.tail))})"
        if binding.cast and not builtin.any_numbers:
            value = f"{self.name(binding.cast)}({value})"
        return f"Node({value}, {self.name(binding.type)})"

    def function(self) -> Callable[[Scope], Node] | None:
        formula, call, name = self.formula, self.formula.call, self.name
        try:
            result = self.result()
        except _NotByTypeAlone:
            return None
        lines = ["def run(scope):"]
        if call.name.isidentifier():  # a script may define it anew
            current = f"{name(formula.interpreter.functions)}.get({name(call.name)})"
            lines += [
                f" if {current} is not {name(formula._overloads(call))}:",
                f"  return {name(formula._general)}(scope)",
            ]
            result = f"{name(formula.interpreter)}.position = {name(call.position)}; return {result}"
        else:
            result = f"return {result}"
        lines += [
            *(f" {read}" for read in self.reads),
            f" if not ({' and '.join(self.guards) or True}):",
            f"  return {name(formula._finish)}(scope, [{', '.join(self.nodes)}])",
            f" try: {result}",
            f" except RevError as error: raise error.passing({name(call.position)}) from None",
        ]
        try:
            exec("\n".join(lines), self.names)
        except (SyntaxError, RecursionError):  # nested more deeply than Python allows
            return None
        run: Callable[[Scope], Node] = self.names["run"]
        return run

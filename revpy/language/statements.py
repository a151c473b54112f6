"""Compile statements to closures that take a scope and give None, or the reason to leave a block."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from revpy.errors import Position, RevError, located
from revpy.graph.nodes import Node
from revpy.graph.types import BOOL, INTEGER, NATURAL, VOID, Type, fits, is_number, scalar_type
from revpy.kernels.operands import Slot, Untraceable
from revpy.language import syntax
from revpy.language.assignments import AssignmentCompiler
from revpy.language.display import brief, shown
from revpy.language.expressions import ExpressionCompiler, Mode
from revpy.language.syntax import Expression, Statement
from revpy.language.variables import Scope, element_type, expand, present_type, snapshot

if TYPE_CHECKING:
    from revpy.language.interpreter import Interpreter

# A statement gives BREAK, NEXT, the node that `return` gave, or None to go on.
Execute = Callable[[Scope], Any]
BREAK, NEXT = object(), object()


class StatementCompiler:
    def __init__(self, interpreter: "Interpreter", mode: Mode = Mode.VALUE, in_function: bool = False) -> None:
        self.interpreter, self.in_function = interpreter, in_function
        self.expressions = ExpressionCompiler(interpreter, mode)
        self.tracing = mode is Mode.TRACE
        self._loop_depth = 0

    def compile(self, statement: Statement) -> Execute:
        match statement:
            case syntax.Assignment():
                return AssignmentCompiler(self.expressions, self._loop_depth > 0).compile(statement)
            case syntax.Block():
                return self.block(statement.statements)
            case syntax.If():
                return self._if(statement)
            case syntax.For():
                return self._for(statement)
            case syntax.While():
                return self._while(statement)
            case syntax.FunctionDefinition():
                return lambda _: self.interpreter.define(statement)
            case syntax.Return():
                if not self.in_function:
                    raise RevError("'return' stands outside any function", statement.position)
                return self.expressions.compile(statement.value or syntax.Literal(statement.position, None))
            case syntax.Jump():
                if not self._loop_depth:
                    raise RevError(f"'{statement.keyword}' stands outside any loop", statement.position)
                signal = BREAK if statement.keyword == "break" else NEXT
                return lambda _: signal
        return self._show(statement)

    def block(self, statements: Iterable[Statement]) -> Execute:
        """Also gives each failure the position of its statement, if it has no better one."""
        steps = [(self.compile(statement), statement.position) for statement in statements]

        def run(scope: Scope) -> Any:
            for step, position in steps:
                try:
                    if (signal := step(scope)) is not None:
                        return signal
                except (Untraceable, BrokenPipeError):
                    raise
                except Exception as error:
                    if self.interpreter.options["debug"] and not isinstance(error, RevError | RecursionError):
                        raise
                    raise located(error, position) from None
            return None

        return run

    def body(self, statement: Statement) -> Execute:
        return self.block(statement.statements if isinstance(statement, syntax.Block) else [statement])

    def _loop_body(self, statement: Statement) -> Execute:
        self._loop_depth += 1
        body = self.body(statement)
        self._loop_depth -= 1
        return body

    def _show(self, expression: Expression) -> Execute:
        evaluate, interpreter = self.expressions.compile(expression), self.interpreter

        def run(scope: Scope) -> None:
            node = evaluate(scope)
            if node.type is not VOID and not self.in_function:
                text = shown(node.value, interpreter.options["outputPrecision"], interpreter.options)
                interpreter.write("".join(f"   {line}\n" for line in text.split("\n")))

        return run

    def _condition(self, expression: Expression) -> Callable[[Scope], bool]:
        evaluate = self.expressions.compile(expression)

        def test(scope: Scope) -> bool:
            node = evaluate(scope)
            if node.type is not BOOL and not is_number(node.type):
                raise RevError(f"a condition must be TRUE or FALSE, not a {node.type}", expression.position)
            return bool(node.value)

        return test

    def _if(self, statement: syntax.If) -> Execute:
        test, then = self._condition(statement.condition), self.body(statement.then)
        otherwise = self.body(statement.otherwise) if statement.otherwise else lambda _: None
        return lambda scope: then(scope) if test(scope) else otherwise(scope)

    def _while(self, statement: syntax.While) -> Execute:
        test, body = self._condition(statement.condition), self._loop_body(statement.body)

        def run(scope: Scope) -> Any:
            while test(scope):
                signal = body(scope)
                if signal is not None and signal is not NEXT:
                    return None if signal is BREAK else signal
            return None

        return run

    def _for(self, statement: syntax.For) -> Execute:
        name, items, body = statement.name, self._items(statement.items), self._loop_body(statement.body)

        def run(scope: Scope) -> Any:
            for value, type_ in items(scope):
                # A fresh node: what earlier passes built must not follow the index.
                index = scope[name] = value if type_ is None else Node(value, type_)
                index.name, index.frozen = name, True
                signal = body(scope)
                if signal is not None and signal is not NEXT:
                    return None if signal is BREAK else signal
            return None

        return run

    def _items(self, expression: Expression) -> Callable[[Scope], Iterable[tuple[Any, Type | None]]]:
        """Each value with its type, or else a node."""
        whole = self.expressions.compile(expression)
        is_range = isinstance(expression, syntax.Call) and expression.name == ":"
        ends = [self.expressions.compile(end) for end in expression.arguments] if is_range else []  # type: ignore[union-attr]

        def items(scope: Scope) -> Iterable[tuple[Any, Type | None]]:
            if ends:  # counted, not built: a loop may be longer than any vector
                first, last = (_range_end(end(scope), expression.position) for end in ends)
                type_, step = NATURAL if min(first, last) >= 0 else INTEGER, 1 if first <= last else -1
                return ((number, type_) for number in range(first, last + step, step))
            vector = whole(scope)
            if not vector.type.element:
                raise RevError(f"'for' needs a vector to run over, not a {vector.type}", expression.position)
            if isinstance(vector.value, Slot):
                raise Untraceable
            if scalar_type(vector.type).follows and not self.tracing:  # a distribution follows its parameters
                held = snapshot(vector if vector.name else self.expressions.live.compile(expression)(scope))
                return [(element, None) for element in expand(held).complete()]
            return [(item, element_type(vector.type, item)) for item in vector.value]

        return items


def _range_end(node: Node, position: Position) -> int:
    if isinstance(node.value, Slot):
        raise Untraceable
    if not fits(present_type(node), INTEGER):
        raise RevError(f"a range needs whole numbers, not {brief(node.value)}", position)
    return int(node.value)

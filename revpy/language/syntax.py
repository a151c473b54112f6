"""The syntax tree. Operators and vector literals are calls of functions named by their symbol."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from revpy.errors import Position

INDEX, VECTOR = "[]", "[...]"
UPDATES = ("+=", "-=", "*=", "/=")


class Literal(NamedTuple):
    position: Position
    value: Any


class Variable(NamedTuple):
    position: Position
    name: str


class Call(NamedTuple):
    position: Position
    name: str
    arguments: "tuple[Expression, ...]"
    labels: tuple[str | None, ...]


class MethodCall(NamedTuple):
    """The first argument is the receiver."""

    position: Position
    name: str
    arguments: "tuple[Expression, ...]"
    labels: tuple[str | None, ...]


class Index(NamedTuple):
    position: Position
    base: "Expression"
    subscript: "Expression"


class Increment(NamedTuple):
    position: Position
    target: "Variable | Index"
    operator: str
    yields_old_value: bool


class Assignment(NamedTuple):
    position: Position
    target: Variable | Index
    operator: str
    value: "Expression"


class Block(NamedTuple):
    position: Position
    statements: "tuple[Statement, ...]"


class If(NamedTuple):
    position: Position
    condition: "Expression"
    then: "Statement"
    otherwise: "Statement | None"


class For(NamedTuple):
    position: Position
    name: str
    items: "Expression"
    body: "Statement"


class While(NamedTuple):
    position: Position
    condition: "Expression"
    body: "Statement"


class Formal(NamedTuple):
    position: Position
    name: str
    type_name: str
    default: "Expression | None"


class FunctionDefinition(NamedTuple):
    position: Position
    name: str
    type_name: str
    formals: tuple[Formal, ...]
    body: "Statement"


class Return(NamedTuple):
    position: Position
    value: "Expression | None"


class Jump(NamedTuple):
    position: Position
    keyword: str


Expression: TypeAlias = Literal | Variable | Call | MethodCall | Index | Increment
Statement: TypeAlias = Expression | Assignment | Block | If | For | While | FunctionDefinition | Return | Jump


def walk(item: Any) -> Iterator[Any]:
    """Every part of a piece of syntax, in the order of evaluation."""
    if isinstance(item, Assignment):
        yield from walk(item.value)
        yield item
        if isinstance(item.target, Index):
            yield from walk(item.target)
    elif isinstance(item, tuple) and not isinstance(item, Position):
        yield item
        for part in item:
            yield from walk(part)


def root_variable(expression: Expression) -> Variable | None:
    """`x` for `x` and for `x[i][j]`."""
    while isinstance(expression, Index):
        expression = expression.base
    return expression if isinstance(expression, Variable) else None

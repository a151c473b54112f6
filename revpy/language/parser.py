"""Text to syntax tree."""

import re
import sys
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from revpy.errors import Position, RevError, Source
from revpy.folders import cache_folder, shipped
from revpy.language import syntax
from revpy.language.lines import BracketError, StatementEnds
from revpy.language.syntax import Expression, Statement

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}
_KEYWORD_VALUES = {"TRUE": True, "true": True, "FALSE": False, "false": False, "NULL": None, "Inf": float("inf")}
_SYNONYMS = {"&": "&&", "|": "||"}
_Argument = tuple[str | None, Expression]


class IncompleteInput(RevError):
    """The text stops in the middle of a statement, so more of it might make it right."""


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Each method builds the syntax for the grammar rule of its name."""

    source = Source("", "")

    def at(self, token: Token) -> Position:
        return Position(self.source, token.line or 1, token.column or 1)

    def start(self, *statements: Statement) -> tuple[Statement, ...]:
        return statements

    def block(self, brace: Token, *statements: Statement) -> syntax.Block:
        return syntax.Block(self.at(brace), statements)

    def if_(self, word: Token, condition: Expression, then: Statement, other: Statement | None = None) -> syntax.If:
        return syntax.If(self.at(word), condition, then, other)

    def for_(self, word: Token, name: Token, items: Expression, body: Statement) -> syntax.For:
        return syntax.For(self.at(word), str(name), items, body)

    def while_(self, word: Token, condition: Expression, body: Statement) -> syntax.While:
        return syntax.While(self.at(word), condition, body)

    def return_(self, word: Token, value: Expression | None = None) -> syntax.Return:
        return syntax.Return(self.at(word), value)

    def jump(self, word: Token) -> syntax.Jump:
        return syntax.Jump(self.at(word), str(word))

    def help(self, mark: Token, *names: Token) -> syntax.Call:
        return syntax.Call(self.at(mark), "help", (syntax.Literal(self.at(mark), ".".join(names)),), (None,))

    def declared(self, *tokens: Token) -> syntax.Formal:
        *qualifiers, name = tokens
        if name == "[":
            raise RevError("a name must follow this type", self.at(name))
        words = [word for word in qualifiers if word != "["]
        return syntax.Formal(self.at(name), str(name), "".join(words[-1:]) + "[]" * qualifiers.count("["), None)  # type: ignore[arg-type]

    def formal(self, declared: syntax.Formal, _: Token | None = None, default: Expression | None = None) -> Any:
        return declared._replace(default=default)

    def function(self, _: Token, head: syntax.Formal, *rest: Any) -> syntax.FunctionDefinition:
        return syntax.FunctionDefinition(head.position, head.name, head.type_name, rest[:-1], rest[-1])

    def assignment(self, target: Expression, operator: Token, value: Expression) -> syntax.Assignment:
        return syntax.Assignment(self.at(operator), self._target(target, operator), str(operator), value)

    def step_before(self, operator: Token, target: Expression) -> syntax.Increment:
        return syntax.Increment(self.at(operator), self._target(target, operator), operator[0], False)

    def step_after(self, target: Expression, operator: Token) -> syntax.Increment:
        return syntax.Increment(self.at(operator), self._target(target, operator), operator[0], True)

    def _target(self, target: Expression, operator: Token) -> syntax.Variable | syntax.Index:
        if not isinstance(target, syntax.Variable | syntax.Index) or syntax.root_variable(target) is None:
            raise RevError(f"'{operator}' needs a variable, or an element of one, to change", self.at(operator))
        return target

    def binary(self, left: Expression, operator: Token, right: Expression) -> syntax.Call:
        return syntax.Call(self.at(operator), _SYNONYMS.get(operator, str(operator)), (left, right), (None, None))

    def unary(self, operator: Token, operand: Expression) -> syntax.Call:
        return syntax.Call(self.at(operator), str(operator), (operand,), (None,))

    def pipe(self, value: Expression, operator: Token, call: Expression) -> Expression:
        if isinstance(call, syntax.MethodCall | syntax.Call):
            holes = [isinstance(a, syntax.Variable) and a.name == "_" for a in call.arguments]
            if any(holes):
                return call._replace(arguments=tuple(value if hole else a for hole, a in zip(holes, call.arguments)))
            if call.name.isidentifier():
                first = int(isinstance(call, syntax.MethodCall))  # after the receiver
                arguments = (*call.arguments[:first], value, *call.arguments[first:])
                return call._replace(arguments=arguments, labels=(None, *call.labels))
        raise RevError("'|>' must be followed by a function call", self.at(operator))

    def index(self, base: Expression, bracket: Token, subscript: Expression) -> syntax.Index:
        return syntax.Index(self.at(bracket), base, subscript)

    def argument(self, *parts: Any) -> _Argument:
        return (str(parts[0]) if len(parts) > 1 else None, parts[-1])

    def call(self, name: Token, *arguments: _Argument) -> syntax.Call:
        return syntax.Call(self.at(name), str(name), *_unzip(arguments))

    def method_call(self, receiver: Expression, name: Token, *arguments: _Argument) -> syntax.MethodCall:
        return syntax.MethodCall(self.at(name), str(name), *_unzip(((None, receiver), *arguments)))

    def vector(self, bracket: Token, *arguments: _Argument) -> syntax.Call:
        return syntax.Call(self.at(bracket), syntax.VECTOR, *_unzip(arguments))

    def number(self, token: Token) -> syntax.Literal:
        return syntax.Literal(self.at(token), int(token) if token.isdigit() and len(token) < 300 else float(token))

    def string(self, token: Token) -> syntax.Literal:
        return syntax.Literal(self.at(token), re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), token[1:-1]))

    def variable(self, name: Token) -> Expression:
        if name in _KEYWORD_VALUES:
            return syntax.Literal(self.at(name), _KEYWORD_VALUES[name])
        return syntax.Variable(self.at(name), str(name))


def _unzip(arguments: tuple[_Argument, ...]) -> tuple[tuple[Expression, ...], tuple[str | None, ...]]:
    return tuple(value for _, value in arguments), tuple(label for label, _ in arguments)


_builder = _Builder()


@cache
def _parser() -> Lark:
    return Lark(
        (shipped("grammar") / "rev.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        postlex=StatementEnds(),
        transformer=_builder,
        cache=str(cache_folder() / f"grammar-{sys.implementation.cache_tag}.lark"),
    )


def parse(source: Source) -> tuple[Statement, ...]:
    _builder.source = source
    try:
        statements: Any = _parser().parse(source.text)
    except BracketError as error:
        raise (IncompleteInput if error.unclosed else RevError)(str(error), _builder.at(error.token)) from None
    except UnexpectedCharacters as error:
        raise _bad_character(error.char, Position(source, error.line, error.column)) from None
    except UnexpectedToken as error:
        raise _bad_token(error) from None
    return tuple(statements)


def is_incomplete(source: Source) -> bool:
    """Whether more text could make this a whole statement."""
    try:
        parse(source)
    except RevError as error:
        return isinstance(error, IncompleteInput)
    return False


def _bad_character(character: str, position: Position) -> RevError:
    if character == '"':
        return IncompleteInput("this string is never closed", position)
    if character in "'\u2018\u2019\u201c\u201d":
        return RevError(f'unexpected {character}; strings go between straight double quotes: "text"', position)
    return RevError(f"unexpected character {character!r}", position)


def _bad_token(error: UnexpectedToken) -> RevError:
    token, position = error.token, _builder.at(error.token)
    if token.type == "$END":
        return IncompleteInput("the script ends in the middle of this statement", position)
    found = "end of line" if token == "\n" else f"'{token}'"
    inside_call = "COMMA" in error.expected and error.interactive_parser and "COMMA" in error.accepts
    hint = "; is a comma or a closing bracket missing before it?" if inside_call else ""
    return RevError(f"unexpected {found}{hint}", position)

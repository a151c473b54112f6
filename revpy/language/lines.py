"""Decide which line breaks end a statement, and check that brackets pair up."""

from collections.abc import Iterator

from lark import Token
from lark.lark import PostLex

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_HEADERS = {"IF", "FOR", "WHILE", "FUNCTION", "PROCEDURE"}
_CONTINUES = {
    *("ASSIGN", "UPDATE", "EQUALS", "PIPE", "COMPARE", "OR", "AND", "NOT"),
    *("PLUS", "MINUS", "TIMES", "RANGE_OR_MOD", "POWER", "DOT", "_ELSE"),
}
_DEEPEST = 500
_QUIT = (["q", "(", ")"], ["quit", "(", ")"])


class BracketError(Exception):
    def __init__(self, message: str, token: Token, unclosed: bool = False) -> None:
        super().__init__(message)
        self.token, self.unclosed = token, unclosed


class StatementEnds(PostLex):
    """Drops line breaks inside ( and [, after an operator or the head of an if, loop or function, and before else."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        statement: list[Token] = []  # the first tokens of the current top-level statement
        held: Token | None = None  # an end that an `else` would cancel
        header_depth, continues = None, False
        for token in stream:
            if token.type == "_END":
                if not (token == "\n" and (continues or (opened and opened[-1] != "{"))):
                    held = held or token
                    if not opened and statement in _QUIT:
                        return  # what follows a final q() need not be Rev at all
                continue
            if held and token.type != "_ELSE":
                yield held
                statement = statement if opened else []
            held, continues = None, token.type in _CONTINUES
            if len(statement) < 4:
                statement.append(token)
            if token.type in _HEADERS:
                header_depth = len(opened)
            elif token in _CLOSERS:
                opened.append(token)
                if len(opened) > _DEEPEST:
                    raise BracketError(f"brackets can be nested at most {_DEEPEST} deep", token)
            elif token in _CLOSERS.values():
                _close(opened, token)
                if token == ")" and len(opened) == header_depth:
                    header_depth, continues = None, True
            yield token
        if opened:
            raise BracketError(f"this '{opened[-1]}' is never closed", opened[-1], unclosed=True)


def _close(opened: list[Token], closer: Token) -> None:
    if not opened:
        raise BracketError(f"this '{closer}' closes nothing", closer)
    opener = opened.pop()
    if _CLOSERS[opener] != closer:
        raise BracketError(f"this '{opener}' is not closed before the '{closer}' on line {closer.line}", opener)

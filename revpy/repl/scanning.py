"""Make sense of text that is still being typed. Unlike the parser, this accepts anything."""

import re
from typing import NamedTuple

KEYWORDS = ("if", "else", "for", "in", "while", "function", "procedure", "return", "break", "next")
LITERALS = ("TRUE", "FALSE", "true", "false", "NULL", "Inf")
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*) | (?P<string>"(?:[^"\\]|\\.?)*(?P<closed>")?)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) | (?P<name>[A-Za-z_]\w*) | (?P<space>[^\S\n]+)
    | (?P<assignment><-&?|:=|~) | (?P<symbol>[=!<>]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}


class Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "open string"
    text: str


def tokens(text: str) -> list[Token]:
    """They join up to the text."""
    return [
        Token("open string" if match["string"] and not match["closed"] else match.lastgroup or "", match[0])
        for match in _TOKEN.finditer(text)
    ]


class Step(NamedTuple):
    """A link in a chain such as `readTrees(f)[1].rootAge()`."""

    kind: str  # "variable", "call", "index" or "method"
    name: str = ""


class Call(NamedTuple):
    """A call whose closing bracket has not been typed yet."""

    callee: list[Step]
    labels: list[str | None]  # of each argument so far; the last is the one being typed


class _Level:
    """What has been typed inside one open bracket."""

    def __init__(self, bracket: str, before: list[Step]) -> None:
        self.bracket, self.before = bracket, before
        self.chain: list[Step] = []
        self.labels: list[str | None] = [None]
        self.previous = bracket  # the last token; a line break ends a statement, but not an argument


class Context:
    """Where the end of the text stands."""

    def __init__(self, text: str) -> None:
        found = tokens(text)
        last = found[-1] if found else Token("space", "")
        self.in_comment, self.in_string = last.kind == "comment", last.kind == "open string"
        self.word = found.pop().text[self.in_string :] if last.kind in ("name", "open string") else ""
        self._levels = [_Level("", [])]
        for token in found:
            if token.kind not in ("space", "comment") and not (token.text == "\n" and self._levels[-1].bracket == "("):
                self._take(token)

    def _take(self, token: Token) -> None:
        level = self._levels[-1]
        if token.kind == "name":
            is_method = level.previous == "." and level.chain
            level.chain = [*level.chain, Step("method", token.text)] if is_method else [Step("variable", token.text)]
        elif token.text in _CLOSERS.values():
            self._levels.append(_Level(token.text, _called(level.chain) if token.text == "(" else level.chain))
        elif token.text in _CLOSERS and len(self._levels) > 1:
            self._levels.pop()
            self._levels[-1].chain = level.before + [Step("index")] * (token.text == "]" and bool(level.before))
        elif token.text != ".":
            if token.text == ",":
                level.labels.append(None)
            elif token.text == "=" and len(level.chain) == 1:
                level.labels[-1] = level.chain[0].name
            level.chain = []
        level.previous = token.text

    @property
    def depth(self) -> int:
        return len(self._levels) - 1

    @property
    def receiver(self) -> list[Step]:
        """What stands before the dot, if the word is the name of a method."""
        return self._levels[-1].chain if self._levels[-1].previous == "." else []

    @property
    def call(self) -> Call | None:
        level = next((level for level in reversed(self._levels) if level.bracket == "(" and level.before), None)
        return Call(level.before, level.labels) if level else None

    @property
    def starts_argument(self) -> bool:
        return self._levels[-1].bracket == "(" and self._levels[-1].previous in ("(", ",")


def _called(chain: list[Step]) -> list[Step]:
    if len(chain) == 1 and chain[0].kind == "variable":
        return [] if chain[0].name in KEYWORDS else [Step("call", chain[0].name)]
    return chain

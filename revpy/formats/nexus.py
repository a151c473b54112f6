"""The blocks, commands and words of a NEXUS file. What the commands mean is up to each reader."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from revpy.errors import RevError
from revpy.phylo.taxon import name_key

# A quote opens only where a word starts, so the one in O'Brien does not.
QUOTED = r"""(?<![^\s(),:;=\]{])(?:'(?:[^']++|'')*+'|"[^"\n]*+")"""
PLAIN_COMMENT = r"""\[&(?:[^\[\]"]++|"[^"\n]*+")*+\]|\[[^\[\]]*+\]"""
_INNER_QUOTE = r"""(?<=[^\s(),:;=\]{])'|\""""
_UP_TO_SEMICOLON = re.compile(rf"""(?:[^;\['"]++|{PLAIN_COMMENT}|{QUOTED}|{_INNER_QUOTE})*+""")
_COMMENT = re.compile(PLAIN_COMMENT)
_BRACKET = re.compile(r"[\[\]]")
_SPACE = re.compile(r"\s*+")
_TOKEN = re.compile(rf"({QUOTED})|[=,(){{}}:]|[^\s\[=,(){{}}:]++")
_COMMENT_OR_QUOTED = re.compile(rf"""(?=[\['"])(?:\[|{QUOTED})""")
_BEGIN = re.compile(r"begin\b\s*+[^\s;\[]*+\s*+[;\[]", re.IGNORECASE)
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}/\\,;:=*'"`<>]|^$""")


class Document(NamedTuple):
    """Text with a name, which can say where a fault in it lies."""

    name: str
    text: str

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, message: str, offset: int) -> RevError:
        return RevError(f"{self.name}, line {self.line(offset)}: {message}")

    def comment_end(self, start: int) -> int:
        """The offset after the comment that opens at `start`. Comments nest."""
        if plain := _COMMENT.match(self.text, start):
            return plain.end()
        depth = 0
        for bracket in _BRACKET.finditer(self.text, start):
            depth += 1 if bracket[0] == "[" else -1
            if depth == 0:
                return bracket.end()
        raise self.error("the comment that opens here with [ is never closed", start)

    def skip_blanks(self, offset: int) -> int:
        """The first offset from here that is in neither white space nor a comment."""
        while self.text.startswith("[", offset := _end_of(_SPACE, self.text, offset)):
            offset = self.comment_end(offset)
        return offset

    def semicolon(self, offset: int) -> int:
        """The offset of the next ; outside comments and quotes, or the end of the text."""
        before = self.text[offset : (first := self.text.find(";", offset))]
        if first >= 0 and "'" not in before and '"' not in before and before.count("[") == before.count("]"):
            return first
        while self.text.startswith("[", offset := _end_of(_UP_TO_SEMICOLON, self.text, offset)):
            offset = self.comment_end(offset)
        if self.text.startswith("'", offset):
            raise self.error("the quote that opens here with ' is never closed", offset)
        return offset


def _end_of(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


class Token(NamedTuple):
    text: str  # without its quotes
    start: int  # offsets in the document
    end: int
    quoted: bool

    def is_mark(self, mark: str) -> bool:
        return self.text == mark and not self.quoted


class Command(NamedTuple):
    """Holds offsets and no text of its own, because a matrix can be very large."""

    name: str  # in lower case
    document: Document
    start: int  # after the name
    end: int  # at the semicolon

    def error(self, message: str, offset: int | None = None) -> RevError:
        return self.document.error(message, self.start if offset is None else offset)

    def tokens(self) -> Iterator[Token]:
        """Words, quoted words, and each of = , : ( ) { }, without comments."""
        offset = self.start
        while match := _TOKEN.match(self.document.text, self.document.skip_blanks(offset), self.end):
            offset = match.end()
            yield Token(unquoted(match[0]) if match[1] else match[0], match.start(), offset, bool(match[1]))

    def options(self) -> dict[str, str]:
        """`key=value` pairs by lower-case key. A key that stands alone has the value ""."""
        found: dict[str, str] = {}
        key, tokens = "", self.tokens()
        for token in tokens:
            if not token.is_mark("="):
                found[key := token.text.lower()] = ""
            elif key and (value := next(tokens, None)):
                found[key] = value.text
            else:
                raise self.error(f"{self.name.upper()} has an = without a word on each side", token.start)
        return found

    def body(self) -> str:
        """The text after the name, with quotes kept and comments blanked: index i is offset `start + i`."""
        text, pieces, copied, offset = self.document.text, [], self.start, self.start
        last = text.rfind("[", self.start, self.end)
        while offset <= last and (match := _COMMENT_OR_QUOTED.search(text, offset, self.end)):
            offset = match.end()
            if match[0] == "[":
                offset = self.document.comment_end(match.start())
                pieces += [text[copied : match.start()], " " * (offset - match.start())]
                copied = offset
        return "".join([*pieces, text[copied : self.end]])


@dataclass
class Block:
    name: str  # in lower case
    begin: Command
    commands: list[Command] = field(default_factory=list)

    def find(self, name: str) -> Command | None:
        return next((command for command in self.commands if command.name == name), None)


def is_nexus(text: str) -> bool:
    return bool(re.match(r"(?:\s++|\[[^\]]*+\])*+(?:#\s*nexus|begin\s+\w+\s*;)", text, re.IGNORECASE))


def read_blocks(document: Document) -> list[Block]:
    """The last block may lack its END, as in the log of a chain that is still running."""
    blocks: list[Block] = []
    inside = False
    for command in _commands(document):
        if command.name == "begin":
            name = next(command.tokens(), None)
            if name is None:
                raise command.error("BEGIN needs the name of a block")
            blocks.append(Block(name.text.lower(), command))
            inside = True
        elif command.name in ("end", "endblock"):
            inside = False
        elif inside:
            if command.end == len(document.text):
                raise command.error(f"the file ends inside {command.name.upper()}: a ; is missing, or it was cut short")
            blocks[-1].commands.append(command)
    return blocks


def _commands(document: Document) -> Iterator[Command]:
    text = document.text
    offset = _end_of(re.compile(r"#\s*nexus", re.IGNORECASE), text, document.skip_blanks(0))
    word, inside = re.compile(r"\w*"), False
    while (offset := document.skip_blanks(offset)) < len(text):
        if text[offset] == "#":  # no command starts so, but a title between blocks or a second #NEXUS does
            offset = _end_of(re.compile(r"#\s*nexus\b|.*", re.IGNORECASE), text, offset)
            continue
        start = _end_of(word, text, offset)
        if not (inside or _BEGIN.match(text, offset)):  # stray text must not swallow the next BEGIN
            offset = max(start, offset + 1)
            continue
        end, name = document.semicolon(start), text[offset:start].lower()
        inside = name not in ("end", "endblock")
        yield Command(name, document, start, end)
        offset = min(end + 1, len(text))


def title(block: Block) -> str:
    command = block.find("title")
    return name_key(" ".join(token.text for token in command.tokens())).lower() if command else ""


def links_to(block: Block, kind: str, other: Block) -> bool | None:
    """None if the block has no LINK of this kind."""
    command = block.find("link")
    linked = command.options().get(kind) if command else None
    return None if linked is None else name_key(linked).lower() == title(other)


def linked_taxa(block: Block, before: Sequence[Block]) -> Block | None:
    candidates = (other for other in reversed(before) if other.name == "taxa")
    return next((other for other in candidates if links_to(block, "taxa", other) is not False), None)


def taxon_labels(block: Block) -> list[str]:
    """The names in a block's TAXLABELS, if it has one."""
    command = block.find("taxlabels")
    return [token.text for token in command.tokens() if not token.is_mark(",")] if command else []


def unquoted(word: str) -> str:
    """The text inside a quoted word."""
    return word[1:-1].replace("''", "'") if word[0] == "'" else word[1:-1]


def quoted(name: str) -> str:
    """A name as one word of NEXUS or Newick."""
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name

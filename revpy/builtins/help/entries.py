"""What there is to say about a function. In its help text, the lines that start with "> " are an example."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from revpy.errors import Source
from revpy.graph.nodes import Node
from revpy.graph.types import VOID
from revpy.language import syntax
from revpy.language.callables import Builtin, Function
from revpy.language.display import brief
from revpy.language.functions import UserFunction
from revpy.language.parser import parse
from revpy.language.signature import REQUIRED, Parameter, declared_names

_NO_BREAK = "\N{NO-BREAK SPACE}"


class Entry(NamedTuple):
    name: str
    function: Function
    receivers: list[str]  # of a method
    aliases: list[str]
    text: str
    example: str

    @classmethod
    def of(cls, function: Function) -> "Entry":
        if isinstance(function, Builtin):
            (receivers, names), doc = declared_names(function.declaration), function.doc
        else:
            assert isinstance(function, UserFunction)
            receivers, names, doc = [], [function.name], _comment_above(function)
        lines = [line.strip() for line in doc.splitlines()]
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(line for line in lines if not line.startswith("> ")).strip())
        example = "\n".join(line[2:] for line in lines if line.startswith("> "))
        return cls(names[0], function, receivers, names[1:], text, example)

    @property
    def title(self) -> str:
        return ".".join(["|".join(self.receivers)] * bool(self.receivers) + [self.name])

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.function.signature.parameters[bool(self.receivers) :]

    @property
    def returns(self) -> str:
        type_ = self.function.signature.returns
        return "" if type_ is VOID else f" ~ {type_.draws}" if type_.draws else f" -> {type_}"

    def usage(self, width: int = 100) -> str:
        parts = [parameter_text(parameter).replace(" ", _NO_BREAK) for parameter in self.parameters]
        line = f"{self.title}({', '.join(parts)}){self.returns.replace(' ', _NO_BREAK)}"
        filled = textwrap.fill(line, width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        return filled.replace(_NO_BREAK, " ")


class Topic(NamedTuple):
    """Overloads whose texts start alike, which are described together."""

    entries: list[Entry]

    @property
    def paragraphs(self) -> list[str]:
        return list(dict.fromkeys(paragraph for entry in self.entries for paragraph in entry.text.split("\n\n")))

    @property
    def aliases(self) -> list[str]:
        return list(dict.fromkeys(alias for entry in self.entries for alias in entry.aliases))

    @property
    def example(self) -> str:
        return "\n".join(dict.fromkeys(entry.example for entry in self.entries if entry.example))

    def usage(self, width: int = 100) -> str:
        return "\n".join(entry.usage(width) for entry in self.entries)

    def page(self, width: int = 100) -> str:
        paragraphs = [textwrap.fill(paragraph, width) for paragraph in self.paragraphs if paragraph]
        also = [f"Also called {', '.join(self.aliases)}."] * bool(self.aliases)
        example = [f"Example:\n{textwrap.indent(with_groundwork(self.example), '    ')}"] * bool(self.example)
        return "\n\n".join([self.usage(width), *paragraphs, *also, *example])


def topics(entries: Iterable[Entry]) -> list[Topic]:
    alike: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        alike.setdefault((entry.name, entry.text.partition("\n\n")[0]), []).append(entry)
    return list(map(Topic, alike.values()))


def with_groundwork(example: str) -> str:
    """An example, after the lines that define the variables it takes for granted."""
    return "\n".join([*dict.fromkeys(_groundwork(example)), example])


def parameter_text(parameter: Parameter) -> str:
    text = f"{'/'.join(parameter.labels)}: {'|'.join(map(str, parameter.types))}"
    if parameter.default is not REQUIRED:
        text += f" = {_literal(parameter.default)}"
    return text + (f" {{{'|'.join(parameter.options)}}}" if parameter.options else "")


def _literal(value: Any) -> str:
    value = value.value if isinstance(value, Node) else value
    return brief(value.replace("\t", "\\t").replace("\n", "\\n") if isinstance(value, str) else value)


def _comment_above(function: UserFunction) -> str:
    position = function.definition.position
    before = "\n".join(position.source.text.split("\n")[: position.line - 1])
    comment = re.search(r"(^#.*(\n|\Z))*\Z", before, re.MULTILINE)
    return re.sub(r"(?m)^# ?", "", comment[0]) if comment else ""


def _free_names(code: str) -> Iterator[str]:
    defined = set()
    for part in syntax.walk(parse(Source("example", code))):
        if isinstance(part, syntax.Assignment) and (variable := syntax.root_variable(part.target)):
            defined.add(variable.name)
        elif isinstance(part, syntax.For | syntax.Formal):
            defined.add(part.name)
        elif isinstance(part, syntax.Variable) and part.name not in defined:
            yield part.name


def _groundwork(code: str) -> Iterator[str]:
    for name in _free_names(code):
        if block := _fixtures().get(name):
            yield from _groundwork(block)
            yield block


@cache
def _fixtures() -> dict[str, str]:
    """The blocks of fixtures.Rev, each under the first name that it assigns to."""
    blocks = Path(__file__).with_name("fixtures.Rev").read_text(encoding="utf-8").strip().split("\n\n")
    return {match[1]: block for block in blocks if (match := re.search(r"(\w+)(\[\w+\])? (<-|=|~|:=) ", block))}

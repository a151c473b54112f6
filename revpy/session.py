"""A workspace with all the builtins, and the ways to feed it Rev code."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from revpy.builtins import load_library
from revpy.errors import RevError, Source
from revpy.formats.text import read_text
from revpy.graph.nodes import Node
from revpy.graph.types import caster, type_of
from revpy.language.interpreter import Interpreter
from revpy.language.parser import IncompleteInput, parse
from revpy.language.variables import Place


class Session:
    def __init__(self, seed: int | None = None, arguments: Sequence[str] = ()) -> None:
        self.interpreter = Interpreter(load_library(), seed)
        self["args"] = _typed(arguments)

    def __getitem__(self, name: str) -> Any:
        return self.interpreter.workspace[name].value

    def __setitem__(self, name: str, value: Any) -> None:
        type_ = type_of(value)
        cast = caster(type_)
        Place(self.interpreter.workspace, name).store(Node(cast(value) if cast else value, type_), frozen=True)

    def run(self, text: str, name: str = "<text>", keep_going: bool = False) -> None:
        self.interpreter.run(Source(name, text), keep_going)

    def run_file(self, path: str | Path, keep_going: bool = False) -> None:
        self.run(read_text(path), str(path), keep_going)

    def run_lines(self, lines: Iterable[str], name: str) -> None:
        """Run each statement once it is complete, and report errors without stopping."""
        pending, number = "", 1
        for line in lines:
            pending += line
            source = Source(name, pending, number)
            if not _is_incomplete(source):
                self._run_reporting(source)
                pending, number = "", number + pending.count("\n")
        self._run_reporting(Source(name, pending, number))

    def _run_reporting(self, source: Source) -> None:
        try:
            self.interpreter.run(source)
        except RevError as error:
            self.interpreter.notify(error.report())


def _is_incomplete(source: Source) -> bool:
    try:
        parse(source)
    except RevError as error:
        return isinstance(error, IncompleteInput)
    return False


def _typed(words: Sequence[str]) -> list[Any]:
    """Command-line arguments, in the narrowest type that suits them all."""
    if words and all(word in ("TRUE", "FALSE", "true", "false") for word in words):
        return [word.lower() == "true" for word in words]
    # Python would also read "1_000", "nan" and "inf" as numbers.
    if all(set(word) <= set("0123456789+-.eE") for word in words):
        for kind in (int, float):
            try:
                return [kind(word) for word in words]
            except ValueError:
                continue
    return list(words)

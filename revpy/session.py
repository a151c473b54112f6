"""A workspace with all the builtins, and the ways to feed it Rev code."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from revpy.builtins import indexed_library
from revpy.builtins.help.entries import Entry, topics
from revpy.errors import RevError, Source
from revpy.exchange import call, to_python, to_rev
from revpy.formats.text import read_text
from revpy.language.interpreter import Interpreter, Quit
from revpy.language.parser import is_incomplete
from revpy.language.variables import Place, snapshot


class Session:
    """`session[name]` reads and writes variables; vectors and matrices of numbers are NumPy arrays."""

    def __init__(self, seed: int | None = None, arguments: Sequence[str] = ()) -> None:
        if seed is not None and seed < 0:
            raise ValueError(f"a seed is a whole number, 0 or more, not {seed}")
        self.interpreter = Interpreter(indexed_library(), seed)
        self["args"] = _typed(arguments)
        self.interpreter.workspace["args"].frozen = True

    def __getitem__(self, name: str) -> Any:
        return to_python(self.interpreter.workspace[name], self.interpreter)

    def __contains__(self, name: str) -> bool:
        return name in self.interpreter.workspace

    def __setitem__(self, name: str, value: Any) -> None:
        """As `name <- value`: what depends on the variable follows the new value."""
        Place(self.interpreter.workspace, name).store(snapshot(to_rev(value)), frozen=False)

    def function(self, name: str) -> Callable[..., Any]:
        """A builtin, or a function that a script defined, to call from Python."""
        overloads = self.interpreter.function_named(name, None)

        def function(*given: Any, **labelled: Any) -> Any:
            return call(self.interpreter, overloads, given, labelled)

        function.__name__ = function.__qualname__ = name
        function.__doc__ = "\n\n".join(topic.page() for topic in topics(map(Entry.of, overloads.functions)))
        return function

    def run(self, text: str, name: str = "<text>", keep_going: bool = False) -> None:
        """Run Rev text, up to a call of q(). A mistake raises a RevError, unless `keep_going` has it reported."""
        with suppress(Quit):
            self.interpreter.run(Source(name, text), keep_going)

    def run_file(self, path: str | Path, keep_going: bool = False) -> None:
        self.run(read_text(path), str(path), keep_going)

    def run_lines(self, lines: Iterable[str], name: str) -> None:
        """Run each statement once it is complete, and report errors without stopping."""
        pending, number = "", 1
        for line in lines:
            pending += line
            source = Source(name, pending, number)
            if not is_incomplete(source):
                self._run_reporting(source)
                pending, number = "", number + pending.count("\n")
        self._run_reporting(Source(name, pending, number))

    def _run_reporting(self, source: Source) -> None:
        try:
            self.interpreter.run(source)
        except RevError as error:
            self.interpreter.notify(error.report())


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

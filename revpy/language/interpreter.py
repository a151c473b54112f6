"""The state of a running script: its variables, functions, options and generator."""

import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from revpy.errors import Position, RevError, Source, located
from revpy.folders import shipped
from revpy.kernels.types import Rng
from revpy.language import syntax
from revpy.language.callables import Function, Overloads
from revpy.language.functions import UserFunction
from revpy.language.lacking import no_function
from revpy.language.library import Library
from revpy.language.options import Options
from revpy.language.parser import parse
from revpy.language.statements import StatementCompiler
from revpy.language.variables import Scope

# Python frames, of which a Rev call takes about ten.
_RECURSION_LIMIT = 20_000


class Quit(BaseException):
    """The script called quit()."""


class Interpreter:
    def __init__(self, library: Library, seed: int | None = None) -> None:
        self.library = library
        self.workspace = Scope.new_workspace(dict(library.constants), self)
        self.functions: dict[str, Overloads] = {}
        self.options = Options()
        self.position: Position | None = None  # of the call being made
        self.warnings = 0
        self.ranks: Any = None  # MPI's communicator, if there are several
        self.set_seed(seed)

    def set_seed(self, seed: int | None) -> None:
        self._seed = seed
        self.__dict__.pop("rng", None)

    @property
    def seed(self) -> int:
        if self._seed is None:
            self._seed = int(np.random.default_rng().integers(2**31))
        return self._seed

    @cached_property
    def rng(self) -> Rng:
        return np.random.default_rng(self.seed)

    def write(self, text: str) -> None:
        """What the script prints."""
        sys.stdout.write(text)

    def notify(self, text: str) -> None:
        """Notices and warnings, which stay out of the script's output."""
        sys.stdout.flush()
        print(text, file=sys.stderr, flush=True)

    def warn(self, message: str, position: Position | None = None) -> None:
        self.warnings += 1
        self.notify(f"{position}: warning: {message}\n{position.excerpt()}" if position else f"warning: {message}")

    def advise(self, warnings: Iterable[tuple[str, Position | None]]) -> None:
        for message, position in warnings:
            self.warn(message, position)

    def run(self, source: Source, keep_going: bool = False) -> None:
        """Parse all of the text, then run it. With `keep_going`, a failed statement is reported and skipped."""
        sys.setrecursionlimit(max(_RECURSION_LIMIT, sys.getrecursionlimit()))
        statements = parse(source)
        with np.errstate(all="ignore"):  # as in compiled code, an overflow is an infinity
            for statement in statements:
                try:
                    self._execute(statement)
                except RevError as error:
                    if not keep_going:
                        raise
                    self.notify(error.report())

    def _execute(self, statement: syntax.Statement) -> None:
        try:
            compiled = StatementCompiler(self).block([statement])
        except RecursionError as error:
            raise located(error, statement.position) from None
        compiled(self.workspace)

    def define(self, definition: syntax.FunctionDefinition) -> None:
        """Add an overload. It replaces one that takes the same types, and goes before builtins that fit as well."""
        function = UserFunction(definition, self)

        def types(other: Function) -> list[Any]:
            return [parameter.types for parameter in other.signature.parameters]

        existing = self.find_function(function.name)
        others = [other for other in existing.functions if types(other) != types(function)] if existing else []
        self.functions[function.name] = Overloads(function.name, [function, *others])

    def forget_functions(self) -> None:
        self.functions.clear()
        self.__dict__.pop("_standard_library", None)

    def function_named(self, name: str, position: Position | None) -> Overloads:
        overloads = self.find_function(name)
        if overloads is None:
            raise RevError(no_function(name, self.function_names()), position)
        return overloads

    def function_names(self) -> Iterable[str]:
        return {*self.functions, *self.library.function_names(), *self._standard_library}

    def find_function(self, name: str) -> Overloads | None:
        if name not in self.functions:
            if builtins := self.library.named(name):
                self.functions[name] = Overloads(name, builtins)
            elif path := self._standard_library.pop(name, None):
                self.run(Source(f"stdlib/{path.name}", path.read_text(encoding="utf-8")))
        return self.functions.get(name)

    @cached_property
    def _standard_library(self) -> dict[str, Path]:
        """Functions written in Rev that are not loaded yet; each has a file of its name."""
        return {path.stem: path for path in shipped("stdlib").glob("*.Rev")}

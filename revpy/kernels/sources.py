"""Everything that a kernel's machine code depends on, so that an edit to any of it recompiles the kernel."""

import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from revpy.kernels.types import Kernel, is_record, parameter_kinds

_LIBRARIES = ("numpy", "scipy", "math")


class Sources:
    """The helpers that a kernel calls, at any depth, and a digest of their code and constants."""

    def __init__(self, kernel: Kernel) -> None:
        self.helpers: dict[Kernel, None] = {}
        self._hash = hashlib.sha256()
        self._add_kinds(kernel)
        self._add_function(kernel)
        self.digest = self._hash.hexdigest()[:16]

    def _add_kinds(self, owner: Kernel) -> None:
        for kind in parameter_kinds(owner):
            self._add_value(kind)
            if is_record(kind):
                self._add_kinds(kind)

    def _add_function(self, function: Kernel) -> None:
        self._hash.update(f"{function.__module__}.{function.__qualname__}{function.__defaults__}".encode())
        if mark := function.__dict__.get("special") or function.__dict__.get("twin"):
            self._add_value(mark, as_helper=False)
            return
        names = list(self._add_code(function.__code__))
        for cell in function.__closure__ or ():
            self._add_value(cell.cell_contents)
        for value in _resolve(names, function.__globals__):
            self._add_value(value)

    def _add_code(self, code: CodeType) -> Iterator[str]:
        self._hash.update(code.co_code + repr(code.co_names).encode())
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self._add_code(constant)
            else:
                self._add_value(constant)

    def _add_value(self, value: Any, as_helper: bool = True) -> None:
        if isinstance(value, FunctionType) and not _from_library(value.__module__):
            if value not in self.helpers:
                if as_helper:
                    self.helpers[value] = None
                self._add_function(value)
        elif isinstance(value, np.ndarray):
            self._hash.update(repr(value.shape).encode() + value.tobytes())
        elif inspect.isclass(value):
            self._hash.update(f"{value.__qualname__}{getattr(value, '_fields', '')}".encode())
        elif isinstance(value, int | float | complex | str | tuple | None):
            self._hash.update(repr(value).encode())


def _from_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _resolve(names: list[str], namespace: dict[str, Any]) -> Iterator[Any]:
    """The values that names may stand for, as globals or as attributes of a module among them."""
    for name in names:
        value = namespace.get(name)
        if not isinstance(value, ModuleType):
            yield value
        elif not _from_library(value.__name__):
            yield from (vars(value)[attribute] for attribute in names if attribute in vars(value))

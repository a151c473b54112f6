"""Values as they pass between Rev and Python."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from revpy.errors import Position, RevError, Source, located
from revpy.graph.nodes import Node
from revpy.graph.types import ANY, BOOL, INTEGER, caster, fits, scalar_type, type_of
from revpy.kernels.steps import is_numeric
from revpy.language.callables import Overloads
from revpy.language.display import shown
from revpy.language.interpreter import Interpreter

_CALLER = Position(Source("<python>", ""), 1, 1)


class RevObject:
    """A tree, a fit or another value without a Python equivalent. Its attributes are its Rev methods."""

    def __init__(self, node: Node, interpreter: Interpreter) -> None:
        self._node, self._interpreter = node, interpreter

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            overloads = self._interpreter.library.method(self._node, name, _CALLER)
        except RevError as error:
            raise AttributeError(error.message) from None
        return lambda *given, **labelled: call(self._interpreter, overloads, (self, *given), labelled)

    def __dir__(self) -> Iterable[str]:
        return self._interpreter.library.method_names(self._node.type)

    def __repr__(self) -> str:
        return shown(self._node.value, options=self._interpreter.options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """For a rate matrix."""
        return np.array(self._node.value, dtype)


def to_python(node: Node, interpreter: Interpreter) -> Any:
    value, type_ = node.value, node.type
    if isinstance(value, np.ndarray) and caster(type_):
        return value.copy()
    if isinstance(value, list) and type_.element:
        number = scalar_type(type_)
        if caster(type_) and is_numeric(value):
            array = np.array(value, bool if number is BOOL else float)
            is_whole = number is not BOOL and fits(number, INTEGER) and bool((abs(array) < 2**63).all())
            return np.array(value, np.int64) if is_whole else array
        types = [type_of(item) if type_.element.abstract else type_.element for item in value]
        return [to_python(Node(*item), interpreter) for item in zip(value, types)]
    if value is None or isinstance(value, str | int | float) or (type_of(value) is ANY and not type_.draws):  # a figure
        return value
    return RevObject(Node(value, type_), interpreter)


def to_rev(value: Any) -> Node:
    """A two-dimensional array becomes a matrix, and any other sequence a vector."""
    if isinstance(value, RevObject):
        return value._node
    plain = _plain(value)
    type_ = type_of(plain)
    if type_ is ANY:
        raise TypeError(f"Rev has no type for a {type(value).__name__}")
    cast = caster(type_)
    return Node(cast(plain) if cast else plain, type_)


def _plain(value: Any) -> Any:
    if isinstance(value, RevObject):
        return value._node.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__array__"):
        array = value.astype(float).filled(np.nan) if np.ma.is_masked(value) else np.asarray(value)
        return array.astype(float) if array.ndim == 2 and array.dtype.kind in "iuf" else array.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def call(interpreter: Interpreter, overloads: Overloads, given: Sequence[Any], labelled: Mapping[str, Any]) -> Any:
    """A label that Python reserves takes an underscore: `lambda_`."""
    labels = (*[None] * len(given), *(label.removesuffix("_") for label in labelled))
    nodes = [to_rev(value) for value in (*given, *labelled.values())]
    interpreter.position = None
    try:
        with np.errstate(all="ignore"):
            result = overloads.site(labels).resolve(nodes, by_value=True).call(nodes, interpreter.workspace)
    except OSError as error:
        raise located(error, None) from None
    return to_python(result, interpreter)

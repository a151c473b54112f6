"""Decorators that declare builtins. See `revpy.language.signature` for the notation.

The decorated function gets its arguments by position, in the declared order, and its docstring is its help.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from revpy.graph.types import Type
from revpy.kernels.operands import Shape
from revpy.kernels.steps import array_step, direct, scalar_step
from revpy.kernels.types import returns_value
from revpy.language.callables import Builtin
from revpy.language.library import Library
from revpy.language.signature import declared_names

LIBRARY = Library()
F = TypeVar("F", bound=Callable[..., Any])


def declare(declaration: str, implementation: Callable[..., Any], **options: Any) -> None:
    """Add a builtin; `options` are those of Builtin."""
    LIBRARY.add(Builtin(declaration, declared_names(declaration)[1][0], implementation, **options))


def function(declaration: str, *, traceable: bool = False, **options: Any) -> Callable[[F], F]:
    """A function or method whose result depends on its arguments alone, so that it can stand in `:=`.

    A `traceable` one computes only through steps, and so also takes symbolic operands. Any other that
    depends on a random variable is a Python callback inside a chain.
    """

    def register(implementation: F) -> F:
        declare(declaration, implementation, traced=implementation if traceable else None, **options)
        return implementation

    return register


def kernel(
    declaration: str,
    *,
    shape: Callable[..., Shape] | None = None,
    result_type: Callable[..., Type] | None = None,
    **options: Any,
) -> Callable[[F], F]:
    """A function that is one kernel. If it fills an array, `shape` gives the array's shape from the operands."""

    def register(implementation: F) -> F:
        def traced(*operands: Any) -> Any:
            if shape is None:
                return scalar_step(implementation, *operands)
            return array_step(shape(*operands), implementation, *operands)

        concrete = traced
        if returns_value(implementation):
            concrete = implementation if options.get("any_numbers") else direct(implementation)
        declare(declaration, concrete, doc=implementation.__doc__, traced=traced, result_type=result_type, **options)
        return implementation

    return register


def procedure(declaration: str, **options: Any) -> Callable[[F], F]:
    """Something that acts, reads or draws. It gets the interpreter first, and runs once even under `:=`."""

    def register(implementation: F) -> F:
        declare(declaration, implementation, pure=False, takes_context=True, **options)
        return implementation

    return register


def mutator(declaration: str, **options: Any) -> Callable[[F], F]:
    """A method that changes its receiver. Values are immutable, so it returns the receiver's new value."""

    def register(implementation: F) -> F:
        declare(declaration, implementation, pure=False, mutates=True, **options)
        return implementation

    return register

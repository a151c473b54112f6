"""The parameter annotations of a kernel.

Besides these, a parameter may be a `float`, an `int`, a `bool`, or a NamedTuple whose fields are
annotated likewise. Arrays are C-contiguous. A number passed for an array is an array of one element.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

Kernel = Callable[..., Any]
KernelT = TypeVar("KernelT", bound=Kernel)


class ArrayKind(NamedTuple):
    dtype: str
    ndim: int

    def fit(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape under which a kernel sees an operand: a Vector sees any array flattened."""
        if len(shape) > self.ndim > 1:
            raise ValueError(f"an array of shape {shape} was passed for one of {self.ndim} dimensions")
        return (math.prod(shape),) if self.ndim == 1 else (1,) * (self.ndim - len(shape)) + shape


class Role(NamedTuple):
    """Marks a parameter that is another kernel; of a distribution, the one called `name` is passed."""

    name: str


Vector = Annotated[NDArray[np.float64], ArrayKind("float64", 1)]
Matrix = Annotated[NDArray[np.float64], ArrayKind("float64", 2)]
Cube = Annotated[NDArray[np.float64], ArrayKind("float64", 3)]
Ints = Annotated[NDArray[np.int64], ArrayKind("int64", 1)]
IntMatrix = Annotated[NDArray[np.int64], ArrayKind("int64", 2)]
Shorts = Annotated[NDArray[np.uint16], ArrayKind("uint16", 1)]
ShortMatrix = Annotated[NDArray[np.uint16], ArrayKind("uint16", 2)]
Rng = np.random.Generator

# Call these with `apply(function, x)`, and a Draw with `sample(draw, rng)`.
Function = Annotated[Callable[[Any], float], Role("function")]
Density = Annotated[Callable[[Any], float], Role("density")]
Cdf = Annotated[Callable[[Any], float], Role("cdf")]
Quantile = Annotated[Callable[[Any], float], Role("quantile")]
Draw = Annotated[Callable[[Any], float], Role("draw")]


@cache
def parameter_kinds(owner: Kernel) -> tuple[Any, ...]:
    """For each parameter of a kernel or field of a NamedTuple: its ArrayKind, its Role or its class."""
    hints = get_type_hints(owner, include_extras=True)
    hints.pop("return", None)
    return tuple(getattr(hint, "__metadata__", [hint])[0] for hint in hints.values())


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple)


def returns_value(kernel: Kernel) -> bool:
    return kernel.__annotations__["return"] is not None


def compiled_as(twin: Kernel | str) -> Callable[[KernelT], KernelT]:
    """Give a helper another body in compiled code: a function, or one in `native`, named as "module.function"."""

    def mark(helper: KernelT) -> KernelT:
        helper.__dict__["twin"] = twin
        return helper

    return mark


def heavy(kernel: KernelT) -> KernelT:
    """Mark a kernel that is worth compiling even for one call from the interpreter."""
    kernel.__dict__["heavy"] = True
    return kernel


@compiled_as("records.apply_record")
def apply(function: Callable[[Any], float], x: float) -> float:
    return function(x)


@compiled_as("records.sample_record")
def sample(draw: Callable[[Any], float], rng: Rng) -> float:
    return draw(rng)

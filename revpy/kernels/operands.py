"""What may be passed to a kernel besides concrete numbers and arrays."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.kernels.types import Kernel

Shape = tuple[int, ...]
_serials = itertools.count()
_CONCRETE = frozenset([float, int, bool, str, np.ndarray])


class Untraceable(Exception):
    """Python code needed the value of a Slot, so it cannot be turned into steps."""


class Slot:
    """A number or array whose value is known only inside a chain.

    It is the output of a `step`, a row of `parts` laid end to end, or else a variable that starts at
    `initial` and that moves write. Slots are made in an order in which they can be computed.
    """

    __slots__ = ("dtype", "home", "initial", "parts", "serial", "shape", "step")

    def __init__(self, shape: Shape, step: "Step | None" = None, dtype: str = "float64") -> None:
        self.shape, self.step, self.dtype = shape, step, dtype
        self.serial = next(_serials)
        self.parts: list[Any] = []
        self.initial: Any = 0
        self.home: tuple[Slot, int] | None = None  # the row that this slot is part of, and where

    @classmethod
    def variable(cls, value: Any, dtype: str = "float64") -> "Slot":
        slot = cls(np.shape(value), dtype=dtype)
        slot.initial = value
        return slot

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def _needs_value(self, *_: Any, **__: Any) -> Any:
        raise Untraceable

    __bool__ = __float__ = __array__ = __getitem__ = __lt__ = __le__ = __gt__ = __ge__ = _needs_value
    __add__ = __sub__ = __mul__ = __truediv__ = __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _needs_value


def check_memory(cells: float) -> None:
    """Refuse at once what the system would allot, and then kill the process for using."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
    if 8 * cells > total:
        raise RevError(f"this needs {8 * cells / 1e9:,.0f} GB of memory, and the machine has {total / 1e9:.0f} GB")


class Scratch:
    """Working memory that a chain keeps between calls.

    If `restored`, a rejection undoes what the step wrote to it, so it may hold a cache of the step's
    work. It must start in a state that the kernel reads as "nothing computed yet".
    """

    __slots__ = ("initial", "restored")

    def __init__(self, shape: int | Shape, fill: Any = 0, dtype: str = "float64", restored: bool = False) -> None:
        check_memory(np.prod(shape, dtype=float))
        self.initial: NDArray[Any] = np.zeros(shape, dtype)  # whose pages cost nothing until they are written
        if np.any(fill):
            self.initial[...] = fill
        self.restored = restored


class _ChainRng:
    """Stands for the generator of whichever chain runs the kernel."""


CHAIN_RNG: Any = _ChainRng()
_NESTED, _SYMBOLIC = (tuple, list), (Slot, _ChainRng)


class Bound(NamedTuple):
    """A kernel with its operands, to be called by another kernel.

    For `apply`, leave out the first operand. A number that the kernel returns is stored in `out`, if given.
    """

    kernel: "Kernel | Callback"
    operands: tuple[Any, ...]
    out: Slot | None = None


class Varying(NamedTuple):
    """A vector whose length changes in a chain: `used` + `extra` of the cells, from `start` on.

    Only a builtin that `takes_varying` gets one. Any other is left to Python, and sees an ordinary vector.
    """

    cells: Any
    start: int
    room: int  # the greatest length
    used: Any
    extra: int

    def as_value(self) -> list[float]:
        found: list[float] = np.ravel(self.cells)[self.start :][: int(self.used) + self.extra].tolist()
        return found


def holds_varying(operand: Any) -> bool:
    return isinstance(operand, Varying) or (isinstance(operand, list) and any(map(holds_varying, operand)))


class Callback(NamedTuple):
    """Python code with a kernel's calling convention. It gets a function that gives any Slot's value."""

    function: Callable[[Callable[[Slot], Any]], Any]


class Step(NamedTuple):
    """An array step's kernel takes its output first; `operands` are the others."""

    kernel: Kernel | Callback
    operands: tuple[Any, ...]


@singledispatch
def as_operand(value: Any) -> Any:
    """A value in the form in which a chain can change it.

    A class that is not numeric may register a NamedTuple of arrays here, whose `as_value()` gives the value back.
    If that has a method `conforming(value)`, it is what puts later values into the same form.
    """
    return value


def leaves(operand: Any) -> Iterator[Any]:
    """The slots, scratch arrays and chain generators within an operand."""
    if isinstance(operand, Slot | Scratch | _ChainRng):
        yield operand
    elif isinstance(operand, _NESTED) and not _CONCRETE.issuperset(map(type, operand)):
        for part in operand:
            yield from leaves(part)


def is_symbolic(operand: Any) -> bool:
    if isinstance(operand, _NESTED):
        return not _CONCRETE.issuperset(map(type, operand)) and any(map(is_symbolic, operand))
    return isinstance(operand, _SYMBOLIC)


def shape_of(operand: Any) -> Shape:
    try:
        return operand.shape if isinstance(operand, Slot) else np.shape(operand)
    except ValueError:
        raise RevError("this needs numbers in rows of one length") from None


def size_of(operand: Any) -> int:
    return math.prod(shape_of(operand))


def replace_slots(operand: Any, replace: Callable[[Slot], Any]) -> Any:
    """A copy of an operand with something else in the place of each Slot."""
    if isinstance(operand, Slot):
        return replace(operand)
    if not isinstance(operand, _NESTED) or not is_symbolic(operand):
        return operand
    parts: Sequence[Any] = [replace_slots(part, replace) for part in operand]
    whole = getattr(operand, "_make", type(operand))(parts)
    return whole.as_value() if hasattr(whole, "as_value") and not is_symbolic(whole) else whole

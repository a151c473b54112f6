"""Comparison and logic."""

from typing import Any

from revpy.builtins.registry import declare, function, kernel
from revpy.graph.types import join
from revpy.kernels.operands import Slot, Untraceable, shape_of
from revpy.kernels.steps import array_step, is_numeric, scalar_step
from revpy.kernels.types import Vector


@kernel("<(a: Real, b: Real) -> Bool", any_numbers=True)
def less(a: float, b: float) -> bool:
    """Whether a is below b.

    > rate < 1
    """
    return a < b


@kernel("<=(a: Real, b: Real) -> Bool", any_numbers=True)
def at_most(a: float, b: float) -> bool:
    """Whether a is at most b.

    > rate <= 1
    """
    return a <= b


@kernel(">(a: Real, b: Real) -> Bool", any_numbers=True)
def greater(a: float, b: float) -> bool:
    """Whether a is above b.

    > rate > 1
    """
    return a > b


@kernel(">=(a: Real, b: Real) -> Bool", any_numbers=True)
def at_least(a: float, b: float) -> bool:
    """Whether a is at least b.

    > rate >= 1
    """
    return a >= b


@kernel("==(a: Real, b: Real) -> Bool", any_numbers=True)
def equal(a: float, b: float) -> bool:
    """Whether two numbers are exactly equal.

    > 4 / 2 == 2
    """
    return a == b


@kernel("!=(a: Real, b: Real) -> Bool", any_numbers=True)
def unequal(a: float, b: float) -> bool:
    """Whether two numbers differ at all.

    > rate != 0
    """
    return a != b


def _arrays_equal(a: Vector, b: Vector) -> bool:
    for i in range(a.size):
        if a[i] != b[i]:
            return False
    return True


@function("==(a: Real[]|MatrixReal, b: Real[]|MatrixReal) -> Bool", traceable=True)
def all_equal(a: Any, b: Any) -> Any:
    """Whether two vectors or matrices have the same size and elements.

    > [1, 2, 3] == 1:3
    """
    return shape_of(a) == shape_of(b) and scalar_step(_arrays_equal, a, b)


@function("!=(a: Real[]|MatrixReal, b: Real[]|MatrixReal) -> Bool", traceable=True)
def any_unequal(a: Any, b: Any) -> Any:
    """Whether two vectors or matrices differ.

    > [1, 2] != [2, 1]
    """
    return scalar_step(negation, all_equal(a, b))


for _operands in "a: String, b: String", "a: String[], b: String[]":
    declare(f"==({_operands}) -> Bool", lambda a, b: a == b, doc='Whether two texts are the same.\n> "Pan" == "pan"')
    declare(f"!=({_operands}) -> Bool", lambda a, b: a != b, doc='Whether two texts differ.\n> "Pan" != "pan"')


@kernel("&&(a: Bool|Integer, b: Bool|Integer) -> Bool", any_numbers=True)
def both(a: bool, b: bool) -> bool:
    """Whether both are true. Both sides are always evaluated.

    > rate > 0.1 && rate < 10
    """
    return bool(a and b)


@kernel("||(a: Bool|Integer, b: Bool|Integer) -> Bool", any_numbers=True)
def either(a: bool, b: bool) -> bool:
    """Whether either is true. Both sides are always evaluated.

    > rate < 0.1 || rate > 10
    """
    return bool(a or b)


@kernel("!(a: Bool|Integer) -> Bool", any_numbers=True)
def negation(a: bool) -> bool:
    """The opposite truth value.

    > !fileExists("output/model.log")
    """
    return not a


def choose_number(condition: bool, a: float, b: float) -> float:
    return a if condition else b


def _choose_array(out: Vector, condition: bool, a: Vector, b: Vector) -> None:
    chosen = a if condition else b
    for i in range(out.size):
        out[i] = chosen[i]


def choose(condition: Any, a: Any, b: Any) -> Any:
    """One of two operands, as steps if the condition is symbolic."""
    if not isinstance(condition, Slot):
        return a if condition else b
    if not (is_numeric(a) and is_numeric(b) and shape_of(a) == shape_of(b)):
        raise Untraceable
    if shape_of(a):
        return array_step(shape_of(a), _choose_array, condition, a, b)
    return scalar_step(choose_number, condition, a, b)


declare(
    "ifelse(condition: Bool|Integer, a: Any, b: Any) -> Any",
    choose,
    doc="a while the condition holds, and b otherwise. Unlike `if`, it follows the condition under :=.\n"
    "> is_fast := ifelse(rate > 1, 1, 0)",
    traced=choose,
    result_type=lambda _, a, b: join(a, b),
)

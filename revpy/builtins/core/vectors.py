"""Building, indexing and rearranging vectors."""

import math
from typing import Any

import numpy as np

from revpy.builtins.registry import function, kernel
from revpy.errors import RevError
from revpy.graph.types import (
    INTEGER,
    NATURAL,
    REAL,
    REAL_POS,
    Type,
    fits,
    join,
    vector_of,
)
from revpy.kernels.operands import Slot, Untraceable, shape_of
from revpy.kernels.steps import array_step, gather, is_numeric, scalar_step
from revpy.kernels.types import Vector
from revpy.language.expressions import OutOfRange
from revpy.language.variables import check_size


def length(vector: Any) -> int:
    return vector.shape[0] if isinstance(vector, Slot) else len(vector)


def items(vector: Any) -> list[Any]:
    """The elements of a vector operand, each an operand."""
    if not isinstance(vector, Slot):
        return list(vector)
    return vector.parts or [element(vector, i + 1) for i in range(length(vector))]


def known(operand: Any) -> Any:
    """An operand that decides the size of a result."""
    if isinstance(operand, Slot):
        raise Untraceable
    return operand


def same_elements(vector: Type, *_: Type) -> Type:
    return vector_of(vector.element or REAL)


@function("[...](...: Any) -> Any[]", traceable=True, result_type=vector_of)
@function("v(...: Any) -> Any[]", traceable=True, result_type=vector_of)
def vector(elements: list[Any]) -> Any:
    """A vector of the arguments, in the narrowest type that holds them all.

    > v(1, 2.5)
    > ["Homo", "Pan"]
    """
    check_size(_count(elements))
    return gather(elements)


def _pick_number(source: Vector, index: int) -> float:
    if not 1 <= index <= source.size:
        raise RevError("a random index left the range of its vector")
    return float(source[index - 1])


def _pick_array(out: Vector, source: Vector, index: int) -> None:
    if not 1 <= index * out.size <= source.size:
        raise RevError("a random index left the range of its vector")
    for i in range(out.size):
        out[i] = source[(index - 1) * out.size + i]


# Tables are listed, since they are otherwise nearer to a MatrixReal, whose elements are merely Real.
@function(
    "[](x: Any[]|Real[][]|Integer[][]|Bool[][], index: Integer) -> Any",
    traceable=True,
    result_type=lambda x, _: x.element,
)
@function("[](x: MatrixReal, index: Integer) -> Real[]", traceable=True)
@function("[](x: String, index: Integer) -> String")
def element(source: Any, index: Any) -> Any:
    """The element, row or letter at an index, counted from 1.

    > x <- [[1, 2], [3, 4]]
    > x[2][1]
    """
    if not isinstance(index, Slot):
        if not 1 <= index <= length(source):
            raise OutOfRange(index, length(source))
        if not isinstance(source, Slot) or source.parts:
            return (source.parts if isinstance(source, Slot) else source)[index - 1]
    if not is_numeric(source):
        raise Untraceable
    if shape := shape_of(source)[1:]:
        return array_step(shape, _pick_array, source, index)
    return scalar_step(_pick_number, source, index)


def _range_type(*ends: Type) -> Type:
    return vector_of(NATURAL if all(fits(end, NATURAL) for end in ends) else INTEGER)


@function(":(first: Integer, last: Integer) -> Integer[]", result_type=_range_type)
@function("range(first: Integer, last: Integer) -> Integer[]", result_type=_range_type)
def whole_numbers(first: int, last: int) -> list[int]:
    """The whole numbers from first to last, counting down if last is the smaller.

    > 1:5
    > range(3, 1)
    """
    check_size(abs(last - first) + 1)
    step = 1 if first <= last else -1
    return list(range(first, last + step, step))


def _sequence_type(first: Type, last: Type, step: Type) -> Type:
    if fits(first, INTEGER) and fits(step, INTEGER):
        return _range_type(first, last)
    return vector_of(REAL_POS if fits(first, REAL_POS) and fits(last, REAL_POS) else REAL)


@function("seq(from: Real, to: Real, by: Real = 1) -> Real[]", result_type=_sequence_type)
def sequence(first: float, last: float, step: float) -> list[float]:
    """Numbers from `from` in steps of `by`, as far as `to`.

    > seq(0, 1, by=0.25)
    """
    if step == 0 or not (last - first) / step >= 0:
        raise RevError(f"steps of {step:g} never lead from {first:g} to {last:g}")
    steps = (last - first) / step + 1e-10  # so that 0.3 is reached from 0 by 0.1
    check_size(steps)
    limit = min if step > 0 else max
    return [limit(first + i * step, last) for i in range(math.floor(steps) + 1)]


def _count(operand: Any) -> int:
    """About how many numbers a value holds, judged by its first elements."""
    if isinstance(operand, list):
        return max(1, len(operand) * _count(operand[0] if operand else 0))
    return max(1, operand.size) if isinstance(operand, Slot | np.ndarray) else 1


def _fill(out: Vector, x: float) -> None:
    for i in range(out.size):
        out[i] = x


@function("rep|replicate(x: Any, n: Natural) -> Any[]", traceable=True, result_type=lambda x, _: vector_of(x))
def repeat(x: Any, n: int) -> Any:
    """A vector of n copies of x.

    > rep(1, 4)
    """
    check_size(known(n) * _count(x))
    return array_step((n,), _fill, x) if isinstance(x, Slot) and not x.shape else gather([x] * n)


def is_extension(vector: Type, x: Type) -> bool:
    """Whether x holds elements for the vector, and is not one."""
    return bool(x.element) and not (vector.element and vector.element.element and not x.element.element)  # type: ignore[union-attr]


def _appended_type(vector: Type, x: Type) -> Type:
    return vector_of(join(vector.element or REAL, x.element if x.element and is_extension(vector, x) else x))


def depth(operand: Any) -> int:
    if isinstance(operand, list):
        return 1 + max(map(depth, operand[:1]), default=0)
    return len(operand.shape) if isinstance(operand, Slot) else 0


@function("append(v/vector: Any[], x: Any) -> Any[]", traceable=True, result_type=_appended_type)
def appended(start: Any, x: Any) -> Any:
    """A longer vector: v, then x or the elements of x.

    > append([1, 2], [3, 4])
    """
    check_size(_count(start) + _count(x))
    return gather(items(start) + (items(x) if depth(x) >= depth(start) else [x]))


@function("reverse|rev(v: Any[]) -> Any[]", traceable=True, result_type=same_elements)
def reverse(source: Any) -> Any:
    """The elements in reverse order.

    > reverse(1:3)
    """
    return gather(items(source)[::-1])


@kernel("sort(x: Real[], ascending: Bool = TRUE) -> Real[]", shape=lambda x, _: shape_of(x), result_type=same_elements)
def sort_numbers(out: Vector, x: Vector, ascending: bool) -> None:
    """The numbers in order: the smallest first, unless ascending=FALSE.

    > sort([2, 3, 1], ascending=FALSE)
    """
    ordered = np.sort(x)
    for i in range(out.size):
        out[i] = ordered[i if ascending else out.size - 1 - i]


@function("sort(x: String[], ascending: Bool = TRUE) -> String[]")
def sort_texts(x: list[str], ascending: bool) -> list[str]:
    """The texts in order of their character codes.

    > sort(["Pan", "Homo"])
    """
    return sorted(x, reverse=not ascending)


@function("vectorFlatten(x: Any[][]) -> Any[]", traceable=True, result_type=lambda x: same_elements(x.element or x))
def flatten(rows: Any) -> Any:
    """The elements of each vector in x, one vector after another.

    > vectorFlatten([[1, 2], [3]])
    """
    return gather([item for row in items(rows) for item in items(row)])

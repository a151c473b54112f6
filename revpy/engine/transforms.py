"""Map supports to unconstrained coordinates and back, as kernels.

A number becomes its logit between two bounds, or the log of its distance from one. A simplex becomes the logs of its
elements over the last, and so has one coordinate fewer than elements.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.graph.distribution import Support, SupportKind
from revpy.graph.types import INTEGER, PROBABILITY, REAL_POS, SIMPLEX, SYMMETRIC_MATRIX, Type, fits, scalar_type
from revpy.kernels.maths import exp, log
from revpy.kernels.operands import Shape, is_symbolic
from revpy.kernels.types import IntMatrix, Matrix, Vector

# Columns of `pieces`: the ranges of a piece's values and of its coordinates.
VALUE, END_VALUE, COORDINATE, END_COORDINATE = range(4)


class Space(NamedTuple):
    """The values of several variables, end to end, as pieces: single numbers and whole simplexes."""

    pieces: IntMatrix
    bounds: Matrix


def _kind_of(type_: Type) -> SupportKind:
    while type_.element and type_ is not SIMPLEX:
        type_ = type_.element
    if type_ in (SIMPLEX, SYMMETRIC_MATRIX):
        return "simplex" if type_ is SIMPLEX else "positive definite"
    return "integers" if fits(type_, INTEGER) else "interval"


def fixed_support(support: Support, type_: Type) -> Support:
    """The support, with what the type promises in place of a random bound.

    A transform must not change during a proposal, as it would if the same move also changed the bound.
    """
    number = scalar_type(type_)
    lower, upper = 0.0 if fits(number, REAL_POS) else -math.inf, 1.0 if fits(number, PROBABILITY) else math.inf
    return Support(
        _kind_of(type_) if support.kind == "other" else support.kind,
        lower if is_symbolic(support.lower) else max(lower, support.lower),
        upper if is_symbolic(support.upper) else min(upper, support.upper),
    )


def space_of(variables: Sequence[tuple[Support, Shape]]) -> Space:
    """The space of variables with these fixed supports, which are intervals or simplexes, and these shapes."""
    pieces, bounds, value, coordinate = [], [], 0, 0
    for support, shape in variables:
        size, coordinates = (shape[-1], shape[-1] - 1) if support.kind == "simplex" else (1, 1)
        for _ in range(math.prod(shape) // size):
            pieces.append((value, value + size, coordinate, coordinate + coordinates))
            bounds.append((support.lower, support.upper))
            value, coordinate = value + size, coordinate + coordinates
    return Space(np.array(pieces, np.int64), np.array(bounds, float))


def dimension(space: Space) -> int:
    return int(space.pieces[-1, END_COORDINATE])


def _parts(space: Space, piece: int, values: Vector, coordinates: Vector) -> tuple[Vector, Vector]:
    row = space.pieces[piece]
    return values[row[VALUE] : row[END_VALUE]], coordinates[row[COORDINATE] : row[END_COORDINATE]]


def free_number(x: float, lower: float, upper: float) -> tuple[float, float]:
    """A number's coordinate, and its log Jacobian."""
    below, above = log(x - lower) if lower > -math.inf else 0.0, log(upper - x) if upper < math.inf else 0.0
    return x if lower == -math.inf and upper == math.inf else below - above, below + above


def bounded_number(y: float, lower: float, upper: float) -> float:
    if lower == -math.inf:
        return y if upper == math.inf else upper - exp(-y)
    return lower + (exp(y) if upper == math.inf else (upper - lower) / (1 + exp(-y)))


def unconstrain(space: Space, piece: int, values: Vector, coordinates: Vector) -> float:
    """Write a piece's coordinates. Returns ln |d values / d coordinates| up to a constant; on a bound, -inf."""
    x, y = _parts(space, piece, values, coordinates)
    if y.size < x.size:
        jacobian = last = log(x[y.size])
        for i in range(y.size):
            y[i] = log(x[i]) - last
            jacobian += y[i] + last
        return jacobian
    y[0], jacobian = free_number(x[0], space.bounds[piece, 0], space.bounds[piece, 1])
    return jacobian


def constrain(space: Space, piece: int, values: Vector, coordinates: Vector) -> None:
    """Write a piece's values."""
    x, y = _parts(space, piece, values, coordinates)
    if y.size < x.size:
        highest, total = 0.0, 0.0
        for coordinate in y:
            highest = max(highest, coordinate)
        for i in range(x.size):
            x[i] = exp((y[i] if i < y.size else 0.0) - highest)
            total += x[i]
        for i in range(x.size):
            x[i] /= total
    else:
        x[0] = bounded_number(y[0], space.bounds[piece, 0], space.bounds[piece, 1])

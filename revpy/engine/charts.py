"""Unconstrained coordinates for all that a move changes smoothly, as kernels that take one piece at a time.

Numbers and simplexes are as in `transforms`. A correlation matrix becomes the Fisher transforms of its partial
correlations, and a positive definite one the same after the logs of its standard deviations. Other kinds of piece
stand for many numbers by a summary, and keep the rest as it was when they were last read.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.engine.transforms import (
    COORDINATE,
    END_COORDINATE,
    END_VALUE,
    VALUE,
    Space,
    bounded_number,
    constrain,
    free_number,
    unconstrain,
)
from revpy.graph.distribution import Support
from revpy.kernels.linear import cholesky
from revpy.kernels.maths import exp, log, sqrt
from revpy.kernels.operands import Bound, Scratch, Shape
from revpy.kernels.types import Ints, Matrix, Vector

# TOTAL is the log of the numbers' sum. Of their coordinates, SPREAD is the log of the standard deviation, GROUP that
# and the mean, and SHIFT the mean in standard deviations.
PLAIN, PARTIAL, CORRELATION, COVARIANCE, TOTAL, SPREAD, GROUP, SHIFT = range(8)
_MATRICES = {"partial correlation": PARTIAL, "correlation": CORRELATION, "positive definite": COVARIANCE}


class Piece(NamedTuple):
    kind: int
    start: int  # among the values of the move's block
    size: int
    dimension: int
    lower: float = 0.0
    upper: float = math.inf


def pieces_of(support: Support, shape: Shape, start: int = 0) -> list[Piece]:
    """Those of a variable with this fixed support. Any that cannot change are left out."""
    kind, size, dimension = _MATRICES.get(support.kind, PLAIN), 1, 1
    if kind != PLAIN:
        rows = shape[-1]
        size, dimension = rows * rows, rows * (rows - 1) // 2 + rows * (kind == COVARIANCE)
    elif support.kind == "simplex":
        size, dimension = shape[-1], shape[-1] - 1
    starts = range(start, start + math.prod(shape), size) if dimension and support.lower < support.upper else ()
    return [Piece(kind, first, size, dimension, support.lower, support.upper) for first in starts]


class Chart(NamedTuple):
    space: Space
    kinds: Ints
    values: Vector
    coordinates: Vector
    kept: Vector  # beside each value: what a summary leaves out, or a Cholesky factor
    summaries: Matrix  # by piece: the mean and the standard deviation that it had


def chart_of(pieces: Sequence[Piece], values: Any) -> tuple[Chart, Bound, Bound]:
    """The chart, and the Functions that read and write the piece with a given number."""
    ends = np.cumsum([piece.dimension for piece in pieces]).tolist()
    rows = [(p.start, p.start + p.size, end - p.dimension, end) for p, end in zip(pieces, ends)]
    space = Space(np.array(rows, np.int64), np.array([(p.lower, p.upper) for p in pieces], float))
    memory: list[Any] = [Scratch(ends[-1]), Scratch(max(row[END_VALUE] for row in rows)), Scratch((len(rows), 2))]
    chart = Chart(space, np.array([piece.kind for piece in pieces], np.int64), values, *memory)
    is_plain = not chart.kinds.any()  # most are, and then less is compiled
    read, write = (_read_plain, _write_plain) if is_plain else (_read, _write)
    return chart, Bound(read, (chart,)), Bound(write, (chart,))


def _exponent(kind: int, rows: int, column: int) -> float:
    """Of 1 - z^2 in the Jacobian, for a partial correlation z."""
    return 1.0 if kind == PARTIAL else (rows - column) / 2


def _read_matrix(kind: int, cells: Vector, y: Vector, kept: Vector) -> float:
    rows = int(math.sqrt(cells.size + 0.5))
    x, factor, jacobian, place = cells.reshape(rows, rows), kept.reshape(rows, rows), 0.0, 0
    if kind != PARTIAL and math.isnan(cholesky(factor, x)):
        return -math.inf
    for i in range(rows):
        left = x[i, i]  # of the variance, given the columns so far
        if kind == COVARIANCE:
            y[place] = log(left) / 2
            jacobian, place = jacobian + (rows + 1) * y[place], place + 1
        for j in range(i):
            z = x[i, j] if kind == PARTIAL else factor[i, j] / sqrt(left)
            left *= (1 - z) * (1 + z)
            y[place] = log((1 + z) / (1 - z)) / 2
            jacobian, place = jacobian + _exponent(kind, rows, j) * log((1 - z) * (1 + z)), place + 1
    return jacobian


def _write_matrix(kind: int, cells: Vector, y: Vector, kept: Vector) -> float:
    rows = int(math.sqrt(cells.size + 0.5))
    x, factor, jacobian, place = cells.reshape(rows, rows), kept.reshape(rows, rows), 0.0, 0
    for i in range(rows):
        left = 1.0
        if kind == COVARIANCE:
            left = x[i, i] = exp(2 * y[place])
            jacobian, place = jacobian + (rows + 1) * y[place], place + 1
        for j in range(i):
            z = 1 - 2 / (1 + exp(2 * y[place]))
            factor[i, j] = z * sqrt(left)
            left *= (1 - z) * (1 + z)
            jacobian, place = jacobian + _exponent(kind, rows, j) * log((1 - z) * (1 + z)), place + 1
            total = 0.0
            for k in range(j + 1):
                total += factor[i, k] * factor[j, k]
            x[i, j] = x[j, i] = z if kind == PARTIAL else total
        factor[i, i] = sqrt(left)
    return jacobian


def _read_group(kind: int, x: Vector, y: Vector, kept: Vector, bounds: Vector, summary: Vector) -> float:
    jacobian, mean, squares = 0.0, 0.0, 0.0
    for i in range(x.size):
        kept[i], own = free_number(x[i], bounds[0], bounds[1])
        jacobian, mean = jacobian + own, mean + kept[i] / x.size
    for i in range(x.size):
        squares += (kept[i] - mean) ** 2
    sd = sqrt(squares / x.size)
    for i in range(x.size):
        kept[i] = (kept[i] - mean) / sd
    summary[0], summary[1], y[0] = mean, sd, mean / sd if kind == SHIFT else log(sd)
    if kind == GROUP:
        y[1] = mean
    return jacobian + (x.size - 1) * log(sd)


def _write_group(kind: int, x: Vector, y: Vector, kept: Vector, bounds: Vector, summary: Vector) -> float:
    sd = summary[1] if kind == SHIFT else exp(y[0])
    mean, jacobian = y[0] * sd if kind == SHIFT else y[1] if kind == GROUP else summary[0], (x.size - 1) * log(sd)
    for i in range(x.size):
        x[i] = bounded_number(mean + sd * kept[i], bounds[0], bounds[1])
        jacobian += free_number(x[i], bounds[0], bounds[1])[1]
    return float(jacobian)


def _read_total(x: Vector, y: Vector, kept: Vector) -> float:
    """Numbers that are 0 stay so. They count as if they had the mean of the others, and are no dimension."""
    total, count = 0.0, 0
    for i in range(x.size):
        total, count = total + x[i], count + (x[i] != 0)
    if not count:
        return -math.inf
    total *= x.size / count
    for i in range(x.size):
        kept[i] = x[i] / total
    y[0] = log(total)
    return float(count * y[0])


def _write_total(x: Vector, y: Vector, kept: Vector) -> float:
    total, count = exp(y[0]), 0
    for i in range(x.size):
        x[i], count = total * kept[i], count + (kept[i] != 0)
    return count * log(total)


def _parts(chart: Chart, piece: int) -> tuple[Vector, Vector, Vector]:
    row = chart.space.pieces[piece]
    start, end = row[VALUE], row[END_VALUE]
    return chart.values[start:end], chart.coordinates[row[COORDINATE] : row[END_COORDINATE]], chart.kept[start:end]


def _read_plain(piece: float, chart: Chart) -> float:
    return unconstrain(chart.space, int(piece), chart.values, chart.coordinates)


def _write_plain(piece: float, chart: Chart) -> float:
    constrain(chart.space, int(piece), chart.values, chart.coordinates)
    return _read_plain(piece, chart)  # which sees whether rounding has put it on a bound


def _read(number: float, chart: Chart) -> float:
    """Set a piece's coordinates. Returns ln |d values / d coordinates| up to a constant; on a bound, no number."""
    piece = int(number)
    kind, bounds, (x, y, kept) = chart.kinds[piece], chart.space.bounds[piece], _parts(chart, piece)
    if kind == PLAIN:
        return _read_plain(number, chart)
    if kind >= SPREAD:
        return _read_group(kind, x, y, kept, bounds, chart.summaries[piece])
    return _read_total(x, y, kept) if kind == TOTAL else _read_matrix(kind, x, y, kept)


def _write(number: float, chart: Chart) -> float:
    """Set a piece's values, and return what `_read` would."""
    piece = int(number)
    kind, bounds, (x, y, kept) = chart.kinds[piece], chart.space.bounds[piece], _parts(chart, piece)
    if kind == PLAIN:
        return _write_plain(number, chart)
    if kind >= SPREAD:
        return _write_group(kind, x, y, kept, bounds, chart.summaries[piece])
    return _write_total(x, y, kept) if kind == TOTAL else _write_matrix(kind, x, y, kept)

"""WIDTH floats at a time, in vector registers.

Numba vectorises only long loops. These are for short ones, such as those over a few states, in rows that
are padded to a multiple of WIDTH. Lanes take `+`, `-`, `*` and `abs`, and a float may come first in a product.
"""

import numpy as np

from revpy.kernels.types import Matrix, Vector, compiled_as

WIDTH = 8
Lanes = Vector


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


@compiled_as("lanes.load")
def load(matrix: Matrix, row: int, column: int) -> Lanes:
    return matrix[row, column : column + WIDTH].copy()


@compiled_as("lanes.load_four")
def load_four(matrix: Matrix, row: int, column: int) -> Lanes:
    """Half as many lanes. The functions below take either size."""
    return matrix[row, column : column + 4].copy()


@compiled_as("lanes.load_four_after")
def load_four_after(matrix: Matrix, row: int, cells: int) -> Lanes:
    """Those that start this many cells after the start of a row. A loop over later rows then adds nothing to `row`."""
    return matrix[row:].ravel()[cells : cells + 4].copy()


@compiled_as("lanes.repeat_four")
def repeat_four(x: float) -> Lanes:
    return np.full(4, x)


@compiled_as("lanes.swap_neighbours")
def swap_neighbours(lanes: Lanes) -> Lanes:
    return lanes.take(np.arange(lanes.size) ^ 1)


@compiled_as("lanes.swap_pairs")
def swap_pairs(lanes: Lanes) -> Lanes:
    return lanes.take(np.arange(lanes.size) ^ 2)


@compiled_as("lanes.store")
def store(matrix: Matrix, row: int, column: int, lanes: Lanes) -> None:
    matrix[row, column : column + lanes.size] = lanes


@compiled_as("lanes.repeat")
def repeat(x: float) -> Lanes:
    return np.full(WIDTH, x)


@compiled_as("lanes.total")
def total(lanes: Lanes) -> float:
    return float(lanes.sum())


@compiled_as("lanes.totals")
def totals(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """The total of each, for four lanes."""
    return np.array([(x[0] + x[1]) + (x[2] + x[3]) for x in (a, b, c, d)])


@compiled_as("lanes.lesser")
def lesser(a: Lanes, b: Lanes) -> Lanes:
    return np.where(a < b, a, b)


@compiled_as("lanes.any_above")
def any_above(lanes: Lanes, limits: Lanes) -> bool:
    return bool((lanes > limits).any())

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


@compiled_as("load_lanes")
def load(matrix: Matrix, row: int, column: int) -> Lanes:
    return matrix[row, column : column + WIDTH].copy()


@compiled_as("store_lanes")
def store(matrix: Matrix, row: int, column: int, lanes: Lanes) -> None:
    matrix[row, column : column + WIDTH] = lanes


@compiled_as("repeat_lanes")
def repeat(x: float) -> Lanes:
    return np.full(WIDTH, x)


@compiled_as("sum_lanes")
def total(lanes: Lanes) -> float:
    return float(lanes.sum())


@compiled_as("compare_lanes")
def any_above(lanes: Lanes, limits: Lanes) -> bool:
    return bool((lanes > limits).any())

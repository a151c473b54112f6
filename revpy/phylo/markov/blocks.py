"""Transition matrices of the form (Σ weight x basis matrix)^(2^halvings), for a block of branches at a time.

The basis is shared and each branch has its own weights. Within a block the branch is the innermost index, its
lane, so that the loops vectorise however few the states are. Nothing is negative, so nothing cancels.
"""

from typing import NamedTuple

import numpy as np

from revpy.kernels.lanes import WIDTH, load, repeat, store
from revpy.kernels.types import Cube, Ints, Matrix, Vector

LANES = 64


class Series(NamedTuple):
    basis: Cube  # term x state x state
    weights: Matrix  # term x lane
    stack: Cube  # level x cell x lane: the sum and its squares; the last two levels are for slopes
    spare: Vector  # a number for each lane


def new_series(basis: Cube, levels: int) -> Series:
    """`sum_block` needs no levels, and `pull_back_block` as many as its halvings."""
    cells = basis.shape[1] * basis.shape[2]
    return Series(basis, np.zeros((basis.shape[0], LANES)), np.empty((levels + 2, cells, LANES)), np.zeros(LANES))


def padded(terms: int) -> int:
    """Terms are taken four at a time."""
    return (terms + 3) // 4 * 4


def normalise(rows: Matrix, totals: Vector, width: int) -> None:
    """Make each lane sum to 1."""
    for lane in range(width):
        totals[lane] = 0.0
    for row in range(rows.shape[0]):
        for lane in range(width):
            totals[lane] += rows[row, lane]
    for lane in range(width):
        totals[lane] = 1 / totals[lane]
    for row in range(rows.shape[0]):
        for lane in range(width):
            rows[row, lane] *= totals[lane]


def combine(out: Matrix, series: Series, terms: int, width: int) -> None:
    """In tiles of four cells that stay in registers. The last tile may repeat a cell, and lanes may pass `width`."""
    last = out.shape[0] - 1
    basis = series.basis.reshape((series.basis.shape[0], last + 1))
    for i in range(0, last + 1, 4):
        j, k, m = np.uint64(min(i + 1, last)), np.uint64(min(i + 2, last)), np.uint64(min(i + 3, last))
        for lane in range(0, width, WIDTH):
            a = b = c = d = repeat(0.0)
            for term in range(terms):
                weights = load(series.weights, term, lane)
                a, b = a + basis[term, i] * weights, b + basis[term, j] * weights
                c, d = c + basis[term, k] * weights, d + basis[term, m] * weights
            store(out, i, lane, a)
            store(out, int(j), lane, b)
            store(out, int(k), lane, c)
            store(out, int(m), lane, d)


def _clear(out: Matrix, width: int) -> None:
    for cell in range(out.shape[0]):
        for lane in range(width):
            out[cell, lane] = 0.0


def _square(out: Matrix, a: Matrix, totals: Vector, n: int, width: int) -> None:
    _clear(out, width)
    for i in range(n):
        for j in range(n):
            for k in range(n):
                for lane in range(width):
                    out[i * n + j, lane] += a[i * n + k, lane] * a[k * n + j, lane]
        normalise(out[i * n : i * n + n], totals, width)  # or the error of a row's sum would double each time


def _square_repeatedly(series: Series, halvings: int, width: int) -> int:
    """Returns the level that holds the result. A short stack is reused."""
    stack, n, level = series.stack, series.basis.shape[1], 0
    for _ in range(halvings):
        source, level = level, (level + 1) % stack.shape[0]
        _square(stack[level], stack[source], series.spare, n, width)
    return level


def sum_block(out: Cube, branches: Ints, series: Series, terms: int, halvings: int) -> None:
    """Set out[branch] for each of the branches, one to a lane."""
    stack, cells = series.stack, out.reshape((out.shape[0], series.stack.shape[1]))
    combine(stack[0], series, terms, branches.size)
    result = stack[_square_repeatedly(series, halvings, branches.size)]
    for lane in range(branches.size):
        own = cells[branches[lane]]
        for cell in range(0, own.size - 3, 4):
            own[cell], own[cell + 1] = result[cell, lane], result[cell + 1, lane]
            own[cell + 2], own[cell + 3] = result[cell + 2, lane], result[cell + 3, lane]
        own[-1] = result[-1, lane]  # a square leaves at most one over


def pull_back_block(
    basis_slopes: Cube, slopes: Cube, branches: Ints, series: Series, terms: int, halvings: int
) -> Matrix:
    """From a function's slopes in the block's matrices, add to its slopes in the basis.

    Returns the slopes in the sums before they are squared, as cell x lane.
    """
    stack, weights, n, width = series.stack, series.weights, slopes.shape[1], branches.size
    if halvings:
        combine(stack[0], series, terms, width)
        _square_repeatedly(series, halvings - 1, width)
    top = stack.shape[0] - 1
    for lane in range(width):
        branch = branches[lane]
        for i in range(n):
            for j in range(n):
                stack[top - halvings % 2, i * n + j, lane] = slopes[branch, i, j]
    for level in range(halvings - 1, -1, -1):
        _pull_back_square(stack[top - level % 2], stack[top - 1 + level % 2], stack[level], n, width)
    for term in range(0, terms, 4):
        for i in range(n):
            for j in range(n):
                a = b = c = d = 0.0
                for lane in range(width):
                    slope = stack[top, i * n + j, lane]
                    a += slope * weights[term, lane]
                    b += slope * weights[term + 1, lane]
                    c += slope * weights[term + 2, lane]
                    d += slope * weights[term + 3, lane]
                basis_slopes[term, i, j] += a
                basis_slopes[term + 1, i, j] += b
                basis_slopes[term + 2, i, j] += c
                basis_slopes[term + 3, i, j] += d
    sum_slopes: Matrix = stack[top]
    return sum_slopes


def _pull_back_square(out: Matrix, slopes: Matrix, a: Matrix, n: int, width: int) -> None:
    _clear(out, width)
    for i in range(n):
        for j in range(n):
            for k in range(n):
                for lane in range(width):
                    right = slopes[i * n + k, lane] * a[j * n + k, lane]
                    out[i * n + j, lane] += right + a[k * n + i, lane] * slopes[k * n + j, lane]

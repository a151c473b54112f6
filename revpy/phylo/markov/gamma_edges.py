"""Transition matrices when each branch has its own unknown rate, from a gamma distribution of mean 1.

The mean of exp(rtQ) over the rate r is (I - tQ/shape)^-shape. It is found here as an integral over s = rt, by
the trapezoid rule on one grid for all branches, so it too is a sum of non-negative terms for any Q. The grid is
even in u, where ln(s/origin) = u - exp(-u), which makes the error fall exponentially with the spacing; it is
near 1e-12. A shape above 2 is halved first, and the result squared.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.maths import exp, log, scipy_special
from revpy.kernels.types import Cube, Ints, Matrix, Vector, heavy
from revpy.phylo.markov import uniformisation
from revpy.phylo.markov.blocks import LANES, Series, combine, new_series, normalise, padded, pull_back_block, sum_block
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import exponentials, fill_with_nan, longest

_gamma_quantile = scipy_special("gammaincinv")
_QUANTILE_STEP = 1e-5


class Grid(NamedTuple):
    times: Vector
    logs: Vector  # of the times, which may underflow
    widths: Vector  # d ln(s) / du
    points: Ints
    shape: float  # after halving
    halvings: int


def _spacing(q: Matrix) -> float:
    """A process that goes round a cycle oscillates, and needs a finer grid than one with real eigenvalues."""
    n, is_symmetric, is_banded = q.shape[0], True, True
    for i in range(n):
        for j in range(n):
            is_symmetric &= q[i, j] == q[j, i]
            is_banded &= abs(i - j) < 2 or q[i, j] == 0
    smooth = 0.65 / math.sqrt(n + 8)
    return smooth if is_symmetric or is_banded else min(smooth, 0.7 / n)


def _reach(states: int) -> float:
    """The multiple of the gamma's scale beyond which nothing counts."""
    return 40 + 2.5 * states


def _grid(q: Matrix, times: Vector, branches: Ints, shape: float) -> Grid:
    halved, halvings = shape, 0
    while halved > 2:
        halved, halvings = halved / 2, halvings + 1
    top = longest(times, branches) + 1e-200
    shortest = top
    for branch in branches:
        if times[branch] > 0:
            shortest = min(shortest, times[branch])
    origin = min(log(shortest) - log(shape), -log(fastest_exit(q))) - 2
    first, spacing = log(halved / 40), _spacing(q)
    count = padded(int((log(top * _reach(q.shape[0])) - log(shape) - origin - first) / spacing) + 2)
    grid = Grid(np.empty(count), np.empty(count), np.empty(count), np.arange(count), halved, halvings)
    for point in range(count):
        u = first + point * spacing
        grid.logs[point], grid.widths[point] = origin + u - exp(-u), 1 + exp(-u)
        grid.times[point] = exp(grid.logs[point]) if point else 0.0
    return grid


def _grid_series(q: Matrix, grid: Grid, levels: int) -> Series:
    basis = np.empty((grid.times.size, q.shape[0], q.shape[0]))
    exponentials(basis, q, grid.times, grid.points)
    return new_series(basis, levels)


def _log_density(grid: Grid, point: int, rate: float, log_rate: float) -> float:
    """Of ln(s), but for a constant."""
    return float(grid.shape * (grid.logs[point] + log_rate) - grid.times[point] * rate)


def _set_weights(series: Series, grid: Grid, times: Vector, block: Ints, shape: float) -> int:
    """Returns the number of terms."""
    reach, terms = longest(times, block) / shape * _reach(series.basis.shape[1]), 4
    while terms < grid.times.size and grid.times[terms - 1] < reach:
        terms += 4
    for lane in range(block.size):
        time = times[block[lane]]
        log_rate = log(shape) - log(time)
        for point in range(terms):
            if time > 0:
                density = _log_density(grid, point, shape / time, log_rate)
                series.weights[point, lane] = grid.widths[point] * exp(density) if density > -400 else 0.0
            else:
                series.weights[point, lane] = 0.0 if point else 1.0
    normalise(series.weights[:terms], series.spare, block.size)
    return terms


@heavy
def integrated(out: Cube, q: Matrix, times: Vector, branches: Ints, shapes: Vector) -> None:
    """Like `exponentials`, with each branch's rate integrated out. `shapes` is one number, which a fit can change."""
    shape = shapes[0]
    if not (1e-100 < shape < math.inf and (1 + fastest_exit(q)) * longest(times, branches) / shape < 1e300):
        fill_with_nan(out, branches)
        return
    grid = _grid(q, times, branches, shape)
    series = _grid_series(q, grid, 0)
    for start in range(0, branches.size, LANES):
        block = branches[start : start + LANES]
        sum_block(out, block, series, _set_weights(series, grid, times, block, shape), grid.halvings)


def _differentiate_weights(weights: Matrix, terms: int, grid: Grid, times: Vector, block: Ints, shape: float) -> None:
    """Replace the weights by their derivatives in ln(shape)."""
    for lane in range(block.size):
        time = times[block[lane]]
        rate = shape / time if time > 0 else 1.0
        log_rate, mean = log(rate), 0.0
        for point in range(terms):
            mean += weights[point, lane] * _log_density(grid, point, rate, log_rate)
        for point in range(terms):
            weights[point, lane] *= _log_density(grid, point, rate, log_rate) - mean


def pull_back_integrated(
    q_slopes: Matrix, slopes: Cube, q: Matrix, times: Vector, order: Ints, shapes: Vector
) -> float:
    """Like `pull_back`. Returns the slope in ln(shape)."""
    shape = shapes[0]
    grid = _grid(q, times, order, shape)
    series = _grid_series(q, grid, grid.halvings)
    grid_slopes, shape_slope = np.zeros(series.basis.shape), 0.0
    for start in range(0, order.size, LANES):
        block = order[start : start + LANES]
        terms = _set_weights(series, grid, times, block, shape)
        sum_slopes = pull_back_block(grid_slopes, slopes, block, series, terms, grid.halvings)
        _differentiate_weights(series.weights, terms, grid, times, block, shape)
        combine(series.stack[0], series, terms, block.size)
        for cell in range(q.size):
            for lane in range(block.size):
                shape_slope += sum_slopes[cell, lane] * series.stack[0, cell, lane]
    uniformisation.pull_back(q_slopes, grid_slopes, q, grid.times, grid.points)
    return shape_slope


def category_rates(out: Vector, shape: float) -> None:
    """The medians of equally likely categories, scaled to a mean of 1."""
    total = 0.0
    for category in range(out.size):
        middle = (category + 0.5) / out.size
        if shape * out.size < 1e-2:  # the quantiles underflow, but are in proportion to middle^(1/shape)
            out[category] = exp(log(middle / (1 - 0.5 / out.size)) / shape)
        else:
            out[category] = _gamma_quantile(shape, middle)
        total += out[category]
    for category in range(out.size):
        out[category] *= out.size / total


def _scale(out: Vector, times: Vector, rate: float) -> None:
    for branch in range(out.size):
        out[branch] = times[branch] * rate


@heavy
def averaged(out: Cube, q: Matrix, times: Vector, order: Ints, shapes: Vector, categories: int) -> None:
    """The mean of the exponentials over discrete categories of rate. `order` lists every branch."""
    rates, scaled, part = np.empty(categories), np.empty(times.size), np.empty(out.shape)
    category_rates(rates, shapes[0])
    for category in range(categories):
        _scale(scaled, times, rates[category])
        exponentials(part, q, scaled, order)
        for branch in order:
            for i in range(q.shape[0]):
                for j in range(q.shape[0]):
                    out[branch, i, j] = (out[branch, i, j] if category else 0.0) + part[branch, i, j] / categories


def pull_back_averaged(
    q_slopes: Matrix, slopes: Cube, q: Matrix, times: Vector, order: Ints, shapes: Vector, categories: int
) -> float:
    """Like `pull_back_integrated`. Quantiles have no closed derivative, so theirs is a central difference."""
    rates, scaled, part, shape_slope = np.empty((3, categories)), np.empty(times.size), np.empty(q.shape), 0.0
    for side in range(3):
        category_rates(rates[side], shapes[0] * exp((side - 1) * _QUANTILE_STEP))
    for category in range(categories):
        below, rate, above = rates[0, category], rates[1, category], rates[2, category]
        log_rate_slope = log(above / below) / (2 * _QUANTILE_STEP) if min(below, above) > 1e-200 else 0.0
        _scale(scaled, times, rate)
        uniformisation.pull_back(part, slopes, q, scaled, order)
        for i in range(q.shape[0]):
            for j in range(q.shape[0]):
                q_slopes[i, j] = (q_slopes[i, j] if category else 0.0) + part[i, j] / categories
                shape_slope += log_rate_slope * part[i, j] * q[i, j] / categories
    return shape_slope

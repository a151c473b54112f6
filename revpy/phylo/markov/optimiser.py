"""BFGS within bounds. It is compiled, so that several starts can run in threads without waiting for Python."""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.linear import cholesky, solve_lower, solve_transposed
from revpy.kernels.types import Function, Ints, Matrix, Vector, apply

_LONGEST_STEP = 2.0
_MOST_ITERATIONS = 3000
_SMALL_GAIN = 1e-10
_SMALL_SLOPE = 1e-4


class Point(NamedTuple):
    """`apply(objective, ceiling)` gives the value at x, and sets the gradient unless the value is above the ceiling."""

    x: Vector
    gradient: Vector


class Box(NamedTuple):
    lower: Vector
    upper: Vector


def _is_blocked(i: int, point: Point, box: Box) -> bool:
    return bool(point.x[i] <= box.lower[i] if point.gradient[i] > 0 else point.x[i] >= box.upper[i])


def steepest_slope(point: Point, box: Box) -> float:
    """The largest element of the gradient that does not push against a bound."""
    steepest = 0.0
    for i in range(point.x.size):
        if not _is_blocked(i, point, box):
            steepest = max(steepest, abs(point.gradient[i]))
    return steepest


def _propose(target: Vector, point: Point, hessian: Matrix, box: Box) -> float:
    """Go towards the minimum of the quadratic model, fixing each variable that meets a bound on the way.

    Returns the change that the gradient predicts, or NaN if rounding has spoilt the Hessian.
    """
    x, n = point.x, point.x.size
    factor, step, free = np.empty((n, n)), np.empty(n), np.empty(n)
    for i in range(n):
        target[i], free[i] = x[i], 0.0 if _is_blocked(i, point, box) else 1.0
    while True:
        for i in range(n):
            step[i] = -point.gradient[i] * free[i]
            for j in range(n):
                step[i] -= free[i] * hessian[i, j] * (target[j] - x[j])
                factor[i, j] = hessian[i, j] if i == j else hessian[i, j] * free[i] * free[j]
        if math.isnan(cholesky(factor, factor)):
            return math.nan
        solve_lower(step, factor)
        solve_transposed(step, factor)
        share, stopped, stop = 1.0, -1, 0.0
        for i in range(n):
            wall = min(box.upper[i], x[i] + _LONGEST_STEP) if step[i] > 0 else max(box.lower[i], x[i] - _LONGEST_STEP)
            if step[i] != 0 and (wall - target[i]) / step[i] < share:
                share, stopped, stop = (wall - target[i]) / step[i], i, wall
        for i in range(n):
            target[i] += share * step[i]
        if stopped < 0:
            break
        target[stopped], free[stopped] = stop, 0.0
    change = 0.0
    for i in range(n):
        change += point.gradient[i] * (target[i] - x[i])
    return change


def _search(point: Point, objective: Function, value: float, start: Vector, target: Vector, change: float) -> float:
    """Backtrack from the target until the value falls. Returns the new value, or NaN."""
    share = 1.0
    while -change * share > 1e-15 * abs(value) and share > 1e-10:
        for i in range(start.size):
            point.x[i] = target[i] if share == 1 else start[i] + share * (target[i] - start[i])
        ceiling = value + 1e-4 * share * change
        found = apply(objective, ceiling)
        if found <= ceiling:
            return found
        parabola = -0.5 * share * change / (found - value - share * change)
        share *= max(parabola, 0.1) if found < math.inf else 0.5
    return math.nan


def _restart(hessian: Matrix, point: Point, box: Box) -> None:
    curvature = max(steepest_slope(point, box), 1e-3)
    for i in range(hessian.shape[0]):
        for j in range(hessian.shape[0]):
            hessian[i, j] = curvature if i == j else 0.0


def _update(hessian: Matrix, now: Point, before: Point) -> None:
    """The BFGS update, damped as Powell did so that the Hessian stays positive definite."""
    n = now.x.size
    expected, seen = np.empty(n), np.empty(n)
    expected_curvature = curvature = 0.0
    for i in range(n):
        moved = now.x[i] - before.x[i]
        expected[i], seen[i] = 0.0, now.gradient[i] - before.gradient[i]
        for j in range(n):
            expected[i] += hessian[i, j] * (now.x[j] - before.x[j])
        if moved == 0:
            seen[i] = expected[i]  # the slope against a bound can be huge, and says nothing of the other variables
        expected_curvature += moved * expected[i]
        curvature += moved * seen[i]
    if curvature < 0.2 * expected_curvature:
        trust = 0.8 * expected_curvature / (expected_curvature - curvature)
        curvature = 0.2 * expected_curvature
        for i in range(n):
            seen[i] = trust * seen[i] + (1 - trust) * expected[i]
    shrink = min(1.0, max(curvature / expected_curvature, 0.5))
    for i in range(n):
        for j in range(n):
            hessian[i, j] = shrink * (hessian[i, j] - expected[i] * expected[j] / expected_curvature)
            hessian[i, j] += seen[i] * seen[j] / curvature


def _copy(to: Point, source: Point) -> None:
    for i in range(to.x.size):
        to.x[i], to.gradient[i] = source.x[i], source.gradient[i]


def minimise(point: Point, objective: Function, box: Box, interrupted: Ints) -> float:
    """Move `point` to a local minimum, and return the value there."""
    n = point.x.size
    hessian, target, before = np.empty((n, n)), np.empty(n), Point(np.empty(n), np.empty(n))
    value, is_fresh = apply(objective, math.inf), True
    for _ in range(_MOST_ITERATIONS if value < math.inf else 0):
        if is_fresh:
            _restart(hessian, point, box)
        change = _propose(target, point, hessian, box)
        if interrupted[0] or (-change < _SMALL_GAIN and steepest_slope(point, box) < _SMALL_SLOPE):
            break
        _copy(before, point)
        found = _search(point, objective, value, before.x, target, change)
        if found < value:
            _update(hessian, point, before)
            value, is_fresh = found, False
        else:
            _copy(point, before)
            if is_fresh:
                break
            is_fresh = True
    return value

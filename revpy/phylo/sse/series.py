"""Solve the equations of one lineage by Taylor series.

S is the probability of leaving a sample and D the partial likelihood, by state; age increases towards the root:

    S' = fossil + growth S - birth S S + Q S        D' = growth D - 2 birth S D + Q D

A cladogenetic event i -> (j, k) adds rate (S_j + S_k - S_j S_k - S_i) to S_i', and its derivative in the direction
D to D_i'. The equations are quadratic, so each term of the series follows from those before. Terms are added until
every component, however small, has converged, and the polynomial gives the solution anywhere within the step.

Row n of `series` holds the n-th terms of S and then of D, as functions of the fraction of the step. Row 0 is thus
the state at its start.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import WIDTH, Lanes, any_above, load, repeat, store, total
from revpy.kernels.operands import Bound, Scratch
from revpy.kernels.types import Function, Matrix, Vector, apply
from revpy.phylo.sse.process import (
    BIRTH,
    CENTRE,
    COLUMNS,
    DIAGONAL,
    EVEN,
    FASTEST,
    FOSSIL,
    GROWTH,
    NEGLIGIBLE,
    SPREAD,
    Process,
)

MOST_TERMS = 24
END, _FROM_EVENTS, SERIES_ROWS = range(MOST_TERMS + 1, MOST_TERMS + 4)  # END is the state after the step
_BUDS = SERIES_ROWS  # with budding events, the series of their sums follows
RECIPROCALS = 1 / np.arange(1, END + 1)

# A series ends with two terms that are below a share of its sum. Errors add up over a tree, so the share is
# _TREE_TOLERANCE over the number of branches, and at most TOLERANCE.
TOLERANCE, _TREE_TOLERANCE = 1e-6, 2e-4
# Rate times step. It keeps cancellation harmless, and lets an exponential converge within MOST_TERMS.
_REACH = 4.0
# A state that is more shifts away than there are terms would forbid any step, unless it may be this far off.
_UNREACHED = 1e-40
_SHRINKING = 0.8
_PAIR = 2 * WIDTH


class Piece(NamedTuple):
    """One step. At a fraction x of its length, D is its polynomial times exp(log_scale + drift * length * x)."""

    length: float
    order: int
    drift: float
    log_scale: float


class Solver(NamedTuple):
    """The step is a kernel of its own, so that it is compiled once for all its callers."""

    kernel: Function
    series: Matrix
    piece: Vector

    @classmethod
    def of(cls, p: Process, branches: int) -> "Solver":
        rows = SERIES_ROWS + MOST_TERMS * (p.single_events < len(p.events))
        arrays: list[Any] = [Scratch((rows, 2 * p.rates.shape[1])), Scratch(3)]
        factors = Scratch((p.links.shape[0], _PAIR * MOST_TERMS))
        kernel: Any = Bound(_step, (p, *arrays, factors, min(TOLERANCE, _TREE_TOLERANCE / branches)))
        return cls(kernel, *arrays)


def step(solver: Solver, span: float) -> Piece:
    """Expand the state in row 0 over `span`, or over as much of it as is accurate."""
    length = apply(solver.kernel, span)
    return Piece(length, int(solver.piece[0]), solver.piece[1], solver.piece[2])


def copy_row(target: Matrix, to: int, source: Matrix, row: int) -> None:
    for column in range(0, source.shape[1], WIDTH):
        store(target, to, column, load(source, row, column))


def convolution(a: Matrix, i: int, b: Matrix, j: int, n: int) -> float:
    """Term n of the product of the series in two columns."""
    result = 0.0
    for m in range(n + 1):
        result += a[m, i] * b[n - m, j]
    return result


def evaluate(target: Matrix, to: int, series: Matrix, order: int, x: float) -> None:
    width = series.shape[1] // 2
    for block in range(0, width, WIDTH):
        s, d = load(series, order, block), load(series, order, width + block)
        for n in range(order - 1, -1, -1):
            s, d = x * s + load(series, n, block), x * d + load(series, n, width + block)
        store(target, to, block, s)
        store(target, to, width + block, d)


def integrate_survival(target: Matrix, to: int, row: int, series: Matrix, piece: Piece, x: float) -> None:
    """Put in the row `to` another row plus the integral of S over this fraction of the step."""
    for block in range(0, target.shape[1], WIDTH):
        integral = repeat(0.0)
        for n in range(piece.order, -1, -1):
            integral = x * (integral + RECIPROCALS[n] * load(series, n, block))
        store(target, to, block, load(target, row, block) + piece.length * integral)


def is_large(term: Lanes, whole: Lanes, tolerance: float, floor: float) -> bool:
    return any_above(abs(term), tolerance * abs(whole) + repeat(floor))


def _sum_buddings(p: Process, series: Matrix, block: int, n: int) -> tuple[Lanes, Lanes]:
    """All the events i -> (i, k) together add U - S U to S', where U_i is the sum of their rates times S_k."""
    width, u, v = p.rates.shape[1], repeat(0.0), repeat(0.0)
    for link in range(1, 1 + p.bud_links[block // WIDTH, 0]):
        k = p.bud_links[block // WIDTH, link]
        column = load(p.buds, COLUMNS + k, block)
        u, v = u + series[n, k] * column, v + series[n, width + k] * column
    store(series, _BUDS + n, block, u)
    store(series, _BUDS + n, width + block, v)
    su = sv = du = repeat(0.0)
    for m in range(n + 1):
        s, earlier = load(series, n - m, block), load(series, _BUDS + m, block)
        su, sv = su + s * earlier, sv + s * load(series, _BUDS + m, width + block)
        du = du + load(series, n - m, width + block) * earlier
    return u - su, v - sv - du


def _sum_events(p: Process, series: Matrix, n: int) -> None:
    width = p.rates.shape[1]
    for block in range(0, width, WIDTH):
        to_s = to_d = repeat(0.0)
        if p.buds.size:
            to_s, to_d = _sum_buddings(p, series, block, n)
        store(series, _FROM_EVENTS, block, to_s)
        store(series, _FROM_EVENTS, width + block, to_d)
    for event in range(p.single_events):
        i, j, k = p.events[event, 0], p.events[event, 1], p.events[event, 2]
        s = series[n, j] + series[n, k] - series[n, i]
        d = series[n, width + j] + series[n, width + k] - series[n, width + i]
        for m in range(n + 1):
            s -= series[m, j] * series[n - m, k]
            d -= series[m, j] * series[n - m, width + k] + series[m, width + j] * series[n - m, k]
        series[_FROM_EVENTS, i] += p.event_rates[event] * s
        series[_FROM_EVENTS, width + i] += p.event_rates[event] * d


def _products(factors: Matrix, block: int, n: int, s: Lanes, d: Lanes) -> tuple[Lanes, Lanes]:
    """Term n of S S and of S D, given theirs. Each block keeps its terms in a row, as a fixed stride is far quicker."""
    newest = _PAIR * n
    store(factors, block, newest, s)
    store(factors, block, newest + WIDTH, d)
    first = load(factors, block, 0)
    if n == 0:
        return s * s, s * d
    ss = sd = repeat(0.0)
    for place in range(_PAIR, newest, _PAIR):
        earlier = load(factors, block, place)
        ss = ss + earlier * load(factors, block, newest - place)
        sd = sd + earlier * load(factors, block, newest - place + WIDTH)
    # The newest terms come last, so that the processor need not wait for them.
    return ss + (first + first) * s, sd + first * d + load(factors, block, WIDTH) * s


def _expand(
    p: Process,
    series: Matrix,
    factors: Matrix,
    length: float,
    drift: float,
    surviving: bool,
    survival: float,
    tolerance: float,
) -> int:
    """Fill in the terms and their sum. D starts with a sum of 1, and S with `survival`. Returns the order."""
    width, sum_s, sum_d, was_large = p.rates.shape[1], survival, 1.0, True
    for n in range(MOST_TERMS):
        if p.event_rates.size:
            _sum_events(p, series, n)
        factor, all_s, all_d, large = length / (n + 1), repeat(0.0), repeat(0.0), False
        for block in range(0, width, WIDTH):
            s, d = load(series, n, block), load(series, n, width + block)
            ss = sd = repeat(0.0)
            if surviving:
                ss, sd = _products(factors, block // WIDTH, n, s, d)
            diagonal, even = load(p.shifts, DIAGONAL, block), load(p.shifts, EVEN, block)
            qs, qd = diagonal * s, diagonal * d
            for link in range(1, 1 + p.links[block // WIDTH, 0]):
                j = p.links[block // WIDTH, link]
                column = load(p.shifts, COLUMNS + j, block)
                qs, qd = qs + series[n, j] * column, qd + series[n, width + j] * column
            growth, birth = load(p.rates, GROWTH, block), load(p.rates, BIRTH, block)
            s = growth * s - birth * ss + p.unseen_shift_rate * (qs + sum_s * even)
            d = (growth - repeat(drift)) * d - (birth + birth) * sd + p.shift_rate * (qd + sum_d * even)
            if n == 0:
                s = s + load(p.rates, FOSSIL, block)
            if p.event_rates.size:
                s, d = s + load(series, _FROM_EVENTS, block), d + load(series, _FROM_EVENTS, width + block)
            s, d = factor * s, factor * d
            end_s, end_d = load(series, END, block) + s, load(series, END, width + block) + d
            store(series, n + 1, block, s)
            store(series, n + 1, width + block, d)
            store(series, END, block, end_s)
            store(series, END, width + block, end_d)
            all_s, all_d = all_s + s, all_d + d
            large |= is_large(s, end_s, tolerance, 0.0) | is_large(d, end_d, tolerance, 0.0)
        if not (large or was_large):
            return n + 1
        sum_s, sum_d, was_large = total(all_s), total(all_d), large
    return MOST_TERMS


def _shorten(series: Matrix, tolerance: float) -> float:
    """Cut a step of MOST_TERMS down to the fraction of it over which the series has converged."""
    fraction = 1.0
    while True:
        large = False
        for column in range(0, series.shape[1], WIDTH):
            last = abs(load(series, MOST_TERMS - 1, column)) + abs(load(series, MOST_TERMS, column))
            large |= is_large(0.5 * last, load(series, END, column), tolerance, _UNREACHED)
        if not large:
            return fraction
        fraction *= _SHRINKING
        for column in range(0, series.shape[1], WIDTH):
            power, end = 1.0, load(series, 0, column)
            for n in range(1, MOST_TERMS + 1):
                power *= _SHRINKING
                term = power * load(series, n, column)
                store(series, n, column, term)
                end = end + term
            store(series, END, column, end)


def _step(span: float, p: Process, series: Matrix, piece: Vector, factors: Matrix, tolerance: float) -> float:
    width, all_s, all_d = p.rates.shape[1], repeat(0.0), repeat(0.0)
    for block in range(0, width, WIDTH):
        all_s, all_d = all_s + abs(load(series, 0, block)), all_d + abs(load(series, 0, width + block))
    survival, scale = total(all_s), total(all_d)
    # Where extinction is high S soon stops mattering. D then needs no products, and its common decay no steps.
    surviving = survival > p.pace[NEGLIGIBLE]
    keep, shrink = 1.0 if surviving else 0.0, 1 / scale if scale > 0 else 0.0
    for block in range(0, width, WIDTH):
        s, d = keep * abs(load(series, 0, block)), shrink * abs(load(series, 0, width + block))
        for row in (0, END):
            store(series, row, block, s)
            store(series, row, width + block, d)
    steps = span * p.pace[FASTEST if surviving else SPREAD] / _REACH
    length, drift = span / math.ceil(steps) if steps > 1 else span, 0.0 if surviving else p.pace[CENTRE]
    order = _expand(p, series, factors, length, drift, surviving, keep * survival, tolerance)
    if order == MOST_TERMS:
        length *= _shorten(series, tolerance)
    piece[0], piece[1], piece[2] = order, drift, math.log(scale)
    return length

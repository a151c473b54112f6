"""exp(tQ) times a vector, for the many t of a tree, without a transition matrix for each.

A branch's expected jumps of the uniformised chain R = I + Q/u are split into digits and a small remainder. Each digit
picks its exponential from a table that all branches share, and the remainder takes a short series in R. So a branch
costs a few products of a matrix and a vector, whatever the rates. As in `uniformisation`, nothing cancels.

A matrix is stored as its columns, each in a row that is padded with zeros to a multiple of 4. Functions take the
number of states `n`, because the compiler unrolls their loops if that is a constant.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.lanes import any_above, load_four, repeat_four, store, total
from revpy.kernels.types import Ints, Matrix, Vector
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE

_UNIT, _BASE = 1 / 32, 16  # the jumps that the last digit counts, and the number of its values
_SPARE_TERMS = 10  # beyond one for each state, enough for a unit
_index = np.uint64  # spares the hot loops their checks for negative indices


class Tables(NamedTuple):
    fastest: float  # u; NaN unless all the rates and times are finite and not negative
    terms: Matrix  # term m holds R^m / m!, padded to be square, then its products with the tips' vectors; R is last
    stride: int  # the rows of a term
    last: int  # the last term that counts
    powers: Matrix  # digit d in place p has the matrix at the row (p x _BASE + d) x n


def width_of(states: int) -> int:
    return (states + 3) // 4 * 4


def _product(matrices: Matrix, first: int, vectors: Matrix, row: int, lane: int, n: int) -> Vector:
    """Four elements of the product of the matrix that starts at `first` and a row of `vectors`."""
    lanes: Vector = vectors[_index(row), 0] * load_four(matrices, first, lane)
    for j in range(1, n):
        lanes = lanes + vectors[_index(row), _index(j)] * load_four(matrices, first + j, lane)
    return lanes


def term_rows(states: int, tip_vectors: int) -> int:
    return (states + _SPARE_TERMS) * (width_of(states) + tip_vectors) + states


def _fill_series(sums: Matrix, terms: Matrix, jumps: float, stride: int, n: int, width: int) -> int:
    """Sum exp(jumps x R) until each element is accurate relative to its own size. Returns the last term that counts."""
    last, power, is_open = -1, 1.0, True
    for j in range(n):
        for lane in range(0, width, 4):
            store(sums, j, lane, load_four(terms, j, lane))
    while is_open and last < n + _SPARE_TERMS - 2:
        last, power, is_open = last + 1, power * jumps, False
        for code in range(stride):
            row = last * stride + code
            for lane in range(0, width, 4):
                term = (1 / (last + 1)) * _product(terms, terms.shape[0] - n, terms, row, lane, n)
                store(terms, row + stride, lane, term)
                if code < n:
                    whole = load_four(sums, code, lane) + power * term
                    store(sums, code, lane, whole)
                    is_open |= any_above(power * term, TOLERANCE * whole)
    return last


def _fill_powers(powers: Matrix, n: int, width: int) -> None:
    """The matrix of one unit is given, on any scale."""
    for entry in range(powers.shape[0] // n):
        digit, start = entry % _BASE, entry * n
        left, right = (start - 2 * n, start - _BASE * n) if digit == 1 else (start - n, start - (digit - 1) * n)
        for j in range(n if entry != 1 else 0):
            for lane in range(0, width, 4):
                lanes = _product(powers, left, powers, right + j, lane, n) if digit else repeat_four(0.0)
                store(powers, start + j, lane, lanes)
            if not digit:
                powers[start + j, j] = 1.0
        for i in range(n if digit == 1 else 0):  # or the error of a row's sum would grow with each place
            whole = 0.0
            for j in range(n):
                whole += powers[start + j, i]
            for j in range(n):
                powers[start + j, i] /= whole


def new_tables(terms: Matrix, q: Matrix, times: Vector, table: Matrix, used: Ints, n: int) -> Tables:
    """The tips' vectors are the rows `used` of `table`."""
    width, fastest, longest, places = width_of(n), fastest_exit(q) + SLOWEST, 0.0, 0
    for time in times:
        longest = max(longest, time if time >= 0 else math.inf)
    top = fastest * longest / _UNIT
    if not top < math.inf:
        fastest, top = math.nan, 0.0
    while top >= _BASE:
        top, places = top / _BASE, places + 1
    for i in range(n):
        terms[i, i] = 1.0
        for place in range(used.size):
            terms[width + place, i] = table[used[place], i]
        for j in range(n):
            terms[terms.shape[0] - n + j, i] = (q[i, j] + fastest if i == j else q[i, j]) / fastest
    powers = np.empty(((places * _BASE + int(top) + 2) * n, width))
    last = _fill_series(powers[n:], terms, min(fastest * longest, _UNIT), width + used.size, n, width)
    _fill_powers(powers, n, width)
    return Tables(fastest, terms, width + used.size, last, powers)


def _split(tables: Tables, time: float) -> tuple[float, float]:
    """The whole units, and the jumps that are left. With fused arithmetic those could be a large rounding error."""
    whole = np.floor(tables.fastest * time / _UNIT)
    return whole, min(max(tables.fastest * time - whole * _UNIT, 0.0), _UNIT)


def _series_at_tip(t: Tables, jumps: float, column: int, lane: int) -> Vector:
    lanes = load_four(t.terms, t.last * t.stride + column, lane)
    for term in range(t.last - 1, -1, -1):
        lanes = jumps * lanes + load_four(t.terms, term * t.stride + column, lane)
    return lanes


def _series_at_node(t: Tables, jumps: float, vector: Vector, lane: int, n: int) -> Vector:
    """Four columns at a time, since each one's terms wait for each other."""
    lanes, terms = repeat_four(0.0), t.terms
    for j in range(0, n, 4):
        a = b = c = d = repeat_four(0.0)
        for term in range(t.last, -1, -1):
            row = term * t.stride + j
            a, b = jumps * a + load_four(terms, row, lane), jumps * b + load_four(terms, row + 1, lane)
            c, d = jumps * c + load_four(terms, row + 2, lane), jumps * d + load_four(terms, row + 3, lane)
        lanes = lanes + (vector[_index(j)] * a + vector[_index(j + 1)] * b)
        if j + 2 < n:
            lanes = lanes + (vector[_index(j + 2)] * c + vector[_index(j + 3)] * d)
    return lanes


def send(t: Tables, time: float, rows: Matrix, node: int, tip_vector: int, parent: int, n: int) -> tuple[float, float]:
    """Multiply the parent's row, element by element, by exp(time x Q) times a tip's vector, or if -1 the node's row.

    Returns the sum of the row, and the log of a further factor that it got. The last two rows are working space.
    """
    (whole, jumps), width, first = _split(t, time), width_of(n), 0
    row, other, sums = rows.shape[0] - 2, rows.shape[0] - 1, repeat_four(0.0)
    for lane in range(0, width, 4):
        if tip_vector >= 0:
            store(rows, row, lane, _series_at_tip(t, jumps, width + tip_vector, lane))
        else:
            store(rows, row, lane, _series_at_node(t, jumps, rows[_index(node)], lane, n))
    while whole >= _BASE:
        higher = np.floor(whole / _BASE)
        start = first + int(whole - _BASE * higher) * n
        for lane in range(0, width, 4):
            store(rows, other, lane, _product(t.powers, start, rows, row, lane, n))
        whole, row, other, first = higher, other, row, first + _BASE * n
    for lane in range(0, width, 4):
        lanes = load_four(rows, parent, lane) * _product(t.powers, first + int(whole) * n, rows, row, lane, n)
        store(rows, parent, lane, lanes)
        sums = sums + lanes
    return total(sums), jumps


def transition_row(t: Tables, time: float, rows: Matrix, state: int, n: int) -> int:
    """Returns which of the last two rows now holds that of exp(time x Q) for a state, on some scale."""
    (whole, jumps), row, other, first = _split(t, time), rows.shape[0] - 2, rows.shape[0] - 1, 0
    for j in range(n):
        chance = 0.0
        for term in range(t.last, -1, -1):
            chance = jumps * chance + t.terms[_index(term * t.stride + j), _index(state)]
        rows[_index(row), j] = chance
    while whole:
        higher = np.floor(whole / _BASE)
        start = first + int(whole - _BASE * higher) * n
        for j in range(n):
            chance = 0.0
            for i in range(n):
                chance += rows[_index(row), i] * t.powers[_index(start + j), i]
            rows[_index(other), j] = chance
        whole, row, other, first = higher, other, row, first + _BASE * n
    return int(row)

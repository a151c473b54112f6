"""The likelihood of a character with few states on a fixed tree, without a transition matrix for each branch.

A branch's expected jumps of the uniformised chain R = I + Q/u are split into digits and a small remainder. Each digit
picks its exponential from a table that all branches share, and the remainder takes a short series in R. So a branch
costs a few products of a matrix and a vector, whatever the rates. As in `uniformisation`, nothing cancels.

A matrix is stored as its columns, each in a row that is padded with zeros to a multiple of 4.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import any_above, load_four, repeat_four, store, total
from revpy.kernels.maths import log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Kernel, Matrix, Vector, heavy
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.pruning import TINY, Walk
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE
from revpy.phylo.topology import by_height

_UNIT, _BASE = 1 / 32, 16  # the jumps that the last digit counts, and the number of its values
_SPARE_TERMS = 10  # beyond one for each state, enough for a unit
_index = np.uint64  # spares the hot loops their checks for negative indices


class Tips(NamedTuple):
    table: Matrix
    used: Ints  # the rows of the table that any tip has
    places: IntMatrix  # pattern x tip, in `used`


def _width(states: int) -> int:
    return (states + 3) // 4 * 4


def _product(matrices: Matrix, first: int, vectors: Matrix, row: int, lane: int, n: int) -> Vector:
    """Four elements of the product of the matrix that starts at `first` and a row of `vectors`."""
    lanes = vectors[_index(row), 0] * load_four(matrices, first, lane)
    for j in range(1, n):
        lanes = lanes + vectors[_index(row), _index(j)] * load_four(matrices, first + j, lane)
    return lanes


def _begin_series(terms: Matrix, q: Matrix, fastest: float, tips: Tips) -> None:
    """Term m holds R^m / m!, padded to be square, and then its products with the tips' vectors. R itself comes last."""
    n = q.shape[0]
    for place in range(tips.used.size):
        for i in range(n):
            terms[terms.shape[1] + place, i] = tips.table[tips.used[place], i]
    for j in range(n):
        terms[j, j] = 1.0
        for i in range(n):
            terms[terms.shape[0] - n + j, i] = (q[i, j] + fastest if i == j else q[i, j]) / fastest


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
    """Digit d in place p has the matrix at the row (p x _BASE + d) x n. That of one unit is given, on any scale."""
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


def _at_tip(terms: Matrix, code: int, lane: int, last: int, stride: int, jumps: float) -> Vector:
    lanes = load_four(terms, last * stride + code, lane)
    for term in range(last - 1, -1, -1):
        lanes = jumps * lanes + load_four(terms, term * stride + code, lane)
    return lanes


def _at_node(terms: Matrix, below: Vector, lane: int, last: int, stride: int, jumps: float, n: int) -> Vector:
    """Four columns at a time, since each one's terms wait for each other."""
    lanes = repeat_four(0.0)
    for j in range(0, n, 4):
        a = b = c = d = repeat_four(0.0)
        for term in range(last, -1, -1):
            row = term * stride + j
            a, b = jumps * a + load_four(terms, row, lane), jumps * b + load_four(terms, row + 1, lane)
            c, d = jumps * c + load_four(terms, row + 2, lane), jumps * d + load_four(terms, row + 3, lane)
        lanes = lanes + (below[_index(j)] * a + below[_index(j + 1)] * b)
        if n > 2:
            lanes = lanes + (below[_index(j + 2)] * c + below[_index(j + 3)] * d)
    return lanes


@cache
def _pruner(known: int) -> Kernel:
    @heavy
    def prune_by_digits(
        out: Matrix, walk: Walk, tips: Tips, q: Matrix, times: Vector, terms: Matrix, below: Matrix
    ) -> None:
        """For each pattern, the root's partial likelihoods and then the log of their scale."""
        n = known if known else q.shape[0]  # a known number lets the compiler unroll the loops over the states
        width, root, tip_count = _width(n), times.size, tips.places.shape[1]
        if not width == terms.shape[1] == below.shape[1]:
            raise ValueError("a kernel for another number of states was called")
        fastest, longest, stride = fastest_exit(q) + SLOWEST, 0.0, width + tips.used.size
        for time in times:
            longest = max(longest, time if time >= 0 else math.inf)
        top, places = fastest * longest / _UNIT, 0
        if not top < math.inf:
            for pattern in range(out.shape[0]):
                out[pattern, n] = math.nan
            return
        while top >= _BASE:
            top, places = top / _BASE, places + 1
        powers = np.empty(((places * _BASE + int(top) + 2) * n, width))
        _begin_series(terms, q, fastest, tips)
        last = _fill_series(powers[n:], terms, min(fastest * longest, _UNIT), stride, n, width)
        _fill_powers(powers, n, width)
        for pattern in range(out.shape[0]):
            log_scale = 0.0
            for node in range(tip_count, root + 1):
                for lane in range(0, width, 4):
                    store(below, node, lane, repeat_four(1.0))
            for place in range(root):
                node = walk.postorder[place]
                parent, units = walk.parents[_index(node)], fastest * times[_index(node)]
                whole = np.floor(units / _UNIT)
                # Fused with the product above, the difference could be its rounding error.
                rest, row, first = min(max(units - whole * _UNIT, 0.0), _UNIT), root + 1, 0
                for lane in range(0, width, 4):
                    if node < tip_count:
                        code = width + tips.places[pattern, _index(node)]
                        store(below, row, lane, _at_tip(terms, code, lane, last, stride, rest))
                    else:
                        store(below, row, lane, _at_node(terms, below[_index(node)], lane, last, stride, rest, n))
                while whole >= _BASE:
                    higher, other = np.floor(whole / _BASE), 2 * root + 3 - row
                    start = first + int(whole - _BASE * higher) * n
                    for lane in range(0, width, 4):
                        store(below, other, lane, _product(powers, start, below, row, lane, n))
                    whole, row, first = higher, other, first + _BASE * n
                sums = repeat_four(0.0)
                for lane in range(0, width, 4):
                    lanes = load_four(below, parent, lane) * _product(
                        powers, first + int(whole) * n, below, row, lane, n
                    )
                    store(below, parent, lane, lanes)
                    sums = sums + lanes
                size, log_scale = total(sums), log_scale - rest
                if not TINY < size < 1 / TINY and size > 0:
                    log_scale += log(size)
                    for i in range(n):
                        below[parent, i] /= size
            for i in range(n):
                out[pattern, i] = below[root, i]
            out[pattern, n] = log_scale

    return prune_by_digits


def _at_root(out: Vector, partials: Matrix, frequencies: Vector) -> None:
    for pattern in range(out.size):
        likelihood = 0.0
        for i in range(frequencies.size):
            likelihood += frequencies[i] * partials[pattern, i]
        out[pattern] = log(likelihood) + partials[pattern, frequencies.size]


def logs_by_digits(walk: Walk, codes: IntMatrix, table: Any, q: Any, times: Any, root: Any) -> Any:
    """The log likelihood of each row of `codes`, as steps. `walk` is concrete."""
    n, width, (used, places) = table.shape[1], _width(table.shape[1]), np.unique(codes, return_inverse=True)
    work = Scratch(((n + _SPARE_TERMS) * (width + used.size) + n, width)), Scratch((walk.parents.size + 2, width))
    model = Walk(walk.parents, by_height(*walk)), Tips(table, used, places.reshape(codes.shape)), q, times
    partials = array_step((len(codes), n + 1), _pruner(n if n <= 4 else 0), *model, *work)
    return array_step((len(codes),), _at_root, partials, root)

"""The arithmetic of pruning. A message is the probability of the data below a branch, given the state above it.

Each class has a row of `rows`, with a state in each lane. A row that would underflow is divided by TINY, and `lifts`
counts how often. Each kind of site has its own counts, so a slow kind is never lost beside a fast one.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels import lanes
from revpy.kernels.lanes import WIDTH, any_above, load, load_four, load_four_after, repeat, repeat_four, store
from revpy.kernels.maths import LN_2, log, mantissa
from revpy.kernels.types import Ints, Matrix, ShortMatrix, Shorts, Vector

_BITS = 256  # the root multiplies three rows, which leaves a quarter of the range to spare
TINY = 2.0**-_BITS
_POWERS_OF_TINY = np.array([1, TINY, TINY**2, TINY**3, 0])
_LOW_BY_STATES = TINY * np.tri(5, 4, -1)  # the lanes beyond the states are always 0
LONGEST_RUN = 512  # a product of that many numbers below 2 is finite
_LEAST_NORMAL = 2.0**-1022


class Child(NamedTuple):
    start: int  # its first row
    classes: int  # the row that has its class for each pattern
    is_lifted: int  # if 0, its `lifts` mean nothing


Children = tuple[Child, Child, Child]


class Join(NamedTuple):
    start: int
    size: int
    firsts: int  # the row that has a pattern of each class
    left: Child
    right: Child


def send_four(rows: Matrix, classes: ShortMatrix, join: Join, p: Matrix, at: int, n: int, x: Matrix) -> bool:
    """Up to four states. Returns whether some row may be in danger of underflow.

    The matrix is laid out so that two swaps, the cheapest shuffles, bring each lane to each other.
    """
    p0, p1, p2, p3 = load_four(p, at, 0), load_four(p, at + 1, 0), load_four(p, at + 2, 0), load_four(p, at + 3, 0)
    (to, count, firsts, left, right), least = join, repeat_four(1.0)
    for c in range(count):
        pattern = classes[firsts, c]
        a = load_four_after(rows, left.start, 4 * classes[left.classes, pattern])
        a = a * load_four_after(rows, right.start, 4 * classes[right.classes, pattern])
        b = lanes.swap_neighbours(a)
        message = p0 * a + (p1 * b + lanes.swap_pairs(p2 * a + p3 * b))
        store(rows, to + c, 0, message)
        least = lanes.lesser(message, least)
    return any_above(load_four(_LOW_BY_STATES, n, 0), least)


def _send_tip(rows: Matrix, join: Join, p: Matrix, at: int) -> bool:
    """Each class is that row of the table. Most allow one state, whose message is a row of the matrix."""
    width, nothing, tiny, is_safe = rows.shape[1], repeat(0.0), repeat(TINY), True
    for c in range(join.size):
        to, is_first, is_large = join.start + c, True, False
        for block in range(0, width, WIDTH):
            for j in range(block, block + WIDTH if any_above(load(rows, c, block), nothing) else 0):
                share = rows[c, j]
                if share != 0:
                    for column in range(0, width, WIDTH):
                        message = share * load(p, at + j, column)
                        message = message if is_first else message + load(rows, to, column)
                        store(rows, to, column, message)
                        is_large |= any_above(message, tiny)
                    is_first = False
        for column in range(0, width if is_first else 0, WIDTH):
            store(rows, to, column, nothing)
        is_safe &= is_large
    return not is_safe


def send_many(rows: Matrix, classes: ShortMatrix, join: Join, p: Matrix, at: int, n: int, x: Matrix) -> bool:
    """Any number of states, as a product of matrices, in tiles of four classes that stay in registers."""
    to, count, firsts, left, right = join
    if left.start == 0:
        return _send_tip(rows, join, p, at)
    width, tiny, is_safe = rows.shape[1], repeat(TINY), True
    for first in range(0, count, 4):
        for i in range(4):
            place = classes[firsts, min(first + i, count - 1)]
            one, other = left.start + classes[left.classes, place], right.start + classes[right.classes, place]
            for column in range(0, width, WIDTH):
                store(x, i, column, load(rows, one, column) * load(rows, other, column))
        safe = 0
        for column in range(0, width, WIDTH):
            a = b = c = d = repeat(0.0)
            for j in range(n):
                row = load(p, at + j, column)
                a, b, c, d = a + x[0, j] * row, b + x[1, j] * row, c + x[2, j] * row, d + x[3, j] * row
            store(rows, to + first, column, a)
            store(rows, to + first + 1, column, b)
            store(rows, to + first + 2, column, c)
            store(rows, to + first + 3, column, d)
            safe |= any_above(a, tiny) + 2 * any_above(b, tiny) + 4 * any_above(c, tiny) + 8 * any_above(d, tiny)
        is_safe &= safe == 15
    return not is_safe


def _lifts_of(lifts: Shorts, classes: ShortMatrix, child: Child, place: int) -> int:
    return int(child.is_lifted * lifts[np.uint64(child.start + classes[child.classes, place])])


def lift(rows: Matrix, lifts: Shorts, classes: ShortMatrix, join: Join, is_low: bool) -> bool:
    """Returns whether some row is now lifted."""
    to, count, firsts, left, right = join
    own, tiny, is_lifted = lifts[to:], repeat_four(TINY), left.is_lifted + right.is_lifted > 0
    for c in range(count):
        own[c] = _lifts_of(lifts, classes, left, classes[firsts, c]) + _lifts_of(
            lifts, classes, right, classes[firsts, c]
        )
    for c in range(count if is_low else 0):
        for _ in range(4):  # enough for any number but 0
            total = load_four(rows, to + c, 0)
            for column in range(4, rows.shape[1], 4):
                total = total + load_four(rows, to + c, column)
            if any_above(total, tiny):
                break
            own[c], is_lifted = own[c] + 1, True
            for column in range(0, rows.shape[1], 4):
                store(rows, to + c, column, (1 / TINY) * load_four(rows, to + c, column))
    return is_lifted


def _at_root(rows: Matrix, classes: ShortMatrix, children: Children, pattern: int, width: int, column: int) -> Vector:
    one, two, three = children
    x = load_four_after(rows, one.start, width * classes[one.classes, pattern] + column)
    x = x * load_four_after(rows, two.start, width * classes[two.classes, pattern] + column)
    return x * load_four_after(rows, three.start, width * classes[three.classes, pattern] + column)


def add_kind(
    out: Matrix, row: int, rows: Matrix, classes: ShortMatrix, children: Children, top: Matrix, width: int
) -> None:
    """Add to each pattern its likelihood under one kind of site, whose weighted root frequencies start `top`."""
    for column in range(0, width, 4):
        shares = load_four(top, 0, column)
        for four in range(out.shape[1] >> 2):
            pattern = 4 * four
            a = shares * _at_root(rows, classes, children, pattern, width, column)
            b = shares * _at_root(rows, classes, children, pattern + 1, width, column)
            c = shares * _at_root(rows, classes, children, pattern + 2, width, column)
            d = shares * _at_root(rows, classes, children, pattern + 3, width, column)
            store(out, row, pattern, load_four(out, row, pattern) + lanes.totals(a, b, c, d))


def add_lifted(
    sites: Vector, site_lifts: Ints, terms: Vector, lifts: Shorts, classes: ShortMatrix, children: Children
) -> None:
    """Add the terms of one kind to the sites, each in the scale of the larger, and set the terms to 0 again."""
    one, two, three = children
    for pattern in range(sites.size):
        term, terms[pattern] = terms[pattern], 0.0
        own = _lifts_of(lifts, classes, one, pattern) + _lifts_of(lifts, classes, two, pattern)
        own += _lifts_of(lifts, classes, three, pattern)
        excess = own - site_lifts[pattern]
        if excess and term != 0:
            if excess < 0 or sites[pattern] == 0:
                sites[pattern] *= _POWERS_OF_TINY[min(abs(excess), 4)]
                site_lifts[pattern] = own
            else:
                term *= _POWERS_OF_TINY[min(excess, 4)]
        sites[pattern] += term


def unlifted(site: float, lifts: int) -> float:
    return float(site * _POWERS_OF_TINY[min(lifts, 4)])


def sum_of_logs(sites: Vector, site_lifts: Ints) -> float:
    """With one logarithm for them all: exponents are added and mantissas multiplied."""
    exponent, lifts, are_normal, product = 0, 0, True, 1.0
    for i in range(sites.size):
        bits = np.float64(sites[i]).view(np.int64)
        exponent, lifts = exponent + (bits >> 52) - 1023, lifts + site_lifts[i]  # type: ignore[assignment]
        product *= mantissa(sites[i])
        are_normal &= (sites[i] >= _LEAST_NORMAL) & (sites[i] < math.inf)
    if are_normal:
        return log(product) + (exponent - _BITS * lifts) * LN_2
    total = -_BITS * lifts * LN_2
    for i in range(sites.size):
        total += log(sites[i])
    return total

"""The powers of I + Q/u in the series of `markov.uniformisation`, which are kept while Q stays the same.

Matrices are transposed, and padded with zeros to `width`. Each Q has two copies of its series.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import WIDTH, any_above, load, load_four, padded, repeat, repeat_four, store
from revpy.kernels.operands import Scratch
from revpy.kernels.types import IntMatrix, Matrix, Vector
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE

_MOST_JUMPS, _MOST_TERMS = 4.0, 32  # that many terms, and the reach, are enough for that many expected jumps
_SAFE_SQUARINGS = 6  # each doubles the error in the sum of a row
_GROWTH = 1e3
_FASTEST, _REACH, _KNOWN = range(3)


class Series(NamedTuple):
    facts: Matrix  # copy x (_FASTEST, _REACH, _KNOWN)
    powers: Matrix  # (copy, power, state) x state
    links: IntMatrix  # (copy, state): how many elements of that row of the first power are not 0, then which
    work: Matrix  # two matrices
    states: int


def width_for(states: int) -> int:
    return 4 if states <= 4 else padded(states)


def most_terms(states: int) -> int:
    return _MOST_TERMS + states


def height_for(width: int) -> int:
    """The rows of one power. The spare one keeps successive powers from competing for the same lines of the cache."""
    return width + 1


def new_series(copies: int, n: int) -> Any:
    width = width_for(n)
    powers, links = (
        Scratch((copies * most_terms(n) * height_for(width), width)),
        Scratch((copies * n, n + 1), 0, "int64"),
    )
    return Series._make([Scratch((copies, 3)), powers, links, Scratch((2 * width, width)), n])


def _multiply(m: Matrix, to: int, left: int, right: int, n: int) -> None:
    """Each of the three matrices is given by its first row in `m`."""
    for i in range(0, n, 4):
        for column in range(0, m.shape[1], 4):
            a = b = c = d = repeat_four(0.0)
            for k in range(n):
                row = load_four(m, right + k, column)
                a, b = a + m[left + i, k] * row, b + m[left + i + 1, k] * row
                c, d = c + m[left + i + 2, k] * row, d + m[left + i + 3, k] * row
            store_rows(m, to + i, column, a, b, c, d)


def _multiply_sparse(m: Matrix, to: int, left: int, right: int, links: IntMatrix) -> None:
    for i in range(links.shape[0]):
        for column in range(0, m.shape[1], WIDTH):
            total = repeat(0.0)
            for link in range(1, links[i, 0] + 1):
                k = links[i, link] & 0xFFFF  # tells the compiler that it does not count from the end
                total = total + m[left + i, k] * load(m, right + k, column)
            store(m, to + i, column, total)


def store_rows(out: Matrix, row: int, column: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(out, row, column, a)
    store(out, row + 1, column, b)
    store(out, row + 2, column, c)
    store(out, row + 3, column, d)


def extend(s: Series, copy: int, terms: int) -> int:
    """Have that many powers. Returns the row of the first."""
    n, height = s.states, height_for(s.powers.shape[1])
    start: int = copy * most_terms(n) * height
    for power in range(int(s.facts[copy, _KNOWN]), terms):
        row = start + power * height
        if n <= 4:
            _multiply(s.powers, row, start + height, row - height, n)
        else:
            _multiply_sparse(s.powers, row, start + height, row - height, s.links[copy * n : (copy + 1) * n])
        s.facts[copy, _KNOWN] = power + 1
    return start


def begin_series(s: Series, copy: int, q: Matrix) -> None:
    """The reach is the number of jumps after which no element of a power is far above those before it.

    The tail of a series is counted from there, so that the small elements too are accurate.
    """
    n, height, fastest = s.states, height_for(s.powers.shape[1]), fastest_exit(q) + SLOWEST
    start, scale = copy * most_terms(n) * height, 1 / fastest
    for j in range(n):
        count = 0
        for i in range(n):
            chance = (q[i, j] + fastest if i == j else q[i, j]) * scale
            s.work[j, i] = s.powers[start + j, i] = 1.0 if i == j else 0.0
            s.powers[start + height + j, i], s.links[copy * n + j, count + 1] = chance, i
            count += chance != 0
        s.links[copy * n + j, 0] = count
    s.facts[copy, _FASTEST], s.facts[copy, _REACH], s.facts[copy, _KNOWN] = fastest, 1, 2
    for power in range(2, n):
        row, grows = extend(s, copy, power + 1) + power * height, False
        for j in range(n):
            for column in range(0, n, 4):
                before = load_four(s.work, j, column) + load_four(s.powers, row - height + j, column)
                store(s.work, j, column, before)
                grows |= any_above(load_four(s.powers, row + j, column), _GROWTH * before)
        if not grows:
            break
        s.facts[copy, _REACH] = power


def set_weights(weights: Vector, s: Series, copy: int, time: float) -> tuple[int, int, float]:
    """Returns the number of terms, how often their sum must be squared, and the factor that all the weights lack."""
    jumps, halvings = s.facts[copy, _FASTEST] * time, 0
    if not 0 <= jumps < math.inf:
        jumps = math.nan
    while jumps > _MOST_JUMPS:
        jumps, halvings = jumps / 2, halvings + 1
    terms, weight, total, left = 1, 1.0, 1.0, int(s.facts[copy, _REACH])
    weights[0] = 1.0
    while left:
        weight *= jumps * (1 / terms)  # the division then waits for no earlier term
        weights[terms], total, terms = weight, total + weight, terms + 1
        left -= not weight > TOLERANCE * total
    return terms, halvings, 1 / total


def _normalise(work: Matrix, start: int, n: int) -> None:
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += work[start + j, i]
        for j in range(n):
            work[start + j, i] /= total


def square(work: Matrix, n: int, halvings: int) -> int:
    """Square the first matrix that often. Returns the row at which the result starts."""
    at, width = 0, work.shape[1]
    for _ in range(halvings):
        _multiply(work, width - at, at, at, n)
        at = width - at
        if halvings > _SAFE_SQUARINGS:
            _normalise(work, at, n)
    return at

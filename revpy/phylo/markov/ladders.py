"""exp(tQ) applied to a vector, without forming the matrix for t.

Time is counted in expected jumps of the uniformised chain R = I + Q/u. A ladder holds exp(tQ) for 1, 2, 4, ... units
of jumps, as far up as it has been needed while Q stayed the same. The whole units of a time take one rung for each
binary digit, and the rest takes a short series in the sparse R. So the work grows as the logarithm of the rates.

Vectors go in pairs, and rungs have any scale: a result is the ratio of the vector to what became of a vector of ones.
If that has 0 for an absorbing state, the ratio is conditional on not having entered it. A state may survive so much
worse than the best that one scale cannot hold both. It then cannot reach the best, so it is done again on a spare
ladder, which has only the states that it can reach.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import WIDTH, any_above, load, padded, repeat, store
from revpy.kernels.operands import Scratch
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, ShortMatrix, Vector
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import SLOWEST

_MOST_JUMPS = 1e11
_TOLERANCE, _RUNG_TOLERANCE = 1e-12, 1e-16  # each rung doubles the error of the one below
_LEAST_SURVIVAL = 1e-150  # leaves room for the small elements of the vector that is carried
_GIVEN, _FOUND = 8, 9
_WAITING, _REACHED = 0, 1


class Ladders(NamedTuple):
    """One for each of several rate matrices, in two copies: a rejection has only to restore which is live.

    The last copy is the spare one.
    """

    live: Ints  # by matrix
    seen: Cube  # each copy's Q
    fastest: Vector  # by copy
    heights: Ints  # by copy: the number of rungs that are known
    links: ShortMatrix  # (copy, block of rows): how many columns of R are not 0 there, then which; lastly, all columns
    pieces: Matrix  # (copy, level, block of rows, listed column) x row; level 0 is R, and the rungs follow
    pairs: Matrix  # the pair that is carried, two pairs of terms, a pair of a new rung's columns, _GIVEN and _FOUND
    marks: IntMatrix  # (_WAITING, _REACHED) x state
    unit: float
    levels: int
    states: int


def new_ladders(matrices: int, states: int) -> Any:
    # A rung is dense, so the more states, the longer the series that it has to save.
    unit = 2.0 ** min(max(round(3 * math.log2(states / 50)), -6), 7)
    copies, levels, width = 2 * matrices + 1, 2 + int(math.log2(_MOST_JUMPS / unit)), padded(states)
    return Ladders._make(
        [
            Scratch(matrices, dtype="int64", restored=True),
            Scratch((copies, states, states), math.nan),
            Scratch(copies),
            Scratch(copies, dtype="int64"),
            Scratch((copies * width // WIDTH + 1, 1 + states), [states, *range(states)], "uint16"),
            Scratch((copies * levels * width * width // WIDTH, WIDTH)),
            Scratch((10, width)),
            Scratch((2, states), dtype="int64"),
            *(unit, levels, states),
        ]
    )


def _first_piece(ladders: Ladders, copy: int, level: int, block: int) -> int:
    width: int = ladders.pairs.shape[1]
    return ((copy * ladders.levels + level) * (width // WIDTH) + block) * width


def _start(ladders: Ladders, copy: int, lowest: int) -> None:
    """With no rungs, and the R of the states from `lowest` on."""
    q, n, width = ladders.seen[copy], ladders.states, ladders.pairs.shape[1]
    fastest = fastest_exit(q) + SLOWEST
    ladders.fastest[copy], ladders.heights[copy] = fastest, 0
    for block in range(width // WIDTH):
        row, first, count = copy * (width // WIDTH) + block, _first_piece(ladders, copy, 0, block), 0
        for j in range(lowest, n):
            is_used = False
            for i in range(block * WIDTH, (block + 1) * WIDTH):
                rate = 0.0 if not lowest <= i < n else q[i, j] + fastest if i == j else q[i, j]
                ladders.pieces[first + count, i % WIDTH] = rate / fastest
                is_used |= rate != 0
            if is_used:
                ladders.links[row, 1 + count], count = j, count + 1
        ladders.links[row, 0] = count


def follow(is_new: Ints, ladders: Ladders, qs: Cube, conditioned: Ints) -> None:
    """Start afresh the ladders whose matrices have changed, and say which those are."""
    n = ladders.states
    for matrix in range(qs.shape[0]):
        copy, q, changes = 2 * matrix + ladders.live[matrix], qs[matrix], 0
        for i in range(n):
            for j in range(n):
                changes += q[i, j] != ladders.seen[copy, i, j]
        is_new[matrix] = changes > 0
        if not changes:
            continue
        ladders.live[matrix], copy = 1 - ladders.live[matrix], copy ^ 1
        for i in range(n):
            for j in range(n):
                ladders.seen[copy, i, j] = q[i, j]
        _start(ladders, copy, conditioned[matrix])


def _multiply(ladders: Ladders, copy: int, level: int, source: int, target: int, factor: float) -> None:
    """The pair at the row `target` becomes factor x the level's matrix x the pair at the row `source`."""
    pairs, links, blocks = ladders.pairs, ladders.links, ladders.pairs.shape[1] // WIDTH
    x, y = pairs[source], pairs[source + 1]
    for block in range(blocks):
        listed, first = links[-1 if level else copy * blocks + block], _first_piece(ladders, copy, level, block)
        a = b = repeat(0.0)
        for place in range(listed[0]):
            j, piece = listed[1 + place], load(ladders.pieces, first + place, 0)
            a, b = a + x[j] * piece, b + y[j] * piece
        store(pairs, target, block * WIDTH, factor * a)
        store(pairs, target + 1, block * WIDTH, factor * b)


def _sum_series(ladders: Ladders, copy: int, row: int, jumps: float, tolerance: float) -> None:
    """Multiply the pair at a row by exp(jumps x R), until each element is accurate relative to its own size."""
    pairs, source, target, terms, is_open = ladders.pairs, row, 2, 0, True
    while is_open:
        terms, is_open = terms + 1, False
        _multiply(ladders, copy, 0, source, target, jumps / terms)
        for i in range(0, pairs.shape[1], WIDTH):
            for half in range(2):
                term = load(pairs, target + half, i)
                total = load(pairs, row + half, i) + term
                store(pairs, row + half, i, total)
                is_open |= any_above(term, tolerance * total)
        source, target = target, 6 - target


def _add_rung(ladders: Ladders, copy: int) -> None:
    """Two columns at a time: the first rung from the series, and each other as the square of the one below."""
    pairs, pieces, n, width = ladders.pairs, ladders.pieces, ladders.states, ladders.pairs.shape[1]
    below, largest = ladders.heights[copy], 0.0
    old, new = _first_piece(ladders, copy, below, 0), _first_piece(ladders, copy, below + 1, 0)
    for j in range(0, n, 2):
        if below:
            for i in range(0, width, WIDTH):
                store(pairs, 2, i, load(pieces, old + i // WIDTH * width + j, 0))
                store(pairs, 3, i, load(pieces, old + i // WIDTH * width + j + 1, 0))
            _multiply(ladders, copy, below, 2, 6, 1.0)
        else:
            for i in range(width):
                pairs[6, i], pairs[7, i] = 1.0 if i == j else 0.0, 1.0 if i == j + 1 < n else 0.0
            _sum_series(ladders, copy, 6, ladders.unit, _RUNG_TOLERANCE)
        for i in range(n):
            largest = max(largest, pairs[6, i], pairs[7, i])
        for i in range(0, width, WIDTH):
            store(pieces, new + i // WIDTH * width + j, 0, load(pairs, 6, i))
            store(pieces, new + i // WIDTH * width + j + 1, 0, load(pairs, 7, i))
    for piece in range(new, new + width // WIDTH * width):
        store(pieces, piece, 0, (1 / largest) * load(pieces, piece, 0))
    ladders.heights[copy] = below + 1


def _advance(ladders: Ladders, copy: int, time: float) -> None:
    """Multiply the first two rows of `pairs` by exp(time x Q), and by some number. NaN if that is out of reach."""
    jumps = ladders.fastest[copy] * time
    if not 0 <= jumps < _MOST_JUMPS:
        for i in range(ladders.states):
            ladders.pairs[0, i] = math.nan
        return
    units = int(jumps / ladders.unit)
    while units >> ladders.heights[copy]:
        _add_rung(ladders, copy)
    row = 0
    for rung in range(ladders.heights[copy]):
        if units >> rung & 1:
            _multiply(ladders, copy, 1 + rung, row, 2 - row, 1.0)
            row = 2 - row
    for i in range(0, ladders.pairs.shape[1] if row else 0, WIDTH):
        store(ladders.pairs, 0, i, load(ladders.pairs, 2, i))
        store(ladders.pairs, 1, i, load(ladders.pairs, 3, i))
    _sum_series(ladders, copy, 0, jumps - units * ladders.unit, _TOLERANCE)


def _narrowed(ladders: Ladders, matrix: int, is_transposed: bool) -> int:
    """The spare copy, with a conditioned matrix cut down to the states that the waiting ones can reach."""
    copy, spare, n = 2 * matrix + ladders.live[matrix], ladders.heights.size - 1, ladders.states
    q, reached, is_open, changes = ladders.seen[copy], ladders.marks[_REACHED], True, 0
    for i in range(n):
        reached[i] = ladders.marks[_WAITING, i]
    while is_open:
        is_open = False
        for i in range(1, n):
            for j in range(1, n if reached[i] else 0):
                if not reached[j] and (q[j, i] if is_transposed else q[i, j]) > 0:
                    reached[j], is_open = 1, True
    for i in range(n):
        for j in range(n):
            rate = q[i, j] if reached[i] and reached[j] else -ladders.fastest[copy] if i == j else 0.0
            changes += rate != ladders.seen[spare, i, j]
            ladders.seen[spare, i, j] = rate
    if changes:
        _start(ladders, spare, 1)
    return spare


def carry(ladders: Ladders, matrix: int, time: float, conditioned: int) -> None:
    """Multiply the first row of `pairs` by the transition matrix. If `conditioned` is 1, state 0 is never entered."""
    pairs, waiting, n = ladders.pairs, ladders.marks[_WAITING], ladders.states
    copy, left = 2 * matrix + ladders.live[matrix], n - conditioned
    for i in range(n):
        pairs[_GIVEN, i], pairs[_FOUND, i], waiting[i] = pairs[0, i], pairs[0, i], i >= conditioned
    while left:
        for i in range(n):
            pairs[0, i], pairs[1, i] = pairs[_GIVEN, i], 1.0
        _advance(ladders, copy, time)
        before = left
        for i in range(n):
            if waiting[i] and pairs[1, i] > _LEAST_SURVIVAL:
                pairs[_FOUND, i], waiting[i], left = pairs[0, i] / pairs[1, i], 0, left - 1
        if left == before or not (left and conditioned):
            break
        copy = _narrowed(ladders, matrix, False)
    for i in range(n):
        pairs[0, i] = math.nan if waiting[i] else pairs[_FOUND, i]


def spread(transposed: Ladders, matrix: int, time: float, conditioned: int, state: int) -> None:
    """The first row of `pairs` gets one state's row of the transition matrix, times some number."""
    pairs, copy = transposed.pairs, 2 * matrix + transposed.live[matrix]
    for is_last in (not conditioned, True):
        for i in range(transposed.states):
            pairs[0, i] = pairs[1, i] = transposed.marks[_WAITING, i] = 1 if i == state else 0
        _advance(transposed, copy, time)
        survival = 0.0
        for i in range(transposed.states):
            survival += pairs[0, i]
        if is_last or survival > _LEAST_SURVIVAL:
            return
        copy = _narrowed(transposed, matrix, True)

"""The transition matrix of each slot for each kind of site, computed again only where something has changed.

It is the series of `markov.uniformisation`, but one branch at a time, from powers that are kept while Q stays the
same. Matrices are transposed, and padded with zeros to `width`. There are two copies of everything that is costly:
new values go into the one that is not live, so that a rejection has only to restore which one is.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import load_four, padded, repeat_four, store
from revpy.kernels.operands import Scratch, size_of
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE

_MOST_JUMPS, _MOST_TERMS = 4.0, 32  # that many terms, and the reach, are enough for that many expected jumps
_SAFE_SQUARINGS = 6  # each doubles the error in the sum of a row
_GROWTH = 1e3
_FASTEST, _REACH, _KNOWN = range(3)


class Rates(NamedTuple):
    """Kind k of site has the matrix sources[k, b] on branch b, for the time lengths[b] x clock[b] x speeds[k]."""

    lengths: Vector
    clock: Vector  # or one rate for all branches
    speeds: Vector
    matrices: Vector  # source x state x state, flattened
    sources: IntMatrix
    states: int
    are_transitions: bool  # and not rate matrices, so that the times do not matter


class Transitions(NamedTuple):
    live: Ints  # by slot
    rows: Matrix  # (slot, copy, kind, state) x state
    kinds: int


class Branches(NamedTuple):
    transitions: Transitions
    live_powers: Ints  # by source
    seen_times: Vector
    seen_speeds: Vector
    seen_matrices: Vector
    is_new: Ints  # by source
    series: Matrix  # (source, copy) x (_FASTEST, _REACH, _KNOWN)
    powers: Matrix  # (source, copy, power, state) x state
    work: Matrix
    weights: Vector


def width_for(states: int) -> int:
    return 4 if states <= 4 else padded(states)


def new_branches(rates: Rates, slots: int) -> Any:
    n, kinds = rates.states, len(rates.sources)
    width, sources = width_for(n), size_of(rates.matrices) // n**2
    powers = 0 if rates.are_transitions else 2 * sources * (_MOST_TERMS + n)
    live, live_powers = (Scratch(size, dtype="int64", restored=True) for size in (slots, sources))
    seen = [Scratch(size, math.nan, restored=True) for size in (slots, kinds, sources * n**2)]
    transitions = Transitions._make([live, Scratch((slots * 2 * kinds * width, width)), kinds])
    work = map(Scratch, [(2 * sources, 3), (powers * width, width), (2 * width, width), (_MOST_TERMS + n,)])
    return Branches._make([transitions, live_powers, *seen, Scratch(sources, dtype="int64"), *work])


def note_change(seen: Vector, values: Vector, start: int, size: int) -> bool:
    """Whether a range of `values` differs from that of `seen`, which then gets it."""
    old, new, changed = seen[start:], values[start:], False
    for i in range(size):
        changed |= old[i] != new[i]
        old[i] = new[i]
    return changed


def _multiply(m: Matrix, to: int, left: int, right: int, n: int) -> None:
    """Each of the three matrices is given by its first row in `m`."""
    for i in range(0, n, 4):
        for column in range(0, m.shape[1], 4):
            a = b = c = d = repeat_four(0.0)
            for k in range(n):
                row = load_four(m, right + k, column)
                a, b = a + m[left + i, k] * row, b + m[left + i + 1, k] * row
                c, d = c + m[left + i + 2, k] * row, d + m[left + i + 3, k] * row
            _store_rows(m, to + i, column, a, b, c, d)


def _store_rows(out: Matrix, row: int, column: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(out, row, column, a)
    store(out, row + 1, column, b)
    store(out, row + 2, column, c)
    store(out, row + 3, column, d)


def _extend(b: Branches, copy: int, n: int, terms: int) -> int:
    """Have that many powers. Returns the row of the first."""
    width = b.powers.shape[1]
    start: int = copy * b.weights.size * width
    for power in range(int(b.series[copy, _KNOWN]), terms):
        row = start + power * width
        _multiply(b.powers, row, row - width, start + width, n)
        b.series[copy, _KNOWN] = power + 1
    return start


def _begin_series(b: Branches, copy: int, q: Matrix) -> None:
    """The reach is the number of jumps after which no element of a power is far above those before it.

    The tail of a series is counted from there, so that the small elements too are accurate.
    """
    n, width, fastest = q.shape[0], b.powers.shape[1], fastest_exit(q) + SLOWEST
    start = copy * b.weights.size * width
    for i in range(n):
        for j in range(n):
            b.work[j, i] = b.powers[start + j, i] = 1.0 if i == j else 0.0
            b.powers[start + width + j, i] = (q[i, j] + fastest if i == j else q[i, j]) / fastest
    b.series[copy, _FASTEST], b.series[copy, _REACH], b.series[copy, _KNOWN] = fastest, 1, 2
    for power in range(2, n):
        row, grows = _extend(b, copy, n, power + 1) + power * width, False
        for j in range(n):
            for i in range(n):
                b.work[j, i] += b.powers[row - width + j, i]
                grows |= b.powers[row + j, i] > _GROWTH * b.work[j, i]
        if not grows:
            break
        b.series[copy, _REACH] = power


def _normalise(work: Matrix, start: int, n: int) -> None:
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += work[start + j, i]
        for j in range(n):
            work[start + j, i] /= total


def _exponentiate(b: Branches, copy: int, n: int, time: float) -> int:
    """Returns the row of `work` at which the result starts."""
    jumps, halvings, width = b.series[copy, _FASTEST] * time, 0, b.work.shape[1]
    if not 0 <= jumps < math.inf:
        jumps = math.nan
    while jumps > _MOST_JUMPS:
        jumps, halvings = jumps / 2, halvings + 1
    terms, weight, total, left = 1, 1.0, 1.0, int(b.series[copy, _REACH])
    b.weights[0] = 1.0
    while left:
        weight *= jumps / terms
        b.weights[terms], total, terms = weight, total + weight, terms + 1
        left -= not weight > TOLERANCE * total
    start, scale = _extend(b, copy, n, terms), 1 / total
    for j in range(0, n, 4):
        for column in range(0, width, 4):
            p = q = r = s = repeat_four(0.0)
            for term in range(terms):
                row, weight = start + term * width + j, b.weights[term]
                p, q = p + weight * load_four(b.powers, row, column), q + weight * load_four(b.powers, row + 1, column)
                r = r + weight * load_four(b.powers, row + 2, column)
                s = s + weight * load_four(b.powers, row + 3, column)
            _store_rows(b.work, j, column, scale * p, scale * q, scale * r, scale * s)
    at = 0
    for _ in range(halvings):
        _multiply(b.work, width - at, at, at, n)
        at = width - at
        if halvings > _SAFE_SQUARINGS:
            _normalise(b.work, at, n)
    return at


def transition_row(t: Transitions, slot: int, kind: int) -> int:
    """Where a live matrix P starts. Row j holds P[i, j] at i; but at width 4 it holds P[i, i ^ j]."""
    return int(((2 * slot + t.live[slot]) * t.kinds + kind) * t.rows.shape[1])


def _set_transition(b: Branches, rates: Rates, slot: int, kind: int) -> None:
    n, width, at = rates.states, b.work.shape[1], 0
    is_branch = slot < rates.sources.shape[1]
    source = rates.sources[kind, slot] if is_branch else 0
    if is_branch and not rates.are_transitions:
        at = _exponentiate(b, 2 * source + b.live_powers[source], n, b.seen_times[slot] * rates.speeds[kind])
    else:
        for i in range(n):
            for j in range(n):
                b.work[j, i] = rates.matrices[(source * n + i) * n + j] if is_branch else (i == j) * 1.0
    row = transition_row(b.transitions, slot, kind)
    if width == 4:
        for j in range(4):
            for i in range(4):
                b.transitions.rows[row + j, i] = b.work[at + (i ^ j), i]
    else:
        for j in range(n):
            for column in range(0, width, 4):
                store(b.transitions.rows, row + j, column, load_four(b.work, at + j, column))


def update_branches(stale: Ints, b: Branches, rates: Rates) -> None:
    """Set `stale` to whether each slot has new matrices."""
    n, (kinds, branches), any_new = rates.states, rates.sources.shape, False
    for source in range(b.is_new.size):
        b.is_new[source] = note_change(b.seen_matrices, rates.matrices, source * n * n, n * n)
        if b.is_new[source]:
            any_new, b.live_powers[source] = True, 1 - b.live_powers[source]
            if not rates.are_transitions:
                q = rates.matrices[source * n * n : (source + 1) * n * n].reshape((n, n))
                _begin_series(b, 2 * source + b.live_powers[source], q)
    all_new = note_change(b.seen_speeds, rates.speeds, 0, kinds)
    for slot in range(stale.size):
        time = rates.lengths[slot] * rates.clock[slot if rates.clock.size > 1 else 0] if slot < branches else 0.0
        changed = all_new or time != b.seen_times[slot]
        for kind in range(kinds if any_new and slot < branches else 0):
            changed |= b.is_new[rates.sources[kind, slot]] != 0
        stale[slot] = changed
        if changed:
            b.transitions.live[slot] ^= 1
            b.seen_times[slot] = time
            for kind in range(kinds):
                _set_transition(b, rates, slot, kind)

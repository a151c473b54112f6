"""The transition matrix of each slot for each kind of site, computed again only where something has changed.

There are two copies of everything that is costly: new values go into the one that is not live, so that a rejection
has only to restore which one is.
"""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import WIDTH, load, load_four, repeat, repeat_four, store
from revpy.kernels.operands import Scratch, size_of
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.alignments.powers import (
    Series,
    begin_series,
    extend,
    height_for,
    most_terms,
    new_series,
    set_weights,
    square,
    store_rows,
    width_for,
)

_MOST_QUEUED = 16
_TARGET, _TERMS, _HALVINGS = range(3)
_TILE = 4 * WIDTH  # cells whose sums stay in registers
_CHUNK = 4 * _TILE  # cells of every power that stay in the fastest cache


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
    leaders: Ints  # by source: an earlier one with the same matrix, whose series it uses, or else itself
    seen_times: Vector
    seen_speeds: Vector
    seen_matrices: Vector
    is_new: Ints  # by source
    series: Series
    weights: Matrix  # a row for each sum in the queue
    queue: IntMatrix  # matrices that wait to be summed from one series
    targets: Matrix  # see `_targets_alone`


def new_branches(rates: Rates, slots: int) -> Any:
    n, kinds = rates.states, len(rates.sources)
    width, sources = width_for(n), size_of(rates.matrices) // n**2
    live, *by_source = (Scratch(size, dtype="int64", restored=True) for size in (slots, sources, sources))
    seen = [Scratch(size, math.nan, restored=True) for size in (slots, kinds, sources * n**2)]
    transitions = Transitions._make([live, Scratch((slots * 2 * kinds * width, width)), kinds])
    series = new_series(0 if rates.are_transitions else 2 * sources, n)
    queue = Scratch((_MOST_QUEUED, most_terms(n))), Scratch((_MOST_QUEUED, 3), dtype="int64")
    return Branches._make(
        [transitions, *by_source, *seen, Scratch(sources, dtype="int64"), series, *queue, Scratch((5, 4))]
    )


def note_change(seen: Vector, values: Vector, start: int, size: int) -> bool:
    """Whether a range of `values` differs from that of `seen`, which then gets it."""
    old, new, changed = seen[start:], values[start:], False
    for i in range(size):
        changed |= old[i] != new[i]
        old[i] = new[i]
    return changed


def transition_row(t: Transitions, slot: int, kind: int) -> int:
    """Where a live matrix P starts. Row j holds P[i, j] at i; but at width 4, P[i ^ (j & 2), i ^ (j & 1)]."""
    return int(((2 * slot + t.live[slot]) * t.kinds + kind) * t.rows.shape[1])


def _copy_of(b: Branches, rates: Rates, slot: int, kind: int) -> int:
    """The live series for a slot's matrix, or -1 if the matrix is given."""
    if rates.are_transitions or slot >= rates.sources.shape[1]:
        return -1
    source = b.leaders[rates.sources[kind, slot]]
    return int(2 * source + b.live_powers[source])


def _put_given(out: Matrix, row: int, rates: Rates, slot: int, kind: int) -> None:
    n, is_branch = rates.states, slot < rates.sources.shape[1]
    source = rates.sources[kind, slot] if is_branch else 0
    for i in range(n):
        for j in range(n):
            out[row + j, i] = rates.matrices[(source * n + i) * n + j] if is_branch else (i == j) * 1.0


def _targets_alone(rates: Rates, source: int, out: Matrix) -> float:
    """If the rates depend on the new state alone, as with two states, JC and F81: their sum over the states, else -1.

    Then P = exp(-sum t) I + (1 - exp(-sum t)) / sum x those rates. `out` gets them as rows of a matrix, and then I.
    """
    n, total = rates.states, 0.0
    q = rates.matrices[source * n * n :]
    for j in range(n):
        rate = q[j if j else n]
        for i in range(n):
            if i != j and q[i * n + j] != rate:
                return -1.0
        total += rate
    for i in range(4):
        out[4, i] = 1.0 if i < n else 0.0
        for j in range(4):
            start, end = i ^ (j & 2), i ^ (j & 1)
            out[j, i] = q[end or n] / total if max(start, end) < n else 0.0
    return total if 0 < total < math.inf else -1.0


def _put_closed_form(rows: Matrix, row: int, targets: Matrix, jumps: float) -> None:
    if jumps < 0.5:
        moved = -math.expm1(-jumps) if jumps >= 0 else math.nan
        stayed = 1 - moved
    else:
        stayed = math.exp(-jumps) if jumps < math.inf else math.nan
        moved = 1 - stayed
    store(rows, row, 0, moved * load_four(targets, 0, 0) + stayed * load_four(targets, 4, 0))
    for j in range(1, 4):
        store(rows, row + j, 0, moved * load_four(targets, j, 0))


def fill_four(stale: Ints, b: Branches, rates: Rates) -> None:
    """Compute the matrices of the stale slots, for up to four states."""
    powers, work, weights = b.series.powers, b.series.work, b.weights[0]
    examined, total = -1, -1.0
    for slot in range(stale.size):
        for kind in range(rates.speeds.size if stale[slot] else 0):
            copy, at, to = _copy_of(b, rates, slot, kind), 0, transition_row(b.transitions, slot, kind)
            if copy != examined:
                examined, total = copy, -1.0
                if copy >= 0 and rates.states > 1:
                    total = _targets_alone(rates, copy // 2, b.targets)
            if total > 0:
                _put_closed_form(b.transitions.rows, to, b.targets, total * b.seen_times[slot] * rates.speeds[kind])
                continue
            if copy < 0:
                _put_given(work, 0, rates, slot, kind)
            else:
                terms, halvings, scale = set_weights(weights, b.series, copy, b.seen_times[slot] * rates.speeds[kind])
                start = extend(b.series, copy, terms)
                p = q = r = s = repeat_four(0.0)
                for term in range(terms):
                    row, weight = start + term * height_for(4), weights[term]
                    p, q = p + weight * load_four(powers, row, 0), q + weight * load_four(powers, row + 1, 0)
                    r, s = r + weight * load_four(powers, row + 2, 0), s + weight * load_four(powers, row + 3, 0)
                store_rows(work, 0, 0, scale * p, scale * q, scale * r, scale * s)
                at = square(work, rates.states, halvings)
            for j in range(4):
                for i in range(4):
                    b.transitions.rows[to + j, i] = work[at + (i ^ (j & 1)), i ^ (j & 2)]


def _copy_rows(out: Matrix, to: int, source: Matrix, start: int, n: int) -> None:
    for j in range(n):
        for column in range(0, out.shape[1], WIDTH):
            store(out, to + j, column, load(source, start + j, column))


def _sum_queue(b: Branches, copy: int, count: int) -> None:
    """The powers are too large for the cache, so each part of them serves the whole queue while it is there."""
    rows, n, width, most = b.transitions.rows, b.series.states, b.series.work.shape[1], 0
    for job in range(count):
        most = max(most, b.queue[job, _TERMS])
    first = extend(b.series, copy, most) // height_for(width)
    powers, out = b.series.powers.reshape((-1, height_for(width) * width)), rows.reshape((-1, width * width))
    for chunk in range(0, n * width, _CHUNK):
        for job in range(count):
            target = b.queue[job, _TARGET] // width
            for cell in range(chunk, min(chunk + _CHUNK, n * width), _TILE):
                p = q = r = s = repeat(0.0)
                for term in range(b.queue[job, _TERMS]):
                    row, weight = first + term, b.weights[job, term]
                    p, q = p + weight * load(powers, row, cell), q + weight * load(powers, row, cell + WIDTH)
                    r = r + weight * load(powers, row, cell + 2 * WIDTH)
                    s = s + weight * load(powers, row, cell + 3 * WIDTH)
                store(out, target, cell, p)
                store(out, target, cell + WIDTH, q)
                store(out, target, cell + 2 * WIDTH, r)
                store(out, target, cell + 3 * WIDTH, s)
    for job in range(count):
        if b.queue[job, _HALVINGS]:
            _copy_rows(b.series.work, 0, rows, b.queue[job, _TARGET], n)
            at = square(b.series.work, n, b.queue[job, _HALVINGS])
            _copy_rows(rows, b.queue[job, _TARGET], b.series.work, at, n)


def fill_many(stale: Ints, b: Branches, rates: Rates) -> None:
    """Like `fill_four`, for more states."""
    count, queued_copy = 0, -1
    for kind in range(rates.speeds.size):
        for slot in range(stale.size):
            if not stale[slot]:
                continue
            copy, row = _copy_of(b, rates, slot, kind), transition_row(b.transitions, slot, kind)
            if copy < 0:
                _put_given(b.transitions.rows, row, rates, slot, kind)
                continue
            if count == _MOST_QUEUED or (count and copy != queued_copy):
                _sum_queue(b, queued_copy, count)
                count = 0
            time = b.seen_times[slot] * rates.speeds[kind]
            terms, halvings, scale = set_weights(b.weights[count], b.series, copy, time)
            for term in range(terms):
                b.weights[count, term] *= scale
            b.queue[count, _TARGET], b.queue[count, _TERMS], b.queue[count, _HALVINGS] = row, terms, halvings
            count, queued_copy = count + 1, copy
    if count:
        _sum_queue(b, queued_copy, count)


def _leader_for(b: Branches, source: int, size: int) -> int:
    """Scripts often build one matrix again for each branch that has it."""
    for other in range(source):
        cell = 0
        while cell < size and b.seen_matrices[other * size + cell] == b.seen_matrices[source * size + cell]:
            cell += 1
        if cell == size and b.leaders[other] == other:
            return other
    return source


def find_stale(stale: Ints, b: Branches, rates: Rates) -> None:
    """Set `stale` to whether each slot needs new matrices."""
    n, (kinds, branches), any_new = rates.states, rates.sources.shape, False
    for source in range(b.is_new.size):
        b.is_new[source] = note_change(b.seen_matrices, rates.matrices, source * n * n, n * n)
        any_new |= b.is_new[source] != 0
        if not rates.are_transitions and b.is_new[source] | b.is_new[b.leaders[source]]:
            b.leaders[source] = _leader_for(b, source, n * n) if n > 4 else source
            if b.leaders[source] == source:
                b.live_powers[source] ^= 1
                q = rates.matrices[source * n * n : (source + 1) * n * n].reshape((n, n))
                begin_series(b.series, 2 * source + b.live_powers[source], q)
    all_new = note_change(b.seen_speeds, rates.speeds, 0, kinds)
    lengths, clock, seen = rates.lengths, rates.clock, b.seen_times
    # These loops have no branches, and so are vectorised.
    for slot in range(branches if clock.size > 1 else 0):
        stale[slot], seen[slot] = lengths[slot] * clock[slot] != seen[slot], lengths[slot] * clock[slot]
    rate = clock[0]
    for slot in range(0 if clock.size > 1 else branches):
        stale[slot], seen[slot] = lengths[slot] * rate != seen[slot], lengths[slot] * rate
    for slot in range(branches, stale.size):
        stale[slot] = 0
    for kind in range(kinds if any_new else 0):
        for slot in range(branches):
            stale[slot] |= b.is_new[rates.sources[kind, slot]]
    for slot in range(stale.size):
        stale[slot] |= all_new
        b.transitions.live[slot] ^= stale[slot]

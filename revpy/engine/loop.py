"""The compiled Metropolis-Hastings loop. It is the same for every model, which it knows only as Tables.

`values` is the arena and `saved` its state when the last proposal ended. Steps are numbered in
topological order, and those awaiting recomputation are bits in `pending`, so the lowest bit goes next.
"""

import math
from typing import NamedTuple

from revpy.kernels.types import Function, IntMatrix, Ints, Matrix, Rng, Vector, apply, compiled_as, sample

# Columns of `steps`. A variable is a step without a record. STATE is the step's restored scratch memory.
RECORD, KIND, START, SIZE, STATE_START, STATE_SIZE, FIRST_EDGE, END_EDGE, COST, CACHE = range(10)
PLAIN, PRIOR, LIKELIHOOD = range(3)
# Columns of `moves`, after RECORD. Targets (steps) and guards (cells) are ranges of `lists`.
FIRST_TARGET, FIRST_GUARD, END_GUARD, WORK, CANCELS, NOTES, LEARN, WRITTEN = range(1, 9)
# Cells from NOTES on, of a move that learns: its tries for each turn and so far, and how its last proposal went.
REPEATS, AGE, CHANCE, SPENT = range(4)
# Columns of `rules`. The schedule draws a move by Walker's alias method.
WEIGHT, THRESHOLD, ALIAS, TUNING_CELL, TARGET_RATE, DIRECTION, LOWEST, HIGHEST = range(8)
# Columns of `counts`.
TRIED, ACCEPTED, PERIOD_TRIED, PERIOD_ACCEPTED, SKIPPED, FAILED, TUNINGS = range(7)
# Columns of `monitors`. Steps and cells are ranges of `lists`; rows go to `samples`.
INTERVAL, FIRST_STEP, FIRST_CELL, END_CELL, BUFFER, CAPACITY, ROWS = range(7)
# Entries of `control`.
CODE, GENERATION, STOP, MOVE, IGNORE_DATA, INSPECT, PER_GENERATION, LAST_GENERATION, TUNING_INTERVAL, LOG = range(10)
SEQUENTIAL = 0  # in place of a number of proposals per generation

_CELLS_AT_ONCE = 128  # in a comparison, which vectorises within so many and stops at the first difference
_LEAST_TRIES_TO_TUNE = 10
_TUNINGS_AT_FULL_STRENGTH = 25


class Tables(NamedTuple):
    control: Ints
    values: Vector
    bits: Ints  # `values` again: comparing bits sees a NaN as equal to itself, and suits integer slots
    saved: Vector
    saved_bits: Ints
    steps: IntMatrix
    edges: IntMatrix  # a step's children, as a word of `pending` and a mask
    pending: Ints
    groups: Ints  # a bit for each word of `pending` that is not empty
    journal: Ints  # the steps that this proposal wrote
    lists: Ints
    moves: IntMatrix
    heats: Vector  # by kind of step


@compiled_as("records.call_record")
def call_record(address: int) -> int:
    raise TypeError("only compiled code can call a record")


@compiled_as("processor.trailing_zeros")
def lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _copy(target: Ints, to: int, source: Ints, start: int, size: int) -> None:
    if size == 1:
        target[to] = source[start]
    else:
        # Slices spare the loop its checks for negative indices, so that it vectorises.
        into, out_of = target[to:], source[start:]
        for i in range(size):
            into[i] = out_of[i]


def _differs(a: Ints, b: Ints, start: int, size: int) -> bool:
    if size == 1 or (size and a[start] != b[start]):
        return bool(a[start] != b[start])
    for first in range(start, start + size, _CELLS_AT_ONCE):
        left, right, difference = a[first:], b[first:], 0
        for i in range(min(_CELLS_AT_ONCE, start + size - first)):
            difference |= left[i] ^ right[i]
        if difference:
            return True
    return False


def _queue_children(t: Tables, step: int) -> None:
    for edge in range(t.steps[step, FIRST_EDGE], t.steps[step, END_EDGE]):
        word = t.edges[edge, 0]
        t.pending[word] |= t.edges[edge, 1]
        t.groups[word >> 6] |= 1 << (word & 63)


def _collect(t: Tables, move: int) -> int:
    """Journal the variables that a move changed, and queue their children. Returns the journal's length."""
    count, work, first, written = 0, t.moves[move, WORK], t.moves[move, FIRST_TARGET], t.moves[move, WRITTEN]
    for entry in range(t.bits[written] if written else t.moves[move, FIRST_GUARD] - first):
        step = t.lists[first + (t.bits[written + 1 + entry] if written else entry)]
        start, size = t.steps[step, START], t.steps[step, SIZE]
        if work >= 0:
            _copy(t.bits, start, t.bits, work, size)
            work += size
        if _differs(t.bits, t.saved_bits, start, size):
            t.journal[count] = step
            count += 1
            _queue_children(t, step)
    return count


def _evaluate(t: Tables, count: int, change: float) -> tuple[float, int]:
    """Run the pending steps, adding to `change` that of the log posterior. NaN means a numerical failure.

    Once the proposal is hopeless, the queue is only emptied.
    """
    code, skipped_kind = t.control[CODE], LIKELIHOOD if t.control[IGNORE_DATA] else -1
    for group in range(t.groups.size):
        while t.groups[group]:
            word = 64 * group + lowest_bit(t.groups[group])
            while t.pending[word] and change > -math.inf:
                bits = t.pending[word]
                t.pending[word] = bits & (bits - 1)
                step = 64 * word + lowest_bit(bits)
                kind, start = t.steps[step, KIND], t.steps[step, START]
                if kind == skipped_kind:
                    continue
                t.journal[count] = step
                count += 1
                if not call_record(code + t.steps[step, RECORD]):
                    change = math.nan
                elif kind != PLAIN:
                    density = t.values[start]
                    if abs(density) < math.inf:
                        change += t.heats[kind] * (density - t.saved[start])
                    else:
                        change = -math.inf if density < 0 else math.nan
                    if t.steps[step, FIRST_EDGE] < t.steps[step, END_EDGE]:
                        _queue_children(t, step)
                elif _differs(t.bits, t.saved_bits, start, t.steps[step, SIZE]):
                    _queue_children(t, step)
            t.pending[word] = 0
            t.groups[group] &= t.groups[group] - 1
    return change, count


def _settle(t: Tables, count: int, target: Ints, source: Ints) -> None:
    """Keep or undo what the journal lists, by copying it one way or the other."""
    for entry in range(count):
        step = t.journal[entry]
        _copy(target, t.steps[step, START], source, t.steps[step, START], t.steps[step, SIZE])
        if t.steps[step, STATE_SIZE]:
            _copy(target, t.steps[step, STATE_START], source, t.steps[step, STATE_START], t.steps[step, STATE_SIZE])


def _is_allowed(t: Tables, move: int) -> bool:
    for entry in range(t.moves[move, FIRST_GUARD], t.moves[move, END_GUARD]):
        if t.values[t.lists[entry]] == 0:
            return False
    return True


def _teach(t: Tables, move: int, counts: IntMatrix, ratio: float, count: int) -> None:
    """Tell a move how its proposal went. A step has renewed as much of its cache as of its restored memory."""
    notes, spent = t.moves[move, NOTES], 1.0
    for entry in range(count):
        step, changed = t.steps[t.journal[entry]], 0
        now, before = t.bits[step[STATE_START] :], t.saved_bits[step[STATE_START] :]
        for i in range(step[STATE_SIZE]):
            changed += now[i] != before[i]
        spent += step[COST] + step[CACHE] * (changed / step[STATE_SIZE] if step[STATE_SIZE] else 1.0)
    counts[move, TUNINGS] += 1
    t.values[notes + AGE], t.values[notes + SPENT] = counts[move, TUNINGS], spent
    t.values[notes + CHANCE] = 1.0 if ratio >= 0 else math.exp(ratio) if ratio < 0 else 0.0
    call_record(t.control[CODE] + t.moves[move, LEARN])


def _propose(t: Tables, move: int, counts: IntMatrix, rng: Rng) -> None:
    if not _is_allowed(t, move):
        counts[move, SKIPPED] += 1
        return
    work = t.moves[move, WORK]
    if work >= 0:
        for entry in range(t.moves[move, FIRST_TARGET], t.moves[move, FIRST_GUARD]):
            step = t.lists[entry]
            _copy(t.bits, work, t.bits, t.steps[step, START], t.steps[step, SIZE])
            work += t.steps[step, SIZE]
    t.control[MOVE] = move
    hastings = t.values[0] if call_record(t.control[CODE] + t.moves[move, RECORD]) else math.nan
    ratio, count = _evaluate(t, _collect(t, move), 0.0 if hastings > -math.inf else hastings)
    keep = False
    if ratio > -math.inf:
        cancels = t.moves[move, CANCELS]
        ratio += hastings - (t.values[cancels] - t.saved[cancels] if cancels else 0.0)
        keep = ratio >= 0 or rng.random() < math.exp(ratio)
    if t.moves[move, NOTES]:
        _teach(t, move, counts, ratio, count)
    _settle(t, count, t.saved_bits if keep else t.bits, t.bits if keep else t.saved_bits)
    counts[move, PERIOD_TRIED] += 1
    counts[move, PERIOD_ACCEPTED] += keep
    counts[move, FAILED] += math.isnan(ratio)


def probe(_: float, t: Tables) -> float:
    """The change in log posterior that the running move has made so far. Only its variables stay changed."""
    move = t.control[MOVE]
    variables = _collect(t, move)
    change, count = _evaluate(t, variables, 0.0)
    for entry in range(variables, count):
        t.journal[entry - variables] = t.journal[entry]
    _settle(t, count - variables, t.bits, t.saved_bits)
    return change if change > -math.inf else -math.inf


def forward(x: float, mailbox: Ints) -> float:
    """Call the record whose address a chain has left in `mailbox`."""
    return apply(mailbox[0], x)


def _tune(t: Tables, rules: Matrix, counts: IntMatrix) -> None:
    """Widen steps that are accepted too often and narrow the others.

    The adjustments fade, so that tuning during a run leaves the posterior as it is in the limit.
    """
    for move in range(rules.shape[0]):
        tried, accepted, cell = counts[move, PERIOD_TRIED], counts[move, PERIOD_ACCEPTED], int(rules[move, TUNING_CELL])
        if tried < _LEAST_TRIES_TO_TUNE:
            continue
        counts[move, TRIED] += tried
        counts[move, ACCEPTED] += accepted
        counts[move, PERIOD_TRIED] = counts[move, PERIOD_ACCEPTED] = 0
        if cell:
            counts[move, TUNINGS] += 1
            rate, target = accepted / tried, rules[move, TARGET_RATE]
            factor = 1 + (rate - target) / (1 - target) if rate > target else 1 / (2 - rate / target)
            strength = min(1.0, math.sqrt(_TUNINGS_AT_FULL_STRENGTH / counts[move, TUNINGS]))
            tuned = t.values[cell] * factor ** (strength * rules[move, DIRECTION])
            t.values[cell] = min(max(tuned, rules[move, LOWEST]), rules[move, HIGHEST])


def _take_samples(t: Tables, monitors: IntMatrix, samples: Vector) -> bool:
    """Buffer a row for each monitor that is due. Returns whether a buffer is now full."""
    full = False
    for m in range(monitors.shape[0]):
        if t.control[GENERATION] % monitors[m, INTERVAL]:
            continue
        for entry in range(monitors[m, FIRST_STEP], monitors[m, FIRST_CELL]):
            step = t.lists[entry]
            if not call_record(t.control[CODE] + t.steps[step, RECORD]):
                for cell in range(t.steps[step, START], t.steps[step, START] + t.steps[step, SIZE]):
                    t.values[cell] = math.nan
        if t.control[STOP]:
            return True
        first, width = monitors[m, FIRST_CELL], monitors[m, END_CELL] - monitors[m, FIRST_CELL]
        row = monitors[m, BUFFER] + monitors[m, ROWS] * (width + 1)
        samples[row] = t.control[GENERATION]
        for column in range(width):
            samples[row + 1 + column] = t.values[t.lists[first + column]]
        monitors[m, ROWS] += 1
        full |= monitors[m, ROWS] == monitors[m, CAPACITY]
    return full


def advance(
    t: Tables, rules: Matrix, counts: IntMatrix, monitors: IntMatrix, samples: Vector, inspect: Function, rng: Rng
) -> None:
    """Run until LAST_GENERATION, a full buffer, or a failure that sets STOP. If already there, only sample."""
    control, moves = t.control, rules.shape[0]
    only_sample = control[GENERATION] == control[LAST_GENERATION]
    while not control[STOP]:
        move, left = -1, 0 if only_sample else control[PER_GENERATION]
        while not control[STOP] and not only_sample:
            if control[PER_GENERATION] == SEQUENTIAL:
                while left == 0 and move + 1 < moves:
                    move += 1
                    left = int(rules[move, WEIGHT])
                    if left < rules[move, WEIGHT]:
                        left += rng.random() < rules[move, WEIGHT] - left
            elif left:
                place = rng.random() * moves
                move = int(place)
                move = move if place - move < rules[move, THRESHOLD] else int(rules[move, ALIAS])
            if left == 0:
                control[GENERATION] += 1
                if control[TUNING_INTERVAL] and control[GENERATION] % control[TUNING_INTERVAL] == 0:
                    _tune(t, rules, counts)
                break
            left -= 1
            notes = t.moves[move, NOTES]
            for _ in range(int(t.values[notes + REPEATS] + rng.random()) if notes else 1):
                _propose(t, move, counts, rng)
                if control[INSPECT]:
                    sample(inspect, rng)
        full = control[LOG] and not control[STOP] and _take_samples(t, monitors, samples)
        if full or control[GENERATION] == control[LAST_GENERATION]:
            return


def refresh(control: Ints, steps: IntMatrix, values: Vector, bits: Ints, saved_bits: Ints) -> int:
    """Compute and save every step, in order. Returns the first that fails or has no finite density, or -1."""
    for step in range(steps.shape[0]):
        start = steps[step, START]
        if steps[step, RECORD] >= 0:
            if not call_record(control[CODE] + steps[step, RECORD]):
                return step
            if steps[step, KIND] == LIKELIHOOD and control[IGNORE_DATA]:
                values[start] = 0.0
            if steps[step, KIND] != PLAIN and not abs(values[start]) < math.inf:
                return step
        for cell in range(start, start + steps[step, SIZE]):
            saved_bits[cell] = bits[cell]
        for cell in range(steps[step, STATE_START], steps[step, STATE_START] + steps[step, STATE_SIZE]):
            saved_bits[cell] = bits[cell]
    return -1

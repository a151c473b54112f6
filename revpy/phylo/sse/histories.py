"""Draw the states along every branch, given the tree and its tips, in continuous time.

Going down a branch, a lineage in state i moves to j at the rate A_ij D_j / D_i, where D' = A D. The chance that it
has not yet moved is a ratio of two values of D_i exp(-integral of A_ii), which is inverted for the time of the move.
"""

import math
from typing import Any

import numpy as np

from revpy.kernels.maths import random_category
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch, Slot
from revpy.kernels.replay import Replay
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Rng, Vector, heavy
from revpy.phylo.sse.descent import (
    EXTINCTION,
    SHIFTS,
    SPECIATION,
    TIME_IN_STATES,
    Descent,
    begin,
    enter_branch,
    find_own_rates,
    piece_below,
)
from revpy.phylo.sse.lineages import SPLIT, Lineages, top_age
from revpy.phylo.sse.process import ALL_BIRTHS, BIRTH, COLUMNS, DEATH, EVEN, ROOT, Process
from revpy.phylo.sse.series import END, RECIPROCALS, Piece, evaluate

FIRST_STATE, LAST_STATE, HISTORY_ROWS = range(4, 7)  # further rows: the states at a branch's old and young ends

Stays = list[list[tuple[int, float]]]  # for each branch, its states with their durations, oldest first

_PRECISION = 1e-10  # of the time of a shift, as a fraction of a step


def _operands(p: Process, tree: Lineages) -> tuple[tuple[int, int], tuple[Any, ...]]:
    """The shape of a history's table, and what `_draw` takes between the generator and the shifts."""
    weights = Scratch(max(p.states, 1 + 2 * len(p.events)))
    return (HISTORY_ROWS, max(tree.ages.size, p.states)), (p, tree, Descent.empty(p, tree), weights)


def draw_history(rng: Rng, p: Process, tree: Lineages) -> Any:
    """The table of one history; NaN if the tree has no density."""
    shape, operands = _operands(p, tree)
    return array_step(shape, _draw, rng, *operands, np.zeros((0, 3)))


def _list_stays(stays: Matrix, table: Matrix, shifts: Matrix, tree: Lineages) -> int:
    """`shifts` has rows of node, age and new state; those of a branch are together, oldest first."""
    if math.isnan(table[0, 0]):
        return -1
    nodes = needed = tree.ages.size
    for node in range(nodes):
        stays[node, 0], stays[node, 1] = table[FIRST_STATE, node], top_age(tree, node) - tree.ages[node]
        stays[node, 2], needed = node, needed + int(table[SHIFTS, node])
    for row in range(nodes, min(needed, stays.shape[0])):
        node = int(shifts[row - nodes, 0])
        earlier, rest = row - 1 if stays[row - 1, 2] == node else node, shifts[row - nodes, 1] - tree.ages[node]
        stays[earlier, 1] = max(0.0, stays[earlier, 1] - rest)
        stays[row, 0], stays[row, 1], stays[row, 2] = shifts[row - nodes, 2], rest, node
    return needed


def stay_drawer(slots: list[Slot], p: Process, tree: Lineages) -> Replay:
    """It draws one whole history as rows of state, duration and node; None if the tree has no density."""

    def calls(stays: Any) -> list[Bound]:
        shape, operands = _operands(p, tree)
        table, shifts = Scratch(shape), Scratch(stays.initial.shape)
        return [Bound(_draw, (table, CHAIN_RNG, *operands, shifts)), Bound(_list_stays, (stays, table, shifts, tree))]

    return Replay(slots, calls, 2 * tree.ages.size, 3)


def draw_stays(seed: int, p: Process, tree: Lineages) -> Stays | None:
    """The operands are concrete."""
    if (rows := stay_drawer([], p, tree)(np.zeros(0), seed)) is None:
        return None
    stays: Stays = [[] for _ in tree.ages]
    for state, duration, node in rows.tolist():
        stays[int(node)].append((int(state), duration))
    return stays


def table_of(stays: Stays, p: Process) -> Matrix:
    """The first rows of a known history's table."""
    table = np.zeros((HISTORY_ROWS, max(len(stays), p.states)))
    for node, branch in enumerate(stays):
        length = sum(time for _, time in branch)
        table[SHIFTS, node] = len(branch) - 1
        for state, time in branch if length or node < len(stays) - 1 else ():
            _spend(table, p, node, state, time, length)
    return table


def _staying_weight(walk: Descent, piece: Piece, state: int, x: float) -> float:
    column, partial, integral = walk.own_rates.shape[1] + state, 0.0, 0.0
    for n in range(piece.order, -1, -1):
        partial = x * partial + walk.work.solver.series[n, column]
        integral = x * (integral + walk.own_rates[n, state] * RECIPROCALS[n])
    return partial * math.exp(-piece.length * integral)


def _chance_of_staying(p: Process, walk: Descent, node: int, state: int, length: float) -> float:
    """Along a whole branch that has just been entered. Most have no shift, and need not be solved again."""
    work, column = walk.work, p.rates.shape[1] + state
    for i in range(p.states):
        work.solver.series[END, i] = work.exposures[node, i] / length
    find_own_rates(walk.own_rates, p, work.solver.series[END:], Piece(length, 0, 0.0, 0.0))
    ratio = walk.saved[0, column] / work.tops[node, column]
    return math.exp(math.log(ratio) + length * walk.own_rates[0, state] - work.log_scales[node])


def _next_shift(walk: Descent, piece: Piece, state: int, top: float, luck: float) -> tuple[float, float]:
    """The fraction of the step, below `top`, at which the chance of having stayed falls to `luck`.

    If it never does, 0 and the luck that is left for the next step.
    """
    at_top, at_bottom = _staying_weight(walk, piece, state, top), _staying_weight(walk, piece, state, 0.0)
    goal = luck * at_top
    if not at_bottom < goal:
        return 0.0, goal / at_bottom
    low, below = 0.0, at_bottom - goal
    high, above, side = top, at_top - goal, 0
    for _ in range(100):  # regula falsi, with the Illinois rule
        x = (low * above - high * below) / (above - below)
        miss = _staying_weight(walk, piece, state, x) - goal
        if miss < 0:
            low, below, above, side = x, miss, above / 2 if side < 0 else above, -1
        else:
            high, above, below, side = x, miss, below / 2 if side > 0 else below, 1
        if not (high - low > _PRECISION * high and abs(miss) > _PRECISION * goal):
            break
    return x, luck


def _new_state(rng: Rng, p: Process, series: Matrix, state: int, weights: Vector) -> int:
    """From S and D in the row END. A speciation of which only one daughter leaves samples looks like a shift."""
    width, anything = p.rates.shape[1], 0.0
    for j in range(p.states):
        weights[j] = p.shift_rate * (p.shifts[EVEN, state] + p.shifts[COLUMNS + j, state])
    for event in range(p.event_rates.size):
        if p.events[event, 0] == state:
            for seen in (1, 2):
                weights[p.events[event, seen]] += p.event_rates[event] * (1 - series[END, p.events[event, 3 - seen]])
    for j in range(p.states):
        weights[j] = 0.0 if j == state else max(0.0, weights[j] * series[END, width + j])
        anything += weights[j]
    return random_category(rng, weights[: p.states]) if anything > 0 else state


def _daughters(rng: Rng, p: Process, left: Vector, right: Vector, state: int, weights: Vector) -> tuple[int, int]:
    """`left` and `right` are D at the tops of the daughters' branches."""
    events = p.event_rates.size
    weights[2 * events] = 2 * p.rates[BIRTH, state] * left[state] * right[state]
    for event in range(events):
        rate = p.event_rates[event] if p.events[event, 0] == state else 0.0
        j, k = p.events[event, 1], p.events[event, 2]
        weights[2 * event], weights[2 * event + 1] = rate * left[j] * right[k], rate * left[k] * right[j]
    event, swapped = divmod(random_category(rng, weights[: 2 * events + 1]), 2)
    return (state, state) if event == events else (p.events[event, 1 + swapped], p.events[event, 2 - swapped])


@heavy
def _draw(out: Matrix, rng: Rng, p: Process, tree: Lineages, walk: Descent, weights: Vector, shifts: Matrix) -> None:
    if not begin(out, walk):
        return
    series, tops, width, root, count = walk.work.solver.series, walk.work.tops, p.rates.shape[1], tree.postorder[-1], 0
    for i in range(p.states):
        weights[i] = p.rates[ROOT, i] * tops[root, width + i]
    out[FIRST_STATE, root] = random_category(rng, weights[: p.states])
    for place in range(tree.postorder.size - 1, -1, -1):
        node = tree.postorder[place]
        state = int(out[FIRST_STATE, node])
        top = since = top_age(tree, node)
        length, saved = top - tree.ages[node], enter_branch(p, tree, walk, node)
        luck = rng.random()
        if not length > 0 or luck < _chance_of_staying(p, walk, node, state, length):
            saved = 0
        while saved:
            piece, top, saved = piece_below(walk, saved, top)
            find_own_rates(walk.own_rates, p, series, piece)
            x = 1.0
            while True:
                x, luck = _next_shift(walk, piece, state, x, luck)
                if not x > 0:
                    break
                evaluate(series, END, series, piece.order, x)
                new, age = _new_state(rng, p, series, state, weights), top + x * piece.length
                luck = rng.random()
                if new == state:
                    break
                _spend(out, p, node, state, since - age, length)
                if count < shifts.shape[0]:
                    shifts[count, 0], shifts[count, 1], shifts[count, 2] = node, age, new
                out[SHIFTS, node] += 1
                state, since, count = new, age, count + 1
        if node != root or tree.from_origin:
            _spend(out, p, node, state, since - tree.ages[node], length)
        out[LAST_STATE, node] = state
        if tree.kinds[node] >= SPLIT:
            left, right = tree.children[node, 0], tree.children[node, 1]
            first = second = state
            if p.event_rates.size and tree.kinds[node] == SPLIT:
                first, second = _daughters(rng, p, tops[left, width:], tops[right, width:], state, weights)
            out[FIRST_STATE, left], out[FIRST_STATE, right] = first, second


def _spend(out: Matrix, p: Process, node: int, state: int, time: float, length: float) -> None:
    share = time / length if length > 0 else 1.0
    out[SPECIATION, node] += share * p.rates[ALL_BIRTHS, state]
    out[EXTINCTION, node] += share * p.rates[DEATH, state]
    out[TIME_IN_STATES, state] += time

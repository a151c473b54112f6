"""Walk a branch from its old end to its young end, though D can be solved only the other way."""

import math
from typing import Any, NamedTuple

from revpy.kernels.lanes import WIDTH, load, repeat, store
from revpy.kernels.operands import Bound, Scratch
from revpy.kernels.types import Function, Matrix, Vector, apply
from revpy.phylo.sse.lineages import Lineages
from revpy.phylo.sse.process import BIRTH, DIAGONAL, EVEN, GROWTH, Process
from revpy.phylo.sse.pruning import Partials, load_bottom, prune
from revpy.phylo.sse.series import END, SERIES_ROWS, Piece, copy_row, step

# Rows of what a descent reports, with a column for each node; TIME_IN_STATES has one for each state.
SPECIATION, EXTINCTION, SHIFTS, TIME_IN_STATES = range(4)

_MOST_HALVINGS = 256


class Descent(NamedTuple):
    """Each saved state lies at least halfway from the one before to the walker, so any branch needs few of them."""

    prune: Function  # fills `work`
    work: Partials
    saved: Matrix
    saved_ages: Vector
    own_rates: Matrix

    @classmethod
    def empty(cls, p: Process, tree: Lineages) -> "Descent":
        width = p.rates.shape[1]
        arrays: list[Any] = [Scratch((_MOST_HALVINGS, 2 * width)), Scratch(_MOST_HALVINGS)]
        arrays.append(Scratch((SERIES_ROWS, width)))
        work = Partials.empty(p, tree, with_exposures=True)
        kernel: Any = Bound(prune, (p, tree, work))
        return cls(kernel, work, *arrays)


def enter_branch(p: Process, tree: Lineages, walk: Descent, node: int) -> int:
    """Returns how many states are saved. The branch ends when there are none."""
    load_bottom(p, tree, walk.work, node)
    copy_row(walk.saved, 0, walk.work.solver.series, 0)
    walk.saved_ages[0] = tree.ages[node]
    return 1


def piece_below(walk: Descent, saved: int, top: float) -> tuple[Piece, float, int]:
    """Leave in the series the step that ends at the age `top`. Returns it, its starting age, and the new `saved`."""
    series, age = walk.work.solver.series, walk.saved_ages[saved - 1]
    copy_row(series, 0, walk.saved, saved - 1)
    while True:
        piece = step(walk.work.solver, top - age)
        if not piece.length < top - age:
            return piece, age, saved - 1 if age == walk.saved_ages[saved - 1] else saved
        age += piece.length
        copy_row(series, 0, series, END)
        if 2 * age >= walk.saved_ages[saved - 1] + top and saved < _MOST_HALVINGS:
            copy_row(walk.saved, saved, series, 0)
            walk.saved_ages[saved] = age
            saved += 1


def find_own_rates(out: Matrix, p: Process, survival: Matrix, piece: Piece) -> None:
    """The series of the diagonal of D's equation, less the drift, from that of S.

    The exponential of its integral is the weight of the histories that stay in a state.
    """
    for block in range(0, out.shape[1], WIDTH):
        loss = -2.0 * load(p.rates, BIRTH, block)
        for n in range(piece.order + 1):
            store(out, n, block, loss * load(survival, n, block))
        staying = p.shift_rate * (load(p.shifts, DIAGONAL, block) + load(p.shifts, EVEN, block))
        store(out, 0, block, load(out, 0, block) + load(p.rates, GROWTH, block) + staying - repeat(piece.drift))
    for event in range(p.event_rates.size):
        i, rate = p.events[event, 0], p.event_rates[event]
        out[0, i] -= rate
        for seen in (1, 2):
            if p.events[event, seen] == i:
                out[0, i] += rate
                for n in range(piece.order + 1):
                    out[n, i] -= rate * survival[n, p.events[event, 3 - seen]]


def begin(out: Matrix, walk: Descent) -> bool:
    """Make the pass towards the root and clear the table. If the tree has no density, fill it with NaN instead."""
    possible = apply(walk.prune, 0.0) > -math.inf
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = 0.0 if possible else math.nan
    return possible

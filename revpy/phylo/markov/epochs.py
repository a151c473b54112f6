"""Processes whose transitions are more than exp(tQ): those of ranges, and those that change between epochs."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.kernels.maths import random_category
from revpy.kernels.operands import Scratch, shape_of, size_of
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, Rng, Vector, heavy
from revpy.phylo.markov.ladders import Ladders, carry, follow, new_ladders, spread


class RangeMatrix(NamedTuple):
    """Rates between ranges, of which state 0 is the empty one."""

    q: Any
    conditioned: bool  # on a range that is not empty at the end of each branch, and of each epoch along it
    areas: int


class Epochs(NamedTuple):
    """From the oldest epoch to the youngest."""

    matrices: list[Any]  # rate matrices, or RangeMatrix
    ends: Any  # ages
    speeds: Any


def rates_of(matrix: Any) -> Any:
    return matrix.q if isinstance(matrix, RangeMatrix) else matrix


def needs_timeline(process: Any) -> bool:
    """Of a process, or a vector with one for each branch."""
    return isinstance(process[0] if isinstance(process, list) else process, RangeMatrix | Epochs)


class Timeline(NamedTuple):
    """A branch goes through the epochs in order, each for the time times[branch] x shares[branch, i] x speeds[i].

    There is a matrix for each epoch, or else one epoch and a matrix for each branch.
    """

    matrices: Cube
    conditioned: Ints
    speeds: Vector
    shares: Matrix
    times: Vector

    def ladders(self) -> Any:
        return new_ladders(*shape_of(self.matrices)[:2])


def _shares(out: Matrix, parents: Ints, ages: Vector, ends: Vector) -> None:
    for branch in range(out.shape[0]):
        young, old, began = ages[branch], ages[parents[branch]], math.inf
        for epoch in range(ends.size):
            end = ends[epoch] if epoch < ends.size - 1 else -math.inf
            overlap = min(old, began) - max(young, end)
            out[branch, epoch] = math.nan if end > began else overlap / (old - young) if overlap > 0 else 0.0
            began = end


def ages_of(tree: Any) -> Any:
    if tree.ages is None:
        raise RevError("epochs need a tree with ages: a TimeTree, such as readTrees() gives for a clock tree")
    return tree.ages


def timeline(process: Any, tree: Any, times: Any) -> Timeline:
    """Of a rate matrix or a RangeMatrix, a vector with one of those for each branch, or Epochs."""
    branches = size_of(times)
    if isinstance(process, Epochs):
        parts, speeds = process.matrices, process.speeds
        shares = array_step((branches, len(parts)), _shares, tree.parents, ages_of(tree), process.ends)
    else:
        by_branch = isinstance(process, list) or len(shape_of(rates_of(process))) == 3
        parts, speeds, shares = process if by_branch else [process], np.ones(1), np.ones((branches, 1))
    if not isinstance(parts, list):
        return Timeline(parts, np.zeros(branches, np.int64), speeds, shares, times)
    conditioned = np.array([isinstance(part, RangeMatrix) and part.conditioned for part in parts], np.int64)
    return Timeline(gather(list(map(rates_of, parts))), conditioned, speeds, shares, times)


def is_by_branch(line: Timeline) -> bool:
    return line.conditioned.size > line.speeds.size


def matrix_of(line: Timeline, branch: int, epoch: int) -> int:
    return branch if is_by_branch(line) else epoch


def span(line: Timeline, branch: int, epoch: int) -> float:
    return float(line.times[branch] * line.shares[branch, epoch] * line.speeds[epoch])


def has_changed(seen: Matrix, line: Timeline, is_new: Ints, branch: int) -> bool:
    """Whether a branch's transitions differ from those of the spans in `seen`, which then gets the present ones."""
    changed = False
    for epoch in range(line.speeds.size):
        time = span(line, branch, epoch)
        changed |= (time != seen[branch, epoch]) | ((is_new[matrix_of(line, branch, epoch)] != 0) & (time != 0))
        seen[branch, epoch] = time
    return changed


def carry_up(ladders: Ladders, line: Timeline, branch: int, oldest: int) -> None:
    """Take the partial likelihoods in the ladders' first row from the end of a branch to the start of an epoch."""
    for epoch in range(line.speeds.size - 1, oldest - 1, -1):
        time, matrix = span(line, branch, epoch), matrix_of(line, branch, epoch)
        if time != 0:
            carry(ladders, matrix, time, line.conditioned[matrix])


@heavy
def _transitions(out: Cube, line: Timeline, ladders: Ladders, seen: Matrix, is_new: Ints) -> None:
    follow(is_new, ladders, line.matrices, line.conditioned)
    for branch in range(out.shape[0]):
        for j in range(out.shape[2] if has_changed(seen, line, is_new, branch) else 0):
            for i in range(out.shape[1]):
                ladders.pairs[0, i] = 1.0 if i == j else 0.0
            carry_up(ladders, line, branch, 0)
            for i in range(out.shape[1]):
                out[branch, i, j] = ladders.pairs[0, i]


def trackers(line: Timeline) -> tuple[Any, Any]:
    """The `seen` and `is_new` of `has_changed`."""
    return Scratch(shape_of(line.shares), math.nan, restored=True), Scratch(size_of(line.conditioned), dtype="int64")


def transition_matrices(line: Timeline) -> Any:
    """Branch x state x state."""
    shape = size_of(line.times), *shape_of(line.matrices)[1:]
    return array_step(shape, _transitions, line, line.ladders(), *trackers(line))


class Crossing(NamedTuple):
    """What it takes to draw the states along a branch."""

    line: Timeline
    up: Ladders
    down: Ladders  # of the transposed matrices
    transposed: Cube
    is_new: Ints

    @classmethod
    def of(cls, line: Timeline) -> "Crossing":
        scratch = Scratch(shape_of(line.matrices)), Scratch(size_of(line.conditioned), dtype="int64")
        return cls._make([line, line.ladders(), line.ladders(), *scratch])


def follow_downwards(crossing: Crossing) -> None:
    matrices = crossing.line.matrices
    for matrix in range(matrices.shape[0]):
        for i in range(matrices.shape[1]):
            for j in range(matrices.shape[2]):
                crossing.transposed[matrix, j, i] = matrices[matrix, i, j]
    follow(crossing.is_new, crossing.down, crossing.transposed, crossing.line.conditioned)


def draw_across(rng: Rng, crossing: Crossing, branch: int, epoch: int, state: int, below: Vector) -> int:
    """The state at the end of an epoch, given that at its start and the partial likelihoods at the branch's end."""
    line, up, down, n = crossing.line, crossing.up, crossing.down, crossing.up.states
    time, matrix = span(line, branch, epoch), matrix_of(line, branch, epoch)
    if time == 0 or (state == 0 and line.conditioned[matrix]):
        return state
    for i in range(n):
        up.pairs[0, i] = below[i]
    carry_up(up, line, branch, epoch + 1)
    spread(down, matrix, time, line.conditioned[matrix], state)
    for i in range(n):
        down.pairs[0, i] *= up.pairs[0, i]
    return random_category(rng, down.pairs[0, :n])


@heavy
def draw_boundaries(states: IntMatrix, rng: Rng, crossing: Crossing) -> None:
    """Fill branch x (the start, then the end of each epoch), whose first and last columns are given."""
    follow(crossing.is_new, crossing.up, crossing.line.matrices, crossing.line.conditioned)
    follow_downwards(crossing)
    below = np.empty(crossing.up.states)
    for branch in range(crossing.line.times.size):
        for i in range(below.size):
            below[i] = 1.0 if i == states[branch, -1] else 0.0
        for epoch in range(states.shape[1] - 2):
            states[branch, epoch + 1] = draw_across(rng, crossing, branch, epoch, states[branch, epoch], below)

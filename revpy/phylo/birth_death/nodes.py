"""What a birth-death density needs of a tree: how many samples and splits there are at each age."""

import math
from typing import Any

import numpy as np

from revpy.kernels.operands import Scratch, is_symbolic
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.live_tree import example_of

# Columns of a tally. Its rows are in order of age, and those that are left over have an infinite age.
AGE, TIPS, ANCESTORS, SPLITS = range(4)

# Ages in files are rounded. These distances are for trees at least 1 high, and shrink with lower ones.
_EVENT_REACH, _SAMPLE_REACH, _SPLIT_REACH = 1e-4, 1e-5, 1e-10


def snap(out: Vector, ages: Vector, times: Vector, event_sampling: Vector, bursts: Vector) -> None:
    """The nodes' ages, with those that are meant to lie at one of the times put exactly there.

    That is so of a node near an event that could have made it, and of one that falls short of a time by rounding.
    """
    tip_count, scale = (ages.size + 1) // 2, min(1.0, ages[-1])
    for node in range(ages.size):
        age = out[node] = ages[node]
        is_tip = node < tip_count
        k = np.searchsorted(times, age - _EVENT_REACH * scale)
        while age > 0 and k < times.size and times[k] < age + _EVENT_REACH * scale:
            if (
                (k + 1 < event_sampling.size and event_sampling[k + 1] > 0)
                if is_tip
                else (bursts.size and bursts[k] > 0)
            ):
                out[node] = times[k]
                break
            if 0 < times[k] - age < scale * (_SAMPLE_REACH if is_tip else _SPLIT_REACH):
                out[node] = times[k]
            k += 1


def _sort_again(order: Ints, ages: Vector) -> None:
    """By insertion, since a proposal leaves nearly all nodes in the order that they had."""
    for place in range(1, order.size):
        node, gap = order[place], place
        while gap and ages[order[gap - 1]] > ages[node]:
            order[gap] = order[gap - 1]
            gap -= 1
        order[gap] = node


def _tally(
    out: Matrix, parents: Ints, ages: Vector, snapped: Vector, with_root: bool, order: Ints, columns: Ints
) -> None:
    """Count the nodes of a bifurcating tree, tips first and root last. The first age is NaN if it is impossible.

    A fossil on a branch of length 0 is a sampled ancestor, and its parent is then no split.
    """
    root, tip_count = parents.size - 1, (parents.size + 1) // 2
    for node in range(parents.size):
        columns[node] = SPLITS
    possible = True
    for node in range(root):
        parent = parents[node]
        if node < tip_count and ages[node] == ages[parent] > 0:
            possible &= columns[parent] == SPLITS and (with_root or parent != root)
            columns[node], columns[parent] = ANCESTORS, -1
        elif node < tip_count:
            columns[node] = TIPS
        possible &= ages[node] <= ages[parent]
    for row in range(out.shape[0]):
        out[row, AGE] = math.inf
        out[row, TIPS] = out[row, ANCESTORS] = out[row, SPLITS] = 0
    row = -1
    _sort_again(order, snapped)
    for node in order:
        if columns[node] > 0 and (with_root or node != root):
            if row < 0 or snapped[node] > out[row, AGE]:
                row += 1
            out[row, AGE] = snapped[node]
            out[row, columns[node]] += 1
    if not possible:
        out[0, AGE] = math.nan


def tally_of(tree: Any, snapped: Any, with_root: bool) -> Any:
    size, ages = tree.node_count, example_of(tree).ages if is_symbolic(snapped) else snapped
    work = Scratch(size, np.argsort(np.asarray(ages)), "int64"), Scratch(size, dtype="int64")
    return array_step((size + 1, 4), _tally, tree.parents, tree.ages, snapped, with_root, *work)


def crown_ages(out: Vector, parents: Ints, postorder: Ints, ages: Vector, inside: IntMatrix, below: Ints) -> None:
    """For each row of `inside`, the age of the most recent common ancestor of the tips at which it has a 1."""
    for clade in range(out.size):
        size = inside[clade].sum()
        for node in range(below.size):
            below[node] = inside[clade, node] if node < inside.shape[1] else 0
        for node in postorder:
            if below[node] == size:
                out[clade] = ages[node]
                break
            below[parents[node]] += below[node]


def youngest_split(counts: Matrix, start: float) -> float:
    for row in range(counts.shape[0]):
        if counts[row, SPLITS]:
            return float(counts[row, AGE])
    return start

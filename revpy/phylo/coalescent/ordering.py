"""Sorting that starts from the order of the last call, which a move seldom changes much."""

from typing import Any

import numpy as np

from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Ints, Vector
from revpy.phylo.live_tree import example_of
from revpy.phylo.tree import Tree

_SHIFTS_FOR_AN_ELEMENT = 8


def _insertion_pass(order: Ints, keys: Vector, gap: int, budget: int) -> bool:
    """Returns whether it got through within so many shifts."""
    for last in range(gap, order.size):
        item, place = order[last], last
        while place >= gap and keys[order[place - gap]] > keys[item]:
            order[place] = order[place - gap]
            place -= gap
            budget -= 1
        order[place] = item
        if budget < 0:
            return False
    return True


def resort(order: Ints, keys: Vector) -> None:
    """Any order will do to start from, so a rejection need not restore it. A bad one falls back on Shell's sort."""
    if not _insertion_pass(order, keys, 1, _SHIFTS_FOR_AN_ELEMENT * order.size):
        gap = order.size
        while gap > 1:
            gap = max(1, gap * 5 // 11)
            _insertion_pass(order, keys, gap, order.size**2)


def kept_order(tree: Tree, first: int, end: int) -> Any:
    """For `resort`: these nodes by age."""
    ages: Any = example_of(tree).ages
    return Scratch(end - first, first + np.argsort(ages[first:end]), "int64")


def _sort_ages(out: Vector, ages: Vector, tips: Ints, splits: Ints) -> None:
    resort(tips, ages)
    resort(splits, ages)
    for place in range(tips.size):
        out[place] = ages[tips[place]]
    for place in range(splits.size):
        out[tips.size + place] = ages[splits[place]]


def sorted_ages(tree: Tree) -> Any:
    """Those of the tips from the youngest, and then those of the splits."""
    orders = kept_order(tree, 0, tree.tip_count), kept_order(tree, tree.tip_count, tree.node_count)
    return array_step((tree.node_count,), _sort_ages, tree.ages, *orders)

"""A time tree inside a chain without some of its tips. Its nodes are numbered as `without_tips` numbers them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Vector
from revpy.phylo.live_tree import NO_NODE, Frame, LiveTree
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import without_tips

SOURCE, PARENT = range(2)


def _remaining(out: IntMatrix, children: IntMatrix, postorder: Ints, numbers: Ints, standing_for: Ints) -> None:
    """For each node that remains, the one that it was and its new parent. A dropped tip's number is NO_NODE."""
    following = (out.shape[1] + 1) // 2
    for node in postorder:
        if node < numbers.size:
            new = numbers[node]
        else:
            left, right = standing_for[children[node, 0]], standing_for[children[node, 1]]
            if left == NO_NODE or right == NO_NODE:
                standing_for[node] = max(left, right)
                continue
            if children[node, 2] != NO_NODE:
                raise ValueError("a tree that is pruned inside a chain must stay bifurcating")
            new = out[PARENT, left] = out[PARENT, right] = following
            following += 1
        standing_for[node] = new
        if new != NO_NODE:
            out[SOURCE, new], out[PARENT, new] = node, NO_NODE


def _parents(out: Ints, remaining: IntMatrix) -> None:
    for node in range(out.size):
        out[node] = remaining[PARENT, node]


def _ages(out: Vector, remaining: IntMatrix, ages: Vector) -> None:
    for node in range(out.size):
        out[node] = ages[remaining[SOURCE, node]]


def can_prune(tree: LiveTree) -> bool:
    return tree.frame.timed and set(map(len, tree.frame.example.child_lists)) == {0, 2}


def remaining_nodes(tree: LiveTree, tips: Collection[int]) -> tuple[Tree, Any]:
    """An example of the tree without these tips, and for each of its nodes the SOURCE and the PARENT."""
    example = without_tips(tree.frame.example, tips)
    is_kept = ~np.isin(np.arange(tree.tip_count), list(tips))
    numbers, work = np.where(is_kept, is_kept.cumsum() - 1, NO_NODE), Scratch(tree.node_count, dtype="int64")
    postorder = tree.frame.example.postorder if tree.has_fixed_topology else tree.postorder
    return example, array_step((2, example.node_count), _remaining, tree.child_table, postorder, numbers, work)


def tree_of_remaining(tree: LiveTree, example: Tree, remaining: Any) -> LiveTree:
    shape = (example.node_count,)
    parents = example.parents if tree.has_fixed_topology else array_step(shape, _parents, remaining)
    return LiveTree(Frame(example, True, True), parents, array_step(shape, _ages, remaining, tree.times))

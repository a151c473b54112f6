"""A bifurcating tree as a move sees it.

Internal nodes have numbers, by which branch rates and lengths follow them. Every topology can be numbered in equally
many ways, so a move that is right for numbered trees is right for topologies.
"""

from typing import NamedTuple

from revpy.kernels.maths import random_index
from revpy.kernels.types import IntMatrix, Ints, Rng, Vector
from revpy.phylo.live_tree import NO_NODE


class Moving(NamedTuple):
    parents: Ints
    times: Vector  # ages, or else lengths
    children: IntMatrix  # as they were before the move
    root_age: Vector  # its last element, which may lie outside `times`
    tip_count: int
    work: Ints  # a cell for each node


def current_ages(tree: Moving) -> Vector:
    """The ages, for reading and writing. The root may have followed its own variable since the last move."""
    tree.times[-1] = tree.root_age[-1]
    return tree.times


def inner_node(tree: Moving, rng: Rng) -> int:
    """Any node but the root and the tips. There must be one."""
    return tree.tip_count + random_index(rng, tree.parents.size - 1 - tree.tip_count)


def either_child(tree: Moving, rng: Rng, node: int) -> int:
    return int(tree.children[node, random_index(rng, 2)])


def sibling(tree: Moving, node: int) -> int:
    row = tree.children[tree.parents[node]]
    return int(row[0] + row[1] - node)


def older_child_age(tree: Moving, node: int) -> float:
    return float(max(tree.times[tree.children[node, 0]], tree.times[tree.children[node, 1]]))


def list_subtree(tree: Moving, top: int, without: int) -> int:
    """Put `top` and the nodes below it, but for those below and at `without`, into `work`. Returns their number."""
    tree.work[0], done, count = top, 0, 1
    while done < count:
        for place in range(tree.children.shape[1]):
            child = tree.children[tree.work[done], place]
            if child != NO_NODE and child != without:
                tree.work[count] = child
                count += 1
        done += 1
    return count


def exchange(tree: Moving, a: int, b: int) -> None:
    tree.parents[a], tree.parents[b] = tree.parents[b], tree.parents[a]


def regraft(tree: Moving, node: int, target: int) -> None:
    """Move a node and its parent to the branch above the target."""
    parent = tree.parents[node]
    tree.parents[sibling(tree, node)] = tree.parents[parent]
    tree.parents[parent] = tree.parents[target]
    tree.parents[target] = parent

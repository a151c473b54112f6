"""A bifurcating tree as a move sees it.

Internal nodes have numbers, by which branch rates and lengths follow them. Every topology can be numbered in equally
many ways, so a move that is right for numbered trees is right for topologies.

A sampled ancestor is a fossil tip as old as its parent, and that node is then pinned: it is no split, and its age is
no dimension of its own. Only the moves in `fossils` and the guided regraft may pin a node or set it free.
"""

from typing import NamedTuple

from revpy.kernels.maths import random_index
from revpy.kernels.types import IntMatrix, Ints, Rng, Vector
from revpy.phylo.live_tree import NO_NODE

_TRIES_FOR_A_SPLIT = 8


class Moving(NamedTuple):
    parents: Ints
    times: Vector  # ages, or else lengths
    children: IntMatrix  # as they were before the move
    root_age: Vector  # its last element, which may lie outside `times`
    tip_count: int
    work: Ints  # a cell for each node
    has_ancestors: bool  # else a branch of length 0 is a mere accident of the starting tree


def current_ages(tree: Moving) -> Vector:
    """The ages, for reading and writing. The root may have followed its own variable since the last move."""
    tree.times[-1] = tree.root_age[-1]
    return tree.times


def inner_node(tree: Moving, rng: Rng) -> int:
    """Any node but the root and the tips. There must be one."""
    return tree.tip_count + random_index(rng, tree.parents.size - 1 - tree.tip_count)


def either_child(tree: Moving, rng: Rng, node: int) -> int:
    return int(tree.children[node, random_index(rng, 2)])


def ancestor_at(tree: Moving, node: int) -> int:
    """The sampled ancestor that pins an internal node, or NO_NODE. Ask before the node's age is changed."""
    if tree.has_ancestors:
        for place in range(2):
            child = tree.children[node, place]
            if child < tree.tip_count and tree.root_age[child] == tree.root_age[node] > 0:
                return int(child)
    return NO_NODE


def is_pinned(tree: Moving, node: int) -> bool:
    return ancestor_at(tree, node) != NO_NODE


def inner_split(tree: Moving, rng: Rng) -> int:
    """An inner node that is not pinned, or NO_NODE if a few tries find none."""
    for _ in range(_TRIES_FOR_A_SPLIT):
        node = inner_node(tree, rng)
        if not is_pinned(tree, node):
            return node
    return NO_NODE


def child_to_exchange(tree: Moving, rng: Rng, node: int) -> int:
    """Either, but that a sampled ancestor stays with its node."""
    ancestor = ancestor_at(tree, node)
    return either_child(tree, rng, node) if ancestor == NO_NODE else sibling(tree, ancestor)


def child_to_take_along(tree: Moving, rng: Rng, node: int) -> int:
    """Either, but that a sampled ancestor goes where its node goes."""
    ancestor = ancestor_at(tree, node)
    return either_child(tree, rng, node) if ancestor == NO_NODE else ancestor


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

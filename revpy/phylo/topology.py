"""The shape of a tree as arrays that a kernel can take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from revpy.kernels.operands import Scratch, is_symbolic
from revpy.kernels.steps import array_step
from revpy.kernels.types import Ints
from revpy.phylo.tree import Tree


class Topology(NamedTuple):
    parents: Ints
    postorder: Ints
    first_child: Ints  # node i's children are children[first_child[i] : first_child[i + 1]]
    children: Ints

    @classmethod
    def of(cls, tree: Tree, under: Sequence[int] = ()) -> "Topology":
        """With a new tip `under` each of some nodes. The new tips are numbered first, and the other numbers move up."""
        parents, postorder, size = tree.parents, tree.postorder, tree.node_count + len(under)
        if len(under):
            parents = array_step((size,), _parents_with_tips, parents, under)
            postorder = array_step((size,), _postorder_with_tips, postorder)
        if not is_symbolic(parents):
            counts = np.bincount(parents[:-1], minlength=size)
            return cls(parents, postorder, np.r_[0, counts.cumsum()], np.argsort(parents[:-1], kind="stable"))
        first = array_step((size + 1,), _first_children, parents)
        return cls(
            parents, postorder, first, array_step((size - 1,), _children, parents, first, Scratch(size, dtype="int64"))
        )


def _parents_with_tips(out: Ints, parents: Ints, under: Ints) -> None:
    for node in range(out.size - 1):
        out[node] = under.size + (under[node] if node < under.size else parents[node - under.size])
    out[-1] = -1


def _postorder_with_tips(out: Ints, postorder: Ints) -> None:
    added = out.size - postorder.size
    for place in range(out.size):
        out[place] = place if place < added else postorder[place - added] + added


def _first_children(out: Ints, parents: Ints) -> None:
    for node in range(out.size):
        out[node] = 0
    for node in range(parents.size - 1):
        out[parents[node] + 1] += 1
    for node in range(parents.size):
        out[node + 1] += out[node]


def _children(out: Ints, parents: Ints, first: Ints, places: Ints) -> None:
    for node in range(parents.size):
        places[node] = first[node]
    for node in range(out.size):
        out[places[parents[node]]] = node
        places[parents[node]] += 1


def by_height(parents: Ints, postorder: Ints) -> Ints:
    """A postorder in which neighbours seldom wait for each other, so that a processor can overlap their work.

    Nodes go by the number of branches between their parent and its farthest tip. Siblings keep their order.
    """
    above, heights = parents.tolist(), [0] * parents.size
    for node in postorder[:-1].tolist():
        heights[above[node]] = max(heights[above[node]], heights[node] + 1)
    return np.append(postorder[np.argsort(np.take(heights, parents[postorder[:-1]]), kind="stable")], postorder[-1])

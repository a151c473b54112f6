"""Prune a tree towards its middle.

Topology moves leave the top node ever further out, and a change costs as many joins as it lies deep. On any tree,
smaller subtrees have more repeats. Under a reversible model at equilibrium, any node can serve as the top.
"""

from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Ints
from revpy.phylo.live_tree import LiveTree


def _hang_from_middle(out: Ints, parents: Ints, postorder: Ints, sizes: Ints, numbers: Ints) -> None:
    """Every branch keeps its number: a node on the path to the middle takes that of the next, which is now above it."""
    root = middle = parents.size - 1
    for node in range(parents.size):
        sizes[node], numbers[node] = 1, node
    for node in postorder[:root]:
        sizes[parents[node]] += sizes[node]
        if 2 * sizes[node] > parents.size:
            numbers[parents[node]] = node
            middle = node if middle == root else middle
    numbers[middle] = root
    for node in range(root):
        out[node] = numbers[node if 2 * sizes[node] > parents.size else parents[node]]
    out[root] = parents[root]


def can_be_centred(tree: LiveTree) -> bool:
    """The children of a polytomy are taken in an order of their own."""
    *others, of_root = map(len, tree.frame.example.child_lists)
    return max(others) <= 2 <= of_root <= 3


def centred(tree: LiveTree) -> LiveTree:
    """The same branches, under the same numbers, as a step that all the partitions on this tree share."""
    if "centred" not in vars(tree):
        work = (Scratch(tree.node_count, dtype="int64") for _ in range(2))
        parents = array_step((tree.node_count,), _hang_from_middle, tree.parents, tree.postorder, *work)
        vars(tree)["centred"] = LiveTree(tree.frame, parents, tree.times)
    found: LiveTree = vars(tree)["centred"]
    return found

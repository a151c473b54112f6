"""A tree as a list of joins of two children each, whatever the numbers of children of its nodes.

A *slot* is something that sends a message up a branch. Tips and nodes keep their numbers. The root sends nothing,
so its number is that of a blank tip, which stands in for an absent child. Slots after it split up polytomies;
their branches, like the blank's, have no length.
"""

from typing import Any

from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints
from revpy.phylo.live_tree import NO_NODE, LiveTree
from revpy.phylo.markov.polytomies import pruning_children

# Columns of the joins. The last row is the root's, which has a third child in the place of its slot.
SLOT, LEFT, RIGHT = range(3)


def _list_joins(out: IntMatrix, children: IntMatrix, postorder: Ints) -> None:
    root = postorder.size - 1
    row, spare = 0, root + 1
    for node in postorder:
        count = 0
        while count < children.shape[1] and children[node, count] != NO_NODE:
            count += 1
        first, place, extras = children[node, 0], 1, max(0, count - (3 if node == root else 2))
        if count and row + extras >= out.shape[0]:
            raise ValueError("a move made a polytomy")
        for _ in range(extras):
            out[row, SLOT], out[row, LEFT], out[row, RIGHT] = spare, first, children[node, place]
            first, place, row, spare = spare, place + 1, row + 1, spare + 1
        if count:
            out[row, SLOT] = children[node, count - 1] if node == root and count > 2 else node
            out[row, LEFT], out[row, RIGHT] = first, children[node, place] if count > 1 else root
            row += 1
    if row != out.shape[0]:
        raise ValueError("a move resolved a polytomy")


def slot_count(tree: LiveTree) -> int:
    *others, of_root = map(len, tree.frame.example.child_lists)
    return int(tree.node_count + sum(max(0, count - 2) for count in others) + max(0, of_root - 3))


def joins_of(tree: LiveTree) -> Any:
    """Children before parents, as a step that all the partitions on this tree share."""
    if "joins" not in vars(tree):
        shape = slot_count(tree) - tree.tip_count, 3
        vars(tree)["joins"] = array_step(shape, _list_joins, pruning_children(tree), tree.postorder)
    return vars(tree)["joins"]

"""The order in which to multiply the messages of a node's children.

The states of a node share a scale. Relatives tend to be listed together, and a long run of them can take a state
out of a float's range before the others bring it back. In a scattered order, the product keeps near its final ratios.
"""

from typing import Any

import numpy as np

from revpy.phylo.live_tree import NO_NODE, LiveTree, example_of
from revpy.phylo.tree import Tree, subtree

_MOST_IN_ORDER = 8
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def _scattered(tree: Tree | LiveTree) -> list[tuple[int, ...]] | None:
    """Each node's children; None if their own order will do, as it does for the trees that moves change."""
    lists = example_of(tree).child_lists
    if (isinstance(tree, LiveTree) and not tree.has_fixed_topology) or max(map(len, lists)) <= _MOST_IN_ORDER:
        return None
    return [tuple(own[place] for place in np.argsort(np.arange(len(own)) * _GOLDEN_RATIO % 1)) for own in lists]


def pruning_order(tree: Tree | LiveTree) -> Any:
    lists = _scattered(tree)
    return tree.postorder if lists is None else np.array(subtree(lists, tree.root), np.int64)


def pruning_children(tree: LiveTree) -> Any:
    """Like the tree's `child_table`."""
    if (lists := _scattered(tree)) is None:
        return tree.child_table
    table = np.full((len(lists), max(map(len, lists))), NO_NODE)
    for row, own in zip(table, lists):
        row[: len(own)] = own
    return table

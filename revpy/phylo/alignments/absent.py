"""Leave out of a moving time tree the tips that have no data, as fossils have no DNA.

The branches around each fork that goes are joined. That is exact if all branches have one rate matrix, and if the
root has its equilibrium, since the root of what remains may lie lower.
"""

from typing import Any

import numpy as np

from revpy.kernels.operands import Scratch, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Vector
from revpy.phylo.alignments.branches import Rates
from revpy.phylo.live_pruning import PARENT, SOURCE, can_prune, remaining_nodes, tree_of_remaining
from revpy.phylo.live_tree import NO_NODE, LiveTree
from revpy.phylo.markov.patterns import Patterns

_FEWEST_TIPS = 3
_LOWEST, _NUMBER = range(2)


def _renumbered(out: IntMatrix, remaining: IntMatrix, work: IntMatrix) -> None:
    """Number each fork by the lowest tip of its other side, so that the likelihood finds it again in its cache."""
    size, tips = out.shape[1], (out.shape[1] + 1) // 2
    for node in range(size):
        work[_LOWEST, node], work[_NUMBER, node] = node if node < tips else size, node
    for node in range(size - 1):  # children come before their parents
        parent, own = remaining[PARENT, node], work[_LOWEST, node]
        work[_NUMBER, parent] = tips - 1 + max(own, work[_LOWEST, parent])
        work[_LOWEST, parent] = min(own, work[_LOWEST, parent])
    for node in range(tips, size - 1):
        if work[_NUMBER, node] == size - 1:
            work[_NUMBER, node], work[_NUMBER, size - 1] = work[_NUMBER, size - 1], size - 1
            break
    for node in range(size):
        out[SOURCE, work[_NUMBER, node]] = remaining[SOURCE, node]
        out[PARENT, work[_NUMBER, node]] = work[_NUMBER, remaining[PARENT, node]] if node < size - 1 else NO_NODE


def _distances(out: Vector, remaining: IntMatrix, parents: Ints, lengths: Vector, clock: Vector) -> None:
    for branch in range(out.size - 1):
        node, top, total = remaining[SOURCE, branch], remaining[SOURCE, remaining[PARENT, branch]], 0.0
        while node != top:
            node, total = parents[node], total + lengths[node] * clock[node]
        out[branch] = total


def without_absent(tree: LiveTree, patterns: Patterns, rates: Rates) -> tuple[LiveTree, Patterns, Rates]:
    is_absent = (patterns.codes == rates.states).all(axis=0)
    if not (can_prune(tree) and is_absent.any() and np.count_nonzero(~is_absent) >= _FEWEST_TIPS):
        return tree, patterns, rates
    example, remaining = remaining_nodes(tree, np.flatnonzero(is_absent).tolist())
    size = example.node_count
    if not tree.has_fixed_topology:
        remaining = array_step((2, size), _renumbered, remaining, Scratch((2, size), dtype="int64"))
    smaller = tree_of_remaining(tree, example, remaining)
    # Under a strict clock the lengths come from the ages, and so keep their last bits while a fossil moves.
    times: dict[str, Any] = {"lengths": smaller.lengths}
    if size_of(rates.clock) > 1:
        distances = array_step((size,), _distances, remaining, tree.parents, rates.lengths, rates.clock)
        times = {"lengths": distances, "clock": 1.0}
    rates = rates._replace(sources=rates.sources[:, : size - 1].copy(), **times)
    return smaller, patterns._replace(codes=patterns.codes[:, ~is_absent]), rates

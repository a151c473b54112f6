"""The text of a tree that changes in a chain, without making a Tree for each sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from revpy.formats.changing_newick import changing_newick
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Vector
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Annotations
from revpy.phylo.tree_edits import ends_in_the_past


def _youngest(ages: Vector) -> float:
    return float(ages.min())


def tree_text(
    tree: LiveTree, notes: Annotations | None = None, of_nodes: bool = True, width: int = 0
) -> tuple[list[Any], Callable[[Vector], str]]:
    """The operands to sample, and what writes their cells. These follow the `width` numbers that the notes refer to."""
    example, size = tree.frame.example, tree.node_count
    times = [tree.lengths]
    if ends_in_the_past(example):
        times.append(scalar_step(_youngest, tree.ages) if tree.frame.timed else 0.0)
    end = width + size + len(times) - 1
    write = changing_newick(example, tree.has_fixed_topology, notes or {}, of_nodes)

    def fixed(cells: Vector) -> str:
        return write(example.parents, example.postorder, cells[width:], cells[:width].tolist())

    def moving(cells: Vector) -> str:
        shape = cells[end:].view(np.int64)
        return write(shape[:size], shape[size:], cells[width:end], cells[:width].tolist())

    return (times, fixed) if tree.has_fixed_topology else ([*times, tree.parents, tree.postorder], moving)

"""The text of a tree that changes in a chain, without making a Tree for each sample."""

from collections.abc import Callable
from typing import Any

from revpy.formats.changing_newick import changing_newick, mark
from revpy.formats.numbers import DECIMAL
from revpy.formats.tables import as_cell
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Annotations, Tree
from revpy.phylo.tree_edits import ends_in_the_past, with_end_noted


def _youngest(ages: Vector) -> float:
    return float(ages.min())


def with_notes(tree: Tree, notes: Annotations, of_nodes: bool) -> Tree:
    return tree.same_shape(node_annotations=notes if of_nodes else {}, branch_annotations={} if of_nodes else notes)


def tree_block(
    tree: LiveTree, notes: Annotations | None = None, of_nodes: bool = True, width: int = 0
) -> tuple[list[Any], Callable[[Matrix, str], list[str]]]:
    """The operands to sample, and what writes their cells. These follow the `width` numbers that the notes refer to."""
    marked, moves = with_notes(tree.frame.example, notes or {}, of_nodes), not tree.has_fixed_topology
    end = [scalar_step(_youngest, tree.ages) if tree.frame.timed else 0.0] if ends_in_the_past(marked) else []
    marked = with_end_noted(marked, lambda _: mark(width, DECIMAL))
    write = changing_newick(marked.same_shape(labels={}) if moves else marked, width + len(end), moves)
    operands = [*end, tree.lengths, *([tree.parents, tree.postorder] if moves else [])]
    return operands, lambda rows, separator: [as_cell(text, separator) for text in write(rows)]

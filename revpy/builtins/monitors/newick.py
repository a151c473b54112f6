"""The monitor that writes a tree with a value on each node or branch."""

import itertools
from functools import lru_cache

import numpy as np

from revpy.builtins.monitors.changing_trees import tree_block, with_notes
from revpy.builtins.monitors.columns import Columns, sampler, score_columns
from revpy.builtins.monitors.files import SCORES, file_monitor
from revpy.engine.lowering import Lowering
from revpy.errors import RevError
from revpy.formats.changing_newick import Writer, fixed_newick, mark
from revpy.formats.numbers import decimal
from revpy.formats.tables import as_cell
from revpy.graph.nodes import Node
from revpy.kernels.operands import shape_of, size_of
from revpy.kernels.steps import is_numeric
from revpy.kernels.types import Matrix
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Annotations, Tree
from revpy.phylo.tree_edits import with_end_noted


def _notes(tree: Tree, shapes: dict[str, tuple[int, ...]], style: str) -> Annotations:
    """With a mark for each cell of the variables, which lie in a row one after another."""
    notes: dict[int, dict[str, str]] = {}
    start = 0
    for name, shape in shapes.items():
        if not 0 < len(shape) <= 2 or shape[0] > tree.node_count:
            raise RevError(
                f"the monitor needs '{name}' to be a vector with an element for each of the tree's "
                f"{tree.node_count} nodes or {tree.node_count - 1} branches, but it has {shape[0] if shape else 'none'}"
            )
        places = start + np.arange(np.prod(shape)).reshape(shape[0], -1)
        start += places.size
        for node, own in enumerate(places.tolist()):
            marks = ",".join(mark(place, style) for place in own)
            notes.setdefault(node, {})[name] = marks if len(shape) == 1 else f"{{{marks}}}"
    return notes


def annotated_tree(lowering: Lowering, variables: list[Node], digits: int, original: Node, of_nodes: bool) -> Columns:
    operands = {node.name: lowering.operand(node) for node in variables}
    for name, operand in operands.items():
        if not is_numeric(operand):
            raise RevError(f"the monitor writes vectors of numbers, and '{name}' is not one")
    shapes = {name: shape_of(operand) for name, operand in operands.items()}
    style = f"%.{6 if digits == 7 else digits}g"
    member = lowering.member(original)
    tree, width = lowering.operand(member), sum(map(size_of, operands.values()))
    notes = _notes(member.value, shapes, style)  # which refuses a wrong size before the run starts
    if isinstance(tree, LiveTree):
        arrays, write = tree_block(tree, notes, of_nodes, width)
        return Columns(["Tree"], [*operands.values(), *arrays], block=write)
    tree_slots, tree_from = sampler(tree, member.type)

    @lru_cache(maxsize=1)
    def layout(cells: bytes) -> Writer:
        sampled = tree_from(np.frombuffer(cells))
        return fixed_newick(with_end_noted(with_notes(sampled, _notes(sampled, shapes, style), of_nodes), decimal))

    def texts(rows: Matrix, separator: str) -> list[str]:
        runs = itertools.groupby(rows, lambda cells: cells[width:].tobytes())
        return [as_cell(text, separator) for key, alike in runs for text in layout(key)(np.array(list(alike)))]

    return Columns(["Tree"], [*operands.values(), *tree_slots], block=texts)


@file_monitor(f"mnExtNewick(tree: Tree<node>, ...: Any<node>, isNodeParameter: Bool = TRUE, {SCORES})")
def tree_columns(
    lowering: Lowering, variables: list[Node], digits: int, original: Node, of_nodes: bool, *scores: bool
) -> list[Columns]:
    """Log a tree, with element i of each vector as an annotation of node i, or of the branch above it.

    The latter is with isNodeParameter=FALSE.

    > for (i in 1:6) clock[i] ~ dnExponential(rate)
    > monitors.append(mnExtNewick(tree, clock, isNodeParameter=FALSE, filename="output/clock.trees"))
    """
    return [*score_columns(lowering, scores, digits), annotated_tree(lowering, variables, digits, original, of_nodes)]

"""The monitor that writes a tree with a value on each node or branch."""

import itertools
import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from revpy.builtins.monitors.changing_trees import tree_text
from revpy.builtins.monitors.columns import Columns, sampler, score_columns
from revpy.builtins.monitors.files import SCORES, file_monitor
from revpy.engine.lowering import Lowering
from revpy.errors import RevError
from revpy.formats.newick import decimal, newick
from revpy.formats.numbers import Template
from revpy.formats.tables import as_cell
from revpy.graph.nodes import Node
from revpy.kernels.operands import shape_of, size_of
from revpy.kernels.steps import is_numeric
from revpy.kernels.types import Matrix
from revpy.phylo.live_tree import LiveTree
from revpy.phylo.tree import Annotations, Tree
from revpy.phylo.tree_edits import with_end_noted

_PLACE = re.compile("\0(\\d+)\0")


def _notes(tree: Tree, shapes: dict[str, tuple[int, ...]], mark: str, braces: str) -> Annotations:
    """With `mark % place` for the cell at each place, and a node's several cells within `braces`."""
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
            marks = ",".join(mark % place for place in own)
            notes.setdefault(node, {})[name] = marks if len(shape) == 1 else braces % marks
    return notes


def _layout(
    tree: Tree, shapes: dict[str, tuple[int, ...]], of_nodes: bool, style: str
) -> Callable[[Matrix], list[str]]:
    """What writes the tree for each row of the cells of its variables, with one format for the whole of it."""
    notes = _notes(tree, shapes, "\0%d\0", "{%s}")
    marked = tree.same_shape(node_annotations=notes if of_nodes else {}, branch_annotations={} if of_nodes else notes)
    *pieces, last = _PLACE.split(newick(with_end_noted(marked, decimal)))
    order = np.array(pieces[1::2], np.int64)
    template = Template([*pieces[::2], last + "\0"], [style] * order.size)
    return lambda rows: template.fill(rows.take(order, axis=1)).split("\0")[:-1]


def annotated_tree(lowering: Lowering, variables: list[Node], digits: int, original: Node, of_nodes: bool) -> Columns:
    operands = {node.name: lowering.operand(node) for node in variables}
    for name, operand in operands.items():
        if not is_numeric(operand):
            raise RevError(f"the monitor writes vectors of numbers, and '{name}' is not one")
    shapes = {name: shape_of(operand) for name, operand in operands.items()}
    style = f"%.{6 if digits == 7 else digits}g"
    member = lowering.member(original)
    tree, width = lowering.operand(member), sum(map(size_of, operands.values()))
    if isinstance(tree, LiveTree):
        notes = _notes(member.value, shapes, f"{{0[%d]:{style[1:]}}}", "{{%s}}")
        arrays, write = tree_text(tree, notes, of_nodes, width)
        return Columns(["Tree"], [*operands.values(), *arrays], text=write)
    tree_slots, tree_from = sampler(tree, member.type)
    layout = lru_cache(maxsize=1)(lambda key: _layout(tree_from(np.frombuffer(key)), shapes, of_nodes, style))
    _layout(member.value, shapes, of_nodes, style)  # to refuse a wrong size before the run starts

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

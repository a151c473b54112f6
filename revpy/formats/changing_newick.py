"""Newick text straight from the sampled cells of a tree, many samples at a time."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from revpy.formats.newick import newick, node_text
from revpy.formats.numbers import DECIMAL, Template
from revpy.kernels.types import IntMatrix, Matrix
from revpy.phylo.tree import Tree

Writer = Callable[[Matrix], list[str]]

_MARK, _END = re.compile("\0(\\d+) (.*?)\0"), "\1"
_NODES_AT_ONCE = 10_000  # whose texts stay in the processor's cache


def mark(place: int, style: str) -> str:
    """In an annotation, it stands for the cell at this place of a row, in a style of `Template`."""
    return f"\0{place} {style}\0"


def _filler(marked: Iterable[str]) -> Writer:
    """What gives all of these texts for each row in turn."""
    parts = _MARK.split(_END.join(marked) + _END)
    places, template = np.array(parts[1::3], np.int64), Template(parts[::3], parts[2::3])
    return lambda rows: template.fill(rows.take(places, axis=1)).split(_END)[:-1]


def fixed_newick(marked: Tree) -> Writer:
    return _filler([newick(marked)])


def _depths(parents: IntMatrix, root: int) -> IntMatrix:
    """By row, in branches. Each pass doubles the reach of `above`."""
    starts = parents.shape[1] * np.arange(len(parents))[:, None]
    above, depths = parents + starts, np.ones_like(parents)
    above[:, root], depths[:, root] = starts[:, 0] + root, 0
    while (further := depths.take(above)).any():
        depths, above = depths + further, above.take(above)
    return depths


def changing_newick(marked: Tree, first: int, moves: bool) -> Writer:
    """It writes what `newick` would, with the lengths that start at the `first` cell of a row.

    If the topology `moves`, the parents and a postorder follow them, as the bits of integers.
    """
    size = marked.node_count
    lengths = [mark(first + node, DECIMAL) for node in range(size)]
    if not moves:
        places = marked.same_shape(lengths=np.arange(size, dtype=float))
        return _filler([newick(places, length_text=lambda node: lengths[int(node)])])
    fill = _filler(node_text(marked, node, lengths[node]) for node in range(size))

    def write(rows: Matrix) -> list[str]:
        parents, order = np.hsplit(rows[:, first + size :].view(np.int64), 2)
        walk = order + size * np.arange(len(rows))[:, None]
        # A tip lies no higher than the node before it, and any other node lies one branch higher.
        descents = np.diff(_depths(parents, marked.root).take(walk), prepend=0)
        openings = np.array([*("," + "(" * count for count in range(descents.max() + 1)), ""], object)
        parts = np.empty((len(rows), size, 2), object)
        parts[:, :, 0], parts[:, :, 1] = openings.take(descents), np.fromiter(fill(rows), object).take(walk)
        return ["".join(row)[1:] + ";" for row in parts.reshape(len(rows), -1).tolist()]

    batch = 1 + _NODES_AT_ONCE // size
    return lambda rows: [text for start in range(0, len(rows), batch) for text in write(rows[start : start + batch])]

"""The columns of a log of ancestral states or histories, matched with the nodes of a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from revpy.errors import RevError
from revpy.phylo.clade import tip_sets
from revpy.phylo.tree import Indices, Tree
from revpy.phylo.tree_trace import TreeTrace

_NODE_COLUMN = re.compile(r"(start_|end_|)([0-9]{1,18})", re.IGNORECASE)
_CHECKED_DRAWS = 50


@dataclass(frozen=True, eq=False)
class StateTrace:
    """One column."""

    name: str
    cells: Sequence[str]

    def __str__(self) -> str:
        return f"Trace of {self.name}: {len(self.cells)} samples"


class Draw(NamedTuple):
    """A row of the log, and the tree that it was drawn on."""

    row: int
    tree: Tree
    numbers: Indices  # in the log, of each node of `tree`
    nodes: Indices  # for each node of the summary tree, the same one in `tree`, or -1
    branches: Indices  # likewise, the node below the same branch

    def is_turned(self, node: int) -> bool:
        """Whether the branch above a node of the summary tree hangs the other way up here, as unrooted ones may."""
        return bool(self.branches[node] != self.nodes[node])


class SampledStates:
    """The rows after the burn-in. Without `trees`, all were drawn on `tree`; without `tree`, none is matched."""

    def __init__(self, columns: Sequence[StateTrace], tree: Tree | None, trees: TreeTrace | None, burnin: int) -> None:
        self.iterations = columns[0].cells
        self.ends: dict[int, Sequence[str]] = {}  # by node number; a whole history counts as an end
        self.starts: dict[int, Sequence[str]] = {}
        for column in columns:
            if match := _NODE_COLUMN.fullmatch(column.name):
                (self.starts if match[1].lower() == "start_" else self.ends)[int(match[2])] = column.cells
        if not self.ends:
            raise RevError("the trace has no column for a node, such as end_1 or 1; is it a log of ancestral states?")
        size = len(self.iterations)
        # A monitor fills a row with ? when it can draw nothing.
        rows = [row for row in range(burnin, size) if any(cells[row] != "?" for cells in self.ends.values())]
        if not rows:
            raise RevError("no state was drawn after the burn-in: the trace holds only ?")
        self._is_drawn = np.bincount(rows).tolist() if trees is None else None  # if a node has one column in all rows
        if trees is not None:
            if len(trees.samples) != size:
                raise RevError(f"there are {len(trees.samples)} trees for {size} samples; log both equally often")
            self.draws = [_draw(row, trees, tree) for row in rows]
        elif tree is not None:
            nodes = np.arange(tree.node_count)
            self.draws = [Draw(row, tree, numbers, nodes, nodes) for numbers in [nodes + 1] for row in rows]
        else:
            raise RevError("give the tree that the states were drawn on, or a tree_trace")
        self.numbers = np.array([np.append(draw.numbers, 0)[draw.nodes] for draw in self.draws]) if tree else None
        if (count := max(int(draw.numbers.max()) for draw in self.draws)) != max(self.ends):
            raise RevError(f"the tree has {count} nodes, but the states were drawn on one with {max(self.ends)}")

    def cells(self, node: int, start: bool = False) -> list[str | None]:
        """What each draw has at a node of the summary tree; None if it lacks the node, or it was not logged."""
        assert self.numbers is not None
        if self._is_drawn is not None:
            column = (self.starts if start else self.ends).get(node + 1)
            return list(compress(column, self._is_drawn)) if column else [None] * len(self.draws)
        columns = list(map((self.starts if start else self.ends).get, self.numbers[:, node].tolist()))
        for place, draw in enumerate(self.draws if start else []):
            if draw.is_turned(node):
                columns[place] = self.ends.get(int(draw.numbers[draw.branches[node]]))
        return [column[draw.row] if column else None for column, draw in zip(columns, self.draws)]

    def first_break(self) -> tuple[int, str] | None:
        """In a spread of draws, the number of a branch that does not start as its parent ends; and how it starts."""
        for draw in self.draws[:: 1 + len(self.draws) // _CHECKED_DRAWS]:
            for number, above in zip(draw.numbers.tolist(), draw.numbers[draw.tree.parents[:-1]].tolist()):
                start, end = self.starts.get(number), self.ends.get(above)
                if start and end and start[draw.row] != end[draw.row]:
                    return number, start[draw.row]
        return None


def _draw(row: int, trees: TreeTrace, summary: Tree | None) -> Draw:
    tree = (trees.indexed_tree or trees.tree)(row)
    numbers = np.arange(tree.node_count) + 1
    if trees.indexed_tree:
        texts = [tree.node_annotations.get(node, {}).get("index", "") for node in range(tree.node_count)]
        if not any(texts):
            raise RevError(f"the trees in {trees.name} have no [&index=...], so states cannot be matched with nodes")
        numbers = np.array([int(text) if text.isdecimal() and len(text) < 19 else 0 for text in texts])
    own = np.arange(tree.node_count)
    return Draw(row, tree, numbers, *((own, own) if summary is None else _same_nodes(summary, tree)))


def _same_nodes(summary: Tree, tree: Tree) -> tuple[Indices, Indices]:
    wanted, found = (tip_sets(each, summary.tips_by_key, rooted=True) for each in (summary, tree))
    nodes = {tips: (node, node) for node, tips in enumerate(found)}
    if not tree.rooted:
        # Seen from the other side, a set of tips belongs to the upper end of its branch. So does the base.
        nodes |= {found[-1] ^ found[node]: (parent, node) for node, parent in enumerate(tree.parents[:-1].tolist())}
        wanted[-1] ^= wanted[summary.children(summary.root)[0]]
    same, branches = np.array([nodes.get(tips, (-1, -1)) for tips in wanted]).T
    branches[-1] = same[-1]  # the base has no branch
    return same, branches

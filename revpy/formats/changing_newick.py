"""Newick text straight from the arrays of a tree that changes in a chain."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from revpy.formats.newick import decimal
from revpy.formats.nexus import quoted
from revpy.phylo.tree import Annotations, Floats, Indices, Tree
from revpy.phylo.tree_edits import YOUNGEST_AGE, ends_in_the_past

# Takes the parents, a postorder, the lengths, and the numbers that the annotations refer to.
# If the tree ends in the past, the age of its youngest tip follows the lengths.
Writer = Callable[[Indices, Indices, Floats, Sequence[float]], str]


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _comment(entries: list[str]) -> str:
    return f"[&{','.join(entries)}]" if entries else ""


def changing_newick(example: Tree, labelled: bool, notes: Annotations, of_nodes: bool) -> Writer:
    """It writes what `newick` would. The `notes` are fields of `str.format` such as {0[3]:g}, into the numbers."""
    texts = []
    for node in range(example.node_count):
        own = [f"{_literal(key)}={field}" for key, field in notes.get(node, {}).items()]
        name = example.name_of(node) if labelled or node < example.tip_count else ""
        head = ")" * (node >= example.tip_count) + _literal(name and quoted(name))
        end = [f"{YOUNGEST_AGE}={{{node + 2}}}"] * (node == example.root and ends_in_the_past(example))
        texts.append(f"{head}{_comment([f'index={node + 1}', *own * of_nodes, *end])}:{{{node + 1}}}")
        texts[-1] += "" if of_nodes else _comment(own)
    tip_count = example.tip_count

    @lru_cache(maxsize=1)
    def layout(parent_bytes: bytes, order_bytes: bytes) -> str:
        parents, order = (np.frombuffer(cells, np.int64).tolist() for cells in (parent_bytes, order_bytes))
        depths = [0] * len(parents)
        for node in order[-2::-1]:
            depths[node] = depths[parents[node]] + 1
        parts, depth = [], 0
        for node in order:
            parts.append("," + "(" * (depths[node] - depth) + texts[node] if node < tip_count else texts[node])
            depth = depths[node]
        return "".join(parts)[1:] + ";"

    def write(parents: Indices, postorder: Indices, lengths: Floats, numbers: Sequence[float]) -> str:
        return layout(parents.tobytes(), postorder.tobytes()).format(numbers, *map(decimal, lengths.tolist()))

    return write

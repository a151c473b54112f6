"""Write one tree as Newick text, with its annotations in comments."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from revpy.formats.nexus import quoted
from revpy.formats.numbers import decimal
from revpy.phylo.tree import Tree


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def newick(tree: Tree, indexed: bool = True, length_text: Callable[[float], str] = decimal) -> str:
    """With `indexed`, each node has its number, from 1, as its first annotation."""
    lengths = tree.lengths.tolist()
    return _nested(tree, lambda node: node_text(tree, node, length_text(lengths[node]), indexed))


def node_text(tree: Tree, node: int, length: str, indexed: bool = True) -> str:
    """What follows the node's children."""
    of_node = {**({"index": str(node + 1)} if indexed else {}), **tree.node_annotations.get(node, {})}
    return f"{_head(tree, node)}{_comment(of_node)}:{length}{_comment(tree.branch_annotations.get(node, {}))}"


def topology(tree: Tree) -> str:
    """Names and brackets alone."""
    return _nested(tree, lambda node: _head(tree, node))


def simmap(tree: Tree, histories: Sequence[str]) -> str:
    """With a history, such as {1,0.5:0,2.5}, in place of each branch length, as phytools reads it."""
    return _nested(tree, lambda node: _head(tree, node) + ("" if node == tree.root else f":{histories[node]}"))


def _head(tree: Tree, node: int) -> str:
    name = tree.name_of(node)
    return ")" * bool(tree.children(node)) + (name and quoted(name))


def _nested(tree: Tree, describe: Callable[[int], str]) -> str:
    parts = []
    waiting: list[int | str] = [";", tree.root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        children = tree.children(node)
        waiting.append(describe(node))
        for place in reversed(range(len(children))):
            waiting += [children[place], "," if place else "("]
    return "".join(parts)


def _comment(annotations: Mapping[str, str]) -> str:
    return "[&" + ",".join([f"{key}={value}" for key, value in annotations.items()]) + "]" if annotations else ""

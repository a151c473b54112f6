"""Write one tree as Newick text, with its annotations in comments."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from revpy.formats.nexus import quoted
from revpy.phylo.tree import Tree


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def decimal(number: float) -> str:
    """Six decimals, or six digits for a number so small that the decimals would lose it."""
    return f"{number:.6g}" if 0 < abs(number) < 0.01 else f"{number:.6f}"


def newick(tree: Tree, indexed: bool = True, length_text: Callable[[float], str] = decimal) -> str:
    """With `indexed`, each node has its number, from 1, as its first annotation."""
    lengths = tree.lengths.tolist()

    def describe(node: int) -> str:
        of_node = {**({"index": str(node + 1)} if indexed else {}), **tree.node_annotations.get(node, {})}
        of_branch = tree.branch_annotations.get(node, {})
        return f"{_comment(of_node)}:{length_text(lengths[node])}{_comment(of_branch)}"

    return _nested(tree, describe)


def topology(tree: Tree) -> str:
    """Names and brackets alone."""
    return _nested(tree, lambda node: "")


def simmap(tree: Tree, histories: Sequence[str]) -> str:
    """With a history, such as {1,0.5:0,2.5}, in place of each branch length, as phytools reads it."""
    return _nested(tree, lambda node: "" if node == tree.root else f":{histories[node]}")


def _nested(tree: Tree, describe: Callable[[int], str]) -> str:
    parts = []
    waiting: list[int | str] = [";", tree.root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        name, children = tree.name_of(node), tree.children(node)
        waiting.append(")" * bool(children) + (name and quoted(name)) + describe(node))
        for place in reversed(range(len(children))):
            waiting += [children[place], "," if place else "("]
    return "".join(parts)


def _comment(annotations: Mapping[str, str]) -> str:
    return "[&" + ",".join([f"{key}={value}" for key, value in annotations.items()]) + "]" if annotations else ""

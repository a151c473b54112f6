"""Kernels that answer questions about a tree inside a chain. Nodes that they return are numbered from 1, as in Rev."""

from collections.abc import Sequence
from typing import Any

from revpy.kernels.operands import Scratch
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import IntMatrix, Ints, Vector


def total_length(lengths: Vector) -> float:
    total = 0.0
    for node in range(lengths.size - 1):
        total += lengths[node]
    return total


def without_stem(out: Vector, lengths: Vector) -> None:
    for node in range(lengths.size):
        out[node] = lengths[node]
    out[-1] = 0.0


def scaled_ages(out: Vector, parents: Ints, ages: Vector, scale: float, tip_ages: Vector, tip_count: int) -> None:
    for node in range(out.size):
        out[node] = tip_ages[min(node, tip_ages.size - 1)] if node < tip_count else ages[node] * scale
    for tip in range(tip_count):
        if out[tip] > out[parents[tip]]:
            raise ArithmeticError("a tip would be older than its parent")


def at_node(values: Vector, node: int) -> float:
    if not 1 <= node <= values.size:
        raise ValueError("the tree has no node of that number")
    return float(values[node - 1])


def parent_of(parents: Ints, node: int) -> float:
    if node == parents.size:
        raise ArithmeticError("the root has no parent")
    return float(parents[node - 1] + 1)


def child_of(children: IntMatrix, node: int, index: int) -> float:
    return float(children[node - 1, index - 1] + 1)


def _ancestor(parents: Ints, postorder: Ints, tips: Ints, below: Ints) -> float:
    for node in range(below.size):
        below[node] = 0
    for tip in tips:
        below[tip] = 1
    for node in postorder:
        if below[node] == tips.size:
            return float(node + 1)
        below[parents[node]] += below[node]
    return float(parents.size)


def ancestor_step(tree: Any, tips: Sequence[int]) -> Any:
    """The most recent common ancestor of distinct tips. It is found again only when the topology changes."""
    return scalar_step(_ancestor, tree.parents, tree.postorder, tips, Scratch(tree.node_count, dtype="int64"))


def descends(parents: Ints, node: int, ancestor: int) -> float:
    while node not in (0, ancestor):
        node = parents[node - 1] + 1
    return 1.0 if node else 0.0


def count_ancestors(lengths: Vector, ages: Vector, tip_count: int) -> float:
    count = 0.0
    for tip in range(tip_count):
        count += lengths[tip] == 0 and ages[tip] > 0
    return count


def is_met(met: Ints) -> float:
    return float(met[0])

"""A tree inside a chain, where moves change it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.operands import Scratch, Untraceable, as_operand
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Vector
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import with_ages, with_tips_numbered

NO_NODE = -1
_FIXED = ("names", "tip_count", "node_count", "root", "tips_by_key", "tip_named", "taxa")


@dataclass(frozen=True, eq=False)
class Frame:
    """What no move changes: the tips and their numbers, the number of nodes, and that the root is the last."""

    example: Tree
    timed: bool
    rooted: bool


class _Arrays(NamedTuple):
    frame: Frame
    parents: Any
    times: Any  # the ages of a tree with a clock, else the lengths


class LiveTree(_Arrays):
    """It has the array attributes of a Tree, as operands. Moves write `parents` and `times`; the rest are steps.

    Asking for anything else that a Tree has raises Untraceable, which leaves that computation to Python.
    """

    @classmethod
    def of(cls, tree: Tree) -> "LiveTree":
        timed = tree.ages is not None
        return cls(Frame(tree, timed, tree.rooted), tree.parents, tree.ages if timed else tree.lengths)

    def __getattr__(self, name: str) -> Any:
        if name in _FIXED:
            return getattr(self.frame.example, name)
        if not name.startswith("_") and hasattr(self.frame.example, name):
            raise Untraceable
        raise AttributeError(name)

    def with_times(self, times: Any, timed: bool | None = None) -> "LiveTree":
        """The same topology, and the steps that follow from it, with other ages or lengths."""
        frame = self.frame if timed is None else Frame(self.frame.example, timed, self.frame.rooted)
        tree = type(self)(frame, self.parents, times)
        vars(tree).update(child_table=self.child_table, postorder=self.postorder)
        return tree

    @property
    def rooted(self) -> bool:
        return self.frame.rooted

    @property
    def ages(self) -> Any:
        return self.times if self.frame.timed else None

    @cached_property
    def lengths(self) -> Any:
        if not self.frame.timed:
            return self.times
        return array_step((self.node_count,), lengths_from_ages, self.parents, self.times)

    @cached_property
    def child_table(self) -> Any:
        """A row for each node: its children in the order of their numbers, then NO_NODE."""
        width = max(3, *map(len, self.frame.example.child_lists))
        return array_step((self.node_count, width), children_from_parents, self.parents)

    @cached_property
    def postorder(self) -> Any:
        stack = Scratch(self.node_count, dtype="int64")
        return array_step((self.node_count,), postorder_from_children, self.child_table, stack)

    @property
    def has_fixed_topology(self) -> bool:
        return self.parents is self.frame.example.parents

    def as_value(self) -> Tree:
        """Once `parents` and `times` are arrays."""
        tree = self.frame.example
        if not self.has_fixed_topology:
            children: list[list[int]] = [[] for _ in range(self.node_count)]
            for node, parent in enumerate(self.parents[:-1].tolist()):
                children[parent].append(node)
            bare: dict[str, Any] = {"labels": {}, "node_annotations": {}, "branch_annotations": {}}
            tree = replace(tree, child_lists=tuple(map(tuple, children)), lengths=np.zeros(self.node_count), **bare)
            vars(tree)["parents"] = self.parents
        return with_ages(tree, self.times) if self.frame.timed else tree.same_shape(lengths=self.times, ages=None)

    def conforming(self, tree: Tree) -> "LiveTree":
        """Another value for this one's slots, with its tips numbered as here."""
        return LiveTree.of(tree if tree.names == self.names else with_tips_numbered(tree, self.tips_by_key))


as_operand.register(Tree, LiveTree.of)


def example_of(tree: Tree | LiveTree) -> Tree:
    """A value with the tree's tips and number of nodes."""
    return tree.frame.example if isinstance(tree, LiveTree) else tree


def lengths_from_ages(out: Vector, parents: Ints, ages: Vector) -> None:
    for node in range(out.size - 1):
        out[node] = ages[parents[node]] - ages[node]
    out[out.size - 1] = 0.0


def children_from_parents(out: IntMatrix, parents: Ints) -> None:
    for node in range(out.shape[0]):
        for place in range(out.shape[1]):
            out[node, place] = NO_NODE
    for node in range(parents.size - 1):
        parent, place = parents[node], 0
        while place < out.shape[1] and out[parent, place] != NO_NODE:
            place += 1
        if place == out.shape[1]:
            raise ValueError("a move gave a node too many children")
        out[parent, place] = node


def postorder_from_children(out: Ints, children: IntMatrix, stack: Ints) -> None:
    stack[0], height = out.size - 1, 1
    for position in range(out.size - 1, -1, -1):
        if height == 0:
            raise ValueError("a move cut the tree in two")
        height -= 1
        node = out[position] = stack[height]
        for place in range(children.shape[1]):
            if children[node, place] != NO_NODE:
                stack[height] = children[node, place]
                height += 1

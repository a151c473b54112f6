"""A binary time tree and the states that its tips allow, as arrays for the solver."""

from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import padded
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.tree import Tree

# Kinds of node. An ANCESTOR is a fossil on a branch of length 0, and a SAMPLED node is the parent of one.
LIVING, EXTINCT, ANCESTOR, SPLIT, SAMPLED = range(5)


class Lineages(NamedTuple):
    parents: Ints
    postorder: Ints
    ages: Vector
    children: IntMatrix
    kinds: Ints
    codes: Ints  # each tip's row of `allowed`
    allowed: Matrix  # 1 for the states that a code allows
    tip_order: Ints  # by group, then by the age at which a tip leaves its group
    start_age: float  # the root's, unless `from_origin`
    from_origin: bool


def lineages_of(tree: Tree, codes: Ints, allowed: Matrix, start_age: Any, from_origin: bool) -> Lineages:
    """Unless the process starts at an origin, `start_age` stands in for the age of the root."""
    nodes, parents = tree.node_count, tree.parents
    ages: Any = tree.ages if from_origin else array_step((nodes,), _move_root, tree.ages, start_age)
    children = array_step((nodes, 2), _find_children, parents, tree.postorder)
    kinds = array_step((nodes,), _find_kinds, parents, ages, codes.size)
    order = array_step(codes.shape, _sort_tips, parents, ages, codes)
    wide = np.pad(allowed, [(0, 0), (0, padded(allowed.shape[1]) - allowed.shape[1])])
    return Lineages(parents, tree.postorder, ages, children, kinds, codes, wide, order, start_age, from_origin)


def _move_root(out: Vector, ages: Vector, root_age: float) -> None:
    for node in range(out.size):
        out[node] = ages[node] if node < out.size - 1 else root_age


def top_age(tree: Lineages, node: int) -> float:
    age: float = tree.start_age if tree.parents[node] < 0 else tree.ages[tree.parents[node]]
    return age


def group_of(ages: Vector, codes: Ints, tip: int) -> int:
    """Living tips with one code share the solution along their branches. Fossils share S up to their own ages."""
    group: int = -1 if ages[tip] > 0 else codes[tip]
    return group


def leaving_age(parents: Ints, ages: Vector, tip: int) -> float:
    age: float = ages[tip] if ages[tip] > 0 else ages[parents[tip]]
    return age


def _sort_tips(out: Ints, parents: Ints, ages: Vector, codes: Ints) -> None:
    leaving, groups = np.empty(out.size), np.empty(out.size)
    for tip in range(out.size):
        leaving[tip], groups[tip] = leaving_age(parents, ages, tip), group_of(ages, codes, tip)
    by_age = np.argsort(leaving)
    for place, rank in enumerate(np.argsort(groups[by_age], kind="mergesort")):
        out[place] = by_age[rank]


def _find_children(out: IntMatrix, parents: Ints, postorder: Ints) -> None:
    for node in postorder:
        out[node, 0] = out[node, 1] = -1
    for node in postorder[:-1]:
        out[parents[node], 0 if out[parents[node], 0] < 0 else 1] = node


def _find_kinds(out: Ints, parents: Ints, ages: Vector, tips: int) -> None:
    for node in range(out.size):
        out[node] = SPLIT if node >= tips else EXTINCT if ages[node] > 0 else LIVING
    for tip in range(tips):
        if out[tip] == EXTINCT and ages[tip] == ages[parents[tip]] and out[parents[tip]] == SPLIT:
            out[tip], out[parents[tip]] = ANCESTOR, SAMPLED

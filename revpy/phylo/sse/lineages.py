"""A binary time tree and the states that its tips allow, as arrays for the solver."""

from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.lanes import padded
from revpy.kernels.steps import array_step
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector, compiled_as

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


def lineages_of(tree: Any, codes: Ints, allowed: Matrix, start_age: Any, from_origin: bool) -> Lineages:
    """Of a Tree or a LiveTree. Unless the process starts at an origin, its root has `start_age`."""
    nodes, parents, ages = tree.node_count, tree.parents, tree.ages
    children = array_step((nodes, 2), _find_children, parents, tree.postorder)
    kinds = array_step((nodes,), _find_kinds, parents, ages, codes.size)
    order = array_step(codes.shape, _sort_tips, parents, ages, codes)
    wide = np.pad(allowed, [(0, 0), (0, padded(allowed.shape[1]) - allowed.shape[1])])
    return Lineages(parents, tree.postorder, ages, children, kinds, codes, wide, order, start_age, from_origin)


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


def _shell_sort(out: Ints, groups: Vector, ages: Vector) -> None:
    """NumPy's sorts take many seconds to compile."""
    for i in range(out.size):
        out[i] = i
    gap = out.size
    while gap > 1:
        gap = max(1, 5 * gap // 11)
        for i in range(gap, out.size):
            tip, j = out[i], i
            while j >= gap and (groups[out[j - gap]], ages[out[j - gap]]) > (groups[tip], ages[tip]):
                out[j], j = out[j - gap], j - gap
            out[j] = tip


@compiled_as(_shell_sort)
def _sort(out: Ints, groups: Vector, ages: Vector) -> None:
    out[:] = np.lexsort((ages, groups))


def _sort_tips(out: Ints, parents: Ints, ages: Vector, codes: Ints) -> None:
    leaving, groups = np.empty(out.size), np.empty(out.size)
    for tip in range(out.size):
        leaving[tip], groups[tip] = leaving_age(parents, ages, tip), group_of(ages, codes, tip)
    _sort(out, groups, leaving)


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

"""Distances between trees, and statistics of their shape."""

import math
from collections import defaultdict

import numpy as np

from revpy.builtins.registry import function
from revpy.builtins.trees.queries import fossils, is_binary
from revpy.builtins.trees.types import ages_of
from revpy.errors import RevError
from revpy.phylo.clade import symmetric_difference, tip_sets
from revpy.phylo.tree import Tree


@function("symmetricDifference|symDiff(tree1: Tree, tree2: Tree) -> RealPos")
def robinson_foulds(first: Tree, second: Tree) -> float:
    """How many clades are in just one of two trees; how many splits, unless both are rooted.

    > symmetricDifference(tree, psi)
    """
    return symmetric_difference(first, second)


@function("Tree.hasSameTopology(tree: Tree) -> Bool")
def has_same_topology(tree: Tree, other: Tree) -> bool:
    """Whether two trees have the same tips and the same clades; the same splits, unless both are rooted.

    > tree.hasSameTopology(psi)
    """
    return tree.tips_by_key.keys() == other.tips_by_key.keys() and not symmetric_difference(tree, other)


@function("branchScoreDistance(tree1: Tree, tree2: Tree) -> RealPos")
def branch_score(first: Tree, second: Tree) -> float:
    """The Euclidean distance between branch lengths, matched as by symmetricDifference. A missing branch counts 0.

    > branchScoreDistance(tree, psi)
    """
    differences, rooted = defaultdict[int, float](float), first.rooted and second.rooted
    for tree, sign in ((first, 1), (second, -1)):
        for split, length in zip(tip_sets(tree, first.tips_by_key, rooted), tree.lengths[:-1].tolist()):
            differences[split] += sign * length
    return math.hypot(*differences.values())


@function("Tree.colless() -> Natural")
def colless(tree: Tree) -> int:
    """The sum, over internal nodes, of the difference between the numbers of tips on their two sides.

    > tree.colless()
    """
    if not (tree.rooted and is_binary(tree)):
        raise RevError("colless() needs a rooted tree in which every internal node has two children")
    sizes = [1] * tree.node_count
    for node in tree.postorder.tolist():
        sizes[node] = sum(sizes[child] for child in tree.children(node)) or 1
    return sum(abs(sizes[left] - sizes[right]) for left, right in tree.child_lists[tree.tip_count :])


@function("Tree.calculateEDR() -> RealPos[]")
def lineage_times(tree: Tree) -> list[float]:
    """The time between successive nodes, times the number of lineages then, from the present back to the root.

    > tree.calculateEDR()
    """
    if fossils(tree) or not is_binary(tree):
        raise RevError("this needs an ultrametric tree in which every internal node has two children")
    intervals = np.diff(np.sort(ages_of(tree)[tree.tip_count :]), prepend=0).tolist()
    return [(tree.tip_count - step) * interval for step, interval in enumerate(intervals)]


@function("Tree.gammaStatistic() -> Real")
def gamma_statistic(tree: Tree) -> float:
    """The gamma of Pybus and Harvey, which is negative if nodes lie nearer the root than under pure birth.

    > tree.gammaStatistic()
    """
    if tree.tip_count < 3 or not tree.total_length:
        raise RevError("gammaStatistic() needs a tree with branch lengths and at least three tips")
    lengths = np.cumsum(lineage_times(tree)[::-1])
    return float((lengths[:-1].mean() / lengths[-1] - 0.5) * math.sqrt(12 * (tree.tip_count - 2)))


@function("Tree.getInverseES() -> RealPos[]")
def inverse_equal_splits(tree: Tree) -> list[float]:
    """For each tip, one over its share of the branches above it, if each is split equally at every node.

    > tree.getInverseES()
    """
    shares, parents = [0.0] * tree.node_count, tree.parents.tolist()
    for node in tree.postorder[-2::-1].tolist():
        shares[node] = shares[parents[node]] / len(tree.children(parents[node])) + tree.lengths[node]
    return [1 / share if share else math.inf for share in shares[: tree.tip_count]]

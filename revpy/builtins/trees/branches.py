"""Quantities that follow from the branches of a tree: rates, lengths, diversity and contrasts."""

import math
from typing import Any

import numpy as np

from revpy.builtins.characters.types import CONTINUOUS, index_of
from revpy.builtins.core.vectors import known, length
from revpy.builtins.registry import function
from revpy.builtins.trees.edits import assembled
from revpy.builtins.trees.queries import node_age, tips_named
from revpy.builtins.trees.taxa import TAXA, Taxa
from revpy.builtins.trees.types import ages_of, node_numbered
from revpy.errors import RevError, listing
from revpy.kernels.maths import exp
from revpy.kernels.operands import Scratch, is_symbolic
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import IntMatrix, Ints, Vector
from revpy.phylo.characters import ContinuousData
from revpy.phylo.live_tree import LiveTree, example_of
from revpy.phylo.markov.transitions import branch_times
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Tree


def _top_of_branch(parents: Ints, node: int) -> float:
    return float(node if node >= parents.size else parents[node - 1] + 1)


@function("nodeAgeByID(tree: TimeTree, nodeID: Natural, stemAge: Bool = FALSE) -> RealPos", traceable=True)
def age_by_number(tree: Tree, node: int, stem: bool) -> Any:
    """The age of a node or, with `stemAge`, that of its parent. The root counts as its own parent.

    > nodeAgeByID(tree, 5, stemAge=TRUE)
    """
    node_numbered(example_of(tree), known(node))
    top = scalar_step(_top_of_branch, tree.parents, node) if known(stem) else node
    return node_age(tree, top if is_symbolic(top) else int(top))


def _mean_decayed(out: Vector, parents: Ints, ages: Vector, start: float, decay: float) -> None:
    for node in range(out.size):
        top = ages[parents[node]]
        fall = decay * (top - ages[node])
        out[node] = start * exp(decay * (top - ages[-1])) * (-math.expm1(-fall) / fall if fall > 0 else 1.0)


@function("fnEarlyBurst(tree: TimeTree, sigma: RealPos, lambda: RealPos) -> RealPos[]", traceable=True)
def early_burst(tree: Tree, start: Any, decay: Any) -> Any:
    """For each branch, the mean along it of sigma exp(-lambda t), where t is the time since the root.

    If sigma is a variance, Brownian motion needs the square roots of these for its branchRates.

    > burst := fnEarlyBurst(psi, 2, rate)
    """
    return array_step((tree.node_count - 1,), _mean_decayed, tree.parents, ages_of(tree), start, decay)


@function("fnChronoToPhylo(tree: TimeTree, rates: RealPos[]) -> BranchLengthTree", traceable=True)
def phylogram(tree: Tree, rates: Any) -> Any:
    """A tree without a clock, in which each branch's length is its time multiplied by its rate.

    > fnChronoToPhylo(tree, [1, 1, 2, 2, 0.5, 0.5])
    """
    if length(rates) != tree.node_count - 1:
        raise RevError(f"the tree has {tree.node_count - 1} branches, but there are {length(rates)} rates")
    return assembled(tree, branch_times(tree.lengths, rates))


def _spanned(parents: Ints, postorder: Ints, lengths: Vector, tips: Ints, to_root: bool, below: Ints) -> float:
    total = 0.0
    for node in range(below.size):
        below[node] = 0
    for tip in tips:
        below[tip] = 1
    for node in postorder[:-1]:
        below[parents[node]] += below[node]
        if below[node] > 0 and (to_root or below[node] < tips.size):
            total += lengths[node]
    return total


@function(f"fnPD(tree: Tree, sample: {TAXA}, includeRoot: Bool = FALSE) -> RealPos", traceable=True)
def diversity(tree: Tree, sample: Taxa, to_root: Any) -> Any:
    """Faith's phylogenetic diversity: the length of the branches that join some tips, and with includeRoot the root.

    > fnPD(tree, clade("A", "C"))
    """
    tips, below = tips_named(tree, sample), Scratch(tree.node_count, dtype="int64")
    return scalar_step(_spanned, tree.parents, tree.postorder, tree.lengths, tips, to_root, below)


def _contrasts(
    out: Vector, children: IntMatrix, postorder: Ints, lengths: Vector, tips: Vector, scaled: bool, work: Vector
) -> None:
    """`work` has each node's estimate, and then the variance that it has at the top of its branch."""
    count = lengths.size
    for node in postorder:
        if node < tips.size:
            work[node], work[count + node] = tips[node], lengths[node]
            continue
        left, right = children[node, 0], children[node, 1]
        variance, difference = work[count + left] + work[count + right], work[left] - work[right]
        out[node - tips.size] = difference / math.sqrt(variance) if scaled else difference
        work[node] = work[left] - difference * work[count + left] / variance
        work[count + node] = lengths[node] + work[count + left] * work[count + right] / variance


@function(
    f"fnPhylogeneticIndependentContrasts|fnPIC(tree: Tree, data: {CONTINUOUS}, site: Natural, normalized: Bool)"
    " -> Real[]",
    traceable=True,
)
def contrasts(tree: Any, data: ContinuousData, site: int, normalized: Any) -> Any:
    """Felsenstein's contrasts of one character, by internal node: its first child's value less its second's.

    `normalized` divides each by its standard deviation under Brownian motion at rate 1.

    > fnPIC(tree, traits, site=1, normalized=TRUE)
    """
    example = example_of(tree)
    if any(len(children) != 2 for children in example.child_lists[tree.tip_count :]):
        raise RevError("contrasts need a rooted tree in which every internal node has two children")
    column = data.cells[data.taxon_mask, index_of(known(site), data.cells.shape[1], "character")]
    values = column[rows_for_tips(tree.names, data.names)]
    if absent := listing(name for name, x in zip(tree.names, values) if math.isnan(x)):
        raise RevError(f"character {site} is missing for {absent}; drop those tips first")
    moves = isinstance(tree, LiveTree) and not tree.has_fixed_topology
    children = tree.child_table if moves else np.array([pair or (0, 0) for pair in example.child_lists])
    operands = children, tree.postorder, tree.lengths, values, normalized, Scratch(2 * tree.node_count)
    return array_step((tree.tip_count - 1,), _contrasts, *operands)

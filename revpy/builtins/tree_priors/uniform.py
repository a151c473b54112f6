"""Trees with uniform topologies or ages."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from revpy.builtins.distributions.nesting import require_support
from revpy.builtins.distributions.repeated import staged_density
from revpy.builtins.tree_priors.family import (
    Arguments,
    TimeTreePrior,
    TreePrior,
    restricted,
    start_conditions,
    tree_prior,
)
from revpy.builtins.tree_priors.tips import with_taxa
from revpy.errors import RevError
from revpy.kernels.maths import xlogy
from revpy.kernels.operands import is_symbolic
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Density, Ints, Rng, Vector, apply
from revpy.phylo.clade import clade_node, common_ancestor
from revpy.phylo.constraints import Constraints
from revpy.phylo.live_queries import ancestor_step
from revpy.phylo.random_trees import centred, constrained_topology, hung_from, ranked_tree
from revpy.phylo.taxon import Taxon
from revpy.phylo.tree import Tree
from revpy.phylo.tree_edits import unrooted


def _uniform_ages(tip_count: int, root_age: float) -> float:
    return math.lgamma(tip_count - 1) - xlogy(tip_count - 2, root_age)


@tree_prior("dnUniformTimeTree(rootAge: RealPos, taxa: Taxon[]) ~ TimeTree")
class UniformTimeTree(TimeTreePrior):
    """Splits at independent, uniform ages below the root: (n-2)! / rootAge^(n-2), with no term for the topology.

    A draw is exact, with all labelled histories equally likely, if all taxa are living; else it is a starting tree.

    > timetree ~ dnUniformTimeTree(rootAge=3, taxa=tree.taxa())
    """

    requires = start_conditions("rootAge")

    def tree_density(self, tree: Tree, given: Arguments) -> Any:
        return scalar_step(_uniform_ages, tree.tip_count, given["rootAge"])

    def exact_draw(self, rng: Rng, given: Arguments) -> Tree | None:
        taxa, age = given["taxa"], given["rootAge"]
        if any(taxon.age for taxon in taxa):
            return None
        return ranked_tree(rng, taxa, age * np.append(rng.random(len(taxa) - 2), 1.0))


def _hangs_from_top(parents: Ints, node: int) -> float:
    return 0.0 if parents[node - 1] == parents.size - 1 else -math.inf


@tree_prior(
    "dnUniformTopology(taxa: Taxon[], outgroup: Clade = NULL, constraints: Clade[] = NULL, rooted: Bool = FALSE)"
    " ~ BranchLengthTree"
)
class UniformTopology(TreePrior):
    """All bifurcating topologies alike: 1 / (2n-5)!!, or 1 / (2n-3)!! if rooted.

    The density is 0 unless the outgroup and each constraint is a clade (without a root, one side of a branch), and is
    not renormalised. A draw has branches of length 1. It is exact, unless a clade has optional matches.

    > topology ~ dnUniformTopology(tree.taxa(), outgroup=clade("A"))
    """

    has_times = False

    def check_arguments(self, given: Arguments) -> None:
        if not given.get("rooted") and len(given["taxa"]) < 3:
            raise RevError("an unrooted tree needs three taxa or more")
        self.constraints(given["taxa"], given)

    def constraints(self, taxa: Sequence[Taxon], given: Arguments) -> Constraints:
        constraints = Constraints(taxa, given.get("rooted", False))
        if given["outgroup"]:
            constraints.add_outgroup(given["outgroup"])
        for clade in given.get("constraints") or []:
            constraints.add_clade(clade)
        return constraints

    def state_of(self, value: Tree, *parameters: Any) -> Tree:
        given = self.arguments(parameters)
        tree = value.same_shape(ages=None, rooted=True) if given.get("rooted") else unrooted(value)
        self.require_bifurcating(tree)
        tree = with_taxa(tree, given["taxa"])
        if given["outgroup"] and not tree.rooted:
            tips = given["outgroup"].tips_in(tree)
            if clade_node(tree, tips) is not None and tree.parents[common_ancestor(tree, tips)] != tree.root:
                return hung_from(tree, tips)
        return tree

    def log_density(self, state: Tree, *parameters: Any) -> Any:
        k = state.tip_count - (1 if state.rooted else 2)  # there are (2k-1)!! topologies
        given = self.arguments(parameters)
        allowed = [self.constraints(state.taxa, given).log_indicator(state)]
        if given["outgroup"] and not state.rooted and is_symbolic(state):  # moves are to leave it at the base
            outgroup = ancestor_step(state, given["outgroup"].tips_in(state))
            allowed.append(scalar_step(_hangs_from_top, state.parents, outgroup))
        return restricted(0.0 - math.fsum(map(math.log, range(1, 2 * k, 2))), *allowed)

    def draw(self, rng: Rng, *parameters: Any) -> Tree:
        given = self.arguments(parameters)
        tree = constrained_topology(rng, self.constraints(given["taxa"], given))
        if given["outgroup"]:
            return hung_from(tree, given["outgroup"].tips_in(tree))
        return tree if given.get("rooted") else centred(tree)


def _with_lengths(topology: float, lengths: Vector, each: Density) -> float:
    total = topology
    for branch in range(lengths.size - 1):
        total += apply(each, lengths[branch])
    return total


@tree_prior(
    "dnUniformTopologyBranchLength(taxa: Taxon[], outgroup: Clade = NULL"
    ", branchLengthDistribution: Distribution__RealPos) ~ BranchLengthTree"
)
class UniformTopologyBranchLength(UniformTopology):
    """An unrooted dnUniformTopology with 2n-3 independent branch lengths. A draw is exact.

    > unrooted ~ dnUniformTopologyBranchLength(tree.taxa(), branchLengthDistribution=dnExponential(10))
    """

    has_times = True

    def check_arguments(self, given: Arguments) -> None:
        super().check_arguments(given)
        require_support(self, given["branchLengthDistribution"], "interval")

    def log_density(self, state: Tree, *parameters: Any) -> Any:
        topology = super().log_density(state, *parameters)
        return scalar_step(_with_lengths, topology, state.lengths, staged_density(parameters[-1]))

    def draw(self, rng: Rng, *parameters: Any) -> Tree:
        tree = super().draw(rng, *parameters)
        lengths = [parameters[-1].draw(rng) for _ in range(tree.node_count - 1)]
        return tree.same_shape(lengths=np.array([*lengths, 0.0]))

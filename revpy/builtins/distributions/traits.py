"""Continuous traits on a tree: Brownian motion, correlated or not, and Ornstein-Uhlenbeck."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.builtins.distributions.trait_steps import (
    brownian_density,
    by_missing_tips,
    check_symmetric,
    independent_nodes,
    nodes_given_tips,
    of_traits,
    or_impossible,
    pruned,
    rate_factor,
    root_of,
    sum_of,
    values_of,
)
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.kernels.operands import Scratch, is_symbolic, shape_of, size_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Matrix, Rng
from revpy.phylo import correlated
from revpy.phylo.characters import ContinuousData
from revpy.phylo.gaussian import Merges
from revpy.phylo.gaussian_branches import Branches, simulate
from revpy.phylo.matching import unused_rows
from revpy.phylo.topology import Topology
from revpy.phylo.tree import Tree

DEFAULT_SITES = 10


class TraitFamily(Family):
    def tree_of(self, *parameters: Any) -> Any:
        return parameters[0]

    def trait_count(self, *parameters: Any) -> int | None:
        """The number of traits, if the parameters settle it."""
        raise NotImplementedError

    def state_of(self, value: ContinuousData, *parameters: Any) -> ContinuousData:
        traits, expected = len(values_of(self.tree_of(*parameters).names, value)), self.trait_count(*parameters)
        if expected not in (None, traits):
            raise RevError(f"the data have {traits} characters, but this {self.name} describes {expected}")
        if traits == 0:
            raise RevError("the data have no included characters")
        return value

    def remarks(self, value: ContinuousData, *parameters: Any) -> Iterator[str]:
        yield from unused_rows(self.tree_of(*parameters).names, value.names)

    def at_nodes(self, state: ContinuousData, noise: Any, *parameters: Any) -> Any:
        """Traits x nodes, given the tips: a joint draw for standard normal `noise` of that shape, the means for 0s."""
        raise NotImplementedError


def check_per_branch(family: Family, tree: Tree, **arguments: Any) -> None:
    if tree.tip_count < 2 or not (is_symbolic(tree) or (tree.lengths[:-1] >= 0).all()):
        raise RevError(f"{family.name}() needs a tree with two tips or more, and a length of 0 or more on each branch")
    for label, operand in arguments.items():
        if shape_of(operand) not in ((), (tree.root,)):
            raise RevError(f"'{label}' has {size_of(operand)} elements, but the tree has {tree.root} branches")


def site_count(sites: int | None = None, **per_site: Any) -> int | None:
    """The number of traits, if an argument has an element for each."""
    sizes = {label: size_of(operand) for label, operand in per_site.items() if shape_of(operand)}
    if empty := [label for label, size in sizes.items() if not size]:
        raise RevError(f"'{empty[0]}' is empty")
    if len({*sizes.values(), sites} - {None}) > 1:
        counts = [f"'{label}' has {size} elements" for label, size in sizes.items()]
        raise RevError(", but ".join(counts + [f"nSites is {sites}"] * (sites is not None)))
    return next(iter(sizes.values()), None)


def simulated(rng: Rng, tree: Tree, branches: Branches, root: Any, factor: Matrix) -> ContinuousData:
    return ContinuousData.from_values(tree.names, simulate(rng, tree, branches, root, factor)[: tree.tip_count])


@distribution(
    "dnPhyloBrownianREML(tree: Tree, branchRates: RealPos|RealPos[] = 1, siteRates: RealPos|RealPos[] = 1"
    ", nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class Brownian(TraitFamily):
    """Independent traits under Brownian motion: the density of their contrasts, which has no root value.

    Both rates are standard deviations, so a branch adds (branchRate x siteRate)^2 x length to a trait's variance.
    Missing values are left out trait by trait. A draw has nSites traits (10 by default) and starts from 0.

    > X ~ dnPhyloBrownianREML(tree, branchRates=sqrt(rate))
    > X.clamp(traits)
    """

    def check(self, tree: Tree, branch_sd: Any, site_sd: Any, *rest: Any) -> None:
        check_per_branch(self, tree, branchRates=branch_sd)
        site_count(fixed(rest[0], "nSites"), siteRates=site_sd)

    def trait_count(self, *parameters: Any) -> int | None:
        return site_count(siteRates=parameters[2])

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, branch_sd, site_sd = parameters[:3]

        def group_density(traits: list[int], values: Matrix, observed: Ints) -> Any:
            scales = of_traits(site_sd, traits)

            def whiten(rows: Any) -> Any:
                return array_step(shape_of(rows), correlated.scale_rows, scales, rows)

            log_det = scalar_step(correlated.log_squared_product, scales)
            return brownian_density(tree, values, observed, branch_sd, whiten, log_det, self.roots(traits, *parameters))

        return sum_of(group_density(*group) for group in by_missing_tips(values_of(tree.names, state)))

    def roots(self, traits: list[int], *parameters: Any) -> Any:
        return None

    def at_nodes(self, state: ContinuousData, noise: Any, *parameters: Any) -> Any:
        tree, branch_sd, site_sd = parameters[:3]
        branches = Branches.scaled(tree, branch_sd)
        return independent_nodes(tree, state, noise, site_sd, branches, lambda traits: self.roots(traits, *parameters))

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, branch_sd, site_sd, *root, sites = parameters
        scales = np.broadcast_to(site_sd, self.trait_count(*parameters) or sites or DEFAULT_SITES)
        return simulated(rng, tree, Branches.scaled(tree, branch_sd), root[0] if root else 0.0, scales)


@distribution(
    "dnPhyloBrownianMVN(tree: Tree, branchRates: RealPos|RealPos[] = 1, siteRates: RealPos|RealPos[] = 1"
    ", rootStates: Real|Real[] = 0, nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class RootedBrownian(Brownian):
    """Independent traits under Brownian motion: their full density, given the root's values.

    The rates are standard deviations, as in dnPhyloBrownianREML. rootStates may have an element per trait.

    > X ~ dnPhyloBrownianMVN(tree, branchRates=sqrt(rate), rootStates=mu)
    > X.clamp(traits)
    """

    def check(self, tree: Tree, branch_sd: Any, site_sd: Any, *rest: Any) -> None:
        check_per_branch(self, tree, branchRates=branch_sd)
        site_count(fixed(rest[1], "nSites"), siteRates=site_sd, rootStates=rest[0])

    def trait_count(self, *parameters: Any) -> int | None:
        return site_count(siteRates=parameters[2], rootStates=parameters[3])

    def roots(self, traits: list[int], *parameters: Any) -> Any:
        return of_traits(parameters[3], traits)


@distribution(
    "dnPhyloMultivariateBrownianREML(tree: Tree, branchRates: RealPos|RealPos[] = 1, rateMatrix: MatrixReal)"
    " ~ ContinuousCharacterData"
)
class CorrelatedBrownian(TraitFamily):
    """Correlated traits under Brownian motion: the density of their contrasts, which has no root value.

    branchRates are standard deviations, so a branch adds branchRate^2 x length x rateMatrix to the covariance.
    Missing values are integrated out. A draw starts from 0.

    > X ~ dnPhyloMultivariateBrownianREML(tree, rateMatrix=matrix([[1, 0.5], [0.5, 2]]))
    > X.clamp(traits)
    """

    def check(self, tree: Tree, branch_sd: Any, rates: Any) -> None:
        check_per_branch(self, tree, branchRates=branch_sd)
        check_symmetric(rates, "rateMatrix")

    def trait_count(self, *parameters: Any) -> int:
        return shape_of(parameters[2])[0]

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, branch_sd, rates = parameters
        values, factor = values_of(tree.names, state), rate_factor(rates)
        (_, complete, observed), *others = by_missing_tips(values)
        if others:
            return or_impossible(scalar_step(correlated.prune_with_gaps, *self._with_gaps(values, factor, *parameters)))

        def whiten(rows: Matrix) -> Any:
            return array_step(rows.shape, correlated.whiten, factor, rows)

        log_det = scalar_step(correlated.log_determinant, factor)
        return or_impossible(brownian_density(tree, complete, observed, branch_sd, whiten, log_det))

    def at_nodes(self, state: ContinuousData, noise: Any, *parameters: Any) -> Any:
        tree, branch_sd, rates = parameters
        values, factor, shape = values_of(tree.names, state), rate_factor(rates), shape_of(noise)
        (_, complete, observed), *others = by_missing_tips(values)
        if others:
            work = noise, np.nanmean(values, axis=1), Scratch((tree.node_count + 1, len(values)))
            operands = self._with_gaps(values, factor, *parameters)
            return array_step(shape, correlated.reconstruct_with_gaps, *work, *operands)
        coloured = array_step(shape, correlated.colour, factor, noise)
        return nodes_given_tips(Merges.of(tree), complete, observed, coloured, Branches.scaled(tree, branch_sd))

    @staticmethod
    def _with_gaps(values: Matrix, factor: Any, tree: Tree, branch_sd: Any, rates: Any) -> tuple[Any, ...]:
        """The operands of `prune_with_gaps`."""
        for trait in np.flatnonzero(np.isnan(values).all(axis=1)):
            raise RevError(f"character {trait + 1} is missing in every taxon; exclude it, and shrink 'rateMatrix'")
        if not (is_symbolic(tree) or (tree.lengths[: tree.tip_count][np.isfinite(values).any(axis=0)] > 0).all()):
            raise RevError("when a taxon lacks only some characters, every tip with data needs a branch longer than 0")
        centred, work = values.T - np.nanmean(values, axis=1), correlated.Messages.empty(tree.node_count, len(values))
        return Topology.of(tree), centred, Branches.scaled(tree, branch_sd).variance, rates, factor, work

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, branch_sd, rates = parameters
        return simulated(rng, tree, Branches.scaled(tree, branch_sd), 0.0, root_of(rates, "rateMatrix"))


@distribution(
    "dnPhyloOrnsteinUhlenbeckREML|dnPhyloOrnsteinUhlenbeckPruning|dnPhyloOrnsteinUhlenbeckMVN"
    "|dnPhyloOrnsteinUhlenbeckThreePoint(tree: Tree, alpha: RealPos|RealPos[] = 1, theta: Real|Real[] = 1"
    ", sigma: RealPos|RealPos[] = 1, rootStates: Real|Real[] = 0, nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class OrnsteinUhlenbeck(TraitFamily):
    """Independent traits, pulled towards theta with strength alpha: their full density, given the root's values.

    alpha, theta and sigma (a standard deviation) may each have an element per branch, and rootStates one per trait.
    At alpha = 0 this is Brownian motion. Missing values are left out. A draw has nSites traits (10 by default).

    > X ~ dnPhyloOrnsteinUhlenbeckREML(tree, alpha=rate, theta=mu, sigma=0.5, rootStates=mu)
    > X.clamp(traits)
    """

    def check(self, tree: Tree, alpha: Any, theta: Any, sigma: Any, root: Any, sites: int | None) -> None:
        check_per_branch(self, tree, alpha=alpha, theta=theta, sigma=sigma)
        site_count(fixed(sites, "nSites"), rootStates=root)

    def trait_count(self, *parameters: Any) -> int | None:
        return site_count(rootStates=parameters[4])

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, root, branches = parameters[0], parameters[4], Branches.pulled(*parameters[:4])

        def group_density(traits: list[int], values: Matrix, observed: Ints) -> Any:
            return pruned(tree, values, observed, branches, of_traits(root, traits))

        return sum_of(group_density(*group) for group in by_missing_tips(values_of(tree.names, state)))

    def at_nodes(self, state: ContinuousData, noise: Any, *parameters: Any) -> Any:
        tree, root, branches = parameters[0], parameters[4], Branches.pulled(*parameters[:4])
        return independent_nodes(tree, state, noise, 1.0, branches, lambda traits: of_traits(root, traits))

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, root, sites = parameters[0], *parameters[4:]
        scales = np.ones(self.trait_count(*parameters) or sites or DEFAULT_SITES)
        return simulated(rng, tree, Branches.pulled(*parameters[:4]), root, scales)

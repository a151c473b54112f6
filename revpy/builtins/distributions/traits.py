"""Continuous traits on a tree: Brownian motion, correlated or not, and Ornstein-Uhlenbeck."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from revpy.builtins.core.operators import add
from revpy.builtins.core.vectors import items
from revpy.builtins.distributions.declaring import distribution, fixed
from revpy.errors import RevError
from revpy.graph.distribution import Family
from revpy.kernels.maths import LN_2PI, log
from revpy.kernels.operands import is_symbolic, shape_of, size_of
from revpy.kernels.steps import array_step, gather, scalar_step
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.phylo import correlated, gaussian
from revpy.phylo.characters import ContinuousData
from revpy.phylo.gaussian import Branches, Cache, Topology
from revpy.phylo.matching import rows_for_tips, unused_rows
from revpy.phylo.tree import Tree

_DEFAULT_SITES = 10


class TraitFamily(Family):
    """The first parameter is the tree."""

    def trait_count(self, *parameters: Any) -> int | None:
        """The number of traits, if the parameters settle it."""
        raise NotImplementedError

    def state_of(self, value: ContinuousData, *parameters: Any) -> ContinuousData:
        traits, expected = tip_values(parameters[0], value).shape[0], self.trait_count(*parameters)
        if expected not in (None, traits):
            raise RevError(f"the data have {traits} characters, but this {self.name} describes {expected}")
        if traits == 0:
            raise RevError("the data have no included characters")
        return value

    def remarks(self, value: ContinuousData, *parameters: Any) -> Iterator[str]:
        yield from unused_rows(parameters[0].names, value.names)

    def check_per_branch(self, tree: Tree, **arguments: Any) -> None:
        branches = tree.parents.size - 1
        if len(tree.names) < 2 or not (tree.lengths[:-1] >= 0).all():
            raise RevError(
                f"{self.name}() needs a tree with two tips or more, and a length of 0 or more on each branch"
            )
        for label, operand in arguments.items():
            if shape_of(operand) not in ((), (branches,)):
                raise RevError(f"'{label}' has {size_of(operand)} elements, but the tree has {branches} branches")


def tip_values(tree: Tree, data: ContinuousData) -> Matrix:
    """Traits x tips, NaN where missing."""
    return data.included_values()[rows_for_tips(tree.names, data.names)].T


def _by_missing_tips(values: Matrix) -> Iterator[tuple[list[int], Matrix, Ints]]:
    """Groups of traits that are missing in the same tips: their numbers, their values, and the observed tips."""
    groups: dict[bytes, list[int]] = {}
    for trait, row in enumerate(values):
        groups.setdefault(np.isnan(row).tobytes(), []).append(trait)
    for traits in groups.values():
        yield traits, np.nan_to_num(values[traits]), np.isfinite(values[traits[0]]).astype(np.int64)


def _of_traits(operand: Any, traits: list[int]) -> Any:
    """The entries for these traits of a parameter that has one for each trait, or one for all."""
    if shape_of(operand) == (len(traits),):
        return operand
    entries = items(operand) if shape_of(operand) else None
    return gather([entries[trait] if entries else operand for trait in traits])


def _sum(terms: Iterator[Any]) -> Any:
    total = next(terms)
    for term in terms:
        total = scalar_step(add, total, term)
    return total


def _variances(tree: Tree, sd: Any) -> Any:
    return array_step((tree.parents.size - 1,), gaussian.brownian_variances, tree.lengths, sd)


def _sum_of_squares(values: Vector) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total


def _one_rate_density(sd: float, squares: float, log_det: float, contrasts: int, traits: int, spreads: float) -> float:
    return -0.5 * (contrasts * (traits * (LN_2PI + 2 * log(sd)) + log_det) + traits * spreads + squares / (sd * sd))


def _unwhitened(density: float, log_det: float, contrasts: int) -> float:
    return density - 0.5 * contrasts * log_det


def _brownian(
    tree: Tree, values: Matrix, observed: Ints, sd: Any, whiten: Callable[[Matrix], Any], log_det: Any
) -> Any:
    """The density of contrasts, for traits that `whiten` makes independent and of unit rate."""
    count = max(int(observed.sum()) - 1, 0)
    if shape_of(sd):
        branches, cache = (
            Branches(_variances(tree, sd), np.zeros(1), np.zeros(1)),
            Cache.empty(tree.parents.size, *values.shape),
        )
        density = scalar_step(gaussian.prune, Topology.of(tree), whiten(values), observed, branches, [], cache)
        return scalar_step(_unwhitened, density, log_det, count)
    # With one rate the tree is pruned once, and a triangular factor of the contrasts stands for them all.
    contrasts, spreads = gaussian.independent_contrasts(tree, values, observed)
    if not (spreads > 0).all():
        raise RevError("two tips are at distance 0 from each other, so their traits have no density")
    squares = scalar_step(_sum_of_squares, whiten(np.linalg.qr(contrasts, "r").T)) if count else 0.0
    return scalar_step(_one_rate_density, sd, squares, log_det, count, len(values), np.log(spreads).sum())


def _site_count(per_site: Any, sites: int | None, label: str) -> int | None:
    if shape_of(per_site) and sites not in (None, size_of(per_site)):
        raise RevError(f"'{label}' has {size_of(per_site)} elements, but nSites is {sites}")
    return size_of(per_site) if shape_of(per_site) else None


@distribution(
    "dnPhyloBrownianREML(tree: Tree, branchRates: RealPos|RealPos[] = 1, siteRates: RealPos|RealPos[] = 1"
    ", nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class Brownian(TraitFamily):
    """Independent traits under Brownian motion: the density of their contrasts, which has no root value.

    Both rates are standard deviations, so a branch adds (branchRate x siteRate)^2 x length to a trait's variance.
    Missing values are left out trait by trait. A draw has nSites traits (10 by default) and starts from 0.
    """

    def check(self, tree: Tree, branch_sd: Any, site_sd: Any, sites: int | None) -> None:
        self.check_per_branch(tree, branchRates=branch_sd)
        _site_count(site_sd, fixed(sites, "nSites"), "siteRates")

    def trait_count(self, *parameters: Any) -> int | None:
        return _site_count(parameters[2], None, "siteRates")

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, branch_sd, site_sd, _ = parameters

        def group_density(traits: list[int], values: Matrix, observed: Ints) -> Any:
            scales = _of_traits(site_sd, traits)

            def whiten(rows: Matrix) -> Any:
                return array_step(rows.shape, correlated.scale_rows, scales, rows)

            return _brownian(
                tree, values, observed, branch_sd, whiten, scalar_step(correlated.log_squared_product, scales)
            )

        return _sum(group_density(*group) for group in _by_missing_tips(tip_values(tree, state)))

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, branch_sd, site_sd, sites = parameters
        scales = np.broadcast_to(site_sd, self.trait_count(*parameters) or sites or _DEFAULT_SITES)
        return _draw_brownian(rng, tree, branch_sd, np.diag(scales))


def _draw_brownian(rng: Rng, tree: Tree, sd: Any, factor: Matrix) -> ContinuousData:
    branches = Branches(_variances(tree, sd), np.zeros(1), np.zeros(1))
    return ContinuousData.from_values(
        tree.names, gaussian.simulate(rng, tree, branches, np.zeros(1), factor)[: tree.tip_count]
    )


@distribution(
    "dnPhyloMultivariateBrownianREML(tree: Tree, branchRates: RealPos|RealPos[] = 1, rateMatrix: MatrixReal)"
    " ~ ContinuousCharacterData"
)
class CorrelatedBrownian(TraitFamily):
    """Correlated traits under Brownian motion: the density of their contrasts, which has no root value.

    branchRates are standard deviations, so a branch adds branchRate^2 x length x rateMatrix to the covariance.
    Missing values are integrated out. A draw starts from 0.
    """

    def check(self, tree: Tree, branch_sd: Any, rates: Any) -> None:
        self.check_per_branch(tree, branchRates=branch_sd)
        rows, columns = shape_of(rates)
        if rows != columns or not (is_symbolic(rates) or np.allclose(rates, rates.T, rtol=1e-9, atol=0)):
            raise RevError("'rateMatrix' must be a symmetric matrix")

    def trait_count(self, *parameters: Any) -> int:
        return shape_of(parameters[2])[0]

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, branch_sd, rates = parameters
        values, traits = tip_values(tree, state), self.trait_count(*parameters)
        factor = array_step((traits + 1, traits), correlated.factorise, rates)
        (_, complete, observed), *others = _by_missing_tips(values)
        if not others:

            def whiten(rows: Matrix) -> Any:
                return array_step(rows.shape, correlated.whiten, factor, rows)

            return _brownian(
                tree, complete, observed, branch_sd, whiten, scalar_step(correlated.log_determinant, factor)
            )
        for trait in np.flatnonzero(np.isnan(values).all(axis=1)):
            raise RevError(f"character {trait + 1} is missing in every taxon; exclude it, and shrink 'rateMatrix'")
        if not (tree.lengths[: len(tree.names)][np.isfinite(values).any(axis=0)] > 0).all():
            raise RevError("when a taxon lacks only some characters, every tip with data needs a branch longer than 0")
        centred, work = values.T - np.nanmean(values, axis=1), correlated.Messages.empty(tree.parents.size, traits)
        variances = _variances(tree, branch_sd)
        return scalar_step(correlated.prune_with_gaps, Topology.of(tree), centred, variances, rates, factor, work)

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, branch_sd, rates = parameters
        # Eigenvectors, since a covariance that is built from a draw of its prior may be singular to rounding.
        variances, axes = np.linalg.eigh(rates)
        if variances[0] < -1e-9 * abs(variances[-1]):
            raise RevError("'rateMatrix' must be positive definite")
        return _draw_brownian(rng, tree, branch_sd, axes * np.sqrt(variances.clip(0)))


@distribution(
    "dnPhyloOrnsteinUhlenbeckREML|dnPhyloOrnsteinUhlenbeckPruning|dnPhyloOrnsteinUhlenbeckMVN"
    "|dnPhyloOrnsteinUhlenbeckThreePoint(tree: Tree, alpha: RealPos|RealPos[] = 1, theta: Real|Real[] = 1"
    ", sigma: RealPos|RealPos[] = 1, rootStates: Real|Real[] = 0, nSites: Natural = NULL) ~ ContinuousCharacterData"
)
class OrnsteinUhlenbeck(TraitFamily):
    """Independent traits, pulled towards theta with strength alpha: their full density, given the root's values.

    alpha, theta and sigma (a standard deviation) may each have an element per branch, and rootStates one per trait.
    At alpha = 0 this is Brownian motion. Missing values are left out. A draw has nSites traits (10 by default).
    """

    def check(self, tree: Tree, alpha: Any, theta: Any, sigma: Any, root: Any, sites: int | None) -> None:
        self.check_per_branch(tree, alpha=alpha, theta=theta, sigma=sigma)
        _site_count(root, fixed(sites, "nSites"), "rootStates")

    def trait_count(self, *parameters: Any) -> int | None:
        return _site_count(parameters[4], None, "rootStates")

    @staticmethod
    def branches(tree: Tree, alpha: Any, theta: Any, sigma: Any) -> Branches:
        shape = (tree.parents.size - 1,)
        pull = array_step(shape, gaussian.pulls, tree.lengths, alpha)
        return Branches(array_step(shape, gaussian.pulled_variances, tree.lengths, alpha, pull, sigma), pull, theta)

    def log_density(self, state: ContinuousData, *parameters: Any) -> Any:
        tree, root, branches = parameters[0], parameters[4], self.branches(*parameters[:4])

        def group_density(traits: list[int], values: Matrix, observed: Ints) -> Any:
            cache = Cache.empty(tree.parents.size, *values.shape)
            return scalar_step(
                gaussian.prune, Topology.of(tree), values, observed, branches, _of_traits(root, traits), cache
            )

        return _sum(group_density(*group) for group in _by_missing_tips(tip_values(tree, state)))

    def draw(self, rng: Rng, *parameters: Any) -> ContinuousData:
        tree, root, sites = parameters[0], *parameters[4:]
        branches = Branches(*map(np.atleast_1d, self.branches(*parameters[:4])))
        factor = np.eye(self.trait_count(*parameters) or sites or _DEFAULT_SITES)
        return ContinuousData.from_values(
            tree.names, gaussian.simulate(rng, tree, branches, root, factor)[: tree.tip_count]
        )

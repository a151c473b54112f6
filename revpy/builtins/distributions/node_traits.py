"""Continuous traits with a value at every node of a tree, for moves to change."""

import math
from typing import Any

import numpy as np

from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import check_shape, distribution
from revpy.builtins.distributions.trait_steps import (
    check_symmetric,
    normal_density,
    rate_factor,
    root_of,
    sum_of_squares,
)
from revpy.builtins.distributions.traits import check_per_branch
from revpy.errors import RevError
from revpy.graph.distribution import Family, Support
from revpy.kernels.maths import LN_2PI, log, sqrt
from revpy.kernels.operands import Shape, is_symbolic, shape_of
from revpy.kernels.steps import array_step, scalar_step
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.phylo import correlated
from revpy.phylo.gaussian_branches import Branches, simulate
from revpy.phylo.tree import Tree


def _normaliser(variances: Vector) -> float:
    total = 0.0
    for variance in variances:
        total -= 0.5 * (LN_2PI + log(variance))
    return total


def _log_lengths(lengths: Vector) -> float:
    total = 0.0
    for node in range(lengths.size - 1):
        total += log(lengths[node])
    return total


def _drifting_density(
    x: Vector, constant: float, parents: Ints, variances: Vector, lengths: Vector, drift: float
) -> float:
    squares = 0.0
    for node in range(variances.size):
        squares += (x[node] - x[parents[node]] - drift * lengths[node]) ** 2 / variances[node]
    return constant - 0.5 * squares


def _pulled_density(x: Vector, constant: float, parents: Ints, branches: Branches, alpha: float, sigma: float) -> float:
    theta, stationary = branches.optimum[0], sigma * sigma / (2 * alpha)
    squares = LN_2PI + log(stationary) + (x[-1] - theta) ** 2 / stationary
    for node in range(x.size - 1):
        start = x[parents[node]]
        squares += (x[node] - start - branches.pull[node] * (theta - start)) ** 2 / branches.variance[node]
    return constant - 0.5 * float(squares)


def _standardised_changes(out: Matrix, x: Matrix, parents: Ints, lengths: Vector) -> None:
    for node in range(out.shape[1]):
        scale = 1 / sqrt(lengths[node])
        for trait in range(out.shape[0]):
            out[trait, node] = (x[node, trait] - x[parents[node], trait]) * scale


class _NodeFamily(Family):
    """The first parameter is the tree."""

    def shape(self, *parameters: Any) -> Shape:
        return (parameters[0].node_count,)

    def check_tree(self, tree: Tree, **per_branch: Any) -> None:
        check_per_branch(self, tree, **per_branch)
        for node in () if is_symbolic(tree) else np.flatnonzero(tree.lengths[:-1] == 0):
            raise RevError(f"{self.name}() needs every branch to be longer than 0, and that of node {node + 1} is not")

    def support(self, *_: Any) -> Support:
        return Support()

    def state_of(self, value: Any, *parameters: Any) -> Any:
        check_shape(self, value, self.shape(*parameters))
        return value


@distribution("dnPhyloBrownian|dnPhyloBM(tree: Tree, sigma: RealPos|RealPos[], drift: Real = 0) ~ Real[]")
class NodeBrownian(_NodeFamily):
    """A trait's value at each node under Brownian motion: the tips first, the root last.

    A branch adds drift x length to the mean and sigma^2 x length to the variance; sigma may have an element per
    branch. The root has a flat prior, so data or another prior must hold it in place. A draw starts from 0.

    > log_rates ~ dnPhyloBrownian(tree, sigma=0.5)
    """

    def check(self, tree: Tree, sigma: Any, _: Any) -> None:
        self.check_tree(tree, sigma=sigma)

    def log_density(self, state: Any, *parameters: Any) -> Any:
        tree, sigma, drift = parameters
        variances = Branches.scaled(tree, sigma).variance
        constant = scalar_step(_normaliser, variances)
        return scalar_step(_drifting_density, state, constant, tree.parents, variances, tree.lengths, drift)

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        tree, sigma, drift = parameters
        return simulate(rng, tree, Branches.scaled(tree, sigma), 0.0, np.ones(1))[:, 0] + drift * tree.depths()


@distribution(
    "dnPhyloOrnsteinUhlenbeck|dnPhyloOU(tree: Tree, sigma: RealPos, mean/theta: Real, phi/alpha: RealPos) ~ Real[]"
)
class NodeOrnsteinUhlenbeck(_NodeFamily):
    """A trait's value at each node, pulled towards its mean with strength phi: the tips first, the root last.

    sigma is a standard deviation. The root has the stationary distribution, whose variance is sigma^2 / (2 phi).

    > log_rates ~ dnPhyloOrnsteinUhlenbeck(tree, sigma=0.5, mean=-2, phi=1)
    """

    requires = positive("sigma", "phi")

    def check(self, tree: Tree, *_: Any) -> None:
        self.check_tree(tree)

    def log_density(self, state: Any, *parameters: Any) -> Any:
        tree, sigma, theta, alpha = parameters
        branches = Branches.pulled(tree, alpha, theta, sigma)
        constant = scalar_step(_normaliser, branches.variance)
        return scalar_step(_pulled_density, state, constant, tree.parents, branches, alpha, sigma)

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        tree, sigma, theta, alpha = parameters
        root = rng.normal(theta, sigma / math.sqrt(2 * alpha)) if alpha else math.nan
        return simulate(rng, tree, Branches.pulled(tree, alpha, theta, sigma), root, np.ones(1))[:, 0]


@distribution("dnPhyloBrownianMultiVariate(tree: Tree, sigma: MatrixReal) ~ MatrixReal")
class NodeCorrelatedBrownian(_NodeFamily):
    """Several traits at each node under Brownian motion, as x[node][trait]: the tips first, the root last.

    A branch adds length x sigma to the covariance. The root has a flat prior, and a draw starts from 0.

    > x ~ dnPhyloBrownianMultiVariate(tree, sigma=diagonalMatrix(2))
    """

    def check(self, tree: Tree, rates: Any) -> None:
        self.check_tree(tree)
        check_symmetric(rates, "sigma")

    def shape(self, *parameters: Any) -> Shape:
        return parameters[0].node_count, shape_of(parameters[1])[0]

    def log_density(self, state: Any, *parameters: Any) -> Any:
        tree, rates = parameters
        factor, shape = rate_factor(rates), (shape_of(rates)[0], tree.root)
        changes = array_step(shape, _standardised_changes, state, tree.parents, tree.lengths)
        squares = scalar_step(sum_of_squares, array_step(shape, correlated.whiten, factor, changes))
        log_det, spreads = scalar_step(correlated.log_determinant, factor), scalar_step(_log_lengths, tree.lengths)
        return scalar_step(normal_density, 1.0, squares, log_det, tree.root, shape[0], spreads)

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        tree, rates = parameters
        return simulate(rng, tree, Branches.scaled(tree, 1.0), 0.0, root_of(rates, "sigma"))

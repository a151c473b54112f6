"""The posterior of the rate of Brownian motion and of the values at the nodes, without a Markov chain.

Given the rate, the nodes are jointly normal and can be integrated out. That leaves one dimension, the logarithm
of the rate, in which the trapezoid rule is exact to many digits. Draws are independent.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from revpy.errors import RevError
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Rng, Vector, heavy
from revpy.phylo.trait_fits import Evidence, Reconstruction, check_varies, fast_anc, observed_by_node
from revpy.phylo.tree import Tree

_PRIOR_MEAN_OVER_ESTIMATE = 100
_NEGLIGIBLE = 30  # this far below its peak, a log density counts for nothing
_POINTS = 257
_POINTS_PER_COMPONENT = 4
_MOST_NUMBERS = 250_000_000


@dataclass(frozen=True, eq=False)
class TraitPosterior(Reconstruction):
    """`estimates`, `variances` and `sig2` are posterior means and variances, free of sampling error."""

    sig2_variance: float
    sig2_prior_mean: float
    sig2_samples: Vector
    samples: Matrix  # draws x nodes
    # Each node's posterior is a mixture of normals.
    weights: Vector
    component_means: Matrix  # nodes x components
    component_variances: Matrix

    def intervals(self, level: float = 0.95) -> Matrix:
        """Nodes x (lower, upper), with equal tails."""
        mixtures = self.weights, self.component_means, self.component_variances
        ends = [array_step(self.estimates.shape, _quantiles, 0.5 + side * level / 2, *mixtures) for side in (-1, 1)]
        return np.where(np.isnan(self.observed), ends, self.observed).T


@heavy
def _quantiles(out: Vector, p: float, weights: Vector, means: Matrix, variances: Matrix) -> None:
    """By Newton's method, with bisection whenever that would leave the bracket."""
    for node in range(out.size):
        low, high, x = math.inf, -math.inf, 0.0
        for k in range(weights.size):
            reach = 9 * math.sqrt(variances[node, k])
            low, high = min(low, means[node, k] - reach), max(high, means[node, k] + reach)
            x += weights[k] * means[node, k]
        for _ in range(100 if variances[node, 0] > 0 else 0):
            excess, slope = -p, 0.0
            for k in range(weights.size):
                scale = 1 / math.sqrt(2 * variances[node, k])
                z = (means[node, k] - x) * scale
                excess += weights[k] * 0.5 * math.erfc(z)
                slope += weights[k] * math.exp(-z * z) * scale / math.sqrt(math.pi)
            low, high = (x, high) if excess < 0 else (low, x)
            if abs(excess) < 1e-11 or not low < (low + high) / 2 < high:
                break
            x = x - excess / slope if low < x - excess / slope < high else (low + high) / 2
        out[node] = x


def _grid(log_density: Callable[[float], float], low: float, high: float) -> tuple[Vector, Vector]:
    """Even steps across all that counts of a density, and its values there up to a factor."""
    while True:
        grid = np.linspace(low, high, _POINTS)
        heights = np.array([log_density(x) for x in grid])
        first, last = np.flatnonzero(heights > np.nanmax(heights) - _NEGLIGIBLE)[[0, -1]]
        if last - first > _POINTS // 2:
            return grid, np.nan_to_num(np.exp(heights - np.nanmax(heights)))
        low, high = grid[max(first - 1, 0)], grid[min(last + 1, _POINTS - 1)]


def _draw(rng: Rng, grid: Vector, density: Vector, count: int) -> Vector:
    fine = np.linspace(grid[0], grid[-1], 64 * grid.size)
    cumulative = np.exp(np.interp(fine, grid, np.log(density + 1e-300))).cumsum()
    return np.asarray(np.interp(rng.random(count) * cumulative[-1], cumulative, fine))


def anc_bayes(
    rng: Rng,
    tree: Tree,
    tips: Vector,
    priors: Mapping[int, tuple[float, float]] | None = None,
    sig2_prior_mean: float | None = None,
    count: int = 1000,
) -> TraitPosterior:
    """`priors` has the mean and variance of a normal prior on some internal nodes; the others have flat priors.

    The rate has an exponential prior, whose mean is 100 times the estimate from the tips unless it is given.
    """
    priors = priors or {}
    if not all(0 <= variance < math.inf for _, variance in priors.values()):
        raise RevError("the variance of a prior must be finite, and 0 or more")
    if count * tree.node_count > _MOST_NUMBERS:
        raise RevError(f"{count} draws of {tree.node_count} nodes would take too much memory; ask for fewer samples")
    if sig2_prior_mean is not None and not 0 < sig2_prior_mean < math.inf:
        raise RevError("the prior mean of sig2 must be finite and above 0")
    means = {node: mean for node, (mean, _) in priors.items()}
    evidence = Evidence(tree, tips, means, count + 4 * _POINTS, with_ones=False)
    check_varies(tips)
    estimate = fast_anc(tree, tips).sig2
    prior_mean = sig2_prior_mean or _PRIOR_MEAN_OVER_ESTIMATE * estimate
    evidence.branches.variance[: evidence.extra] = [variance for _, variance in priors.values()]

    def set_rate(log_rate: float) -> None:
        np.multiply(tree.lengths[:-1], math.exp(log_rate), out=evidence.branches.variance[evidence.extra :])

    def log_density(log_rate: float) -> float:
        set_rate(log_rate)
        return evidence.prune() + log_rate - math.exp(log_rate) / prior_mean

    def nodes_at(log_rate: float) -> tuple[Vector, Vector]:
        set_rate(log_rate)
        values, variances = evidence.reconstruct()
        return values[0] + evidence.centre, variances.copy()

    log_density(math.log(estimate))
    evidence.check_spreads()
    low, high = sorted(map(math.log, (estimate, prior_mean)))
    grid, density = _grid(log_density, low - 10, high + 40)
    coarse, weights = grid[::_POINTS_PER_COMPONENT], density[::_POINTS_PER_COMPONENT]
    weights = weights / weights.sum()
    centres, spreads = np.ascontiguousarray(np.transpose([nodes_at(x) for x in coarse], (1, 2, 0)))
    estimates = centres @ weights
    variances = (spreads + (centres - estimates[:, None]) ** 2) @ weights
    sig2 = np.average(np.exp(grid), weights=density)
    sig2_variance = np.average((np.exp(grid) - sig2) ** 2, weights=density)

    log_rates, samples = _draw(rng, grid, density, count), np.empty((count, tree.node_count))
    for row, log_rate in zip(samples, log_rates):
        rng.standard_normal(out=evidence.noise)
        row[:] = nodes_at(log_rate)[0]
    observed = observed_by_node(tree, tips, {node: mean for node, (mean, variance) in priors.items() if not variance})
    given = ~np.isnan(observed)  # these are exact but for rounding
    estimates[given], variances[given], samples[:, given] = observed[given], 0, observed[given]
    rate = float(sig2), float(sig2_variance), prior_mean, np.exp(log_rates)
    return TraitPosterior(tree, observed, estimates, variances, *rate, samples, weights, centres, spreads)

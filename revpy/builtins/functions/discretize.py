"""A few equally probable categories in the place of a continuous distribution."""

import math
from typing import Any

from revpy.builtins.core.summaries import normalize
from revpy.builtins.distributions.conditions import guarded, positive
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.distributions.positive import beta_cdf, beta_quantile, gamma_cdf, gamma_quantile
from revpy.graph.distribution import Distribution
from revpy.graph.types import REAL, REAL_POS, Type, fits, vector_of
from revpy.kernels.operands import Shape
from revpy.kernels.steps import array_step
from revpy.kernels.types import Quantile, Vector, apply
from revpy.language.variables import check_size


def category_shape(count: Any) -> Shape:
    check_size(fixed(count, "the number of categories"))
    return (count,)


def _gamma_categories(out: Vector, shape: float, rate: float, median: bool) -> None:
    count, total = out.size, 0.0
    for i in range(count):
        if median:
            out[i] = gamma_quantile(shape, (i + 0.5) / count)
        else:  # the share of the mean that lies in this slice
            out[i] = (gamma_cdf(shape + 1, gamma_quantile(shape, (i + 1) / count)) if i + 1 < count else 1.0) - total
        total += out[i]
    if total == 0:  # every median underflowed, and the last is by far the largest
        out[count - 1] = total = 1.0
    for i in range(count):
        out[i] = out[i] / total * (count * shape / rate if shape > 0 and rate > 0 else math.nan)


@guarded(
    "fnDiscretizeGamma(shape: RealPos, rate: RealPos, numCats: Integer, median: Bool = FALSE) -> RealPos[]",
    positive("shape", "rate", "numCats"),
)
def discretize_gamma(shape: Any, rate: Any, count: Any, median: Any) -> Any:
    """The means of equally probable slices of a gamma distribution, or their medians, scaled to keep its mean.

    > alpha ~ dnExponential(1)
    > site_rates := fnDiscretizeGamma(alpha, alpha, 4)
    """
    return array_step(category_shape(count), _gamma_categories, shape, rate, median)


def _uneven_gamma_categories(out: Vector, alpha: float, beta: float, shape: float, rate: float, median: bool) -> None:
    count, start, below = out.size, 0.0, 0.0
    for i in range(count):
        end = beta_quantile(alpha, beta, (i + 1) / count)
        if median:
            out[i] = gamma_quantile(shape, (start + end) / 2)
            below += out[i] * (end - start) / shape
        else:
            share = gamma_cdf(shape + 1, gamma_quantile(shape, end)) - below
            # A slice too thin for a difference is as good as a point.
            out[i] = shape * share / (end - start) if end - start > 1e-8 else gamma_quantile(shape, (start + end) / 2)
            below += share
        start = end
    for i in range(count):
        out[i] /= below * rate


@guarded(
    "fnDiscretizeGammaFromBetaQuantiles(alpha: RealPos, beta: RealPos, shape: RealPos, rate: RealPos, "
    "numCats: Integer, median: Bool = FALSE) -> RealPos[]",
    positive("alpha", "beta", "shape", "rate", "numCats"),
)
def discretize_gamma_unevenly(alpha: Any, beta: Any, shape: Any, rate: Any, count: Any, median: Any) -> Any:
    """As fnDiscretizeGamma, but cut where the cumulative probability reaches the quantiles i / numCats of a beta.

    > fnDiscretizeGammaFromBetaQuantiles(alpha=2, beta=1, shape=0.5, rate=0.5, numCats=4)
    """
    return array_step(category_shape(count), _uneven_gamma_categories, alpha, beta, shape, rate, median)


def _beta_mean_below(alpha: float, beta: float, p: float) -> float:
    """The part of the mean that lies below the quantile p. One near 1 is found from that end, or it would round."""
    mean = alpha / (alpha + beta)
    if p <= beta_cdf(alpha, beta, 0.5):
        return mean * beta_cdf(alpha + 1, beta, beta_quantile(alpha, beta, p))
    return mean - (1 - p) + (1 - mean) * beta_cdf(beta + 1, alpha, beta_quantile(beta, alpha, 1 - p))


def _beta_categories(out: Vector, alpha: float, beta: float, median: bool) -> None:
    count, below = out.size, 0.0
    for i in range(count):
        if median:
            out[i] = beta_quantile(alpha, beta, (i + 0.5) / count)
        else:
            share = _beta_mean_below(alpha, beta, (i + 1) / count) - below
            out[i], below = 0.0 if share < 0 else 1.0 if count * share > 1 else count * share, below + share
    if median:
        total = out.sum()
        factor = min(count * alpha / (alpha + beta) / total, 1 / out[count - 1]) if total > 1e-300 else 1.0
        for i in range(count):
            out[i] = min(out[i] * factor, 1.0)


@guarded(
    "fnDiscretizeBeta(alpha: RealPos, beta: RealPos, numCats: Natural, median: Bool = FALSE) -> Probability[]",
    positive("alpha", "beta", "numCats"),
)
def discretize_beta(alpha: Any, beta: Any, count: Any, median: Any) -> Any:
    """The means of equally probable slices of a beta distribution, or their medians.

    Medians are scaled to keep its mean, but only so far that the last stays at most 1.

    > fnDiscretizeBeta(2, 2, numCats=5)
    """
    return array_step(category_shape(count), _beta_categories, alpha, beta, median)


def middle_quantiles(out: Vector, quantile: Quantile) -> None:
    for i in range(out.size):
        out[i] = apply(quantile, (i + 0.5) / out.size)


def _vector_of_draws(base: Type, _: Type) -> Type:
    assert base.draws
    return vector_of(base.draws)


@guarded(
    "fnDiscretizeDistribution(G0: Distribution__Real, num_cats: Integer) -> Real[]",
    positive("num_cats"),
    result_type=_vector_of_draws,
)
def discretize(base: Distribution, count: Any) -> Any:
    """The medians of equally probable slices of a distribution. They are not scaled to keep its mean.

    > categories := fnDiscretizeDistribution(dnLognormal(ln(rate), 0.587), 6)
    """
    return array_step(category_shape(count), middle_quantiles, base.bound("quantile"))


@guarded(
    "fnNormalizedQuantile(contDistribution: Distribution__Real, numCategories: Integer) -> Real[]",
    positive("numCategories"),
    result_type=lambda base, _: vector_of(REAL_POS if fits(base.draws, REAL_POS) else REAL),
)
def normalized_quantiles(base: Distribution, count: Any) -> Any:
    """The medians of equally probable slices of a distribution, scaled to have mean 1.

    > site_rates := fnNormalizedQuantile(dnLognormal(0, rate), 4)
    """
    return normalize(discretize(base, count), 1.0)


def _beta_pieces(out: Vector, alpha: float, beta: float) -> None:
    start = 0.0
    for i in range(out.size):
        end = beta_quantile(alpha, beta, (i + 1) / out.size) if i + 1 < out.size else 1.0
        out[i], start = end - start, end


@guarded(
    "fnBetaBrokenStick(alpha: RealPos, beta: RealPos, numCats: Natural) -> Simplex",
    positive("alpha", "beta", "numCats"),
)
def broken_stick(alpha: Any, beta: Any, count: Any) -> Any:
    """The widths of equally probable slices of a beta distribution.

    > fnBetaBrokenStick(2, 3, numCats=4)
    """
    return array_step(category_shape(count), _beta_pieces, alpha, beta)

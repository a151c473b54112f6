"""Gaussian quadrature: the n values and weights that share their first 2n - 1 moments with a distribution.

The values are the eigenvalues of a tridiagonal matrix, which holds the recurrence of the distribution's orthogonal
polynomials (Golub and Welsch 1969). A `recurrence` has its diagonal in one row and its squared off-diagonal in another.
"""

import math
from typing import Any

from revpy.builtins.distributions.conditions import finite, guarded, positive
from revpy.builtins.distributions.declaring import invert_cdf
from revpy.builtins.functions.discretize import category_shape, middle_quantiles
from revpy.kernels.maths import divide, exp, sqrt
from revpy.kernels.operands import Bound
from revpy.kernels.steps import array_step
from revpy.kernels.types import Kernel, Matrix, Vector


def _share_below(x: float, recurrence: Matrix) -> float:
    """The share of the eigenvalues that are at most x, by Sturm's count of negative pivots."""
    size, count, pivot = recurrence.shape[1], 0, 1.0
    for k in range(size):
        pivot = recurrence[0, k] - x - divide(recurrence[1, k], pivot)
        pivot = -1e-300 if pivot == 0 else pivot
        count += 1 if pivot < 0 else 0
    return math.nan if math.isnan(pivot) else count / size


def _weigh(out: Matrix, values: Vector, recurrence: Matrix) -> None:
    for i in range(values.size):
        before, present, squares = 0.0, 1.0, 1.0
        for k in range(1, values.size):
            following = (values[i] - recurrence[0, k - 1]) * present - sqrt(recurrence[1, k - 1]) * before
            before, present = present, following / sqrt(recurrence[1, k])
            squares += present * present
        out[0, i], out[1, i] = values[i], 1 / squares if squares < math.inf else 0.0


def _rule(recurrence_of: Kernel, first: Any, second: Any, count: Any) -> Any:
    shape = category_shape(count)
    recurrence = array_step((2, *shape), recurrence_of, first, second)
    quantile = Bound(invert_cdf, (Bound(_share_below, (recurrence,)), 0.0, math.inf, False))
    return array_step((2, *shape), _weigh, array_step(shape, middle_quantiles, quantile), recurrence)


def _laguerre(out: Matrix, shape: float, rate: float) -> None:
    for k in range(out.shape[1]):
        out[0, k], out[1, k] = (2 * k + shape) / rate, k * (k + shape - 1) / (rate * rate)


def _jacobi(out: Matrix, alpha: float, beta: float) -> None:
    both = alpha + beta
    out[0, 0], out[1, 0] = alpha / both, 0.0
    for k in range(1, out.shape[1]):
        m = 2 * k + both - 2
        out[0, k] = (1 + (alpha - beta) * (both - 2) / (m * (m + 2))) / 2
        out[1, k] = k * (k + alpha - 1) * (k + beta - 1) / (m * m * (m + 1)) * ((m - k) / (m - 1) if k > 1 else 1.0)


def _stieltjes_wigert(out: Matrix, mean: float, sd: float) -> None:
    variance = sd * sd
    for k in range(out.shape[1]):
        out[0, k] = exp(mean + (k - 0.5) * variance) * ((exp(variance) + 1) * exp(k * variance) - 1)
        out[1, k] = exp(2 * mean + (3 * k - 2) * variance) * (exp(k * variance) - 1)


@guarded(
    "fnDiscretizeGammaQuadrature(shape: RealPos, rate: RealPos, numCats: Integer) -> RealPos[][]",
    positive("shape", "rate", "numCats"),
)
def gamma_rule(shape: Any, rate: Any, count: Any) -> Any:
    """Values (row 1) and weights (row 2) with the first 2 numCats - 1 moments of a gamma distribution.

    > fnDiscretizeGammaQuadrature(0.5, 0.5, numCats=4)
    """
    return _rule(_laguerre, shape, rate, count)


@guarded(
    "fnDiscretizeBetaQuadrature(alpha: RealPos, beta: RealPos, numCats: Integer) -> Probability[][]",
    positive("alpha", "beta", "numCats"),
)
def beta_rule(alpha: Any, beta: Any, count: Any) -> Any:
    """Values (row 1) and weights (row 2) with the first 2 numCats - 1 moments of a beta distribution.

    > fnDiscretizeBetaQuadrature(2, 2, numCats=4)
    """
    return _rule(_jacobi, alpha, beta, count)


@guarded(
    "fnDiscretizeLognormalQuadrature(mean: Real, sd: RealPos, numCats: Integer) -> RealPos[][]",
    finite("mean") + positive("sd", "numCats"),
)
def lognormal_rule(mean: Any, sd: Any, count: Any) -> Any:
    """Values (row 1) and weights (row 2) with the first 2 numCats - 1 moments of a lognormal distribution.

    > fnDiscretizeLognormalQuadrature(0, 0.5, numCats=4)
    """
    return _rule(_stieltjes_wigert, mean, sd, count)

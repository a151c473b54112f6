"""Gamma and beta variates that stay right, and inside their support, at very small shapes."""

import math
import sys

from revpy.kernels.maths import exp, log, log1p
from revpy.kernels.types import Rng

TINY = sys.float_info.min
BELOW_ONE = 1 - sys.float_info.epsilon / 2


def random_log_gamma(rng: Rng, shape: float) -> float:
    """The logarithm of a gamma variate of rate 1, which at small shapes would itself underflow."""
    if not 0 < shape < math.inf:
        return math.nan
    boost = 0.0
    if shape < 1:
        shape, boost = shape + 1, log1p(-rng.random()) / shape
    return log(rng.standard_gamma(shape)) + boost


def positive_exp(x: float) -> float:
    """exp(x), kept off 0 and infinity, where a density may be infinite or 0."""
    return TINY if x < -708 else 1 / TINY if x > 708 else exp(x)


def random_beta(rng: Rng, alpha: float, beta: float) -> float:
    x = 1 / (1 + positive_exp(random_log_gamma(rng, beta) - random_log_gamma(rng, alpha)))
    return BELOW_ONE if x == 1 else x

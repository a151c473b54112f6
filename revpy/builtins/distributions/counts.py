"""Distributions of whole numbers."""

import math
from typing import Any

import numpy as np

from revpy.builtins.core.maths import floor
from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import Condition, each, finite, positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution
from revpy.builtins.distributions.gammas import random_log_gamma
from revpy.builtins.distributions.positive import beta_cdf, gamma_tail
from revpy.graph.distribution import Support
from revpy.kernels.maths import exp, lgamma, log, log1p, random_category, xlogy
from revpy.kernels.types import Rng, Vector

_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(256)])


def log_factorial(n: float) -> float:
    return float(_LOG_FACTORIALS[int(n)]) if 0 <= n < _LOG_FACTORIALS.size else lgamma(n + 1)


def is_whole_between(x: float, lower: float, upper: float) -> bool:
    return lower <= x <= upper and x < math.inf and x == floor(x)


def _log_trials(successes: float, failures: float, p: float) -> float:
    """The log probability of one sequence of independent trials."""
    return xlogy(successes, p) + (failures * log1p(-p) if failures else 0.0) if 0 <= p <= 1 else math.nan


def random_poisson(rng: Rng, mean: float) -> float:
    if mean > 1e15:  # beyond NumPy's sampler, and where the normal limit is exact in floating point
        return floor(mean + math.sqrt(mean) * rng.standard_normal())
    return float(rng.poisson(mean)) if mean >= 0 else math.nan


def random_binomial(rng: Rng, p: float, size: float) -> float:
    return float(rng.binomial(int(size), p)) if 0 <= p <= 1 and 0 <= size < 1e18 else math.nan


class _Count(KernelFamily):
    def support(self, *_: Any) -> Support:
        return Support("integers", 0.0)


@distribution("dnBernoulli(p: Probability) ~ Natural")
class Bernoulli(KernelFamily):
    """1 with probability p, and otherwise 0.

    > k ~ dnBernoulli(0.3)
    """

    def support(self, *_: Any) -> Support:
        return Support("integers", 0.0, 1.0)

    @staticmethod
    def density(x: float, p: float) -> float:
        return _log_trials(x, 1 - x, p) if is_whole_between(x, 0, 1) else -math.inf

    @staticmethod
    def sample(rng: Rng, p: float) -> float:
        return 1.0 if rng.random() < p else 0.0

    @staticmethod
    def cdf(x: float, p: float) -> float:
        return 0.0 if x < 0 else 1 - p if x < 1 else 1.0


@distribution("dnBinomial|dnBinom(p: Probability, size/n: Natural) ~ Natural")
class Binomial(KernelFamily):
    """The number of successes in `size` trials that each succeed with probability p.

    > k ~ dnBinomial(p=0.3, size=20)
    """

    def support(self, *parameters: Any) -> Support:
        return Support("integers", 0.0, parameters[1])

    @staticmethod
    def density(x: float, p: float, size: float) -> float:
        if not is_whole_between(x, 0, size):
            return -math.inf
        return log_factorial(size) - log_factorial(x) - log_factorial(size - x) + _log_trials(x, size - x, p)

    sample = staticmethod(random_binomial)

    @staticmethod
    def cdf(x: float, p: float, size: float) -> float:
        return 0.0 if x < 0 else 1.0 if x >= size else beta_cdf(size - floor(x), floor(x) + 1, 1 - p)


@distribution("dnPoisson|dnPois(lambda: RealPos) ~ Natural")
class Poisson(_Count):
    """The number of independent events, of which lambda are expected.

    > k ~ dnPoisson(2.5)
    """

    requires = finite("lambda")

    @staticmethod
    def density(x: float, mean: float) -> float:
        return xlogy(x, mean) - mean - log_factorial(x) if is_whole_between(x, 0, math.inf) and mean >= 0 else -math.inf

    sample = staticmethod(random_poisson)

    @staticmethod
    def cdf(x: float, mean: float) -> float:
        return 0.0 if x < 0 else gamma_tail(floor(x) + 1, mean)


@distribution("dnGeometric|dnGeom(p: Probability) ~ Natural")
class Geometric(_Count):
    """The number of failures, from 0, before the first success in trials that succeed with probability p.

    > k ~ dnGeometric(0.3)
    """

    requires = positive("p")

    @staticmethod
    def density(x: float, p: float) -> float:
        return _log_trials(1.0, x, p) if is_whole_between(x, 0, math.inf) else -math.inf

    @staticmethod
    def sample(rng: Rng, p: float) -> float:
        return abs(floor(log1p(-rng.random()) / log1p(-p)))

    @staticmethod
    def cdf(x: float, p: float) -> float:
        return 0.0 if x < 0 else 1.0 if x == math.inf else beta_cdf(1.0, floor(x) + 1, p)


@distribution("dnNbinomial|dnNbinom(size/r: RealPos, p: Probability) ~ Natural")
class NegativeBinomial(_Count):
    """The number of successes before `size` failures, in trials that succeed with probability p.

    > k ~ dnNbinomial(size=5, p=0.3)
    """

    requires = positive("size") + each("below 1", lambda p: p < 1, "p")

    @staticmethod
    def density(x: float, size: float, p: float) -> float:
        if not (is_whole_between(x, 0, math.inf) and size > 0):
            return -math.inf
        return lgamma(x + size) - lgamma(size) - log_factorial(x) + _log_trials(x, size, p)

    @staticmethod
    def sample(rng: Rng, size: float, p: float) -> float:
        return random_poisson(rng, exp(random_log_gamma(rng, size) + log(p) - log1p(-p)))

    @staticmethod
    def cdf(x: float, size: float, p: float) -> float:
        return 0.0 if x < 0 else 1.0 if x == math.inf else beta_cdf(size, floor(x) + 1, 1 - p)


@distribution("dnCategorical|dnCat(p: Simplex) ~ Natural")
class Categorical(KernelFamily):
    """The number i, counted from 1, with probability p[i].

    > k ~ dnCategorical(simplex(1, 2, 1))
    """

    def support(self, *parameters: Any) -> Support:
        return Support("integers", 1.0, float(length(parameters[0])))

    @staticmethod
    def density(x: float, p: Vector) -> float:
        return log(p[int(x) - 1]) if is_whole_between(x, 1, p.size) else -math.inf

    @staticmethod
    def sample(rng: Rng, p: Vector) -> float:
        return random_category(rng, p) + 1.0

    @staticmethod
    def cdf(x: float, p: Vector) -> float:
        total = 0.0
        for i in range(p.size):
            total += p[i] if i + 1 <= x else 0.0
        return 1.0 if x >= p.size else min(total, 1.0)


@distribution("dnUniformNatural|dnUnifNat(lower: Natural, upper: Natural) ~ Natural")
@distribution("dnUniformInteger|dnUnifInt(lower: Integer, upper: Integer) ~ Integer")
class UniformInteger(KernelFamily):
    """Each whole number from lower to upper, both included, with the same probability.

    > k ~ dnUniformInteger(-3, 3)
    > die ~ dnUniformNatural(1, 6)
    """

    requires = (Condition(("lower", "upper"), lambda lower, upper: lower <= upper, "'lower' to be at most 'upper'"),)

    def support(self, *bounds: Any) -> Support:
        return Support("integers", *bounds)

    @staticmethod
    def density(x: float, lower: float, upper: float) -> float:
        return -log(upper - lower + 1) if is_whole_between(x, lower, upper) else -math.inf

    @staticmethod
    def sample(rng: Rng, lower: float, upper: float) -> float:
        return lower + floor((upper - lower + 1) * rng.random())

    @staticmethod
    def cdf(x: float, lower: float, upper: float) -> float:
        return min(max((floor(x) - lower + 1) / (upper - lower + 1), 0.0), 1.0)

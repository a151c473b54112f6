"""The common distributions of real numbers."""

import math
from typing import Any

from revpy.builtins.distributions.conditions import finite, increasing, positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution
from revpy.graph.distribution import Support
from revpy.graph.types import PROBABILITY, REAL, REAL_POS, Type, fits
from revpy.kernels.maths import LN_2PI, exp, log, scipy_special
from revpy.kernels.types import Rng

normal_cdf, normal_quantile = scipy_special("ndtr"), scipy_special("ndtri")


def normal_density(x: float, mean: float, sd: float) -> float:
    z = (x - mean) / sd
    return -0.5 * (z * z + LN_2PI) - log(sd)


@distribution("dnNormal|dnNorm(mean: Real = 0, sd: RealPos = 1) ~ Real")
class Normal(KernelFamily):
    """The normal distribution, by its mean and standard deviation."""

    requires = finite("mean") + positive("sd")

    def support(self, *_: Any) -> Support:
        return Support()

    density = staticmethod(normal_density)

    @staticmethod
    def sample(rng: Rng, mean: float, sd: float) -> float:
        return mean + sd * rng.standard_normal()

    @staticmethod
    def cdf(x: float, mean: float, sd: float) -> float:
        return normal_cdf((x - mean) / sd)

    @staticmethod
    def quantile(p: float, mean: float, sd: float) -> float:
        return mean + sd * normal_quantile(p)


@distribution("dnUniform|dnUnif(lower: Real, upper: Real) ~ Real")
class Uniform(KernelFamily):
    """Equal density between two bounds. Its values are a RealPos or a Probability if both bounds are."""

    requires = increasing("lower", "upper")

    @staticmethod
    def value_type(lower: Type, upper: Type) -> Type:
        return next((t for t in (PROBABILITY, REAL_POS) if fits(lower, t) and fits(upper, t)), REAL)

    def support(self, *bounds: Any) -> Support:
        return Support("interval", *bounds)

    @staticmethod
    def density(x: float, lower: float, upper: float) -> float:
        return -log(upper - lower) if lower <= x <= upper and lower < upper else -math.inf

    @staticmethod
    def sample(rng: Rng, lower: float, upper: float) -> float:
        return lower + (upper - lower) * rng.random()

    @staticmethod
    def cdf(x: float, lower: float, upper: float) -> float:
        return min(max((x - lower) / (upper - lower), 0.0), 1.0)

    @staticmethod
    def quantile(p: float, lower: float, upper: float) -> float:
        return lower + (upper - lower) * p


@distribution("dnLoguniform(min: RealPos, max: RealPos) ~ RealPos")
class Loguniform(KernelFamily):
    """A number whose logarithm is uniform: every order of magnitude between the bounds is as likely."""

    requires = positive("min") + increasing("min", "max")

    def support(self, *bounds: Any) -> Support:
        return Support("interval", *bounds)

    @staticmethod
    def density(x: float, lower: float, upper: float) -> float:
        return -log(x * log(upper / lower)) if 0 < lower <= x <= upper and lower < upper else -math.inf

    @staticmethod
    def sample(rng: Rng, lower: float, upper: float) -> float:
        return lower * exp(rng.random() * log(upper / lower))

    @staticmethod
    def cdf(x: float, lower: float, upper: float) -> float:
        return log(min(max(x, lower), upper) / lower) / log(upper / lower)

    @staticmethod
    def quantile(p: float, lower: float, upper: float) -> float:
        return lower * exp(p * log(upper / lower))

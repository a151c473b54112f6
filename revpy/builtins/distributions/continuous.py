"""The common distributions of real numbers."""

import math
from typing import Any

from revpy.builtins.core.operators import narrowest_of
from revpy.builtins.distributions.conditions import finite, increasing, positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution, fixed
from revpy.builtins.distributions.gammas import positive_exp, random_log_gamma
from revpy.graph.distribution import Support
from revpy.graph.types import PROBABILITY, REAL_POS, Type
from revpy.kernels.maths import LN_2, LN_2PI, LN_PI, divide, exp, log, log1p, log_beta, scipy_special, sqrt
from revpy.kernels.types import Rng

normal_cdf, normal_quantile = scipy_special("ndtr"), scipy_special("ndtri")
_student_cdf, _student_quantile = scipy_special("stdtr"), scipy_special("stdtrit")
expm1 = scipy_special("expm1")


def normal_density(x: float, mean: float, sd: float) -> float:
    z = (x - mean) / sd
    return -0.5 * (z * z + LN_2PI) - log(sd)


class RealLine(KernelFamily):
    def support(self, *_: Any) -> Support:
        return Support()


@distribution("dnNormal|dnNorm(mean: Real = 0, sd: RealPos = 1) ~ Real")
class Normal(RealLine):
    """The normal distribution, by its mean and standard deviation.

    > x ~ dnNormal(mean=0, sd=2)
    """

    requires = finite("mean") + positive("sd")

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
    """Equal density between two bounds. Its values are a RealPos or a Probability if both bounds are.

    > x ~ dnUniform(0, 10)
    """

    requires = increasing("lower", "upper")

    @staticmethod
    def value_type(lower: Type, upper: Type) -> Type:
        return narrowest_of(PROBABILITY, REAL_POS)(lower, upper)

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
    """A number whose logarithm is uniform: every order of magnitude between the bounds is as likely.

    > x ~ dnLoguniform(1e-4, 10)
    """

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


def _cauchy_quantile(p: float, location: float, scale: float) -> float:
    """Each tail is found from its own end, which keeps its precision."""
    return location + math.copysign(1.0, p - 0.5) * divide(scale, math.tan(math.pi * min(p, 1 - p)))


@distribution("dnCauchy|dnLorentz(location: Real, scale: RealPos) ~ Real")
class Cauchy(RealLine):
    """A bell with tails so heavy that it has no mean. Half of it lies within `scale` of `location`.

    > x ~ dnCauchy(location=0, scale=2.5)
    """

    requires = finite("location") + positive("scale")

    @staticmethod
    def density(x: float, location: float, scale: float) -> float:
        z = (x - location) / scale
        return -LN_PI - log(scale * (1 + z * z))

    @staticmethod
    def sample(rng: Rng, location: float, scale: float) -> float:
        return location + scale * math.tan(math.pi * (rng.random() - 0.5))

    @staticmethod
    def cdf(x: float, location: float, scale: float) -> float:
        return math.atan2(scale, location - x) / math.pi

    quantile = staticmethod(_cauchy_quantile)


@distribution("dnLaplace(mean: Real = 0, scale: RealPos = 1) ~ Real")
class Laplace(RealLine):
    """An exponential distance, of mean `scale`, to either side of the mean.

    > x ~ dnLaplace(mean=0, scale=0.5)
    """

    requires = finite("mean") + positive("scale")

    @staticmethod
    def density(x: float, mean: float, scale: float) -> float:
        return -LN_2 - log(scale) - abs(x - mean) / scale

    @staticmethod
    def sample(rng: Rng, mean: float, scale: float) -> float:
        return mean + scale * math.copysign(log1p(-rng.random()), rng.random() - 0.5)

    @staticmethod
    def cdf(x: float, mean: float, scale: float) -> float:
        tail = exp(-abs(x - mean) / scale) / 2
        return tail if x < mean else 1 - tail

    @staticmethod
    def quantile(p: float, mean: float, scale: float) -> float:
        return mean + scale * math.copysign(log(2 * min(p, 1 - p)), p - 0.5)


@distribution("dnStudentT|dnT|dnGossetT(df: RealPos) ~ Real")
class StudentT(RealLine):
    """Student's t with df degrees of freedom.

    > x ~ dnStudentT(df=4)
    """

    requires = positive("df")

    @staticmethod
    def constant(df: float) -> float:
        return -log(df) / 2 - log_beta(df / 2, 0.5)

    @staticmethod
    def density(x: float, constant: float, df: float) -> float:
        return constant - (df + 1) / 2 * log1p(x * x / df)

    @staticmethod
    def sample(rng: Rng, df: float) -> float:
        return rng.standard_normal() * positive_exp((log(df / 2) - random_log_gamma(rng, df / 2)) / 2)

    @staticmethod
    def cdf(x: float, df: float) -> float:
        return _student_cdf(df, x)

    @staticmethod
    def quantile(p: float, df: float) -> float:
        return _student_quantile(df, p) if 0 < p < 1 else math.copysign(math.inf, p - 0.5)


def _pulled_mean(start: float, optimum: float, alpha: float, time: float) -> float:
    return optimum + (start - optimum) * exp(-alpha * time)


def _pulled_sd(alpha: float, sigma: float, time: float) -> float:
    return sigma * sqrt(time if alpha == 0 else -expm1(-2 * alpha * time) / (2 * alpha) if alpha > 0 else math.nan)


@distribution("dnOrnsteinUhlenbeck|dnOU(x0: Real, theta: Real, alpha: RealPos, sigma: RealPos, time: RealPos) ~ Real")
class OrnsteinUhlenbeck(RealLine):
    """Where a trait is after some time, if it starts at x0, diffuses at sigma and is pulled to theta at rate alpha.

    > x ~ dnOrnsteinUhlenbeck(x0=0, theta=3, alpha=0.5, sigma=1, time=2)
    """

    requires = finite("x0", "theta", "alpha") + positive("sigma", "time")

    @staticmethod
    def density(x: float, start: float, optimum: float, alpha: float, sigma: float, time: float) -> float:
        return normal_density(x, _pulled_mean(start, optimum, alpha, time), _pulled_sd(alpha, sigma, time))

    @staticmethod
    def sample(rng: Rng, start: float, optimum: float, alpha: float, sigma: float, time: float) -> float:
        return _pulled_mean(start, optimum, alpha, time) + _pulled_sd(alpha, sigma, time) * rng.standard_normal()

    @staticmethod
    def cdf(x: float, start: float, optimum: float, alpha: float, sigma: float, time: float) -> float:
        return normal_cdf((x - _pulled_mean(start, optimum, alpha, time)) / _pulled_sd(alpha, sigma, time))

    @staticmethod
    def quantile(p: float, start: float, optimum: float, alpha: float, sigma: float, time: float) -> float:
        return _pulled_mean(start, optimum, alpha, time) + _pulled_sd(alpha, sigma, time) * normal_quantile(p)


@distribution("dnPointMass|dnDiracDelta(value: Real) ~ Real")
class PointMass(KernelFamily):
    """Always the same constant.

    > x ~ dnPointMass(1.5)
    """

    requires = finite("value")

    @staticmethod
    def value_type(value: Type) -> Type:
        return value

    def support(self, *parameters: Any) -> Support:
        value = parameters[0]
        return Support("integers" if value % 1 == 0 else "other", value, value)

    def check(self, value: Any) -> None:
        fixed(value, "the value of dnPointMass")  # no move could change both it and the variable at once

    @staticmethod
    def density(x: float, value: float) -> float:
        return 0.0 if x == value else -math.inf

    @staticmethod
    def sample(rng: Rng, value: float) -> float:
        return value

    @staticmethod
    def cdf(x: float, value: float) -> float:
        return 1.0 if x >= value else 0.0

    @staticmethod
    def quantile(p: float, value: float) -> float:
        return value

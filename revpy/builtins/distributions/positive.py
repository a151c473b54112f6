"""Distributions on a half line, and the beta."""

import math
from typing import Any

from revpy.builtins.core.operators import narrowest_of
from revpy.builtins.distributions.conditions import finite, positive
from revpy.builtins.distributions.continuous import expm1, normal_cdf, normal_density, normal_quantile
from revpy.builtins.distributions.declaring import KernelFamily, distribution
from revpy.builtins.distributions.gammas import positive_exp, random_beta, random_log_gamma
from revpy.graph.distribution import Support
from revpy.graph.types import REAL_POS, Type
from revpy.kernels.maths import LN_2, LN_PI, divide, exp, lgamma, log, log1p, log_beta, scipy_special, xlogy
from revpy.kernels.types import Rng

gamma_cdf, gamma_quantile = scipy_special("gammainc"), scipy_special("gammaincinv")
gamma_tail, gamma_tail_quantile = scipy_special("gammaincc"), scipy_special("gammainccinv")
beta_cdf, beta_quantile = scipy_special("betainc"), scipy_special("betaincinv")
_erfinv = scipy_special("erfinv")


@distribution("dnExponential|dnExp(lambda: RealPos = 1, offset: RealPos = 0) ~ RealPos")
class Exponential(KernelFamily):
    """A waiting time at rate lambda, so of mean 1 / lambda, added to an offset.

    > x ~ dnExponential(10)
    """

    requires = positive("lambda") + finite("offset")

    def support(self, *parameters: Any) -> Support:
        return Support(lower=parameters[1])

    @staticmethod
    def density(x: float, rate: float, offset: float) -> float:
        return log(rate) - rate * (x - offset) if x >= offset else -math.inf

    @staticmethod
    def sample(rng: Rng, rate: float, offset: float) -> float:
        return offset - divide(log1p(-rng.random()), rate)

    @staticmethod
    def cdf(x: float, rate: float, offset: float) -> float:
        return 0.0 if x <= offset else -expm1(rate * (offset - x))

    @staticmethod
    def quantile(p: float, rate: float, offset: float) -> float:
        return offset - log1p(-p) / rate


@distribution("dnLognormal|dnLnorm(mean: Real, sd: RealPos, offset: RealPos = 0) ~ RealPos")
class Lognormal(KernelFamily):
    """A number whose logarithm is normal with this mean and standard deviation, added to an offset.

    > x ~ dnLognormal(mean=ln(0.1), sd=0.587)
    """

    requires = finite("mean", "offset") + positive("sd")

    def support(self, *parameters: Any) -> Support:
        return Support(lower=parameters[2])

    @staticmethod
    def density(x: float, mean: float, sd: float, offset: float) -> float:
        if x <= offset:
            return -math.inf
        logged = log(x - offset)
        return normal_density(logged, mean, sd) - logged

    @staticmethod
    def sample(rng: Rng, mean: float, sd: float, offset: float) -> float:
        return offset + positive_exp(mean + sd * rng.standard_normal())

    @staticmethod
    def cdf(x: float, mean: float, sd: float, offset: float) -> float:
        return 0.0 if x <= offset else normal_cdf((log(x - offset) - mean) / sd)

    @staticmethod
    def quantile(p: float, mean: float, sd: float, offset: float) -> float:
        return offset + exp(mean + sd * normal_quantile(p))


@distribution("dnExponential|dnExp(lambda: RealPos = 1, offset: Real) ~ Real")
class SignedExponential(Exponential):
    __doc__ = Exponential.__doc__


@distribution("dnLognormal|dnLnorm(mean: Real, sd: RealPos, offset: Real) ~ Real")
class SignedLognormal(Lognormal):
    __doc__ = Lognormal.__doc__


@distribution("dnGamma(shape: RealPos, rate: RealPos) ~ RealPos")
class Gamma(KernelFamily):
    """The gamma distribution. Its mean is shape / rate, and its variance shape / rate^2.

    > x ~ dnGamma(shape=2, rate=4)
    """

    requires = positive("shape", "rate")

    def support(self, *_: Any) -> Support:
        return Support(lower=0.0)

    @staticmethod
    def constant(shape: float, rate: float) -> float:
        return shape * log(rate) - lgamma(shape) if shape > 0 else math.nan

    @staticmethod
    def density(x: float, constant: float, shape: float, rate: float) -> float:
        return constant + xlogy(shape - 1, x) - rate * x if 0 <= x < math.inf else -math.inf

    @staticmethod
    def sample(rng: Rng, shape: float, rate: float) -> float:
        return positive_exp(random_log_gamma(rng, shape) - log(rate))

    @staticmethod
    def cdf(x: float, shape: float, rate: float) -> float:
        return 0.0 if x <= 0 else gamma_cdf(shape, rate * x)

    @staticmethod
    def quantile(p: float, shape: float, rate: float) -> float:
        return gamma_quantile(shape, p) / rate


@distribution("dnChisq(df: RealPos) ~ RealPos")
class ChiSquare(KernelFamily):
    """The sum of the squares of df standard normal variables.

    > x ~ dnChisq(df=3)
    """

    requires = positive("df")

    def support(self, *_: Any) -> Support:
        return Support(lower=0.0)

    @staticmethod
    def constant(df: float) -> float:
        return -df / 2 * LN_2 - lgamma(df / 2) if df > 0 else math.nan

    @staticmethod
    def density(x: float, constant: float, df: float) -> float:
        return constant + xlogy(df / 2 - 1, x) - x / 2 if 0 <= x < math.inf else -math.inf

    @staticmethod
    def sample(rng: Rng, df: float) -> float:
        return positive_exp(random_log_gamma(rng, df / 2) + LN_2)

    @staticmethod
    def cdf(x: float, df: float) -> float:
        return 0.0 if x <= 0 else gamma_cdf(df / 2, x / 2)

    @staticmethod
    def quantile(p: float, df: float) -> float:
        return 2 * gamma_quantile(df / 2, p)


@distribution("dnInverseGamma(shape: RealPos, rate: RealPos) ~ RealPos")
class InverseGamma(Gamma):
    """The inverse gamma distribution whose scale is 1 / rate. Its mean is 1 / (rate (shape - 1)).

    > x ~ dnInverseGamma(shape=3, rate=0.5)
    """

    @staticmethod
    def constant(shape: float, rate: float) -> float:
        return -shape * log(rate) - lgamma(shape) if shape > 0 and rate > 0 else math.nan

    @staticmethod
    def density(x: float, constant: float, shape: float, rate: float) -> float:
        return constant - (shape + 1) * log(x) - divide(1.0, rate * x) if x > 0 else -math.inf

    @staticmethod
    def sample(rng: Rng, shape: float, rate: float) -> float:
        return positive_exp(-log(rate) - random_log_gamma(rng, shape))

    @staticmethod
    def cdf(x: float, shape: float, rate: float) -> float:
        return 0.0 if x <= 0 else gamma_tail(shape, divide(1.0, rate * x))

    @staticmethod
    def quantile(p: float, shape: float, rate: float) -> float:
        return divide(1.0, rate * gamma_tail_quantile(shape, p))


class _Folded(KernelFamily):
    """The upper half of a symmetric distribution whose centre is the first parameter."""

    @staticmethod
    def value_type(centre: Type, _: Type) -> Type:
        return narrowest_of(REAL_POS)(centre)

    def support(self, *parameters: Any) -> Support:
        return Support(lower=parameters[0])


@distribution("dnHalfNormal(offset: Real, sd: RealPos) ~ Real")
class HalfNormal(_Folded):
    """An offset plus the absolute value of a normal variable of mean 0. It is a RealPos if the offset is.

    > x ~ dnHalfNormal(offset=0, sd=2)
    """

    requires = finite("offset") + positive("sd")

    @staticmethod
    def density(x: float, offset: float, sd: float) -> float:
        return LN_2 + normal_density(x, offset, sd) if x >= offset else -math.inf

    @staticmethod
    def sample(rng: Rng, offset: float, sd: float) -> float:
        return offset + sd * abs(rng.standard_normal())

    @staticmethod
    def cdf(x: float, offset: float, sd: float) -> float:
        return 0.0 if x <= offset else math.erf((x - offset) / (sd * math.sqrt(2)))

    @staticmethod
    def quantile(p: float, offset: float, sd: float) -> float:
        return offset + sd * math.sqrt(2) * _erfinv(p)


def _half_cauchy_quantile(p: float, location: float, scale: float) -> float:
    return math.inf if p == 1 else location + scale * math.tan(p * math.pi / 2)


@distribution("dnHalfCauchy|dnCauchyPlus(location: Real, scale: RealPos) ~ Real")
class HalfCauchy(_Folded):
    """A Cauchy variable that lies above its location. It is a RealPos if the location is.

    > x ~ dnHalfCauchy(location=0, scale=1)
    """

    requires = finite("location") + positive("scale")

    @staticmethod
    def density(x: float, location: float, scale: float) -> float:
        z = (x - location) / scale
        return LN_2 - LN_PI - log(scale * (1 + z * z)) if x >= location else -math.inf

    @staticmethod
    def sample(rng: Rng, location: float, scale: float) -> float:
        return _half_cauchy_quantile(rng.random(), location, scale)

    @staticmethod
    def cdf(x: float, location: float, scale: float) -> float:
        return 0.0 if x <= location else math.atan((x - location) / scale) * 2 / math.pi

    quantile = staticmethod(_half_cauchy_quantile)


@distribution("dnBeta(alpha: RealPos, beta: RealPos) ~ Probability")
class Beta(KernelFamily):
    """The beta distribution. Its mean is alpha / (alpha + beta).

    > x ~ dnBeta(2, 5)
    """

    requires = positive("alpha", "beta")

    def support(self, *_: Any) -> Support:
        return Support("interval", 0.0, 1.0)

    @staticmethod
    def constant(alpha: float, beta: float) -> float:
        return -log_beta(alpha, beta) if alpha > 0 and beta > 0 else math.nan

    @staticmethod
    def density(x: float, constant: float, alpha: float, beta: float) -> float:
        return constant + xlogy(alpha - 1, x) + xlogy(beta - 1, 1 - x) if 0 <= x <= 1 else -math.inf

    sample = staticmethod(random_beta)

    @staticmethod
    def cdf(x: float, alpha: float, beta: float) -> float:
        return beta_cdf(alpha, beta, min(max(x, 0.0), 1.0))

    @staticmethod
    def quantile(p: float, alpha: float, beta: float) -> float:
        return beta_quantile(alpha, beta, p)

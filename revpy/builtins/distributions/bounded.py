"""Normal distributions with hard or soft bounds, as used to calibrate ages."""

import math
from typing import Any

from revpy.builtins.core.operators import narrowest_of
from revpy.builtins.distributions.conditions import Condition, finite, increasing, positive
from revpy.builtins.distributions.continuous import RealLine, expm1, normal_cdf, normal_density, normal_quantile
from revpy.builtins.distributions.declaring import KernelFamily, distribution
from revpy.graph.distribution import Support
from revpy.graph.types import REAL_POS, Type
from revpy.kernels.maths import exp, log, log1p, scipy_special
from revpy.kernels.types import Rng

_log_normal_cdf, _normal_quantile_of_log = scipy_special("log_ndtr"), scipy_special("ndtri_exp")


def _in_lower_tail(mean: float, sd: float, lower: float, upper: float) -> tuple[float, float, float]:
    """The logs of the normal cdf at the bounds, mirrored (sign -1) to the side where it keeps its precision."""
    a, b = (lower - mean) / sd, (upper - mean) / sd
    sign, a, b = (-1.0, -b, -a) if a > -b else (1.0, a, b)
    return sign, _log_normal_cdf(a), _log_normal_cdf(b)


def _log_mass(mean: float, sd: float, lower: float, upper: float) -> float:
    _, low, high = _in_lower_tail(mean, sd, lower, upper)
    return high + log(-expm1(low - high))


def _truncated_quantile(p: float, mean: float, sd: float, lower: float, upper: float) -> float:
    sign, low, high = _in_lower_tail(mean, sd, lower, upper)
    p = p if sign > 0 else 1 - p
    z = _normal_quantile_of_log(high + log(p + (1 - p) * exp(low - high)))
    return min(max(mean + sign * sd * z, lower), upper)


@distribution("dnNormal|dnNorm(mean: Real = 0, sd: RealPos = 1, min: Real = -Inf, max: Real = Inf) ~ Real")
class TruncatedNormal(KernelFamily):
    """A normal variable, given that it lies between min and max. It is a RealPos if min is.

    > age ~ dnNormal(mean=60, sd=5, min=55, max=80)
    """

    requires = (
        *finite("mean"),
        *positive("sd"),
        Condition(("min", "max"), lambda lower, upper: lower < upper, "'min' to be below 'max'"),
    )

    @staticmethod
    def value_type(mean: Type, sd: Type, lower: Type, upper: Type) -> Type:
        return narrowest_of(REAL_POS)(lower)

    def support(self, *parameters: Any) -> Support:
        return Support("interval", *parameters[2:])

    @staticmethod
    def constant(mean: float, sd: float, lower: float, upper: float) -> float:
        return -_log_mass(mean, sd, lower, upper) if lower < upper else math.nan

    @staticmethod
    def density(x: float, constant: float, mean: float, sd: float, lower: float, upper: float) -> float:
        return constant + normal_density(x, mean, sd) if lower <= x <= upper else -math.inf

    @staticmethod
    def sample(rng: Rng, mean: float, sd: float, lower: float, upper: float) -> float:
        return _truncated_quantile(rng.random(), mean, sd, lower, upper)

    @staticmethod
    def cdf(x: float, mean: float, sd: float, lower: float, upper: float) -> float:
        if not lower < x < upper:
            return 0.0 if x <= lower else 1.0
        return exp(_log_mass(mean, sd, lower, x) - _log_mass(mean, sd, lower, upper))

    quantile = staticmethod(_truncated_quantile)


def _soft_quantile(q: float, lower: float, upper: float, sd: float, p: float) -> float:
    tail = (1 - p) / 2
    if q < tail:
        return lower + sd * normal_quantile(q / (1 - p))
    if 1 - q < tail:
        return upper - sd * normal_quantile((1 - q) / (1 - p))
    return lower + (upper - lower) * (q - tail) / p


@distribution("dnSoftBoundUniformNormal(min: Real, max: Real, sd: RealPos, p: Probability) ~ Real")
class SoftBounded(RealLine):
    """Uniform between the bounds with probability p; otherwise a half-normal distance beyond one of them.

    > age ~ dnSoftBoundUniformNormal(min=55, max=66, sd=2.5, p=0.95)
    """

    requires = increasing("min", "max") + positive("sd", "p")

    @staticmethod
    def density(x: float, lower: float, upper: float, sd: float, p: float) -> float:
        if not (lower < upper and sd > 0 and 0 <= p <= 1):
            return math.nan
        if lower <= x <= upper:
            return log(p / (upper - lower))
        return log1p(-p) + normal_density(x, lower if x < lower else upper, sd)

    @staticmethod
    def sample(rng: Rng, lower: float, upper: float, sd: float, p: float) -> float:
        return _soft_quantile(rng.random(), lower, upper, sd, p)

    @staticmethod
    def cdf(x: float, lower: float, upper: float, sd: float, p: float) -> float:
        inside = min(max(x, lower), upper)
        return (1 - p) * normal_cdf((x - inside) / sd) + p * (inside - lower) / (upper - lower)

    quantile = staticmethod(_soft_quantile)

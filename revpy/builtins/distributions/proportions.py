"""Distributions that share out a whole: proportions of 1, or counts of a total."""

import math
from typing import Any

from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.counts import is_whole_between, log_factorial, random_binomial
from revpy.builtins.distributions.declaring import KernelFamily, distribution
from revpy.builtins.distributions.gammas import positive_exp, random_log_gamma
from revpy.errors import RevError
from revpy.graph.distribution import Support
from revpy.kernels.maths import lgamma, log, xlogy
from revpy.kernels.operands import Shape, shape_of
from revpy.kernels.types import Rng, Vector


@distribution("dnDirichlet(alpha: RealPos[]) ~ Simplex")
class Dirichlet(KernelFamily):
    """Proportions whose means are alpha / sum(alpha). The larger the sum, the less they vary.

    > frequencies ~ dnDirichlet([1, 1, 1, 1])
    """

    requires = positive("alpha")

    def shape(self, *parameters: Any) -> Shape:
        return shape_of(parameters[0])

    def support(self, *_: Any) -> Support:
        return Support("simplex", 0.0, 1.0)

    @staticmethod
    def constant(alpha: Vector) -> float:
        total = result = 0.0
        for a in alpha:
            total += a
            result -= lgamma(a) if a > 0 else math.nan
        return result + lgamma(total)

    @staticmethod
    def density(x: Vector, constant: float, alpha: Vector) -> float:
        total = 0.0
        for i in range(x.size):
            if x[i] < 0:
                return -math.inf
            total += x[i]
            if alpha[i] != 1:
                constant += (alpha[i] - 1) * log(x[i])
        return constant if abs(total - 1) < 1e-6 else -math.inf

    @staticmethod
    def sample(out: Vector, rng: Rng, alpha: Vector) -> None:
        largest, total = -math.inf, 0.0
        for i in range(out.size):
            out[i] = random_log_gamma(rng, alpha[i])
            largest = max(largest, out[i])
        for i in range(out.size):
            out[i] = positive_exp(out[i] - largest)
            total += out[i]
        for i in range(out.size):
            out[i] /= total


_dirichlet_constant, _dirichlet_density, _sample_dirichlet = Dirichlet.constant, Dirichlet.density, Dirichlet.sample


@distribution("dnScaledDirichlet(alpha: RealPos[], beta: RealPos[]) ~ Simplex")
class ScaledDirichlet(KernelFamily):
    """The shares that independent gamma variables, with shapes alpha and rates beta, have of their sum.

    > shares ~ dnScaledDirichlet([2, 3, 4], [1, 2, 3])
    """

    requires = positive("alpha", "beta")

    def check(self, alpha: Any, beta: Any) -> None:
        if shape_of(alpha) != shape_of(beta):
            raise RevError("dnScaledDirichlet() needs a beta for each alpha")

    def shape(self, *parameters: Any) -> Shape:
        return shape_of(parameters[0])

    def support(self, *_: Any) -> Support:
        return Support("simplex", 0.0, 1.0)

    @staticmethod
    def constant(alpha: Vector, beta: Vector) -> float:
        result = _dirichlet_constant(alpha)
        for i in range(alpha.size):
            result += alpha[i] * log(beta[i])
        return result

    @staticmethod
    def density(x: Vector, constant: float, alpha: Vector, beta: Vector) -> float:
        shapes = weighted = 0.0
        for i in range(x.size):
            shapes, weighted = shapes + alpha[i], weighted + beta[i] * x[i]
        return _dirichlet_density(x, constant, alpha) - shapes * log(weighted) if weighted > 0 else -math.inf

    @staticmethod
    def sample(out: Vector, rng: Rng, alpha: Vector, beta: Vector) -> None:
        _sample_dirichlet(out, rng, alpha)
        total = 0.0
        for i in range(out.size):
            out[i] /= beta[i]
            total += out[i]
        for i in range(out.size):
            out[i] /= total


@distribution("dnMultinomial(p: Simplex, size/n: Natural) ~ Natural[]")
class Multinomial(KernelFamily):
    """How many of `size` independent trials fall in each category, given the categories' probabilities.

    > counts ~ dnMultinomial(simplex(1, 2, 1), size=20)
    """

    def shape(self, *parameters: Any) -> Shape:
        return shape_of(parameters[0])

    def support(self, *parameters: Any) -> Support:
        return Support("integers", 0.0, parameters[1])

    @staticmethod
    def density(x: Vector, p: Vector, size: float) -> float:
        total, result = 0.0, log_factorial(size)
        for i in range(x.size):
            if not is_whole_between(x[i], 0, size):
                return -math.inf
            total += x[i]
            result += xlogy(x[i], p[i]) - log_factorial(x[i])
        return result if total == size else -math.inf

    @staticmethod
    def sample(out: Vector, rng: Rng, p: Vector, size: float) -> None:
        # Sums from the front, and draws from the back, so that no probability is found by subtraction.
        for i in range(out.size):
            out[i] = p[i] + (out[i - 1] if i else 0.0)
        for i in range(out.size - 1, -1, -1):
            out[i] = random_binomial(rng, p[i] / out[i], size) if p[i] > 0 else 0.0
            size -= out[i]

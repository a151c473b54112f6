"""Mixtures whose component is summed out, so that ordinary moves sample them."""

import math
from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import finite, positive
from revpy.builtins.distributions.continuous import Normal
from revpy.builtins.distributions.declaring import distribution, invert_cdf
from revpy.builtins.distributions.nesting import Nested, require_support
from revpy.builtins.distributions.positive import Lognormal
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Support
from revpy.graph.types import Type
from revpy.kernels.maths import log, log1p, log_add
from revpy.kernels.operands import CHAIN_RNG, Bound
from revpy.kernels.steps import scalar_step
from revpy.kernels.types import Cdf, Density, Draw, Kernel, Rng, Vector, apply, sample


def _share(weights: Vector, index: int) -> float:
    """The probability of a component, given that it is none of the earlier ones."""
    if index == 0:
        return float(weights[0])
    left = weights[index:].sum()
    return float(weights[index] / left) if left != 0 else 1.0


def _density(x: float, first: Density, rest: Density, weights: Vector, index: int) -> float:
    p = _share(weights, index)
    return log_add(log(p) + apply(first, x), log1p(-p) + apply(rest, x))


def _cdf(x: float, first: Cdf, rest: Cdf, weights: Vector, index: int) -> float:
    p = _share(weights, index)
    return p * apply(first, x) + (1 - p) * apply(rest, x)


def _sample(rng: Rng, first: Draw, rest: Draw, weights: Vector, index: int) -> float:
    return sample(first, rng) if rng.random() < _share(weights, index) else sample(rest, rng)


def _least(a: float, b: float) -> float:
    return min(a, b)


def _greatest(a: float, b: float) -> float:
    return max(a, b)


class _Blend(Nested):
    """A kernel takes a fixed number of others, so this is a chain of mixtures of one component and the rest."""

    def parts(self, *parameters: Any) -> tuple[list[Distribution], Any]:
        """The components and their weights."""
        return parameters[0], parameters[1]

    def support(self, *parameters: Any) -> Support:
        (kind, lower, upper), *others = (component.support() for component in self.parts(*parameters)[0])
        for other in others:
            lower, upper = scalar_step(_least, lower, other.lower), scalar_step(_greatest, upper, other.upper)
        return Support(kind, lower, upper)

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        components, weights = self.parts(*parameters)
        if role == "quantile":
            cdf, (kind, *ends) = Distribution(self, parameters), self.support(*parameters)
            # A bound that is a step cannot be used here, and only the quantiles at 0 and 1 need the bounds.
            lower, upper = (end if isinstance(end, float) else s * math.inf for end, s in zip(ends, (-1, 1)))
            return invert_cdf, (cdf, lower, upper, kind == "integers")
        kernels: dict[str, Kernel] = {"density": _density, "cdf": _cdf, "draw": _sample}
        rest: Any = components[-1]
        operands = (rest, rest, weights, 0)
        for index in reversed(range(len(components) - 1)):
            operands = (components[index], rest, weights, index)
            rest = Bound(kernels[role], (CHAIN_RNG, *operands) if role == "draw" else operands)
        return kernels[role], operands

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        components, weights = self.parts(*parameters)
        chosen = (c for i, c in enumerate(components[:-1]) if rng.random() < scalar_step(_share, weights, i))
        return next(chosen, components[-1]).draw(rng)


@distribution("dnMixtureAnalytical(baseDistributions: Distribution__Real[], probabilities: Simplex) ~ Real")
class AnalyticalMixture(_Blend):
    """A draw from one of several distributions. The density is the weighted sum of theirs.

    > x ~ dnMixtureAnalytical([dnNormal(0, 1), dnNormal(5, 2)], simplex(3, 1))
    """

    @staticmethod
    def value_type(components: Type, _: Type) -> Type:
        if not (components.element and components.element.draws):
            raise RevError("dnMixtureAnalytical() needs at least one distribution")
        return components.element.draws

    def check(self, components: list[Distribution], weights: Any) -> None:
        if len(components) != length(weights):
            raise RevError(f"{self.name}() got {len(components)} distributions but {length(weights)} probabilities")
        for component in components:
            require_support(self, component, "interval", "integers")
        if len({component.support().kind for component in components}) > 1:
            raise RevError(f"{self.name}() cannot add densities to probabilities of single values; use dnRJMixture")


_TWO_MODES = "mean1: Real, mean2: Real, sd1: RealPos, sd2: RealPos, p: Probability"


@distribution(f"dnBimodalNormal({_TWO_MODES}) ~ Real")
class BimodalNormal(_Blend):
    """The first of two normal distributions with probability p, and otherwise the second.

    > x ~ dnBimodalNormal(mean1=-2, mean2=2, sd1=1, sd2=0.5, p=0.3)
    """

    requires = finite("mean1", "mean2") + positive("sd1", "sd2")

    def parts(self, *parameters: Any) -> tuple[list[Distribution], Any]:
        mean1, mean2, sd1, sd2, p = parameters
        return [Distribution(Normal(), mode) for mode in ((mean1, sd1), (mean2, sd2))], p


@distribution(f"dnBimodalLognormal({_TWO_MODES}) ~ RealPos")
class BimodalLognormal(_Blend):
    """The first of two lognormal distributions with probability p, and otherwise the second.

    The means and standard deviations are those of the logarithm.

    > x ~ dnBimodalLognormal(mean1=-2, mean2=2, sd1=1, sd2=0.5, p=0.3)
    """

    requires = BimodalNormal.requires

    def parts(self, *parameters: Any) -> tuple[list[Distribution], Any]:
        mean1, mean2, sd1, sd2, p = parameters
        return [Distribution(Lognormal(), mode) for mode in ((mean1, sd1, 0.0), (mean2, sd2, 0.0))], p

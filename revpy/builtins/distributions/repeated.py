"""Vectors whose elements all follow one base distribution."""

import math
from typing import Any

from revpy.builtins.core import summaries
from revpy.builtins.core.vectors import items, length
from revpy.builtins.distributions.conditions import positive
from revpy.builtins.distributions.declaring import KernelFamily, distribution, fixed
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family, Support
from revpy.graph.types import Type, vector_of
from revpy.kernels.maths import log, log_add
from revpy.kernels.operands import Bound, Slot, shape_of
from revpy.kernels.steps import array_step, gather, is_numeric, scalar_step
from revpy.kernels.types import Density, Draw, Kernel, Rng, Vector, apply, sample
from revpy.language.variables import check_size


def staged_density(base: Distribution) -> Bound:
    """The density of a distribution of numbers, for a step that is made now."""
    family = base.family
    return family.staged_density(*base.parameters) if isinstance(family, KernelFamily) else base.bound("density")


def _each_density(out: Vector, x: Vector, base: Density) -> None:
    for i in range(out.size):
        out[i] = apply(base, x[i])


def _sample_each(out: Vector, rng: Rng, base: Draw) -> None:
    for i in range(out.size):
        out[i] = sample(base, rng)


def _log_mean_exp(terms: Vector) -> float:
    total = -math.inf
    for term in terms:
        total = log_add(total, term)
    return total - log(terms.size)


def _draws_numbers(base: Distribution) -> bool:
    has_shape = isinstance(base.family, KernelFamily) and base.family.shape(*base.parameters)
    return not has_shape and base.family.kernel("density", *base.parameters) is not None


class _Repeated(Family):
    """The base distribution is the last parameter."""

    @staticmethod
    def value_type(*types: Type) -> Type:
        assert types[-1].draws
        return vector_of(types[-1].draws)

    def support(self, *parameters: Any) -> Support:
        base: Distribution = parameters[-1]
        return base.support() if _draws_numbers(base) else Support("other")

    def state_of(self, value: Any, *parameters: Any) -> Any:
        if not isinstance(value, Slot):
            for item in value:
                parameters[-1].state_of(item)
        return value

    def densities(self, values: Any, base: Distribution) -> Any:
        if _draws_numbers(base):
            return array_step(shape_of(values), _each_density, values, staged_density(base))
        if base.family.follows_parameters and is_numeric(values):
            raise RevError(f"{self.name} cannot repeat {base.family.name}; give each element its own ~ in a loop")
        return gather([base.log_density(v if isinstance(v, Slot) else base.state_of(v)) for v in items(values)])


@distribution("dnIID(numValues: Natural, valueDistribution: Distribution__Any) ~ Any[]")
class Independent(_Repeated):
    """A vector of independent values from one distribution.

    > lengths ~ dnIID(5, dnExponential(10))
    """

    requires = positive("numValues")

    def log_density(self, state: Any, *parameters: Any) -> Any:
        return scalar_step(summaries.total, self.densities(self.state_of(state, *parameters), parameters[1]))

    def state_of(self, value: Any, *parameters: Any) -> Any:
        if length(value) != fixed(parameters[0], "the number of values of dnIID"):
            raise RevError(f"values of this dnIID have size {parameters[0]}, not {length(value)}")
        return super().state_of(value, *parameters)

    def draw(self, rng: Rng, *parameters: Any) -> list[Any]:
        count, base = parameters
        check_size(count)
        return [base.value_of(base.draw(rng)) for _ in range(count)]

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        return (_sample_each, parameters[1:]) if role == "draw" and _draws_numbers(parameters[1]) else None


@distribution("dnEmpiricalSample(baseDistribution: Distribution__Any) ~ Any[]")
class EmpiricalSample(_Repeated):
    """Scores a sample, such as that of an earlier analysis, by the mean of its values' densities.

    It is meant to be clamped. Until then it holds one draw from the base distribution.

    > x ~ dnEmpiricalSample(dnNormal(mu, 1))
    > x.clamp([2.1, 2.4, 1.9])
    """

    def log_density(self, state: Any, *parameters: Any) -> Any:
        return scalar_step(_log_mean_exp, self.densities(state, parameters[0]))

    def state_of(self, value: Any, *parameters: Any) -> Any:
        if not length(value):
            raise RevError("dnEmpiricalSample needs at least one value")
        return super().state_of(value, *parameters)

    def draw(self, rng: Rng, *parameters: Any) -> list[Any]:
        return [parameters[0].value_of(parameters[0].draw(rng))]

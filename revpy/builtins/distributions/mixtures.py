"""Mixtures whose component is part of the state."""

from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.core.logic import choose, choose_number
from revpy.builtins.core.vectors import element, length
from revpy.builtins.distributions.counts import Categorical
from revpy.builtins.distributions.declaring import distribution
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family, Movable, Support
from revpy.graph.types import Type, join, scalar_type
from revpy.kernels.maths import log, log1p
from revpy.kernels.operands import Slot, shape_of
from revpy.kernels.steps import is_numeric, run, scalar_step
from revpy.kernels.types import Density, Draw, Kernel, Rng, apply, sample
from revpy.language.display import brief


def _same(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a, b) if is_numeric(a) and is_numeric(b) else a == b)


class JumpState(NamedTuple):
    is_free: Any  # 0 while the value is the constant
    free: Any  # a state of the base distribution, which means nothing while the value is the constant


def _jump_density(is_free: bool, free_density: float, p: float) -> float:
    return log1p(-p) + free_density if is_free else log(p)


def _density_of_value(x: float, constant: float, base: Density, p: float) -> float:
    return log(p) if x == constant else log1p(-p) + apply(base, x)


def _sample_value(rng: Rng, constant: float, base: Draw, p: float) -> float:
    return constant if rng.random() < p else sample(base, rng)


@distribution(
    "dnReversibleJumpMixture|dnRJMixture(constantValue: Any, baseDistribution: Distribution__Any, p: Probability) ~ Any"
)
class ReversibleJump(Family):
    """The constant with probability p, and otherwise a draw from the base distribution.

    mvRJSwitch jumps between the two. Other moves change the value only while it is not the constant.

    > extinction ~ dnReversibleJumpMixture(0.0, dnExponential(10), p=0.5)
    """

    follows_parameters = True

    @staticmethod
    def value_type(constant: Type, base: Type, _: Type) -> Type:
        assert base.draws
        found = join(constant, base.draws)
        if scalar_type(found).parent is None:
            raise RevError(f"the constant is a {constant}, but the base distribution gives a {base.draws}")
        return found

    def check(self, constant: Any, base: Distribution, _: Any) -> None:
        if isinstance(constant, list | np.ndarray):
            base.state_of(constant)

    def log_density(self, state: JumpState, *parameters: Any) -> Any:
        _, base, p = parameters
        return scalar_step(_jump_density, state.is_free, base.log_density(state.free), p)

    def draw(self, rng: Rng, *parameters: Any) -> JumpState:
        _, base, p = parameters
        return JumpState(float(rng.random() >= p), base.draw(rng))

    def state_of(self, value: Any, *parameters: Any) -> JumpState:
        constant, base, _ = parameters
        return JumpState(0.0 if _same(value, constant) else 1.0, base.state_of(value))

    def value_of(self, state: JumpState, *parameters: Any) -> Any:
        constant, base, _ = parameters
        return choose(state.is_free, base.value_of(state.free), constant)

    def movable(self, state: JumpState, *parameters: Any) -> Movable:
        free: Movable = parameters[1].movable(state.free)
        return free._replace(guards=(state.is_free, *free.guards))

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        kernels: dict[str, Kernel] = {"density": _density_of_value, "draw": _sample_value}
        return (kernels[role], parameters) if role in kernels and not shape_of(parameters[0]) else None

    @staticmethod
    def density_while_free(state: JumpState, base: Distribution) -> Slot:
        """The density with which a jump away from the constant proposes the free value."""
        density: Slot = scalar_step(choose_number, state.is_free, base.log_density(state.free), 0.0)
        return density


class Allocation(NamedTuple):
    category: Any  # from 1


@distribution("dnMixture(values: Any[], probabilities: Simplex) ~ Any")
class Mixture(Family):
    """One of several values, which may themselves be random. mvMixtureAllocation changes which.

    > clock ~ dnMixture([0.1, 1.0, 10.0], simplex(1, 2, 1))
    """

    follows_parameters = True

    @staticmethod
    def value_type(values: Type, _: Type) -> Type:
        assert values.element
        return values.element

    def check(self, values: Any, weights: Any) -> None:
        if length(values) != length(weights):
            raise RevError(f"dnMixture() got {length(values)} values but {length(weights)} probabilities")

    def log_density(self, state: Allocation, *parameters: Any) -> Any:
        return scalar_step(Categorical.density, state.category, parameters[1])

    def draw(self, rng: Rng, *parameters: Any) -> Allocation:
        return Allocation(run(Categorical.sample, rng, parameters[1]))

    def state_of(self, value: Any, *parameters: Any) -> Allocation:
        for category, candidate in enumerate(parameters[0], 1):
            if _same(value, candidate):
                return Allocation(float(category))
        raise RevError(f"{brief(value)} is not one of the values of this dnMixture")

    def value_of(self, state: Allocation, *parameters: Any) -> Any:
        category = state.category
        return element(parameters[0], category if isinstance(category, Slot) else int(category))

    def movable(self, state: Allocation, *parameters: Any) -> Movable:
        return Movable(None, Support("other"))

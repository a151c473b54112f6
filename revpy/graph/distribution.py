"""Probability distributions, as the graph and the engine see them."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from revpy.errors import RevError
from revpy.kernels.operands import CHAIN_RNG, Bound, Slot, leaves
from revpy.kernels.types import Kernel, Rng

SupportKind = Literal[
    "interval", "integers", "simplex", "correlation", "partial correlation", "positive definite", "other"
]


class Support(NamedTuple):
    """The set that a distribution's values lie in. The bounds apply to every element, and may be Slots."""

    kind: SupportKind = "interval"
    lower: Any = -math.inf
    upper: Any = math.inf


class Movable(NamedTuple):
    """The part of a state that ordinary moves change. They leave it alone while any of the guards is 0."""

    slot: Any
    support: Support
    guards: tuple[Slot, ...] = ()


class Family:
    """The mathematics of a distribution.

    Parameters and states are concrete values in the interpreter and operands in a plan, so methods other
    than `draw` and `state_of` compute through steps. A state is what moves change: the value itself,
    unless the value also follows the parameters, as a mixture's does. It is then a NamedTuple.
    """

    name = ""
    follows_parameters = False
    has_hidden_part = False  # a value that is set or clamped fixes only a part of the state, and moves change the rest

    def log_density(self, state: Any, *parameters: Any) -> Any:
        raise NotImplementedError

    def draw(self, rng: Rng, *parameters: Any) -> Any:
        raise NotImplementedError

    def faithful_draw(self, rng: Rng, *parameters: Any) -> Any:
        """A draw that surely follows the density; None where `draw` may give only a place for a chain to start."""
        return self.draw(rng, *parameters)

    def draw_like(self, rng: Rng, state: Any, *parameters: Any) -> Any:
        """A draw to replace a state, which may say what the parameters do not, such as a number of sites."""
        return self.draw(rng, *parameters)

    def observed_density(self, state: Any, *parameters: Any) -> Any:
        """With the hidden part integrated out."""
        raise NotImplementedError

    def restart_hidden(self, rng: Rng, state: Any, *parameters: Any) -> Any:
        """The state with another hidden part, which suits these parameters if any does."""
        raise NotImplementedError

    def support(self, *parameters: Any) -> Support:
        return Support("other")

    def state_of(self, value: Any, *parameters: Any) -> Any:
        """The state that shows this value. Raises a RevError if the value has the wrong size or form."""
        return value

    def state_behind(self, value: Any, *parameters: Any) -> Any:
        """The same for a variable's own value, which may carry more than a value given by a script."""
        return self.state_of(value, *parameters)

    def remarks(self, value: Any, *parameters: Any) -> Iterable[str]:
        """Warnings for someone who clamps this value."""
        return ()

    def value_of(self, state: Any, *parameters: Any) -> Any:
        return state

    def movable(self, state: Any, *parameters: Any) -> Movable:
        return Movable(state, self.support(*parameters))

    def blind_spot(self, state: Any, written: set[Slot], *parameters: Any) -> str:
        """A warning, with {} for the variable, if moves that write only these slots cannot reach all its values."""
        advice = "no move takes {} to another component of the mixture; add one, such as mvRJSwitch"
        return "" if written.issuperset(leaves(state)) else advice

    def kernel(self, role: str, *parameters: Any) -> tuple[Kernel, tuple[Any, ...]] | None:
        """A single kernel for the "density", "draw", "cdf" or "quantile", with its operands after the first."""
        return None

    def redraw(self, target: Slot, *parameters: Any) -> Bound | None:
        """A call that a move can `sample` to overwrite `target` with a fresh draw."""
        found = self.kernel("draw", *parameters)
        if found is None:
            return None
        kernel, operands = found
        if target.shape:
            return Bound(kernel, (target, CHAIN_RNG, *operands))
        return Bound(kernel, (CHAIN_RNG, *operands), out=target)


class Distribution(NamedTuple):
    family: Family
    parameters: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.family.name} distribution"

    def log_density(self, state: Any) -> Any:
        return self.family.log_density(state, *self.parameters)

    def observed_density(self, state: Any) -> Any:
        return self.family.observed_density(state, *self.parameters)

    def draw(self, rng: Rng) -> Any:
        return self.family.draw(rng, *self.parameters)

    def support(self) -> Support:
        return self.family.support(*self.parameters)

    def state_of(self, value: Any) -> Any:
        return self.family.state_of(value, *self.parameters)

    def value_of(self, state: Any) -> Any:
        return self.family.value_of(state, *self.parameters)

    def movable(self, state: Any) -> Movable:
        return self.family.movable(state, *self.parameters)

    def blind_spot(self, state: Any, written: set[Slot]) -> str:
        return self.family.blind_spot(state, written, *self.parameters)

    def bound(self, role: str) -> Bound:
        """What a kernel gets when this is passed for its Density, Draw, Cdf or Quantile parameter."""
        found = self.family.kernel(role, *self.parameters)
        if found is None:
            raise RevError(f"this needs the {role} function of a distribution of numbers; {self.family.name} has none")
        kernel, operands = found
        return Bound(kernel, (CHAIN_RNG, *operands) if role == "draw" else operands)

    def redraw(self, target: Slot) -> Bound:
        bound = self.family.redraw(target, *self.parameters)
        if bound is None:
            raise RevError(f"a move cannot draw from {self.family.name}")
        return bound

"""Find the variables that a move is to change, and refuse those whose constraints it would break."""

from collections.abc import Callable, Sequence
from typing import Any

from revpy.builtins.distributions.continuous import Normal
from revpy.builtins.distributions.repeated import Independent
from revpy.builtins.moves.kinds import KINDS
from revpy.engine.moves import MoveContext
from revpy.engine.transforms import fixed_support
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Support
from revpy.graph.nodes import Node, Stochastic

Choose = Callable[[MoveContext, Node], list[Stochastic]]


def support_of(context: MoveContext, variable: Stochastic) -> Support:
    """The support, with fixed bounds. If the distribution does not say what kind it is, the type does."""
    return fixed_support(context.movable(variable).support, variable.type)


def of_kind(*kinds: str) -> Choose:
    def choose(context: MoveContext, node: Node) -> list[Stochastic]:
        variables = context.variables(node)
        for variable in variables:
            if (kind := support_of(context, variable).kind) not in kinds:
                what, move, others = KINDS[kind]
                advice = f"which is {what}; use {move}{others}"
                raise RevError(f"{context.move.name} cannot change {variable.describe()}, {advice}")
        return variables

    return choose


reals = of_kind("interval")


def signed(context: MoveContext, variables: Sequence[Stochastic]) -> bool:
    """Whether the variables may lie on either side of 0."""
    supports = [support_of(context, variable) for variable in variables]
    return all(support.lower < 0 < support.upper for support in supports)


def square(*kinds: str) -> Choose:
    """For a move on the elements beside the diagonal."""

    def choose(context: MoveContext, node: Node) -> list[Stochastic]:
        (variable,) = of_kind(*kinds)(context, node)
        if context.movable(variable).slot.size < 4:
            raise RevError(f"{context.move.name} needs a matrix of two rows or more, and {variable.describe()} has one")
        return [variable]

    return choose


def position(context: MoveContext, number: int, count: int, what: str) -> int:
    """A script's index, checked and counted from 0."""
    if not 1 <= number <= count:
        raise RevError(f"{context.move.name} was given {what} {number}, but they go from 1 to {count}")
    return number - 1


def normal_parameters(context: MoveContext, variable: Stochastic, distribution: Distribution) -> tuple[Any, ...]:
    """The mean and standard deviation of a variable that has to be normal, or a dnIID of normals."""
    while isinstance(distribution.family, Independent):
        distribution = distribution.parameters[-1]
    if not isinstance(distribution.family, Normal):
        raise RevError(
            f"{context.move.name} needs variables drawn from dnNormal without bounds, and {variable.describe()} is not"
        )
    return distribution.parameters

"""Moves between the components of a mixture, and fresh draws, which may land in any of them."""

import math
from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.mixtures import Mixture, ReversibleJump
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import random_sign, rests
from revpy.engine.moves import ALWAYS_ACCEPT, Block, MoveContext, Proposal
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, random_category, random_index
from revpy.kernels.operands import CHAIN_RNG, Bound, Scratch, Slot, leaves
from revpy.kernels.types import Draw, Function, Rng, Vector, apply, sample


def _mixture(context: MoveContext, x: Node, family: type[Family], name: str) -> tuple[Any, Distribution]:
    (variable,) = context.variables(x)
    distribution = context.distribution(variable)
    if not isinstance(distribution.family, family):
        raise RevError(f"{context.move.name} needs a variable drawn from {name}, and {variable.describe()} is not")
    return context.state(variable), distribution


def _draw_jump(is_free: Vector, rng: Rng, p: float, base: Draw) -> None:
    is_free[0] = rng.random() >= p
    sample(base, rng)


def _draw_allocation(category: Vector, rng: Rng, weights: Vector) -> None:
    category[0] = random_category(rng, weights) + 1


def _fresh_draw(context: MoveContext, distribution: Distribution, state: Any) -> Bound:
    """A call that overwrites the whole state."""
    if isinstance(distribution.family, ReversibleJump):
        _, base, p = distribution.parameters
        return Bound(_draw_jump, (state.is_free, CHAIN_RNG, p, _fresh_draw(context, base, state.free)))
    if isinstance(distribution.family, Mixture):
        return Bound(_draw_allocation, (state.category, CHAIN_RNG, distribution.parameters[1]))
    if not isinstance(state, Slot):
        raise RevError(f"{context.move.name} cannot draw from {distribution.family.name}")
    return distribution.redraw(state)


def _whole(state: Any) -> Block:
    return Block([slot for slot in leaves(state) if isinstance(slot, Slot)], joined=False)


def _redraw(rng: Rng, draw: Draw) -> float:
    sample(draw, rng)
    return 0.0


@move("mvIidPrior(x: Any<stochastic>)")
def from_prior(context: MoveContext, x: Node) -> Proposal:
    """Propose a fresh draw from the variable's own distribution. It suits one that the data say little about.

    > moves.append(mvIidPrior(rate))
    """
    (variable,) = context.variables(x)
    state = context.state(variable)
    draw = _fresh_draw(context, context.distribution(variable), state)
    return Proposal(_redraw, (CHAIN_RNG, draw), _whole(state), cancels=context.lowering.densities[variable])


def _switch(is_free: Vector, rng: Rng, redraw: Draw) -> float:
    if rests(rng):
        return -math.inf
    is_free[0] = 1 - is_free[0]
    if is_free[0]:
        sample(redraw, rng)
    return 0.0


@move("mvRJSwitch|mvReversibleJumpSwitch(x: Any<stochastic>)")
def reversible_jump(context: MoveContext, x: Node) -> Proposal:
    """Jump from the constant of a dnReversibleJumpMixture to a draw from its base distribution, or back.

    > extinction ~ dnReversibleJumpMixture(0.0, dnExponential(10), p=0.5)
    > moves.append(mvRJSwitch(extinction))
    > moves.append(mvScale(extinction))
    """
    state, distribution = _mixture(context, x, ReversibleJump, "dnReversibleJumpMixture")
    base = distribution.parameters[1]
    operands = (state.is_free, CHAIN_RNG, _fresh_draw(context, base, state.free))
    return Proposal(_switch, operands, _whole(state), cancels=ReversibleJump.density_while_free(state, base))


def _reallocate(category: Vector, rng: Rng, count: int, reach: int) -> float:
    if count == 2 and rests(rng):
        return -math.inf
    if reach == 0:
        category[0] = (category[0] + random_index(rng, count - 1)) % count + 1
    else:
        category[0] += (1 + random_index(rng, reach)) * random_sign(rng)
    return 0.0 if 1 <= category[0] <= count else -math.inf


@move("mvMixtureAllocation(x: Any<stochastic>, delta: Natural = 0)")
def allocation(context: MoveContext, x: Node, reach: int) -> Proposal:
    """Choose another category of a dnMixture: any other, or with delta above 0 one at most that far away.

    > clock ~ dnMixture(rates, simplex(1, 1, 1))
    > moves.append(mvMixtureAllocation(clock))
    """
    state, distribution = _mixture(context, x, Mixture, "dnMixture")
    count = length(distribution.parameters[1])
    return Proposal(_reallocate, (state.category, CHAIN_RNG, count, reach), Block([state.category]))


def _draw_category(category: Vector, rng: Rng, change: Function, weights: Vector) -> float:
    for k in range(weights.size):
        category[0] = k + 1
        weights[k] = apply(change, 0.0)
    highest = weights.max()
    for k in range(weights.size):
        weights[k] = exp(weights[k] - highest)
    _draw_allocation(category, rng, weights)
    return ALWAYS_ACCEPT


@move("mvGibbsMixtureAllocation(x: Any<stochastic>)")
def gibbs_allocation(context: MoveContext, x: Node) -> Proposal:
    """Draw the category of a dnMixture from its posterior given all else.

    > clock ~ dnMixture(rates, simplex(1, 1, 1))
    > moves.append(mvGibbsMixtureAllocation(clock))
    """
    state, distribution = _mixture(context, x, Mixture, "dnMixture")
    operands = (state.category, CHAIN_RNG, context.log_posterior_change(), Scratch(length(distribution.parameters[1])))
    return Proposal(_draw_category, operands, Block([state.category]))

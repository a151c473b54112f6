"""Moves between the components of a mixture."""

import math
from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.mixtures import Mixture, ReversibleJump
from revpy.builtins.moves.declaring import move
from revpy.engine.moves import ALWAYS_ACCEPT, Block, MoveContext, Proposal
from revpy.errors import RevError
from revpy.graph.distribution import Distribution, Family
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, random_category, random_index
from revpy.kernels.operands import CHAIN_RNG, Scratch, Slot
from revpy.kernels.types import Draw, Function, Rng, Vector, apply, sample


def _mixture(context: MoveContext, x: Node, family: type[Family], name: str) -> tuple[Any, Distribution]:
    (variable,) = context.variables(x)
    distribution = context.distribution(variable)
    if not isinstance(distribution.family, family):
        raise RevError(f"{context.move.name} needs a variable drawn from {name}, and {variable.describe()} is not")
    return context.state(variable), distribution


def _switch(is_free: Vector, rng: Rng, redraw: Draw) -> float:
    is_free[0] = 1 - is_free[0]
    if is_free[0]:
        sample(redraw, rng)
    return 0.0


@move("mvRJSwitch|mvReversibleJumpSwitch(x: Any<stochastic>)")
def reversible_jump(context: MoveContext, x: Node) -> Proposal:
    """Jump from the constant of a dnReversibleJumpMixture to a draw from its base distribution, or back."""
    state, distribution = _mixture(context, x, ReversibleJump, "dnReversibleJumpMixture")
    base = distribution.parameters[1]
    if not isinstance(state.free, Slot):
        raise RevError(f"mvRJSwitch cannot draw from {base.family.name}")
    block = Block([state.is_free, state.free], joined=False)
    cancels = ReversibleJump.density_while_free(state, base)
    return Proposal(_switch, (state.is_free, CHAIN_RNG, base.redraw(state.free)), block, cancels=cancels)


def _reallocate(category: Vector, rng: Rng, count: int, reach: int) -> float:
    if reach == 0:
        category[0] = (category[0] + random_index(rng, count - 1)) % count + 1
    else:
        category[0] += (1 + random_index(rng, reach)) * (1 if rng.random() < 0.5 else -1)
    return 0.0 if 1 <= category[0] <= count else -math.inf


@move("mvMixtureAllocation(x: Any<stochastic>, delta: Natural = 0)")
def allocation(context: MoveContext, x: Node, reach: int) -> Proposal:
    """Choose another category of a dnMixture: any other, or with delta above 0 one at most that far away."""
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
    category[0] = random_category(rng, weights) + 1
    return ALWAYS_ACCEPT


@move("mvGibbsMixtureAllocation(x: Any<stochastic>)")
def gibbs_allocation(context: MoveContext, x: Node) -> Proposal:
    """Draw the category of a dnMixture from its posterior given all else."""
    state, distribution = _mixture(context, x, Mixture, "dnMixture")
    operands = (state.category, CHAIN_RNG, context.log_posterior_change(), Scratch(length(distribution.parameters[1])))
    return Proposal(_draw_category, operands, Block([state.category]))

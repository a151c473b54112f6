"""Moves on one real number."""

import math

from revpy.builtins.moves.declaring import kernel_move, move
from revpy.builtins.moves.increments import (
    HUMP_WIDTH,
    MULTIPLIER,
    bactrian,
    dirichlet_step,
    hump,
    random_sign,
    window,
)
from revpy.builtins.moves.targets import reals, signed
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, log
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Kernel, Matrix, Rng, Vector


def _reflect(x: float, lower: float, upper: float) -> float:
    """Fold x into the bounds, as between two mirrors. A symmetric step stays symmetric."""
    x = 2 * lower - x if x < lower else x
    if x <= upper:
        return x
    period = 2 * (upper - lower)
    beyond = (x - upper) % period if period < math.inf else x - upper
    return upper - min(beyond, period - beyond)


def _within_bounds(context: MoveContext, x: Node, kernel: Kernel, name: str, size: float) -> Proposal:
    (variable,) = reals(context, x)
    block, (_, lower, upper) = context.block([variable]), context.movable(variable).support
    step = Tuning(name, size)
    return Proposal(kernel, (block.operand, CHAIN_RNG, step.cell, lower, upper), block, step)


def _slide(x: Vector, rng: Rng, delta: float, lower: float, upper: float) -> float:
    x[0] = _reflect(x[0] + window(rng, min(delta, 2 * (upper - lower))), lower, upper)
    return 0.0


@move("mvSlide(x: Real<stochastic>, delta: RealPos = 1.0)", target_rate=0.44)
def slide(context: MoveContext, x: Node, delta: float) -> Proposal:
    """Add a uniform step from a window of width delta, reflecting it at the bounds of the distribution.

    > moves.append(mvSlide(mu, delta=0.5, weight=2))
    """
    return _within_bounds(context, x, _slide, "delta", delta)


def _slide_bactrian(x: Vector, rng: Rng, sigma: float, lower: float, upper: float) -> float:
    x[0] = _reflect(x[0] + min(sigma, 2 * (upper - lower)) * bactrian(rng), lower, upper)
    return 0.0


@move("mvSlideBactrian(x: Real<stochastic>, sigma: RealPos = 1.0)", target_rate=0.44)
def slide_bactrian(context: MoveContext, x: Node, sigma: float) -> Proposal:
    """Add a step of about sigma either way, reflecting it at the bounds. It mixes faster than mvSlide.

    > moves.append(mvSlideBactrian(mu, weight=2))
    """
    return _within_bounds(context, x, _slide_bactrian, "sigma", sigma)


def _multiply(x: Vector, step: float) -> float:
    x[0] *= exp(step)
    return step


@kernel_move("mvScale(x: Real<stochastic>, lambda: RealPos = 1.0)", keeps_sign=True, **MULTIPLIER)
def scale(x: Vector, rng: Rng, width: float) -> float:
    """Multiply by exp(lambda (u - 1/2)), with u uniform. The sign never changes.

    > moves.append(mvScale(rate, lambda=0.5, weight=2))
    """
    return _multiply(x, window(rng, width))


@kernel_move("mvScaleBactrian(x: Real<stochastic>, lambda: RealPos = 1.0)", keeps_sign=True, **MULTIPLIER)
def scale_bactrian(x: Vector, rng: Rng, width: float) -> float:
    """Multiply or divide by about exp(lambda). It mixes faster than mvScale. The sign never changes.

    > moves.append(mvScaleBactrian(rate, weight=2))
    """
    return _multiply(x, width * bactrian(rng))


@kernel_move("mvScaleBactrianCauchy(x: RealPos<stochastic>, lambda: RealPos = 1.0)", **MULTIPLIER)
def scale_bactrian_cauchy(x: Vector, rng: Rng, width: float) -> float:
    """As mvScaleBactrian, but with heavy tails, and so now and then a long jump.

    > moves.append(mvScaleBactrianCauchy(rate))
    """
    step = width * (hump(rng) + HUMP_WIDTH * math.tan(window(rng, math.pi)))
    return _multiply(x, step) if abs(step) < 100 else -math.inf


def _dive(x: Vector, rng: Rng, delta: float, flips: bool) -> float:
    if flips:
        x[0] *= random_sign(rng)
    return _multiply(x, log(1 - rng.random()) / delta * random_sign(rng))


@move("mvRandomDive(x: Real<stochastic>, delta: RealPos = 1.0)", target_rate=0.44)
def random_dive(context: MoveContext, x: Node, delta: float) -> Proposal:
    """Multiply or divide by a draw from Beta(delta, 1), so a larger delta stays closer (Dutta 2012).

    If either sign is possible, it draws one too.

    > moves.append(mvRandomDive(mu))
    """
    variables = reals(context, x)
    block, step = context.block(variables), Tuning("delta", delta, -1, lowest=0.1)
    return Proposal(_dive, (block.operand, CHAIN_RNG, step.cell, signed(context, variables)), block, step)


def _beta(x: Vector, rng: Rng, delta: float, offset: float, work: Matrix) -> float:
    work[0, 0], work[0, 1] = x[0], 1 - x[0]
    ratio = dirichlet_step(rng, work[0], work[1], delta, offset, offset)
    x[0] = work[1, 0]
    return ratio if x[0] < 1 else -math.inf


@move(
    "mvBetaProbability|mvProbabilityElementScale(x: Probability<stochastic>, delta: RealPos = 1.0, "
    "offset: RealPos = 0.0)",
    target_rate=0.44,
)
def beta_probability(context: MoveContext, x: Node, delta: float, offset: float) -> Proposal:
    """Redraw p from Beta(delta p + offset, delta (1 - p) + offset). A larger delta stays closer.

    > p ~ dnBeta(1, 1)
    > moves.append(mvBetaProbability(p, delta=10))
    """
    block, step = context.block(reals(context, x)), Tuning("delta", delta, -1, lowest=1)
    return Proposal(_beta, (block.operand, CHAIN_RNG, step.cell, offset, Scratch((2, 2))), block, step)

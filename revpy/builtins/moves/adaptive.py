"""Moves that learn the posterior's shape from the chain. Learning ends, after which they are exact."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.targets import of_kind, reals, signed, support_of
from revpy.engine.moves import Elements, MoveContext, Proposal, Tuning
from revpy.engine.transforms import VALUE, Space, constrain, dimension, space_of, unconstrain
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, log, sqrt
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Matrix, Rng, Vector

_CALLS, _SEEN = range(2)


class Learner(NamedTuple):
    """Running moments, by Welford's method."""

    wait_to_learn: float
    wait_to_use: float
    most_updates: float
    counts: Vector
    mean: Vector
    products: Matrix  # the lower triangle of the sums of products of deviations


def _learner(context: MoveContext, size: int, wait_to_learn: int, wait_to_use: int, most_updates: int) -> Learner:
    if wait_to_use < wait_to_learn:
        raise RevError(
            f"{context.move.name} needs a waitBeforeUsing of at least its waitBeforeLearning, {wait_to_learn}"
        )
    memory: list[Any] = [Scratch(2), Scratch(size), Scratch((size, size))]
    return Learner(wait_to_learn, wait_to_use, most_updates, *memory)


def _observe(learner: Learner, x: Vector) -> None:
    counts, mean = learner.counts, learner.mean
    counts[_CALLS] += 1
    if counts[_CALLS] > learner.wait_to_learn and counts[_SEEN] < learner.most_updates:
        counts[_SEEN] += 1
        share = 1 / counts[_SEEN]
        for i in range(x.size):
            weighted = (1 - share) * (x[i] - mean[i])
            for j in range(i + 1):
                learner.products[i, j] += weighted * (x[j] - mean[j])
        for i in range(x.size):
            mean[i] += share * (x[i] - mean[i])


def _has_learnt(learner: Learner) -> bool:
    return bool(learner.counts[_CALLS] > learner.wait_to_use and learner.counts[_SEEN] > 1)


def _mirror(x: Vector, rng: Rng, sigma: float, centre: float, learner: Learner) -> float:
    _observe(learner, x)
    if _has_learnt(learner):
        centre, variance = learner.mean[0], learner.products[0, 0] / (learner.counts[_SEEN] - 1)
        sigma *= sqrt(variance) if variance > 0 else 1.0
    x[0] = 2 * centre - x[0] + sigma * rng.standard_normal()
    return 0.0


def _mirror_log(x: Vector, rng: Rng, sigma: float, centre: float, learner: Learner) -> float:
    sign, before = math.copysign(1.0, x[0]), log(abs(x[0]))
    if before == -math.inf:
        return before
    x[0] = before
    _mirror(x, rng, sigma, centre, learner)
    x[0], ratio = sign * exp(x[0]), float(x[0] - before)
    return ratio


_MIRROR = (
    "(x: Real<stochastic>, waitBeforeLearning: Natural = 500, waitBeforeUsing: Natural = 1000, "
    "maxUpdates: Natural = 10000, mu0: Real = 0.0, sigma: RealPos = 1.0)"
)


def _mirror_proposal(context: MoveContext, x: Node, *arguments: Any, logs: bool) -> Proposal:
    *schedule, centre, sigma, adapt_only = arguments
    variables = reals(context, x)
    # A skewed posterior may never give the target rate, and with no noise the chain would flip between two points.
    block, step = context.block(variables), Tuning("sigma", sigma, 0 if adapt_only else 1, lowest=0.25, highest=10)
    operands = (block.operand, CHAIN_RNG, step.cell, centre, _learner(context, 1, *schedule))
    keeps_sign = logs and signed(context, variables)
    return Proposal(_mirror_log if logs else _mirror, operands, block, step, keeps_sign=keeps_sign)


@move(f"mvMirror{_MIRROR}", target_rate=0.44, flag="adaptOnly")
def mirror(context: MoveContext, *arguments: Any) -> Proposal:
    """Jump to the other side of the posterior mean, give or take sigma standard deviations (Thawornwattana 2018).

    Both are learnt in up to maxUpdates calls after the first waitBeforeLearning. For the first waitBeforeUsing
    calls, the mean is taken to be mu0 and the standard deviation 1. With adaptOnly, sigma is not tuned.

    > moves.append(mvMirror(mu))
    """
    return _mirror_proposal(context, *arguments, logs=False)


@move(f"mvMirrorMultiplier{_MIRROR}", target_rate=0.44, flag="adaptOnly")
def mirror_multiplier(context: MoveContext, *arguments: Any) -> Proposal:
    """As mvMirror, on the logarithm of the variable; mu0 is a logarithm too. The sign never changes.

    > moves.append(mvMirrorMultiplier(rate))
    """
    return _mirror_proposal(context, *arguments, logs=True)


def _factorise(factor: Matrix, learner: Learner, epsilon: float) -> None:
    """The Cholesky factor of the learnt covariance, shrunk towards the identity."""
    weight = (1 - epsilon) / (learner.counts[_SEEN] - 1)
    for i in range(factor.shape[0]):
        for j in range(i + 1):
            whole = left = weight * learner.products[i, j] + (epsilon if i == j else 0.0)
            for k in range(j):
                left -= factor[i, k] * factor[j, k]
            # The floor keeps open a direction in which the chain has not yet moved.
            factor[i, j] = sqrt(max(left, 1e-12 * whole, 1e-30)) if i == j else left / factor[j, j]


def _coordinates(x: Elements, space: Space, y: Vector) -> float:
    jacobian = 0.0
    for piece in range(space.pieces.shape[0]):
        if x.signs[space.pieces[piece, VALUE]]:
            jacobian += unconstrain(space, piece, x.values, y)
    return jacobian


def _adaptive_normal(
    x: Elements, rng: Rng, variance: float, epsilon: float, space: Space, learner: Learner, factor: Matrix, work: Matrix
) -> float:
    y, noise, factorised, size = work[0], work[1], work[2], work.shape[1]
    for i in range(size):
        y[i] = learner.mean[i]  # what is not free teaches nothing
    before = _coordinates(x, space, y)
    if not abs(before) < math.inf:
        return math.nan
    _observe(learner, y)
    # Once in `size` updates, factorising costs no more than they do.
    if _has_learnt(learner) and learner.counts[_SEEN] >= factorised[0] + size:
        factorised[0] = learner.counts[_SEEN]
        _factorise(factor, learner, epsilon)
    spread = sqrt(variance / size)
    for i in range(size):
        noise[i] = spread * rng.standard_normal()
        for j in range(i + 1):
            y[i] += factor[i, j] * noise[j]
    for piece in range(space.pieces.shape[0]):
        if x.signs[space.pieces[piece, VALUE]]:
            constrain(space, piece, x.values, y)
    after = _coordinates(x, space, y)
    return after - before if abs(after) < math.inf else -math.inf


@move(
    "mvAVMVN(sigmaSquared: RealPos = 1.0, epsilon: RealPos = 0.05, waitBeforeLearning: Natural = 2500, "
    "waitBeforeUsing: Natural = 5000, maxUpdates: Natural = 10000)",
    target_rate=0.234,
    adds="variables",
)
def adaptive_normal(context: MoveContext, variance: float, epsilon: float, *schedule: int) -> Proposal:
    """Take one multivariate normal step in all the numbers and simplexes given to addVariable() (Baele 2017).

    Bounded ones are moved as logs or logits. In d dimensions the covariance is sigmaSquared ((1 - epsilon) C +
    epsilon I) / d, where C is learnt in up to maxUpdates calls after the first waitBeforeLearning. For the first
    waitBeforeUsing calls, C is I. A reversible-jump variable takes part while it is not at its constant.

    > joint = mvAVMVN(weight=2)
    > joint.addVariable(mu)
    > joint.addVariable(rate)
    > moves.append(joint)
    """
    if epsilon > 1:
        raise RevError(f"mvAVMVN needs an epsilon between 0 and 1, not {epsilon:g}")
    choose = of_kind("interval", "simplex")
    variables = [variable for node, _ in context.move.added for variable in choose(context, node)]
    block, elements = context.elements(variables)
    space = space_of([(support_of(context, v), slot.shape) for v, slot in zip(variables, block.slots)])
    size, step = dimension(space), Tuning("sigmaSquared", variance)
    if size == 0:
        raise RevError("mvAVMVN has nothing to change: a simplex of one element is always 1")
    memory = _learner(context, size, *schedule), Scratch((size, size), np.eye(size)), Scratch((3, size))
    return Proposal(_adaptive_normal, (elements, CHAIN_RNG, step.cell, epsilon, space, *memory), block, step)

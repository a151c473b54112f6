"""Proposals for many coordinates at once, from a multivariate t distribution that is fitted to the chain.

The fit changes only at the ends of epochs, which grow ever longer, and uses the last two. It thus forgets the start.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.builtins.automatic.parts import Parts, block_and_pieces
from revpy.builtins.moves.declaring import move
from revpy.engine.charts import GROUP, Chart, chart_of
from revpy.engine.learning import AXIS, JUMP
from revpy.engine.loop import AGE
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.kernels.linear import cholesky
from revpy.kernels.maths import log, sqrt
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Cube, Function, Matrix, Rng, Vector, apply

TARGET_RATE = 0.25
_FREEDOM = 8.0
_GROWTH = 1.3  # of the move's age in an epoch
_SHARE_OF_WALKS = 0.15
_FIRST_VARIANCE, _MOST_NARROWING = 0.01, 0.01
_TURN, _WALK = range(2)  # the kinds of step, each with its size
_CENTRE, _VARIANCE = range(2)


class Fit(NamedTuple):
    """Epoch 0 is the present one, and 1 the one before."""

    ends: Vector  # the move's age when the epoch ends
    counts: Vector
    means: Matrix
    products: Cube  # the lower triangles of the sums of products of deviations
    marginals: Matrix
    factor: Matrix  # of the covariance, by Cholesky


def _new_fit(size: int) -> Fit:
    memory: list[Any] = [Scratch(shape) for shape in (2, 2, (2, size), (2, size, size))]
    memory += [Scratch((2, size), [[0], [_FIRST_VARIANCE]]), Scratch((size, size), _FIRST_VARIANCE**0.5 * np.eye(size))]
    return Fit(*memory)


def _observe(fit: Fit, y: Vector, deviations: Vector) -> None:
    fit.counts[0] += 1
    share = 1 / fit.counts[0]
    for i in range(y.size):
        deviations[i] = y[i] - fit.means[0, i]
        fit.means[0, i] += share * deviations[i]
        weighted, row = (1 - share) * deviations[i], fit.products[0, i]
        for j in range(i + 1):
            row[j] += weighted * deviations[j]


def _refit(fit: Fit) -> None:
    """Correlations are shrunk while there are few samples, which also keeps the matrix positive definite."""
    (new, old), size = fit.means, fit.factor.shape[0]
    count = fit.counts[0] + fit.counts[1]
    kept, between = 1 - max(1e-9, (5 * size / (5 * size + count)) ** 2), fit.counts[0] * fit.counts[1] / count
    for i in range(size):
        fit.marginals[_CENTRE, i] = old[i] + (new[i] - old[i]) * fit.counts[0] / count
        for j in range(i + 1):
            total = fit.products[0, i, j] + fit.products[1, i, j] + between * (new[i] - old[i]) * (new[j] - old[j])
            fit.factor[i, j] = total / count * (kept if j < i else 1.0)
        least = max(_MOST_NARROWING * fit.marginals[_VARIANCE, i], 1e-100)
        fit.factor[i, i] = fit.marginals[_VARIANCE, i] = max(fit.factor[i, i], least)
    cholesky(fit.factor, fit.factor)


def _begin_epoch(fit: Fit, age: float, is_first: bool) -> None:
    size = fit.factor.shape[0]
    fit.ends[1], fit.ends[0] = age, max(_GROWTH * age, age + 20 + 5 * size)
    fit.counts[1], fit.counts[0] = 0.0 if is_first else fit.counts[0], 0.0
    for i in range(size):
        fit.means[1, i] = fit.means[0, i]
        for j in range(i + 1):
            fit.products[1, i, j], fit.products[0, i, j] = 0.0 if is_first else fit.products[0, i, j], 0.0


def _learn(fit: Fit, y: Vector, age: float, work: Vector) -> None:
    """The age falls when the chain is given another target, and learning then starts again."""
    is_first = fit.ends[0] == 0 or age < fit.ends[1]
    if is_first or age >= fit.ends[0]:
        if not is_first:
            _refit(fit)
        _begin_epoch(fit, age, is_first)
    _observe(fit, y, work)


def _propose(y: Vector, rng: Rng, fit: Fit, sizes: Vector, notes: Vector, u: Vector) -> float:
    """Either a random walk, or a turn that keeps the fitted distribution and at size 1 is a fresh draw from it."""
    centre, factor, before, after, jump = fit.marginals[_CENTRE], fit.factor, _FREEDOM, _FREEDOM, 0.0
    for i in range(y.size):
        rest, row = y[i] - centre[i], factor[i]
        for j in range(i):
            rest -= row[j] * u[j]
        u[i] = rest / row[i]
        before += u[i] ** 2
    turns = fit.counts[1] > 0 and rng.random() >= _SHARE_OF_WALKS
    kept, spread = 1.0, 4 * sizes[_WALK] / math.sqrt(y.size)
    if turns:
        kept = sqrt(1 - sizes[_TURN] ** 2)
        spread = sizes[_TURN] * sqrt(before / (2 * rng.standard_gamma((y.size + _FREEDOM) / 2)))
    for i in range(y.size):
        new = kept * u[i] + spread * rng.standard_normal()
        after, jump, u[i] = after + new**2, jump + (new - u[i]) ** 2, new
        total, row = centre[i], factor[i]
        for j in range(i + 1):
            total += row[j] * u[j]
        y[i] = total
    notes[AXIS], notes[JUMP] = _TURN if turns else _WALK, jump if jump < 4 * y.size else 4 * y.size
    return (y.size + _FREEDOM) / 2 * log(after / before) if turns else 0.0


def _for_all(pieces: int, function: Function) -> float:
    total = 0.0
    for piece in range(pieces):
        total += apply(function, piece)
    return total


def _block(
    chart: Chart, rng: Rng, read: Function, write: Function, fit: Fit, sizes: Vector, notes: Vector, work: Vector
) -> float:
    before = _for_all(chart.kinds.size, read)
    if not abs(before) < math.inf:
        return -math.inf
    _learn(fit, chart.coordinates, notes[AGE], work)
    ratio = _propose(chart.coordinates, rng, fit, sizes, notes, work)
    ratio += _for_all(chart.kinds.size, write) - before
    return ratio if abs(ratio) < math.inf else -math.inf


def block_proposal(context: MoveContext, parts: Parts) -> Proposal:
    block, pieces = block_and_pieces(context, parts)
    chart, read, write = chart_of(pieces, block.operand)
    size, step = sum(piece.dimension for piece in pieces), Tuning("size", 0.5, count=2, highest=1)
    operands = (chart, CHAIN_RNG, read, write, _new_fit(size), step.cell, context.notes, Scratch(size))
    return Proposal(_block, operands, block, step)


@move("mvAdaptiveBlock()", target_rate=TARGET_RATE, adds="variables", learns=True)
def adaptive_block(context: MoveContext) -> Proposal:
    """Change all the numbers, simplexes and matrices given to addVariable() at once, and the size of any tree.

    It fits a multivariate t distribution to their unconstrained coordinates (see mvAdaptiveSingle), ever more rarely.
    The better that fits, the closer a proposal comes to a fresh draw from it. It rests while a reversible-jump
    variable is at its constant.

    > joint = mvAdaptiveBlock(weight=3)
    > joint.addVariable(rate)
    > joint.addVariable(R)
    > moves.append(joint)
    """
    return block_proposal(context, Parts([node for node, _ in context.move.added]))


@move("mvHierarchy(x: Real[]<node>)", target_rate=TARGET_RATE, adds="variables", learns=True)
def hierarchy(context: MoveContext, x: Node) -> Proposal:
    """Shift and stretch the elements of x, or their logs or logits, together with what addVariable() gave it.

    Those are meant to be the parameters of the elements' distribution, which can then move as freely as in a
    non-centred model. It is mvAdaptiveBlock with the elements' mean and spread for two more coordinates, so they need
    other moves too.

    > joint = mvHierarchy(rates, weight=3)
    > joint.addVariable(rate)
    > moves.append(joint)
    """
    return block_proposal(context, Parts([node for node, _ in context.move.added], [([x], GROUP)]))

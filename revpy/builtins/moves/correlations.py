"""Moves on a matrix of correlations or partial correlations. The prior rejects one that is not positive definite."""

import math

from revpy.builtins.moves.declaring import kernel_move, move
from revpy.builtins.moves.increments import CONCENTRATION, beta_step, random_pair
from revpy.builtins.moves.targets import position, square
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import Matrix, Rng

_correlations = square("correlation", "partial correlation")


@kernel_move("mvCorrelationMatrixRandomWalk(x: MatrixReal<stochastic>, sigma: RealPos = 0.1)", _correlations)
def random_walk(x: Matrix, rng: Rng, sigma: float) -> float:
    """Add a normal step with standard deviation sigma to every correlation at once.

    > moves.append(mvCorrelationMatrixRandomWalk(R, sigma=0.05))
    """
    for i in range(x.shape[0]):
        for j in range(i):
            x[i, j] = x[j, i] = x[i, j] + sigma * rng.standard_normal()
            if abs(x[i, j]) >= 1:
                return -math.inf
    return 0.0


def _redraw(x: Matrix, rng: Rng, alpha: float, i: int, j: int) -> float:
    odds, ratio = beta_step(rng, (1 + x[i, j]) / (1 - x[i, j]), alpha)
    x[i, j] = x[j, i] = (odds - 1) / (odds + 1)
    return ratio


@kernel_move(
    "mvCorrelationMatrixSingleElementBeta(x: MatrixReal<stochastic>, alpha: RealPos = 10.0)",
    _correlations,
    **CONCENTRATION,
)
def single_element(x: Matrix, rng: Rng, alpha: float) -> float:
    """Redraw one correlation from a beta distribution around it, stretched to (-1, 1). A larger alpha stays closer.

    > moves.append(mvCorrelationMatrixSingleElementBeta(R, weight=3))
    """
    i, j = random_pair(rng, x.shape[0])
    return _redraw(x, rng, alpha, i, j)


@move(
    "mvCorrelationMatrixSpecificElementBeta(x: MatrixReal<stochastic>, row: Natural, col: Natural, "
    "alpha: RealPos = 10.0)",
    target_rate=0.44,
)
def specific_element(context: MoveContext, x: Node, row: int, column: int, alpha: float) -> Proposal:
    """As mvCorrelationMatrixSingleElementBeta, but always on the correlation in this row and column.

    > moves.append(mvCorrelationMatrixSpecificElementBeta(R, row=1, col=3))
    """
    block, step = context.block(_correlations(context, x)), Tuning("alpha", alpha, **CONCENTRATION)
    size = block.operand.shape[0]
    i, j = position(context, row, size, "row"), position(context, column, size, "column")
    if i == j:
        raise RevError(f"{context.move.name} cannot change the diagonal, which is always 1")
    return Proposal(_redraw, (block.operand, CHAIN_RNG, step.cell, i, j), block, step)


@kernel_move("mvCorrelationMatrixElementSwap(x: MatrixReal<stochastic>)", _correlations)
def element_swap(x: Matrix, rng: Rng) -> float:
    """Exchange two correlations. It makes no new values, so it needs another move beside it.

    > moves.append(mvCorrelationMatrixElementSwap(R))
    """
    (i, j), (k, m) = random_pair(rng, x.shape[0]), random_pair(rng, x.shape[0])
    first, second = x[i, j], x[k, m]
    x[i, j] = x[j, i] = second
    x[k, m] = x[m, k] = first
    return 0.0

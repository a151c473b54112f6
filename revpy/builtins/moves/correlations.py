"""Moves on a matrix of correlations or partial correlations. The prior rejects one that is not positive definite."""

import math

from revpy.builtins.moves.declaring import kernel_move
from revpy.builtins.moves.increments import beta_step
from revpy.builtins.moves.targets import correlations
from revpy.kernels.maths import random_index
from revpy.kernels.types import Matrix, Rng


@kernel_move("mvCorrelationMatrixRandomWalk(x: MatrixReal<stochastic>, sigma: RealPos = 0.1)", correlations)
def random_walk(x: Matrix, rng: Rng, sigma: float) -> float:
    """Add a normal step with standard deviation sigma to every correlation at once."""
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
    correlations,
    direction=-1,
    lowest=1e-3,
)
def single_element(x: Matrix, rng: Rng, alpha: float) -> float:
    """Redraw one correlation from a beta distribution around it, stretched to (-1, 1). A larger alpha stays closer."""
    i, j = random_index(rng, x.shape[0]), random_index(rng, x.shape[0] - 1)
    return _redraw(x, rng, alpha, i, j + (j >= i))

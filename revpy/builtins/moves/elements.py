"""Moves on elements of a vector or matrix, chosen at random."""

import math

from revpy.builtins.moves.declaring import kernel_move, move
from revpy.builtins.moves.increments import MULTIPLIER, random_pair, window
from revpy.builtins.moves.targets import of_kind, reals
from revpy.engine.moves import Elements, MoveContext, Proposal
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, random_index
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import Matrix, Rng


def _random_free(x: Elements, rng: Rng) -> int:
    while True:
        chosen = random_index(rng, x.values.size)
        if x.signs[chosen]:
            return chosen


@kernel_move("mvVectorSingleElementSlide(x: Real[]<node>, lambda: RealPos = 1.0)")
@kernel_move("mvMatrixElementSlide(x: MatrixReal|Real[][]<node>, delta/lambda: RealPos = 1.0)")
def slide_one(x: Elements, rng: Rng, width: float) -> float:
    """Add a uniform step, from a window of the given width, to one element.

    > x ~ dnPhyloBrownianMultiVariate(tree, diagonalMatrix(2))
    > moves.append(mvMatrixElementSlide(x, weight=14))
    > moves.append(mvVectorSingleElementSlide(steps, weight=3))
    """
    x.values[_random_free(x, rng)] += window(rng, width)
    return 0.0


@kernel_move("mvVectorSingleElementScale(x: Real[]<node>, lambda: RealPos = 1.0)", keeps_sign=True, **MULTIPLIER)
@kernel_move("mvMatrixElementScale(x: MatrixReal|Real[][]<node>, lambda: RealPos = 1.0)", keeps_sign=True, **MULTIPLIER)
def scale_one(x: Elements, rng: Rng, width: float) -> float:
    """Multiply one element as mvScale does. Its sign never changes.

    > for (i in 1:2) for (j in 1:2) flow[i][j] ~ dnExponential(rate)
    > moves.append(mvMatrixElementScale(flow, weight=4))
    > moves.append(mvVectorSingleElementScale(rates, weight=3))
    """
    step = window(rng, width)
    x.values[_random_free(x, rng)] *= exp(step)
    return step


def _swap(x: Elements, rng: Rng, neighbours: bool) -> float:
    i, j = random_pair(rng, x.values.size)
    if neighbours:
        i = random_index(rng, x.values.size - 1)
        j = i + 1
    x.values[i], x.values[j] = x.values[j], x.values[i]
    return 0.0 if x.signs[i] and x.signs[j] else -math.inf


@move("mvVectorElementSwap(x: Real[]<node>, neighborsOnly: Bool = TRUE)")
def swap(context: MoveContext, x: Node, neighbours: bool) -> Proposal:
    """Exchange two elements. It makes no new values, so it needs another move beside it.

    They are next to each other, unless neighborsOnly=FALSE.

    > moves.append(mvVectorElementSwap(rates, neighborsOnly=FALSE))
    """
    block, elements = context.elements(reals(context, x))
    if sum(slot.size for slot in block.slots) < 2:
        raise RevError(f"mvVectorElementSwap needs two elements or more, and {x.describe()} has one")
    return Proposal(_swap, (elements, CHAIN_RNG, neighbours), block)


@kernel_move(
    "mvSymmetricMatrixElementSlide(x: MatrixReal<stochastic>, delta/lambda: RealPos = 1.0)",
    of_kind("positive definite"),
)
def slide_symmetric(x: Matrix, rng: Rng, delta: float) -> float:
    """Add a uniform step from a window of width delta to one element, and to its mirror image.

    > covariance ~ dnInverseWishart(df=5, kappa=1, dim=3)
    > moves.append(mvSymmetricMatrixElementSlide(covariance, weight=6))
    """
    i, j = random_index(rng, x.shape[0]), random_index(rng, x.shape[0])
    x[i, j] = x[j, i] = x[i, j] + window(rng, delta)
    return 0.0

"""Moves on whole numbers. The prior rejects a step out of its range."""

import math

from revpy.builtins.moves.declaring import kernel_move
from revpy.builtins.moves.increments import random_pair, random_sign, rests
from revpy.builtins.moves.targets import of_kind, support_of
from revpy.engine.moves import MoveContext
from revpy.errors import RevError
from revpy.graph.nodes import Node, Stochastic
from revpy.kernels.maths import log1p
from revpy.kernels.types import Rng, Vector

_integers = of_kind("integers")


@kernel_move("mvRandomIntegerWalk(x: Integer<stochastic>)", _integers)
@kernel_move("mvRandomNaturalWalk(x: Natural<stochastic>)", _integers)
def walk(x: Vector, rng: Rng) -> float:
    """Add or subtract 1.

    > k ~ dnPoisson(5)
    > moves.append(mvRandomNaturalWalk(k))
    > shift ~ dnUniformInteger(-3, 3)
    > moves.append(mvRandomIntegerWalk(shift))
    """
    x[0] += random_sign(rng)
    return 0.0


@kernel_move(
    "mvRandomGeometricWalk(x: Integer<stochastic>, alpha: Probability = 0.5)", _integers, direction=-1, highest=1
)
def geometric_walk(x: Vector, rng: Rng, alpha: float) -> float:
    """Add or subtract a geometric number of steps, 1 / alpha on average.

    > k ~ dnPoisson(50)
    > moves.append(mvRandomGeometricWalk(k, alpha=0.2))
    """
    x[0] += random_sign(rng) * (1 + math.floor(-rng.standard_exponential() / log1p(-alpha)))
    return 0.0


def _binary(context: MoveContext, node: Node) -> list[Stochastic]:
    (variable,) = _integers(context, node)
    if support_of(context, variable).upper > 1:
        raise RevError(
            f"mvBinarySwitch knows only 0 and 1, and {variable.describe()} can be more; use mvRandomIntegerWalk"
        )
    return [variable]


@kernel_move("mvBinarySwitch(x: Natural<stochastic>)", _binary)
def binary_switch(x: Vector, rng: Rng) -> float:
    """Turn 0 into 1, and 1 into 0.

    > included ~ dnBernoulli(0.5)
    > moves.append(mvBinarySwitch(included))
    """
    x[0] = 1 - x[0]
    return -math.inf if rests(rng) else 0.0


@kernel_move("mvRandomCategoryWalk(x: Natural[]<stochastic>)", _integers)
def category_walk(x: Vector, rng: Rng) -> float:
    """Take one from a count and give it to another. The total never changes, which suits dnMultinomial.

    > counts ~ dnMultinomial(simplex(1, 2, 1), size=20)
    > moves.append(mvRandomCategoryWalk(counts))
    """
    giver, taker = random_pair(rng, x.size)
    x[giver] -= 1
    x[taker] += 1
    return 0.0 if x[giver] >= 0 else -math.inf

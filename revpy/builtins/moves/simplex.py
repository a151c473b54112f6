"""Moves on a simplex."""

import math

from revpy.builtins.moves.declaring import kernel_move, move
from revpy.builtins.moves.increments import CONCENTRATION, beta_step, dirichlet_step, random_pair
from revpy.builtins.moves.targets import of_kind
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.kernels.maths import log, random_index
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Matrix, Rng, Vector

_simplex = of_kind("simplex")


@kernel_move(
    "mvBetaSimplex|mvSimplexElementScale(x: Simplex<stochastic>, alpha: RealPos = 1.0)", _simplex, **CONCENTRATION
)
def beta_simplex(x: Vector, rng: Rng, alpha: float) -> float:
    """Redraw one element from a beta distribution around it, and rescale the others. A larger alpha stays closer.

    > moves.append(mvBetaSimplex(frequencies, alpha=10, weight=4))
    """
    if x.size == 1:
        return -math.inf
    chosen, rest = random_index(rng, x.size), 0.0
    for i in range(x.size):
        rest += x[i] if i != chosen else 0.0
    odds, ratio = beta_step(rng, x[chosen] / rest, alpha)
    factor = 1 / ((1 + odds) * rest)
    for i in range(x.size):
        x[i] *= factor
    x[chosen] = odds / (1 + odds)
    return ratio + (x.size - 2) * log(factor)


def _dirichlet(x: Vector, rng: Rng, alpha: float, offset: float, kappa: float, work: Matrix) -> float:
    """`work` has a column for each chosen element and one for all the others, which keep their proportions."""
    old, new, places, chosen = work[0], work[1], work[2], len(work[0]) - 1
    found, old[chosen] = 0, 0.0
    for i in range(x.size):
        if random_index(rng, x.size - i) < chosen - found:
            old[found], places[found] = x[i], i
            found += 1
        else:
            old[chosen] += x[i]
    ratio = dirichlet_step(rng, old, new, alpha, alpha * offset + kappa, alpha * offset + kappa * (x.size - chosen))
    if ratio == -math.inf:
        return ratio
    factor = new[chosen] / old[chosen]
    for i in range(x.size):
        x[i] *= factor
    for k in range(chosen):
        x[int(places[k])] = new[k]
    return ratio + (x.size - chosen - 1) * log(factor)


@move(
    "mvDirichletSimplex|mvSimplex(x: Simplex<stochastic>, alpha: RealPos = 1.0, numCats: Natural = 1, "
    "offset: RealPos = 0.0, kappa: RealPos = 0.0)",
    target_rate=0.44,
)
def dirichlet_simplex(context: MoveContext, x: Node, alpha: float, count: int, offset: float, kappa: float) -> Proposal:
    """Redraw numCats of the n elements, and the sum of the rest, from a Dirichlet distribution around them.

    An element p gets the shape alpha (p + offset) + kappa, so a larger alpha stays closer. The rest get one kappa
    each. With numCats = 0, all are redrawn.

    > moves.append(mvDirichletSimplex(frequencies, alpha=50, numCats=2))
    """
    block, step = context.block(_simplex(context, x)), Tuning("alpha", alpha, -1, lowest=1)
    size = block.operand.size
    work = Scratch((3, min(count + 1, size) if count else size))
    return Proposal(_dirichlet, (block.operand, CHAIN_RNG, step.cell, offset, kappa, work), block, step)


@kernel_move("mvElementSwapSimplex(x: Simplex<stochastic>)", _simplex)
def element_swap(x: Vector, rng: Rng) -> float:
    """Exchange two elements. It makes no new values, so it needs another move beside it.

    > moves.append(mvElementSwapSimplex(frequencies))
    """
    i, j = random_pair(rng, x.size)
    x[i], x[j] = x[j], x[i]
    return 0.0

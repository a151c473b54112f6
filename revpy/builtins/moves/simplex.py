"""Moves on a simplex."""

from revpy.builtins.moves.declaring import kernel_move
from revpy.builtins.moves.increments import beta_step
from revpy.builtins.moves.targets import of_kind
from revpy.kernels.maths import log, random_index
from revpy.kernels.types import Rng, Vector


@kernel_move(
    "mvBetaSimplex|mvSimplexElementScale(x: Simplex<stochastic>, alpha: RealPos = 1.0)",
    of_kind("simplex"),
    direction=-1,
    lowest=1e-3,
)
def beta_simplex(x: Vector, rng: Rng, alpha: float) -> float:
    """Redraw one element from a beta distribution around it, and rescale the others. A larger alpha stays closer."""
    chosen, rest = random_index(rng, x.size), 0.0
    for i in range(x.size):
        rest += x[i] if i != chosen else 0.0
    odds, ratio = beta_step(rng, x[chosen] / rest, alpha)
    factor = 1 / ((1 + odds) * rest)
    for i in range(x.size):
        x[i] *= factor
    x[chosen] = odds / (1 + odds)
    return ratio + (x.size - 2) * log(factor)

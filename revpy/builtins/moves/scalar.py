"""Moves on one real number."""

from revpy.builtins.moves.declaring import kernel_move
from revpy.kernels.maths import exp
from revpy.kernels.types import Rng, Vector


@kernel_move("mvSlide(x: Real<stochastic>, delta: RealPos = 1.0)")
def slide(x: Vector, rng: Rng, delta: float) -> float:
    """Add a uniform step from a window of width delta."""
    x[0] += delta * (rng.random() - 0.5)
    return 0.0


@kernel_move("mvScale(x: Real<stochastic>, lambda: RealPos = 1.0)", highest=100)
def scale(x: Vector, rng: Rng, width: float) -> float:
    """Multiply by exp(lambda (u - 1/2)), with u uniform. The sign never changes."""
    step = width * (rng.random() - 0.5)
    x[0] *= exp(step)
    return step

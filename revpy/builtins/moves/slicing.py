"""Slice sampling, along a line (Neal 2003) or an ellipse (Murray, Adams and MacKay 2010)."""

import math

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.targets import normal_parameters, reals
from revpy.engine.moves import ALWAYS_ACCEPT, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node, ancestors
from revpy.kernels.maths import random_index
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.steps import gather
from revpy.kernels.types import Function, Matrix, Rng, Vector, apply

_MOST_STEPS, _MOST_DOUBLINGS = 100, 30
_MOST_SHRINKINGS = 5000  # enough to close in on the start from any finite interval
_MOST_ANGLES = 200
_CALLS_THAT_TUNE = 500


def _inside(x: Vector, change: Function, level: float, point: float) -> bool:
    x[0] = point
    return apply(change, 0.0) >= level


def _step_out(x: Vector, rng: Rng, change: Function, level: float, left: float, width: float) -> tuple[float, float]:
    right, leftwards = left + width, random_index(rng, _MOST_STEPS)
    for _ in range(leftwards):
        if not _inside(x, change, level, left):
            break
        left -= width
    for _ in range(_MOST_STEPS - 1 - leftwards):
        if not _inside(x, change, level, right):
            break
        right += width
    return left, right


def _double(x: Vector, rng: Rng, change: Function, level: float, left: float, width: float) -> tuple[float, float]:
    right = left + width
    left_inside, right_inside = _inside(x, change, level, left), _inside(x, change, level, right)
    for _ in range(_MOST_DOUBLINGS):
        if not (left_inside or right_inside):
            break
        if rng.random() < 0.5:
            left -= right - left
            left_inside = _inside(x, change, level, left)
        else:
            right += right - left
            right_inside = _inside(x, change, level, right)
    return left, right


def _doubles_back(
    x: Vector, change: Function, level: float, start: float, end: float, interval: tuple[float, float], width: float
) -> bool:
    """Whether doubling from `end` could have found the same interval. Without this test the move is not reversible."""
    (left, right), parted = interval, False
    for _ in range(_MOST_DOUBLINGS):
        if right - left < 1.1 * width:
            break
        middle = (left + right) / 2
        parted |= (start < middle) != (end < middle)
        left, right = (left, middle) if end < middle else (middle, right)
        if parted and not (_inside(x, change, level, left) or _inside(x, change, level, right)):
            return False
    return True


def _follow(window: Vector, tunings: Vector, wanted: float) -> None:
    if tunings[0] > 0:
        window[0] += (wanted - window[0]) / 20
        tunings[0] -= 1


def _tunings(context: MoveContext) -> Scratch:
    return Scratch(1, _CALLS_THAT_TUNE if context.move.tune else 0)


def _slice(x: Vector, rng: Rng, change: Function, window: Vector, doubling: bool, tunings: Vector) -> float:
    start, width, level = x[0], window[0], -rng.standard_exponential()
    left = start - width * rng.random()
    interval = (
        _double(x, rng, change, level, left, width) if doubling else _step_out(x, rng, change, level, left, width)
    )
    left, right = interval
    for _ in range(_MOST_SHRINKINGS):
        end = left + (right - left) * rng.random()
        if _inside(x, change, level, end) and (
            not doubling or _doubles_back(x, change, level, start, end, interval, width)
        ):
            x[0] = end
            _follow(window, tunings, 3 * abs(end - start))  # a slice is about three jumps wide
            return ALWAYS_ACCEPT
        left, right = (end, right) if end < start else (left, end)
    return math.nan


@move(
    'mvSlice(x: Real<stochastic>, window: RealPos = 1.0, search_method: String = "doubling" {stepping_out|doubling})',
    target_rate=0.44,
)
def slice_sample(context: MoveContext, x: Node, window: float, method: str) -> Proposal:
    """Draw uniformly from the values whose posterior density is above a random level.

    They are sought from an interval of width `window`, by doubling it or by adding steps. The move always succeeds,
    so tuneTarget changes nothing; with `tune`, the window follows the distances moved in the first 500 calls.

    > moves.append(mvSlice(mu, window=2))
    """
    block, step = context.block(reals(context, x)), Tuning("window", window, direction=0)
    tunings = _tunings(context)
    operands = (block.operand, CHAIN_RNG, context.log_posterior_change(), step.cell, method == "doubling", tunings)
    return Proposal(_slice, operands, block, step)


def _ellipse(
    x: Vector,
    rng: Rng,
    change: Function,
    means: Vector,
    sds: Vector,
    window: Vector,
    tunings: Vector,
    failure: float,
    work: Matrix,
) -> float:
    start, other, level = work[0], work[1], -rng.standard_exponential()
    for i in range(x.size):
        start[i], other[i] = (x[i] - means[i]) / sds[i], rng.standard_normal()
    width = min(window[0], math.tau)
    angle = width * rng.random()
    left, right = angle - width, angle
    for _ in range(_MOST_ANGLES):
        cosine, sine, own_change = math.cos(angle), math.sin(angle), 0.0
        for i in range(x.size):
            z = cosine * start[i] + sine * other[i]
            x[i] = means[i] + sds[i] * z
            own_change += (start[i] - z) * (start[i] + z) / 2
        # The ellipse stands for the normal densities, so the slice is of all the rest, with any heating.
        if apply(change, 0.0) - own_change >= level:
            _follow(window, tunings, 10 * abs(angle))  # generously, as each halving costs just one more try
            window[0] = min(window[0], math.tau)
            return ALWAYS_ACCEPT
        left, right = (angle, right) if angle < 0 else (left, angle)
        angle = left + (right - left) * rng.random()
    return failure


@move(
    f"mvEllipticalSliceSamplingSimple(x: Real[]<node>, window: RealPos = {math.tau})",
    target_rate=0.44,
    flag="forceAccept",
)
def elliptical_slice(context: MoveContext, x: Node, window: float, quiet: bool) -> Proposal:
    """Move independent normal variables together, along an ellipse through their values and a draw from their prior.

    The angle is sought in a window of at most 2 pi; with `tune`, that follows the angles moved in the first 500 calls.
    The move always succeeds, so tuneTarget changes nothing. If rounding leaves no angle to take, the values stay,
    and that is reported as a numerical failure unless forceAccept is TRUE.

    > moves.append(mvEllipticalSliceSamplingSimple(steps))
    """
    if window > math.tau * (1 + 1e-3):
        raise RevError(f"{context.move.name} needs a window of at most 2 pi, not {window:g}")
    variables = reals(context, x)
    parameter_nodes = set(ancestors(variable.parents[0] for variable in variables))
    for node in variables:
        if node in parameter_nodes:
            raise RevError(
                f"{context.move.name} needs independent variables, and others depend on {node.describe()}; "
                "give it their differences instead"
            )
    block, step = context.block(variables), Tuning("window", window, direction=0)
    parameters = [normal_parameters(context, variable, context.distribution(variable)) for variable in variables]
    means, sds = zip(*(pair for pair, slot in zip(parameters, block.slots) for _ in range(slot.size)))
    operands = (block.operand, CHAIN_RNG, context.log_posterior_change(), gather(means), gather(sds), step.cell)
    failure, work = -math.inf if quiet else math.nan, Scratch((2, len(means)))
    return Proposal(_ellipse, (*operands, _tunings(context), failure, work), block, step)

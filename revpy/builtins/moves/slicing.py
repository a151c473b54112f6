"""Slice sampling, after Neal (2003)."""

import math

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.targets import reals
from revpy.engine.moves import ALWAYS_ACCEPT, MoveContext, Proposal, Tuning
from revpy.graph.nodes import Node
from revpy.kernels.maths import random_index
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Function, Rng, Vector, apply

_MOST_STEPS, _MOST_DOUBLINGS = 100, 30
_MOST_SHRINKINGS = 5000  # enough to close in on the start from any finite interval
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
            if tunings[0] > 0:
                # A slice is about three jumps wide.
                window[0] += (3 * abs(end - start) - width) / 20
                tunings[0] -= 1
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
    """
    block, step = context.block(reals(context, x)), Tuning("window", window, direction=0)
    tunings = Scratch(1, _CALLS_THAT_TUNE if context.move.tune else 0)
    operands = (block.operand, CHAIN_RNG, context.log_posterior_change(), step.cell, method == "doubling", tunings)
    return Proposal(_slice, operands, block, step)

"""Moves that tune themselves after every proposal, and adapt how often they are tried.

They learn from acceptance and from counted work, never from the clock, and every adjustment fades. All that they
know is in scratch memory, and so in checkpoints.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.engine.loop import AGE, CHANCE, REPEATS, SPENT
from revpy.kernels.operands import Scratch
from revpy.kernels.types import Matrix, Vector

# Notes after those of the loop. A kernel may say which of its step sizes it used, and its squared jump in units of
# the posterior's variance.
AXIS, JUMP, _USUAL_WORK = range(SPENT + 1, SPENT + 4)
_GAIN, _WORK = range(2)
_MOST_REPEATS, _LEAST_SHARE = 8.0, 0.1
_TRIES_BEFORE_JUDGING = 50


def new_notes() -> Scratch:
    return Scratch(_USUAL_WORK + 1, np.arange(_USUAL_WORK + 1) == REPEATS)


class Budget(NamedTuple):
    """What lets a move adapt its weight. Two sides that do the same job share a `contest`."""

    totals: Vector  # the sums, over the moves, of the weights and of weight times work
    contest: Matrix  # for each side, its usual gain and work in one try
    side: int
    side_weight: float  # of all the side's moves


class Steering(NamedTuple):
    sizes: Vector
    target_rate: float
    direction: float
    lowest: float
    highest: float


def fading(age: float) -> float:
    """age^(-3/4): the adjustments vanish, but their sum can go any distance."""
    root = math.sqrt(age)
    return 1 / (root * math.sqrt(root))


def _reweigh(notes: Vector, weight: float, budget: Budget) -> None:
    """Try a move more often if it is cheap, and less often if its rivals go further for the same work."""
    age, totals, own, rival = notes[AGE], budget.totals, budget.contest[budget.side], budget.contest[1 - budget.side]
    change = (notes[SPENT] - notes[_USUAL_WORK]) * fading(age)
    totals[0] += weight if notes[_USUAL_WORK] == 0 else 0.0
    totals[1] += weight * change
    notes[_USUAL_WORK] += change
    pace = fading(age * max(1.0, budget.side_weight / weight))
    own[_GAIN] += pace * (notes[CHANCE] * notes[JUMP] - own[_GAIN])
    own[_WORK] += pace * (notes[SPENT] - own[_WORK])
    if age >= _TRIES_BEFORE_JUDGING:
        ours, theirs = own[_GAIN] * rival[_WORK], rival[_GAIN] * own[_WORK]
        share = max(ours / theirs, _LEAST_SHARE) if ours < theirs else 1.0
        cheapness = math.sqrt(max(1.0, totals[1] / totals[0] / notes[_USUAL_WORK]))
        notes[REPEATS] += fading(age) * (share * min(cheapness, _MOST_REPEATS) - notes[REPEATS])


def learn(notes: Vector, steering: Steering, weight: float, budget: Budget) -> None:
    """The loop calls this after each proposal. With a weight of 0, only the step size adapts."""
    if steering.direction:
        sizes, axis = steering.sizes, int(notes[AXIS])
        push = 4 * fading(8 + notes[AGE] / sizes.size) * (notes[CHANCE] - steering.target_rate)
        sizes[axis] = min(max(sizes[axis] * math.exp(steering.direction * push), steering.lowest), steering.highest)
    if weight:
        _reweigh(notes, weight, budget)

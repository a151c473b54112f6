"""Steps in one coordinate at a time, each with a size of its own."""

import math

import numpy as np

from revpy.builtins.automatic.parts import Parts, block_and_pieces
from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import bactrian, random_sign, rests
from revpy.builtins.moves.targets import of_kind
from revpy.engine.charts import PLAIN, Chart, chart_of
from revpy.engine.learning import AXIS, JUMP, fading
from revpy.engine.loop import AGE
from revpy.engine.moves import MoveContext, Proposal, Tuning
from revpy.engine.transforms import COORDINATE, END_COORDINATE
from revpy.graph.nodes import Node
from revpy.kernels.maths import random_index
from revpy.kernels.operands import CHAIN_RNG, Scratch
from revpy.kernels.types import Function, IntMatrix, Matrix, Rng, Vector, apply

TARGET_RATE, _FIRST_STEP = 0.3, 0.5
_PIECE, _FIRST, _END = range(3)  # columns of `axes`
_MEAN, _VARIANCE = range(2)
_FARTHEST = 20.0  # on a log or logit scale, how near to its bound a value that lay on it may come off
_LONGEST_USEFUL_JUMP = 4.0


def _leave_bound(chart: Chart, rng: Rng, piece: int, write: Function) -> float:
    """Only a start can lie on a bound, so any way off it keeps the posterior."""
    y = chart.coordinates
    for i in range(chart.space.pieces[piece, COORDINATE], chart.space.pieces[piece, END_COORDINATE]):
        if not abs(y[i]) < _FARTHEST:
            y[i] = math.copysign(_FARTHEST * rng.random(), y[i])
    return 0.0 if abs(apply(write, piece)) < math.inf else -math.inf


def _step(
    chart: Chart,
    rng: Rng,
    read: Function,
    write: Function,
    axes: IntMatrix,
    sizes: Vector,
    moments: Matrix,
    notes: Vector,
) -> float:
    axis, y = random_index(rng, sizes.size), chart.coordinates
    piece, step, seen = axes[axis, _PIECE], sizes[axis] * bactrian(rng), moments[axis]
    notes[AXIS], before = axis, apply(read, piece)
    if not abs(before) < math.inf:
        return _leave_bound(chart, rng, piece, write)
    pace, deviation = fading(1 + notes[AGE] / sizes.size), y[axes[axis, _FIRST]] - seen[_MEAN]
    seen[_MEAN] += pace * deviation
    seen[_VARIANCE] = (1 - pace) * (seen[_VARIANCE] + pace * deviation**2)
    notes[JUMP] = step**2 / max(seen[_VARIANCE], step**2 / _LONGEST_USEFUL_JUMP)
    for i in range(axes[axis, _FIRST], axes[axis, _END]):
        y[i] += step
    after = apply(write, piece)
    return after - before if abs(after) < math.inf else -math.inf


def single_proposal(context: MoveContext, parts: Parts, sigma: float = _FIRST_STEP) -> Proposal:
    block, pieces = block_and_pieces(context, parts)
    chart, read, write = chart_of(pieces, block.operand)
    axes = []
    for number, (piece, row) in enumerate(zip(pieces, chart.space.pieces.tolist())):
        first, end = row[COORDINATE], row[END_COORDINATE]
        axes += [(number, i, i + 1) for i in range(first, end)]
        # The last element of a simplex has no coordinate, and moves when all the others do.
        axes += [(number, first, end)] * (piece.kind == PLAIN and piece.dimension > 1)
    step = Tuning("sigma", sigma, count=len(axes), lowest=1e-30, highest=1e30)
    memory = step.cell, Scratch((len(axes), 2)), context.notes
    return Proposal(_step, (chart, CHAIN_RNG, read, write, np.array(axes, np.int64), *memory), block, step)


@move(f"mvAdaptiveSingle(x: Any<node>, sigma: RealPos = {_FIRST_STEP})", target_rate=TARGET_RATE, learns=True)
def adaptive_single(context: MoveContext, x: Node, sigma: float) -> Proposal:
    """Take a Bactrian step in one of the unconstrained coordinates of a number, vector, simplex or matrix.

    Those are logs and logits, and for a matrix the Fisher transforms of its partial correlations; a tree has one, the
    log of its size. Each has a step of its own, which starts at sigma.

    > moves.append(mvAdaptiveSingle(R, weight=3))
    """
    return single_proposal(context, Parts([x]), sigma)


def _integer_step(x: Vector, rng: Rng, sizes: Vector, notes: Vector) -> float:
    notes[AXIS] = axis = random_index(rng, x.size)
    x[axis] += random_sign(rng) * (1 + math.floor(sizes[axis] * rng.standard_exponential()))
    return -math.inf if rests(rng) else 0.0


@move("mvAdaptiveIntegerWalk(x: Integer|Integer[]<node>, size: RealPos = 1.0)", target_rate=TARGET_RATE, learns=True)
def integer_walk(context: MoveContext, x: Node, size: float) -> Proposal:
    """Add or subtract 1 and a geometric number more, about `size` on average. Each element has a size of its own.

    > counts ~ dnIID(3, dnPoisson(50))
    > moves.append(mvAdaptiveIntegerWalk(counts, weight=3))
    """
    block = context.block(of_kind("integers")(context, x))
    # With steps of 2 now and then, it can cross a value that is impossible.
    step = Tuning("size", size, count=sum(slot.size for slot in block.slots), lowest=0.4)
    return Proposal(_integer_step, (block.operand, CHAIN_RNG, step.cell, context.notes), block, step)

"""Moves on several elements of a vector at once."""

import math

from revpy.builtins.moves.declaring import move
from revpy.builtins.moves.increments import MULTIPLIER, bactrian, rests
from revpy.builtins.moves.targets import of_kind, position, reals, signed, support_of
from revpy.engine.moves import Elements, MoveContext, Proposal, Tuning
from revpy.errors import RevError
from revpy.graph.nodes import Node
from revpy.kernels.maths import exp, random_index
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.types import Ints, Rng, Vector


def _scale_some(x: Elements, rng: Rng, width: float, count: int) -> float:
    """Each element is taken with the chance that makes every set of this size equally likely."""
    left, wanted, ratio = x.free, min(count, x.free), 0.0
    for i in range(x.values.size):
        if x.signs[i] and wanted:
            if rng.random() * left < wanted:
                step = width * bactrian(rng)
                x.values[i] *= exp(step)
                ratio, wanted = ratio + step, wanted - 1
            left -= 1
    return ratio


@move("mvMultipleElementVectorScale(x: Real[]<node>, numToMove: Natural = 1, lambda: RealPos = 1.0)", target_rate=0.23)
def scale_some(context: MoveContext, x: Node, count: int, width: float) -> Proposal:
    """Multiply numToMove elements, chosen at random, each by a factor of its own as mvScaleBactrian does.

    > moves.append(mvMultipleElementVectorScale(rates, numToMove=2))
    """
    variables = reals(context, x)
    (block, elements), step = context.elements(variables), Tuning("lambda", width, **MULTIPLIER)
    if not 1 <= count <= (size := sum(slot.size for slot in block.slots)):
        raise RevError(f"numToMove must be between 1 and {size}, the number of elements of {x.describe()}")
    operands = elements, CHAIN_RNG, step.cell, count
    return Proposal(_scale_some, operands, block, step, keeps_sign=signed(context, variables))


def _switch_some(x: Vector, rng: Rng, chance: float, places: Ints) -> float:
    first, others = random_index(rng, places.size), rng.random() < 0.5
    for i in range(places.size):
        if i == first or (others and rng.random() < chance):
            x[places[i]] = 1 - x[places[i]]
    return -math.inf if rests(rng) else 0.0


@move("mvVectorBinarySwitch(x: Natural[]<node>, p: Probability = 1.0, elements: Natural[] = [])", target_rate=0.44)
def switch_some(context: MoveContext, x: Node, chance: float, chosen: list[int]) -> Proposal:
    """Turn 0 into 1 and 1 into 0 at one of the `elements`, by default any.

    Half of the time, each of the others is switched too, with probability p.

    > for (i in 1:4) included[i] ~ dnBernoulli(0.3)
    > moves.append(mvVectorBinarySwitch(included, p=0.3))
    """
    variables = of_kind("integers")(context, x)
    for variable in variables:
        if support_of(context, variable).upper > 1:
            raise RevError(f"mvVectorBinarySwitch knows only 0 and 1, and {variable.describe()} can be more")
    block, step = context.block(variables), Tuning("p", chance, highest=1)
    size = sum(slot.size for slot in block.slots)
    places = sorted({position(context, number, size, "element") for number in chosen} or range(size))
    return Proposal(_switch_some, (block.operand, CHAIN_RNG, step.cell, places), block, step)

"""The likelihood of one character, by a pass from the tips to the root; and the pass back.

transitions[node] belongs to the branch above the node. A tip has a code, which is its state if below the number
of states, and table[code] is its partial likelihood.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from revpy.kernels.maths import log
from revpy.kernels.types import Cube, IntMatrix, Ints, Kernel, Matrix, Vector, heavy

TINY = 2.0**-64
LOG_TINY = math.log(TINY)


class Walk(NamedTuple):
    parents: Ints
    postorder: Ints


class Partials(NamedTuple):
    """Each is node x state, and each row has a scale of its own."""

    below: Matrix  # the probability of the data below the node, given its state
    message: Matrix  # the same, given the state of its parent
    elders: Matrix  # the product of the messages of the siblings that came before it

    @classmethod
    def made_by(cls, allocate: Callable[[tuple[int, int]], Any], nodes: int, states: int) -> "Partials":
        return cls(*(allocate((nodes, states)) for _ in cls._fields))


def lift(rows: Matrix, row: int, largest: float) -> int:
    """Keep a row from underflowing. Returns how often it was divided by TINY."""
    count = 0
    while 0 < largest < TINY:
        largest, count = largest / TINY, count + 1
        for i in range(rows.shape[1]):
            rows[row, i] /= TINY
    return count


def prune(walk: Walk, codes: Ints, table: Matrix, transitions: Cube, partials: Partials) -> float:
    """Fill `partials`, and return the log of the scale of the root's row."""
    below, message, elders = partials
    n, tips, lifts = table.shape[1], codes.size, 0
    for node in range(below.shape[0]):
        for i in range(n):
            below[node, i] = table[codes[node], i] if node < tips else 1.0
    for place in range(walk.postorder.size - 1):
        node = walk.postorder[place]
        parent, state, largest = walk.parents[node], codes[node] if node < tips else n, 0.0
        for i in range(n):
            if state < n:
                total = transitions[node, i, state]
            else:
                total = 0.0
                for j in range(n):
                    total += transitions[node, i, j] * below[node, j]
            message[node, i], elders[node, i] = total, below[parent, i]
            below[parent, i] *= total
            largest = max(largest, below[parent, i])
        lifts += lift(below, parent, largest)
    return lifts * LOG_TINY


def root_likelihood(frequencies: Vector, partials: Partials) -> float:
    total = 0.0
    for i in range(frequencies.size):
        total += frequencies[i] * partials.below[-1, i]
    return total


@cache
def _pruner(known: int) -> Kernel:
    @heavy
    def prune_each(
        out: Vector, walk: Walk, codes: IntMatrix, table: Matrix, transitions: Cube, root: Vector, partials: Partials
    ) -> None:
        # This check lets the compiler unroll the loops over the states.
        if known and not (
            known == table.shape[1] == transitions.shape[1] == transitions.shape[2] == partials.below.shape[1]
            and known == partials.message.shape[1] == partials.elders.shape[1]
        ):
            raise ValueError("a kernel for another number of states was called")
        for pattern in range(out.size):
            scale = prune(walk, codes[pattern], table, transitions, partials)
            out[pattern] = scale + log(root_likelihood(root, partials))

    return prune_each


def pruner_of_each(states: int) -> Kernel:
    """The kernel for the log likelihood of each row of `codes`, one after another."""
    return _pruner(states if states <= 4 else 0)


def descend(slopes: Cube, joint: Matrix, walk: Walk, transitions: Cube, partials: Partials, tips: int) -> None:
    """The slope of the log likelihood in each element of each transition matrix.

    The root's row of `joint` must hold the slopes in the root's partial likelihoods, on any scale. If those are
    the root's frequencies, each row of `joint` ends in proportion to the probabilities of its node's states.
    """
    below, message, elders = partials
    n = below.shape[1]
    for place in range(walk.postorder.size - 2, -1, -1):
        node = walk.postorder[place]
        parent, likelihood, largest = walk.parents[node], 0.0, 0.0
        for i in range(n):
            likelihood += joint[parent, i] * elders[node, i] * message[node, i]
            joint[node, i] = 0.0
        reciprocal = 1 / likelihood
        for i in range(n):
            outside = joint[parent, i] * elders[node, i] * reciprocal
            for j in range(n):
                slopes[node, i, j] = outside * below[node, j]
                joint[node, j] += outside * transitions[node, i, j]
            joint[parent, i] *= message[node, i]
            largest = max(largest, abs(joint[parent, i]))
        lift(joint, parent, largest)
        if node < tips:
            for i in range(n):
                joint[node, i] *= below[node, i]

"""Changes of fossils: their ages, and whether they are sampled ancestors.

Ages on one lineage stay strictly in order, so of two fossils of the same age neither is ever the other's ancestor.
"""

import math
from typing import NamedTuple

from revpy.kernels.maths import log, random_index
from revpy.kernels.types import Draw, IntMatrix, Ints, Rng, Vector, sample
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import Moving, ancestor_at, current_ages, sibling


class Ranges(NamedTuple):
    """The fossils whose ages a move changes."""

    tips: Ints
    youngest: Vector
    oldest: Vector
    starts: Vector  # their ages before the first move
    lower: float  # the move's own bounds, for all of them
    upper: float


def _above(tree: Moving, node: int, origin: float) -> float:
    """The age at which the branch to a node begins."""
    return origin if node == tree.parents.size - 1 else float(tree.times[tree.parents[node]])


def collapse_or_expand(tree: Moving, rng: Rng, fossils: Ints, origin: float) -> float:
    """Expanding adds a dimension: the split's age, which is drawn as it is, so the ratio is just that draw's density.

    The number of fossils is the same both ways. That a split can be drawn in two orientations is the prior's concern.
    """
    ages, tip = current_ages(tree), fossils[random_index(rng, fossils.size)]
    parent, age = tree.parents[tip], ages[tip]
    top = _above(tree, parent, origin)
    if not (ages[sibling(tree, tip)] < age and ages[parent] < top):
        return -math.inf
    if ages[parent] > age:
        ages[parent] = age
        return -log(top - age)
    ages[parent] = age + (top - age) * rng.random()
    return log(top - age) if age < ages[parent] < top else -math.inf


def change_age(tree: Moving, rng: Rng, width: float, ranges: Ranges, origin: float) -> float:
    """Slide within a window, which the bounds reflect, or with a width of 0 draw anywhere between them."""
    ages, place = current_ages(tree), random_index(rng, ranges.tips.size)
    tip = ranges.tips[place]
    parent, old = tree.parents[tip], ages[tip]
    lower, upper = max(ranges.youngest[place], ranges.lower), min(ranges.oldest[place], ranges.upper)
    # No move leads back out, so only a starting age may be left from outside the bounds.
    if not (lower <= old <= upper or old == ranges.starts[place]):
        return -math.inf
    is_ancestor = ancestor_at(tree, parent) == tip
    if is_ancestor:
        lower = max(lower, ages[sibling(tree, tip)])
    upper = min(upper, _above(tree, parent if is_ancestor else tip, origin))
    if not lower < upper or (is_ancestor and old > _above(tree, parent, origin)):  # no try would lead back there
        return -math.inf
    room = upper - lower
    if width:
        new = upper - abs((old - lower + width * (rng.random() - 0.5)) % (2 * room) - room)
    else:
        new = lower + room * rng.random()
    ages[tip] = new
    if is_ancestor:
        ages[parent] = new
    return 0.0 if lower < new < upper else -math.inf


def is_split_at_root(children: IntMatrix, ages: Vector) -> float:
    tips, (left, right) = (ages.size + 1) // 2, (children[-1, 0], children[-1, 1])
    return 0.0 if (left < tips and ages[left] == ages[-1]) or (right < tips and ages[right] == ages[-1]) else 1.0


def hide_pinned(tree: Moving, rng: Rng, scale: Draw, block: Vector, start: int) -> float:
    """For a move that takes all ages as plain numbers, from `start` on in its block. It sees a pinned one as 0."""
    for node in range(tree.tip_count, tree.parents.size):
        tree.work[node] = ancestor_at(tree, node)
        if tree.work[node] != NO_NODE:
            block[start + node] = 0.0
    ratio = sample(scale, rng)
    for node in range(tree.tip_count, tree.parents.size):
        if tree.work[node] != NO_NODE:
            block[start + node] = block[start + tree.work[node]]
    return ratio

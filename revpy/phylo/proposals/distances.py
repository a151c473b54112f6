"""Changes of a time tree that keep each branch's distance, its rate times its duration (Zhang and Drummond 2020)."""

import math

import numpy as np

from revpy.kernels.maths import exp, log, random_index
from revpy.kernels.types import Draw, Rng, Vector, sample
from revpy.phylo.proposals.walking import Moving

_NUDGES, _NUDGE = 16, 1 + 7e-16


def _duration(tree: Moving, node: int) -> float:
    return float(tree.root_age[tree.parents[node]] - tree.root_age[node])


def _pull_across_root(tree: Moving, step: float, rates: Vector) -> float:
    """Only the sum of the two distances at the root matters to a reversible model."""
    left, right = tree.children[-1, 0], tree.children[-1, 1]
    first, second, odds = rates[left] * _duration(tree, left), rates[right] * _duration(tree, right), exp(step)
    factor = (first + second) / (first * odds + second)
    rates[left] *= factor * odds
    rates[right] *= factor
    return step + 2 * log(factor) if 0 < factor < math.inf else -math.inf


def slide_node(tree: Moving, rng: Rng, step: float, values: Vector) -> float:
    """Add the step to the logit of a node's place between its older child and its parent.

    It writes `values`, which holds the ages and then the rates.
    """
    ages, rates = tree.root_age, values[tree.times.size :]
    node = tree.tip_count + random_index(rng, ages.size - tree.tip_count)
    if node == ages.size - 1:
        return _pull_across_root(tree, step, rates)
    left, right = tree.children[node, 0], tree.children[node, 1]
    old, top, bottom = ages[node], ages[tree.parents[node]], max(ages[left], ages[right])
    new = bottom + (top - bottom) / (1 + (top - old) / (old - bottom) * exp(step))
    if not (bottom < new < top and bottom < old < top):
        return -math.inf
    own = rates[node] * (top - old)
    first, second = rates[left] * (old - ages[left]), rates[right] * (old - ages[right])
    # If the products are kept to the last bit, no likelihood is computed. Some age within rounding usually keeps them.
    for _ in range(_NUDGES):
        new *= _NUDGE
        up, down, across = top - new, new - ages[left], new - ages[right]
        rates[node], rates[left], rates[right] = own / up, first / down, second / across
        if rates[node] * up == own and rates[left] * down == first and rates[right] * across == second:
            break
    values[node] = new
    stretch = (old - ages[left]) / (new - ages[left]) * (old - ages[right]) / (new - ages[right])
    return log(stretch * (new - bottom) / (old - bottom)) if new < top else -math.inf


def rearrange(tree: Moving, rng: Rng, exchange: Draw, values: Vector) -> float:
    """Follow a change of topology alone. Here `values` holds the rates, and then the parents as they were."""
    ratio, ages, root = sample(exchange, rng), tree.root_age, tree.parents.size - 1
    parents = values[root:].view(np.int64)
    for node in range(root):
        if parents[node] != tree.parents[node]:
            factor = (ages[parents[node]] - ages[node]) / _duration(tree, node)
            values[node], parents[node], ratio = values[node] * factor, tree.parents[node], ratio + log(factor)
    return ratio if abs(ratio) < math.inf else -math.inf

"""Changes of ages and branch lengths. The prior rejects those that make a branch negative."""

import math

from revpy.kernels.maths import exp, log, log_beta, random_index
from revpy.kernels.types import Draw, Ints, Rng, Vector, sample
from revpy.phylo.live_tree import NO_NODE
from revpy.phylo.proposals.walking import Moving, current_ages, inner_split, is_pinned, list_subtree, older_child_age


def _scaled(length: float, step: float) -> float:
    """A starting tree may have branches of length 0, which no factor would ever change."""
    return (length if length else 1e-8) * exp(step)


def scale_branch(tree: Moving, rng: Rng, width: float) -> float:
    step, node = width * (rng.random() - 0.5), random_index(rng, tree.times.size - 1)
    tree.times[node] = _scaled(tree.times[node], step)
    return step


def redraw_age(tree: Moving, rng: Rng) -> float:
    ages, node = current_ages(tree), inner_split(tree, rng)
    if node == NO_NODE:
        return -math.inf
    lower = older_child_age(tree, node)
    ages[node] = lower + (ages[tree.parents[node]] - lower) * rng.random()
    return 0.0


def log_beta_step(start: float, end: float, delta: float, offset: float) -> float:
    a, b = delta * start + offset, delta * (1 - start) + offset
    return (a - 1) * log(end) + (b - 1) * log(1 - end) - log_beta(a, b)


def beta_age(tree: Moving, rng: Rng, delta: float, offset: float) -> float:
    ages, node = current_ages(tree), inner_split(tree, rng)
    if node == NO_NODE:
        return -math.inf
    lower = older_child_age(tree, node)
    room = ages[tree.parents[node]] - lower
    old = (ages[node] - lower) / room
    if not 0 < old < 1:  # only a starting tree has branches of length 0, and any step away from it will do
        ages[node] = lower + room * rng.random()
        return 0.0
    new = rng.standard_gamma(delta * old + offset)
    new /= new + rng.standard_gamma(delta * (1 - old) + offset)
    if not 0 < new < 1:
        return -math.inf
    ages[node] = lower + room * new
    return log_beta_step(new, old, delta, offset) - log_beta_step(old, new, delta, offset)


def scale_age(tree: Moving, rng: Rng, width: float) -> float:
    ages, node = current_ages(tree), inner_split(tree, rng)
    if node == NO_NODE:
        return -math.inf
    lower, step = older_child_age(tree, node), width * (rng.random() - 0.5)
    ages[node] = lower + _scaled(ages[node] - lower, step)
    return step if ages[node] < ages[tree.parents[node]] else -math.inf


def _normal_between(rng: Rng, mean: float, sd: float, lower: float, upper: float) -> float:
    """By rejection, which keeps a third of its tries or more as long as the mean lies between the bounds."""
    while True:
        if upper - lower > sd:
            x = mean + sd * rng.standard_normal()
            if lower <= x <= upper:
                return x
        else:
            x = lower + (upper - lower) * rng.random()
            if rng.random() < exp(-0.5 * ((x - mean) / sd) ** 2):
                return x


def _log_mass_between(mean: float, sd: float, lower: float, upper: float) -> float:
    """Up to a constant."""
    return log(math.erf((upper - mean) / (sd * math.sqrt(2))) + math.erf((mean - lower) / (sd * math.sqrt(2))))


def slide_path(tree: Moving, rng: Rng, sigma: float, by_age: bool) -> float:
    """No two of the nodes are neighbours, so the bounds of each stay as they are."""
    ages, root, ratio = current_ages(tree), tree.parents.size - 1, 0.0
    node, is_moved = tree.parents[random_index(rng, tree.tip_count)], rng.random() < 0.5
    while node != root:
        lower, upper = older_child_age(tree, node), ages[tree.parents[node]]
        if is_moved and lower < upper and not is_pinned(tree, node):
            sd = sigma / 2 * (tree.tip_count / 2) ** ((lower + upper) / (2 * ages[root]) - 1) if by_age else sigma
            ratio += _log_mass_between(ages[node], sd, lower, upper)
            ages[node] = _normal_between(rng, ages[node], sd, lower, upper)
            ratio -= _log_mass_between(ages[node], sd, lower, upper)
        node, is_moved = tree.parents[node], not is_moved
    return ratio


def scale_subtree(tree: Moving, rng: Rng) -> float:
    ages, top = current_ages(tree), inner_split(tree, rng)
    if top == NO_NODE:
        return -math.inf
    count, lower, splits = list_subtree(tree, top, NO_NODE), 0.0, 0
    for node in tree.work[:count]:
        if node < tree.tip_count:
            lower = max(lower, ages[node])
    if ages[top] == 0:
        return -math.inf
    factor = (lower + (ages[tree.parents[top]] - lower) * rng.random()) / ages[top]
    for node in tree.work[:count]:
        if node >= tree.tip_count and not is_pinned(tree, node):
            ages[node] *= factor
            splits += 1
    for node in tree.work[1:count]:
        if ages[node] > ages[tree.parents[node]]:
            return -math.inf
    return (splits - 1) * log(factor)


def scale_layer(tree: Moving, rng: Rng, width: float) -> float:
    ages, step, count = current_ages(tree), width * (rng.random() - 0.5), 0
    ceiling, factor = ages[tree.tip_count + random_index(rng, ages.size - tree.tip_count)], exp(step)
    for node in range(tree.tip_count, ages.size):
        if ages[node] < ceiling and not is_pinned(tree, node):
            ages[node] *= factor
            count += 1
            if ages[node] >= ceiling:
                return -math.inf
    return count * step if count else -math.inf


def _put_root(tree: Moving, age: float, variable: Vector) -> bool:
    tree.times[-1] = variable[0] = age
    return age > older_child_age(tree, tree.times.size - 1)


def redraw_root(tree: Moving, rng: Rng, variable: Vector, origin: float) -> float:
    was_within, lower = tree.root_age[-1] <= origin, older_child_age(tree, tree.times.size - 1)
    return 0.0 if was_within and _put_root(tree, lower + (origin - lower) * rng.random(), variable) else -math.inf


def slide_root(tree: Moving, rng: Rng, width: float, variable: Vector) -> float:
    return 0.0 if _put_root(tree, tree.root_age[-1] + width * (rng.random() - 0.5), variable) else -math.inf


def scale_root(tree: Moving, step: float, variable: Vector) -> float:
    lower = older_child_age(tree, tree.times.size - 1)
    return step if _put_root(tree, lower + _scaled(tree.root_age[-1] - lower, step), variable) else -math.inf


def keep_distances(tree: Moving, rng: Rng, change_ages: Draw, block: Vector, starts: Ints) -> float:
    """After a change of ages below the root. `block` holds the old ages, and a vector of rates at each of `starts`."""
    ratio, ages = sample(change_ages, rng), tree.times
    if ratio == -math.inf:
        return ratio
    block[ages.size - 1] = ages[-1]
    for node in range(ages.size - 1):
        old, new = block[tree.parents[node]] - block[node], ages[tree.parents[node]] - ages[node]
        if old != new:
            if not (old > 0 and new > 0):
                return -math.inf
            ratio += starts.size * log(old / new)
            for start in starts:
                block[start + node] *= old / new
    for node in range(ages.size):
        block[node] = ages[node]
    return ratio

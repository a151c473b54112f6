"""Densities of Gaussian traits on a tree, by pruning.

Trait values are arrays of traits x tips. All that is known of a subtree is summed up in one number per trait,
distributed as N(coupling * x, variance) given the value x at the top of the subtree's branch. Two such numbers
are equivalent to their contrast, which does not depend on x, and one combined number, which is passed up.
Brownian motion has coupling 1. Unlike the information form, this stays finite on branches of length 0 and
under a pull so strong that the coupling underflows.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.maths import LN_2PI, log, sqrt
from revpy.kernels.operands import Scratch, is_symbolic, shape_of
from revpy.kernels.steps import array_step, run
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.gaussian_branches import Branches, at
from revpy.phylo.live_tree import example_of
from revpy.phylo.topology import Topology
from revpy.phylo.tree import Tree

# Columns of `Merges.steps`.
_INTO, _LEFT, _RIGHT, _NEXT = range(4)
_LARGEST_PRODUCT, _WEAK_COUPLING = 1e100, 1e-3
_index = np.uint64  # spares the hot loop its checks for negative indices


class Merges(NamedTuple):
    """A tree as merges of two rows into a third, each after those that it needs.

    Rows are the nodes, then a row that never has data, to merge with an only child, then the stages of polytomies.
    """

    parents: Ints
    postorder: Ints
    steps: IntMatrix
    consumers: Ints  # by row: the row that it is merged into

    @classmethod
    def of(cls, tree: Tree, under: Sequence[int] = ()) -> "Merges":
        """`under` is as for a Topology."""
        shape = Topology.of(tree, under)
        counts = np.diff(Topology.of(example_of(tree), under).first_child)  # as in any value of the tree
        merges = int(np.maximum(counts[counts > 0] - 1, 1).sum())
        steps = array_step((merges, 4), _list_merges, shape)
        rows = counts.size + 1 + merges - int(np.count_nonzero(counts))
        if not is_symbolic(steps):
            steps = _by_height(steps, rows)
        return cls(shape.parents, shape.postorder, steps, array_step((rows,), _consumers, steps, counts.size))


def _by_height(steps: IntMatrix, rows: int) -> IntMatrix:
    """Neighbours then seldom wait for each other, and the processor overlaps their divisions."""
    heights = [0] * rows
    for into, left, right, _ in steps.tolist():
        heights[into] = 1 + max(heights[left], heights[right])
    return steps[np.argsort(np.take(heights, steps[:, _INTO]), kind="stable")]


def _list_merges(out: IntMatrix, tree: Topology) -> None:
    blank, merge = tree.parents.size, 0
    stage = blank
    for node in tree.postorder:
        first, end = tree.first_child[node], tree.first_child[node + 1]
        for place in range(first + 1, max(end, first + 2) if end > first else 0):
            is_last = place >= end - 1
            out[merge, _LEFT] = tree.children[first] if place == first + 1 else stage
            out[merge, _RIGHT] = tree.children[place] if place < end else blank
            stage += not is_last
            out[merge, _INTO] = node if is_last else stage
            merge += 1
    consumers = np.empty(stage + 1, np.int64)
    _consumers(consumers, out, blank)
    for merge in range(out.shape[0]):
        out[merge, _NEXT] = consumers[out[merge, _INTO]]


def _consumers(out: Ints, steps: IntMatrix, blank: int) -> None:
    for row in range(out.size):
        out[row] = blank
    for merge in range(steps.shape[0]):
        out[steps[merge, _LEFT]] = out[steps[merge, _RIGHT]] = steps[merge, _INTO]


class Cache(NamedTuple):
    """What `prune` last computed, with the inputs that it came from. It is never stale, so never restored."""

    seen: Branches  # by row
    seen_values: Vector
    seen_parents: Ints  # empty if the topology is fixed
    dirty: Ints
    means: Matrix  # what a row's subtree says, below the row's own branch
    variances: Vector
    couplings: Vector
    terms: Vector  # -2 times the log density of the contrasts in a row's subtree, but for traits x log(products)
    products: Vector  # of those contrasts' variances, whose logs are put off until it nears a float's limits
    contrasts: Matrix  # by merge, if they are kept
    spreads: Vector  # their variances; infinite where a side has no data

    @classmethod
    def empty(cls, tree: Merges, values: Any, readable: bool = False) -> "Cache":
        """Scratch memory, or else arrays that the caller can read, with the contrasts among them."""
        make: Callable[..., Any] = np.full if readable else Scratch
        rows, merges, (traits, tips) = tree.consumers.size, shape_of(tree.steps)[0], shape_of(values)
        return cls(
            seen=Branches(*(make(rows, 0.0) for _ in range(3))),
            seen_values=make(traits * tips, math.nan),
            seen_parents=make(tree.parents.size * is_symbolic(tree.parents), 0, "int64"),
            dirty=make(rows, 1, "int64"),
            means=make((rows, traits), 0.0),
            variances=make(rows, math.inf),
            couplings=make(rows, 1.0),
            terms=make(rows, 0.0),
            products=make(rows, 1.0),
            contrasts=make((merges * readable, traits), 0.0),
            spreads=make(merges * readable, 0.0),
        )

    def standardised_contrasts(self) -> tuple[Matrix, Vector]:
        """Contrasts x traits, each over its standard deviation, and the variances that they had."""
        used = self.spreads != math.inf
        return self.contrasts[used] / np.sqrt(self.spreads[used, None]), self.spreads[used]


def _finite(x: float) -> float:
    """An overflow must not pass for the infinite variance of a subtree without data."""
    return x if x < math.inf else math.nan


def _load_branches(tree: Merges, dirty: Ints, seen: Vector, now: Vector) -> bool:
    """Whether so many changed that all rows are to be merged. Loops over all vectorise, unlike one that marks rows."""
    changes = 0
    for i in range(now.size):
        changes += now[i] != seen[i]
    if 8 * changes > now.size:
        for i in range(now.size):
            seen[i] = _finite(now[i])
        shared = seen[0]
        for i in range(tree.parents.size - 1 if now.size == 1 else 0):
            seen[i] = shared
        return True
    for i in range(now.size if changes else 0):
        if now[i] != seen[i]:
            seen[i], dirty[tree.consumers[i]] = _finite(now[i]), 1
    return False


def _load_topology(tree: Merges, cache: Cache) -> bool:
    changed = False
    for node in range(cache.seen_parents.size):
        changed |= cache.seen_parents[node] != tree.parents[node]
        cache.seen_parents[node] = tree.parents[node]
    return changed


def _load_tips(tree: Merges, cache: Cache, values: Matrix, observed: Ints) -> None:
    now, seen, changed = values.ravel(), cache.seen_values, False
    for i in range(now.size):
        changed |= now[i] != seen[i]
    if changed:
        for i in range(now.size):
            seen[i] = now[i]
        for tip in range(observed.size):
            cache.variances[tip], cache.dirty[tree.consumers[tip]] = 0.0 if observed[tip] else math.inf, 1
            for trait in range(values.shape[0]):
                cache.means[tip, trait] = values[trait, tip]


def _above_branch(cache: Cache, row: Any) -> tuple[float, float, float]:
    """A row's variance and coupling at the top of its branch, and what to take from its means there."""
    coupling, pull = cache.couplings[row], cache.seen.pull[row]
    variance = cache.variances[row] + coupling * coupling * cache.seen.variance[row]
    return variance, coupling * (1 - pull), coupling * pull * cache.seen.optimum[row]


def _weigh(x: float, a: float, y: float, b: float) -> tuple[float, float, float, float, float]:
    """Of two variances and couplings: the contrast's variance and precision, the weights, and the merged variance."""
    spread = a * a * y + b * b * x
    precision = 1 / spread
    return spread, precision, a * y * precision, b * x * precision, x * precision * y


def _merge(cache: Cache, merge: int, into: Any, left: Any, right: Any, pulled: bool) -> None:
    means, traits = cache.means, cache.means.shape[1]
    x, y = cache.variances[left] + cache.seen.variance[left], cache.variances[right] + cache.seen.variance[right]
    a, b, left_shift, right_shift = 1.0, 1.0, 0.0, 0.0
    if pulled:
        x, a, left_shift = _above_branch(cache, left)
        y, b, right_shift = _above_branch(cache, right)
        cache.couplings[into] = 1.0
        if not (a + b > _WEAK_COUPLING and x + y < _LARGEST_PRODUCT):  # the merged number may have any scale
            a, b = a if x < math.inf else 0.0, b if y < math.inf else 0.0
            cache.couplings[into] = larger = max(a, b)
            a, b = a / larger if a < b else 1.0, b / larger if b < a else 1.0
    if x == math.inf or y == math.inf:
        spread, precision, p, q = math.inf, 0.0, 1.0 * (y == math.inf), 1.0 * (y != math.inf)
        cache.variances[into] = x if y == math.inf else y
    else:
        spread, precision, p, q, cache.variances[into] = _weigh(x, a, y, b)
    own, theirs = means[left, 0] - left_shift, means[right, 0] - right_shift
    means[into, 0], squares = p * own + q * theirs, (b * own - a * theirs) * (b * own - a * theirs)
    for trait in range(1, traits):  # setting up a vectorised loop would cost more than the first trait does
        own, theirs = means[left, trait] - left_shift, means[right, trait] - right_shift
        squares += (b * own - a * theirs) * (b * own - a * theirs)
        means[into, trait] = p * own + q * theirs
    term, earlier = cache.terms[left] + cache.terms[right], cache.products[left] * cache.products[right]
    product = earlier
    if spread != math.inf:
        term, product = term + traits * LN_2PI + squares * precision, earlier * spread
    if not 1 / _LARGEST_PRODUCT < product < _LARGEST_PRODUCT:
        term, product = term + traits * (log(earlier) + (log(spread) if spread != math.inf else 0.0)), 1.0
    cache.terms[into], cache.products[into] = term, product
    if cache.spreads.size:
        cache.spreads[merge] = spread
        for trait in range(traits):
            own, theirs = means[left, trait] - left_shift, means[right, trait] - right_shift
            cache.contrasts[merge, trait] = b * own - a * theirs


def _merge_while_ordinary(cache: Cache, merges: IntMatrix, first: int, pulled: bool) -> int:
    """For one trait and couplings of 1. Returns the first merge that needs the care of `_merge`, if any does.

    The loop is short enough for the processor to overlap several divisions.
    """
    seen, means, variances = cache.seen, cache.means.ravel(), cache.variances
    for merge in range(max(0, first), merges.shape[0]):
        into, left, right = _index(merges[merge, _INTO]), _index(merges[merge, _LEFT]), _index(merges[merge, _RIGHT])
        x, y = variances[left] + seen.variance[left], variances[right] + seen.variance[right]
        a, b, own, theirs = 1.0, 1.0, means[left], means[right]
        if pulled:
            a, own = 1 - seen.pull[left], own - seen.pull[left] * seen.optimum[left]
            b, theirs = 1 - seen.pull[right], theirs - seen.pull[right] * seen.optimum[right]
        if not (a + b > _WEAK_COUPLING and x + y < _LARGEST_PRODUCT):
            return merge
        spread, precision, p, q, variances[into] = _weigh(x, a, y, b)
        contrast, product = b * own - a * theirs, cache.products[left] * cache.products[right] * spread
        if not 1 / _LARGEST_PRODUCT < product < _LARGEST_PRODUCT:
            return merge
        means[into], cache.products[into] = p * own + q * theirs, product
        cache.terms[into] = cache.terms[left] + cache.terms[right] + LN_2PI + contrast * contrast * precision
    return int(merges.shape[0])


def _merge_changed(cache: Cache, merges: IntMatrix, everything: bool, pulled: bool) -> None:
    dirty, merge, count = cache.dirty, 0, merges.shape[0]
    ordinary = everything and cache.means.shape[1] == 1 and cache.spreads.size == 0
    for row in range(cache.couplings.size if ordinary and pulled else 0):
        cache.couplings[row] = 1.0
    while True:
        if ordinary:
            merge = _merge_while_ordinary(cache, merges, merge, pulled)
        while not everything and merge < count and not dirty[_index(merges[_index(merge), _INTO])]:
            merge += 1
        if merge == count:
            return
        step = _index(merge)
        into = _index(merges[step, _INTO])
        dirty[into], dirty[_index(merges[step, _NEXT])] = 0, 1
        _merge(cache, merge, into, _index(merges[step, _LEFT]), _index(merges[step, _RIGHT]), pulled)
        merge, ordinary = merge + 1, ordinary and cache.couplings[into] == 1


def prune(tree: Merges, values: Matrix, observed: Ints, branches: Branches, root: Vector, cache: Cache) -> float:
    """The log density of independent traits that share their branches and their `observed` tips.

    Given the `root` value of each trait (or one for all) it is the full density, and given none that of the
    contrasts. Only the rows above inputs that changed since the last call are recomputed.
    """
    pulled, everything = branches.pull.size > 0, _load_topology(tree, cache)
    everything |= _load_branches(tree, cache.dirty, cache.seen.variance, branches.variance)
    if pulled:
        everything |= _load_branches(tree, cache.dirty, cache.seen.pull, branches.pull)
        everything |= _load_branches(tree, cache.dirty, cache.seen.optimum, branches.optimum)
    _load_tips(tree, cache, values, observed)
    _merge_changed(cache, tree.steps, everything, pulled)
    last = tree.parents.size - 1
    total = cache.terms[last] + values.shape[0] * log(cache.products[last])
    variance = _above_branch(cache, last)[0]
    for trait in range(values.shape[0] if root.size and variance != math.inf else 0):
        residual = cache.means[last, trait] - cache.couplings[last] * at(root, trait)
        total += LN_2PI + log(variance) + residual * residual / variance
    return -0.5 * float(total)


def independent_contrasts(tree: Tree, values: Matrix, observed: Ints) -> tuple[Matrix, Vector]:
    """Standardised contrasts (contrasts x traits) under Brownian motion of rate 1, and the variances they had."""
    merges = Merges.of(tree)
    cache = Cache.empty(merges, values, readable=True)
    run(prune, merges, values, observed, Branches.brownian(tree.lengths[:-1]), [], cache)
    return cache.standardised_contrasts()


def _gain(cache: Cache, node: int) -> tuple[float, float]:
    """The weight of a subtree's data in its node's mean given the parent, and the variance that is left."""
    added, whole = cache.seen.variance[node], _above_branch(cache, node)[0]
    if 0 < whole < math.inf:
        return cache.couplings[node] * added / whole, cache.variances[node] * added / whole
    return 0.0, added


def reconstruct(
    out: Matrix,
    variances: Vector,
    noise: Matrix,
    tree: Merges,
    values: Matrix,
    observed: Ints,
    branches: Branches,
    root: Vector,
    cache: Cache,
) -> None:
    """Each trait at each node given the tips, and each node's variance. With no `root`, that has a flat prior.

    `noise` is traits x nodes like `out`. Standard normal noise gives a joint draw, and zeros give the means.
    """
    prune(tree, values, observed, branches, root, cache)
    traits, last = values.shape[0], tree.parents.size - 1
    (gain, left), coupling = _gain(cache, last), cache.couplings[last]
    variances[last] = left if root.size else cache.variances[last] / coupling**2
    for trait in range(traits):
        told = cache.means[last, trait]
        mean = at(root, trait) + gain * (told - coupling * at(root, trait)) if root.size else told / coupling
        out[trait, last] = mean + sqrt(variances[last]) * noise[trait, last]
    for place in range(last - 1, -1, -1):
        node = tree.postorder[place]
        parent, pull = tree.parents[node], cache.seen.pull[node]
        (_, coupling, shift), (gain, left) = _above_branch(cache, node), _gain(cache, node)
        slope, offset = 1 - pull - gain * coupling, pull * cache.seen.optimum[node] - gain * shift
        variances[node] = slope * slope * variances[parent] + left
        for trait in range(traits):
            mean = slope * out[trait, parent] + offset + gain * cache.means[node, trait]
            out[trait, node] = mean + sqrt(left) * noise[trait, node]

"""Densities of Gaussian traits on a fixed tree, by pruning.

Trait values are arrays of traits x tips. All that is known of a subtree is summed up in one number per trait,
distributed as N(coupling * x, variance) given the value x at the top of the subtree's branch. Two such numbers
are equivalent to their contrast, which does not depend on x, and one combined number, which is passed up.
Brownian motion has coupling 1. Unlike the information form, this stays finite on branches of length 0 and
under a pull so strong that the coupling underflows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.maths import LN_2PI, log, sqrt
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step, run
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.phylo.tree import Tree

# Columns of `moments`: at the top of a node's branch, then at the node itself.
VARIANCE, COUPLING, OWN_VARIANCE, OWN_COUPLING = range(4)


class Topology(NamedTuple):
    parents: Ints
    postorder: Ints
    first_child: Ints  # node i's children are children[first_child[i] : first_child[i + 1]]
    children: Ints

    @classmethod
    def of(cls, tree: Tree) -> "Topology":
        return cls.linking(tree.parents, tree.postorder)

    @classmethod
    def linking(cls, parents: Ints, postorder: Ints) -> "Topology":
        counts = np.bincount(parents[:-1], minlength=parents.size)
        return cls(parents, postorder, np.r_[0, counts.cumsum()], np.argsort(parents[:-1], kind="stable"))

    def with_tips_under(self, nodes: Ints) -> "Topology":
        """With a new tip under each of these nodes. The new tips are numbered first, and the other numbers move up."""
        parents = np.r_[nodes + nodes.size, self.parents[:-1] + nodes.size, -1]
        return self.linking(parents, np.r_[np.arange(nodes.size), self.postorder + nodes.size])


class Branches(NamedTuple):
    """Along a branch, x becomes x + pull (optimum - x) plus noise. Each has one entry per branch, or one for all."""

    variance: Vector
    pull: Vector
    optimum: Vector


class Cache(NamedTuple):
    """What `prune` last computed, with the inputs that it came from. It is never stale, so never restored."""

    seen: Branches
    seen_values: Vector
    dirty: Ints
    means: Matrix
    moments: Matrix
    terms: Vector
    contrasts: Matrix  # the row of each child but the first with data, against its elder siblings
    spreads: Vector  # the variances of those contrasts

    @classmethod
    def empty(cls, nodes: int, traits: int, tips: int, make: Callable[..., Any] = Scratch) -> "Cache":
        """With `np.full` to `make` its arrays, the caller can read them."""
        seen = Branches(*(make(nodes, math.nan) for _ in range(3)))
        zeros = (make(shape, 0.0) for shape in [(nodes, traits), (nodes, 4), nodes, (nodes, traits)])
        return cls(seen, make(traits * tips, math.nan), make(nodes, 0, "int64"), *zeros, make(nodes, -1.0))

    def standardised_contrasts(self) -> tuple[Matrix, Vector]:
        """Contrasts x traits, each over its standard deviation, and the variances that they had."""
        used = self.spreads != -1
        return self.contrasts[used] / np.sqrt(self.spreads[used, None]), self.spreads[used]


def at(values: Vector, node: int) -> float:
    return float(values[0 if values.size == 1 else node])


def _mark_changes(dirty: Ints, seen: Vector, now: Vector) -> None:
    if now.size > 1:
        for i in range(now.size):
            dirty[i] |= now[i] != seen[i]
            seen[i] = now[i]
    elif now[0] != seen[0]:
        seen[0] = now[0]
        for i in range(dirty.size):
            dirty[i] = 1


def _mark_new_values(dirty: Ints, seen: Vector, now: Vector) -> None:
    changed = False
    for i in range(now.size):
        changed |= now[i] != seen[i]
    if changed:
        for i in range(now.size):
            seen[i] = now[i]
        for i in range(dirty.size):
            dirty[i] = 1


def _merge_children(node: int, tree: Topology, cache: Cache) -> tuple[float, float]:
    """Set the node's means and its term of the log density. Returns its variance, infinite if it has no data."""
    means, traits = cache.means, cache.means.shape[1]
    variance, coupling, term = math.inf, 1.0, 0.0
    for entry in range(tree.first_child[node], tree.first_child[node + 1]):
        child = tree.children[entry]
        other, other_coupling = cache.moments[child, VARIANCE], cache.moments[child, COUPLING]
        if other == math.inf:
            continue
        if variance == math.inf:
            variance, coupling = other, other_coupling
            for trait in range(traits):
                means[node, trait] = means[child, trait]
            continue
        a = coupling / other_coupling if coupling < other_coupling else 1.0
        b = other_coupling / coupling if other_coupling < coupling else 1.0
        spread = cache.spreads[child] = a * a * other + b * b * variance
        precision, squares = 1 / spread, 0.0
        for trait in range(traits):
            own, theirs = means[node, trait], means[child, trait]
            contrast = cache.contrasts[child, trait] = b * own - a * theirs
            squares += contrast * contrast
            means[node, trait] = (a * other * own + b * variance * theirs) * precision
        term -= 0.5 * (traits * (LN_2PI + log(spread)) + squares * precision)
        variance, coupling = variance * other * precision, max(coupling, other_coupling)
    cache.terms[node] = term
    return variance, coupling


def prune(tree: Topology, values: Matrix, observed: Ints, branches: Branches, root: Vector, cache: Cache) -> float:
    """The log density of independent traits that share their branches and their `observed` tips.

    Given the `root` value of each trait (or one for all) it is the full density, and given none that of the
    contrasts. Only the nodes above inputs that changed since the last call are recomputed.
    """
    (traits, tips), last = values.shape, tree.parents.size - 1
    _mark_changes(cache.dirty, cache.seen.variance, branches.variance)
    _mark_changes(cache.dirty, cache.seen.pull, branches.pull)
    _mark_changes(cache.dirty, cache.seen.optimum, branches.optimum)
    _mark_new_values(cache.dirty, cache.seen_values, values.ravel())
    for node in tree.postorder:
        if not cache.dirty[node]:
            continue
        cache.dirty[node] = 0
        if node < tips:
            variance, coupling = 0.0 if observed[node] else math.inf, 1.0
            for trait in range(traits):
                cache.means[node, trait] = values[trait, node]
        else:
            variance, coupling = _merge_children(node, tree, cache)
        cache.moments[node, OWN_VARIANCE], cache.moments[node, OWN_COUPLING] = variance, coupling
        if node != last:
            cache.dirty[tree.parents[node]] = 1
            added, pull = at(branches.variance, node), at(branches.pull, node)
            if variance < math.inf:
                variance = variance + coupling * coupling * added if added < math.inf else math.nan
            if pull != 0:
                for trait in range(traits):
                    cache.means[node, trait] -= coupling * pull * at(branches.optimum, node)
                coupling *= 1 - pull
        cache.moments[node, VARIANCE], cache.moments[node, COUPLING] = variance, coupling
    total, variance = float(cache.terms.sum()), cache.moments[last, VARIANCE]
    for trait in range(traits if root.size and variance != math.inf else 0):
        residual = cache.means[last, trait] - cache.moments[last, COUPLING] * at(root, trait)
        total -= 0.5 * (LN_2PI + log(variance) + residual * residual / variance)
    return total


def independent_contrasts(tree: Tree, values: Matrix, observed: Ints) -> tuple[Matrix, Vector]:
    """Standardised contrasts (contrasts x traits) under Brownian motion of rate 1, and the variances they had."""
    cache = Cache.empty(tree.parents.size, *values.shape, make=np.full)
    run(prune, Topology.of(tree), values, observed, (tree.lengths[:-1], 0.0, 0.0), [], cache)
    return cache.standardised_contrasts()


def reconstruct(
    out: Matrix,
    variances: Vector,
    noise: Matrix,
    tree: Topology,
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
    variances[last] = 0.0 if root.size else cache.moments[last, VARIANCE] / cache.moments[last, COUPLING] ** 2
    for trait in range(traits):
        mean = at(root, trait) if root.size else cache.means[last, trait] / cache.moments[last, COUPLING]
        out[trait, last] = mean + sqrt(variances[last]) * noise[trait, last]
    for place in range(last - 1, -1, -1):
        node = tree.postorder[place]
        parent, added, pull = tree.parents[node], at(branches.variance, node), at(branches.pull, node)
        whole, coupling = cache.moments[node, VARIANCE], cache.moments[node, COUPLING]
        gain, left = 0.0, added
        if 0 < whole < math.inf:
            gain = cache.moments[node, OWN_COUPLING] * added / whole
            left = added * cache.moments[node, OWN_VARIANCE] / whole
        slope = 1 - pull - gain * coupling
        variances[node] = slope * slope * variances[parent] + left
        for trait in range(traits):
            mean = slope * out[trait, parent] + pull * at(branches.optimum, node) + gain * cache.means[node, trait]
            out[trait, node] = mean + sqrt(left) * noise[trait, node]


def brownian_variances(out: Vector, lengths: Vector, sd: Vector) -> None:
    if sd.size == 1:
        for i in range(out.size):
            out[i] = lengths[i] * sd[0] * sd[0]
    else:
        for i in range(out.size):
            out[i] = lengths[i] * sd[i] * sd[i]


def pulls(out: Vector, lengths: Vector, alpha: Vector) -> None:
    """The fraction of the way to the optimum that an Ornstein-Uhlenbeck process goes along each branch."""
    for i in range(out.size):
        out[i] = -math.expm1(-at(alpha, i) * lengths[i]) if at(alpha, i) >= 0 else math.nan


def pulled_variances(out: Vector, lengths: Vector, alpha: Vector, pull: Vector, sd: Vector) -> None:
    for i in range(out.size):
        time = pull[i] * (2 - pull[i]) / (2 * at(alpha, i)) if pull[i] != 0 else lengths[i]
        out[i] = time * at(sd, i) ** 2


def pulled_branches(lengths: Vector, alpha: Any, theta: Any, sd: Any) -> Branches:
    """Of an Ornstein-Uhlenbeck process, given operands."""
    pull = array_step(lengths.shape, pulls, lengths, alpha)
    return Branches(array_step(lengths.shape, pulled_variances, lengths, alpha, pull, sd), pull, theta)


def simulate(rng: Rng, tree: Tree, branches: Branches, root: Vector, factor: Matrix) -> Matrix:
    """Nodes x traits. Per unit of variance, `factor` is the root of their covariance, or their standard deviations."""
    noise = rng.standard_normal((tree.parents.size, len(factor)))
    values = noise @ factor.T if factor.ndim == 2 else noise * factor
    values[-1] = root
    for node in tree.postorder[-2::-1].tolist():
        start = values[tree.parents[node]]
        drift = at(branches.pull, node) * (at(branches.optimum, node) - start)
        values[node] = start + drift + sqrt(at(branches.variance, node)) * values[node]
    return values

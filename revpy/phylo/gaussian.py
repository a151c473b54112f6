"""Densities of Gaussian traits on a fixed tree, by pruning.

Trait values are arrays of traits x tips. All that is known of a subtree is summed up in one number per trait,
distributed as N(coupling * x, variance) given the value x at the top of the subtree's branch. Two such numbers
are equivalent to their contrast, which does not depend on x, and one combined number, which is passed up.
Brownian motion has coupling 1. Unlike the information form, this stays finite on branches of length 0 and
under a pull so strong that the coupling underflows.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.maths import LN_2PI, log, sqrt
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import run
from revpy.kernels.types import Ints, Matrix, Rng, Vector
from revpy.phylo.tree import Tree

_VARIANCE, _COUPLING = 0, 1


class Topology(NamedTuple):
    parents: Ints
    postorder: Ints
    first_child: Ints  # node i's children are children[first_child[i] : first_child[i + 1]]
    children: Ints

    @classmethod
    def of(cls, tree: Tree) -> "Topology":
        branches = tree.parents[:-1]
        counts = np.bincount(branches, minlength=tree.parents.size)
        return cls(tree.parents, tree.postorder, np.r_[0, counts.cumsum()], np.argsort(branches, kind="stable"))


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
    def empty(cls, nodes: int, traits: int, tips: int) -> "Cache":
        seen = Branches(*(Scratch(nodes, math.nan) for _ in range(3)))  # type: ignore[arg-type]
        shapes = (nodes, traits), (nodes, 2), nodes, (nodes, traits), nodes
        return cls(seen, Scratch(traits * tips, math.nan), Scratch(nodes, 0, "int64"), *map(Scratch, shapes))  # type: ignore[arg-type]


def _at(values: Vector, node: int) -> float:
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
        other, other_coupling = cache.moments[child, _VARIANCE], cache.moments[child, _COUPLING]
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
        if node != last:
            cache.dirty[tree.parents[node]] = 1
            added, pull = _at(branches.variance, node), _at(branches.pull, node)
            if variance < math.inf:
                variance = variance + coupling * coupling * added if added < math.inf else math.nan
            if pull != 0:
                for trait in range(traits):
                    cache.means[node, trait] -= coupling * pull * _at(branches.optimum, node)
                coupling *= 1 - pull
        cache.moments[node, _VARIANCE], cache.moments[node, _COUPLING] = variance, coupling
    total, variance = float(cache.terms.sum()), cache.moments[last, _VARIANCE]
    for trait in range(traits if root.size and variance != math.inf else 0):
        residual = cache.means[last, trait] - cache.moments[last, _COUPLING] * _at(root, trait)
        total -= 0.5 * (LN_2PI + log(variance) + residual * residual / variance)
    return total


def independent_contrasts(tree: Tree, values: Matrix, observed: Ints) -> tuple[Matrix, Vector]:
    """Standardised contrasts (contrasts x traits) under Brownian motion of rate 1, and the variances they had."""
    empty = Cache.empty(tree.parents.size, *values.shape)
    cache = empty._replace(contrasts=np.zeros_like(empty.contrasts.initial), spreads=np.full(tree.parents.size, -1.0))  # type: ignore[attr-defined]
    run(prune, Topology.of(tree), values, observed, (tree.lengths[:-1], 0.0, 0.0), [], cache)
    used = cache.spreads >= 0
    return cache.contrasts[used] / np.sqrt(cache.spreads[used, None]), cache.spreads[used]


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
        out[i] = -math.expm1(-_at(alpha, i) * lengths[i]) if _at(alpha, i) >= 0 else math.nan


def pulled_variances(out: Vector, lengths: Vector, alpha: Vector, pull: Vector, sd: Vector) -> None:
    for i in range(out.size):
        time = pull[i] * (2 - pull[i]) / (2 * _at(alpha, i)) if pull[i] != 0 else lengths[i]
        out[i] = time * _at(sd, i) ** 2


def simulate(rng: Rng, tree: Tree, branches: Branches, root: Vector, factor: Matrix) -> Matrix:
    """Tip values (tips x traits), where `factor` times its transpose is the traits' covariance per unit of variance."""
    values = rng.standard_normal((tree.parents.size, len(factor))) @ factor.T
    values[-1] = root
    for node in tree.postorder[-2::-1].tolist():
        start = values[tree.parents[node]]
        drift = _at(branches.pull, node) * (_at(branches.optimum, node) - start)
        values[node] = start + drift + sqrt(_at(branches.variance, node)) * values[node]
    return values[: len(tree.names)]

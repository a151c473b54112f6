"""Draw discrete characters down a tree."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from revpy.errors import RevError, did_you_mean
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, Rng, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov.checks import check_tree, rate_matrix, root_frequencies
from revpy.phylo.markov.codings import Coding
from revpy.phylo.markov.states import from_labels
from revpy.phylo.markov.transitions import EdgeRates
from revpy.phylo.tree import Tree

_MOST_CELLS = 20_000_000


def draw_categories(rng: Rng, weights: Matrix) -> Ints:
    """An index for each row."""
    bounds = weights.cumsum(axis=1)
    drawn: Ints = (bounds <= rng.random((len(bounds), 1)) * bounds[:, -1:]).sum(axis=1)
    return drawn


def draw_states(rng: Rng, tree: Tree, transitions: Cube, root: Vector, sites: int) -> IntMatrix:
    """Node x site."""
    return _draw_mixed_states(rng, tree, [(transitions, root)], np.zeros(sites, np.int64))


def _draw_mixed_states(rng: Rng, tree: Tree, kinds: Sequence[tuple[Cube, Vector]], chosen: Ints) -> IntMatrix:
    """Node x site, given each site's kind. All sites bisect their rows of cumulative probabilities together."""
    n = len(kinds[0][1])
    width = 1 << (n - 1).bit_length()
    bounds = np.zeros((tree.node_count, len(kinds), n, width))
    for index, (transitions, root) in enumerate(kinds):
        bounds[: tree.root, index, :, :n], bounds[tree.root, index, :, :n] = transitions[: tree.root], root
    if not np.isfinite(bounds).all():
        raise RevError("characters cannot be simulated, since some rate or branch length is negative or not finite")
    np.cumsum(bounds, axis=-1, out=bounds)
    np.divide(bounds, bounds[..., -1:].copy(), out=bounds, where=bounds > 0)
    states, first_rows = np.zeros((tree.node_count, chosen.size), np.int64), chosen * n
    steps, parents = [width >> shift for shift in range(1, width.bit_length())], tree.parents.tolist()
    for node in tree.postorder[::-1].tolist():
        table, chances = bounds[node].ravel(), rng.random(chosen.size)
        places = (first_rows + states[parents[node]]) * width  # the root finds itself, and has no state yet
        for step in steps:
            places += step * (table[step - 1 :].take(places) <= chances)
        np.minimum(places & (width - 1), n - 1, out=states[node])
    return states


def draw_sites(
    rng: Rng,
    tree: Tree,
    weights: Vector,
    kinds: Sequence[tuple[Cube, Vector]],
    table: Matrix | None,
    coding: Coding,
    scored: NDArray[np.bool_],
) -> IntMatrix:
    """Tip x site, from a mixture of kinds of site, each with its transition matrices and root frequencies.

    table[i, j] is the probability of recording state i as j, if there are errors. `scored` is tip x site.
    A site is drawn again until the coding admits what its scored tips show.
    """
    n, found = len(kinds[0][1]), np.zeros(scored.shape, np.int64)
    waiting, copies = np.arange(scored.shape[1]), 1
    while waiting.size:
        if copies > 1 and copies * waiting.size * tree.node_count > _MOST_CELLS:
            raise RevError("the characters that the coding admits are too rare to be simulated at these rates")
        sites = np.repeat(waiting, copies)
        chosen = draw_categories(rng, np.tile(weights, (sites.size, 1)))
        drawn = _draw_mixed_states(rng, tree, kinds, chosen)[: tree.tip_count]
        for row in drawn if table is not None else ():
            row[:] = draw_categories(rng, np.asarray(table)[row])
        if not any(coding):
            return drawn
        kept = coding.admits(np.where(scored[:, sites], drawn, n).T, np.vstack([np.eye(n), np.ones(n)]))
        found[:, sites[kept]] = drawn[:, kept]
        waiting, copies = np.setdiff1d(waiting, sites[kept]), 2 * copies
    return found


def simulate_mk(
    rng: Rng,
    tree: Tree,
    q: ArrayLike,
    root: str | ArrayLike | None = None,
    rates: ArrayLike = 1.0,
    states: Sequence[str] | None = None,
    characters: int = 1,
) -> DiscreteData:
    """`root` is a state, or frequencies, by default equal. `rates` multiply the branches' lengths."""
    check_tree(tree)
    q = rate_matrix(q, "Q")
    labels = [str(state) for state in range(len(q))] if states is None else list(states)
    if len(labels) != len(q) or len(set(labels)) != len(q):
        raise RevError(f"'states' must have a different name for each of the {len(q)} rows of 'Q'")
    factors, branches = np.asarray(rates, float), tree.node_count - 1
    if factors.shape not in ((), (branches,)) or not ((factors >= 0) & (factors < math.inf)).all():
        raise RevError(f"'rates' must be one finite number, or one for each of the tree's {branches} branches")
    if isinstance(root, str):
        if root not in labels:
            raise RevError(f"'anc' must be one of the states, not '{root}'{did_you_mean(root, labels)}")
        root = np.eye(len(q))[labels.index(root)]
    frequencies = root_frequencies(np.ones(len(q)) if root is None else root, labels, "anc")
    times = tree.lengths[:-1] * factors
    drawn = draw_states(rng, tree, EdgeRates().transitions(q, times, times.argsort()), frequencies, characters)
    return from_labels(tree.names, drawn[: tree.tip_count], labels)

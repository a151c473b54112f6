"""Draw the states of the nodes of a tree, given the data at its tips."""

import math

import numpy as np

from revpy.kernels.maths import log, random_category
from revpy.kernels.types import Cube, IntMatrix, Matrix, Rng, Vector
from revpy.phylo.markov.pruning import Partials, Walk, prune, root_likelihood


def draw_node_states(
    out: Matrix, rng: Rng, walk: Walk, codes: IntMatrix, table: Matrix, weights: Vector, matrices: Vector, roots: Matrix
) -> None:
    """Node x site, and in a last row each site's kind; NaN if a site is impossible.

    `matrices` is the transition matrices of each kind of site, flattened, and `roots` their root frequencies.
    """
    nodes, n = walk.parents.size, table.shape[1]
    transitions = matrices.reshape((weights.size, nodes - 1, n, n))
    partials = Partials(np.empty((nodes, n)), np.empty((nodes, n)), np.empty((nodes, n)))
    chances = np.empty(n)
    for site in range(codes.shape[0]):
        kind, best = -1, -math.inf
        # The largest of the log probabilities plus Gumbel noise is a draw. The last pass prunes the winner again.
        for attempt in range(weights.size + 1):
            tried = attempt if attempt < weights.size else kind
            if attempt == weights.size and (kind < 0 or kind == attempt - 1):
                break
            score = prune(walk, codes[site], table, transitions[tried], partials)
            score += log(weights[tried] * root_likelihood(roots[tried], partials)) - log(-log(rng.random()))
            if score > best:
                kind, best = tried, score
        out[nodes, site] = kind if kind >= 0 else math.nan
        for place in range(nodes - 1, -1, -1):
            node = walk.postorder[place]
            if kind < 0:
                out[node, site] = math.nan
                continue
            prior = roots[kind] if place == nodes - 1 else transitions[kind, node, int(out[walk.parents[node], site])]
            for i in range(n):
                chances[i] = prior[i] * partials.below[node, i]
            out[node, site] = random_category(rng, chances)


def choose_kinds(out: Matrix, rng: Rng, weights: Vector, draws: Cube) -> None:
    """For each site, the draw of one of the kinds. Its middle row, the log likelihood, becomes the kind."""
    middle = out.shape[0] // 2
    for site in range(out.shape[1]):
        kind, best = 0, -math.inf
        for tried in range(weights.size):
            score = draws[tried, middle, site] + log(weights[tried]) - log(-log(rng.random()))
            if score > best:
                kind, best = tried, score
        for row in range(out.shape[0]):
            out[row, site] = math.nan if best == -math.inf else kind if row == middle else draws[kind, row, site]


def take_rows(out: Matrix, drawn: Matrix, first: int) -> None:
    for row in range(out.shape[0]):
        for site in range(out.shape[1]):
            out[row, site] = drawn[first + row, site]


def at_starts(out: Matrix, drawn: Matrix, walk: Walk) -> None:
    """A branch starts in its parent's state, and the root's in its own."""
    for node in range(out.shape[0]):
        for site in range(out.shape[1]):
            out[node, site] = drawn[walk.parents[node] if walk.parents[node] >= 0 else node, site]

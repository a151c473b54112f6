"""Draw what happened on a tree, given the data at its tips: the states of the nodes, and the changes between."""

import math

import numpy as np

from revpy.kernels.maths import exp, log, random_category
from revpy.kernels.types import Cube, IntMatrix, Matrix, Rng, Vector, heavy
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.pruning import Partials, Walk, prune, root_likelihood

_MOST_JUMPS = 1e6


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


def at_ends(out: Matrix, drawn: Matrix) -> None:
    for node in range(out.shape[0]):
        for site in range(out.shape[1]):
            out[node, site] = drawn[node, site]


def at_starts(out: Matrix, drawn: Matrix, walk: Walk) -> None:
    """A branch starts in its parent's state, and the root's in its own."""
    for node in range(out.shape[0]):
        for site in range(out.shape[1]):
            out[node, site] = drawn[walk.parents[node] if walk.parents[node] >= 0 else node, site]


def _jump_chance(q: Matrix, fastest: float, i: int, j: int) -> float:
    return float((q[i, j] + fastest if i == j else q[i, j]) / fastest)


def _draw_path(stays: Matrix, count: int, rng: Rng, q: Matrix, time: float, start: int, end: int) -> int:
    """Add rows of (state, share of the branch) to `stays` while it has room. Returns the count of rows needed.

    The chain is uniformised: jumps come at one rate, and may lead back to the same state.
    """
    n, fastest = q.shape[0], fastest_exit(q) + 1e-100
    mean = fastest * time
    most = int(mean + 9 * math.sqrt(mean)) + n + 15
    reach, chances = np.zeros((most, n)), np.empty(max(most, n))  # reach[m, i]: from i to the end in m jumps
    reach[0, end] = 1.0
    for m in range(most):
        for i in range(n if m else 0):
            for j in range(n):
                reach[m, i] += _jump_chance(q, fastest, i, j) * reach[m - 1, j]
        chances[m] = reach[m, start] * exp((m * log(mean) if m else 0.0) - mean - math.lgamma(m + 1))
    state, left, began = start, 1.0, 1.0  # the shares of the branch that remain now, and did at the last change
    for remaining in range(random_category(rng, chances[:most]), -1, -1):
        following = -1
        if remaining:
            for j in range(n):
                chances[j] = _jump_chance(q, fastest, state, j) * reach[remaining - 1, j]
            following = random_category(rng, chances[:n])
        left = left * rng.random() ** (1 / remaining) if remaining else 0.0
        if following != state:
            if count < stays.shape[0]:
                stays[count, 0], stays[count, 1] = state, began - left
            state, began, count = following, left, count + 1
    return count


@heavy
def draw_paths(stays: Matrix, ends: Vector, rng: Rng, walk: Walk, states: Vector, qs: Cube, times: Vector) -> int:
    """The paths of all branches, one after another; branch i's ends before row ends[i]. Returns the rows needed,
    or 0 if there would be too many jumps. There is one rate matrix, or one for each branch."""
    count = 0
    for branch in range(times.size):
        q = qs[branch % qs.shape[0]]
        if not fastest_exit(q) * times[branch] < _MOST_JUMPS:
            return 0
        count = _draw_path(stays, count, rng, q, times[branch], int(states[walk.parents[branch]]), int(states[branch]))
        ends[branch] = count
    return count

"""Draw what happened on a tree, given the data at its tips: the states of the nodes, and the changes between."""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.maths import exp, log, random_category
from revpy.kernels.types import Cube, IntMatrix, Ints, Matrix, Rng, Vector, heavy
from revpy.phylo.markov.epochs import Timeline, span
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.pruning import LOG_TINY, Partials, Walk, lift, prune, root_likelihood
from revpy.phylo.markov.uniformisation import SLOWEST

MOST_JUMPS = 1e6
_LOG_NEGLIGIBLE = math.log(1e-14)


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


class Jumps(NamedTuple):
    """A uniformised chain, whose jumps come at one rate and may lead back to the same state."""

    rate: float
    firsts: Ints  # the first jump from each state, and then the number of jumps
    targets: Ints
    chances: Vector


def _jumps_of(q: Matrix) -> Jumps:
    n, rate, count = q.shape[0], fastest_exit(q) + SLOWEST, 0
    firsts, targets, chances = np.zeros(n + 1, np.int64), np.empty(n * n, np.int64), np.empty(n * n)
    for i in range(n):
        for j in range(n):
            targets[count], chances[count] = j, (q[i, j] + rate if i == j else q[i, j]) / rate
            count += chances[count] > 0
        firsts[i + 1] = count
    return Jumps(rate, firsts, targets, chances)


def _count_jumps(reach: Matrix, rng: Rng, jumps: Jumps, mean: float, start: int) -> int:
    """Draw their number. Row m of `reach` gets the chances of getting to the end in m jumps, on a scale of its own."""
    logs, weight, best, count = np.empty(reach.shape[0]), 0.0, -math.inf, 0
    for m in range(reach.shape[0]):
        if m:
            largest = 0.0
            for i in range(reach.shape[1]):
                total = 0.0
                for jump in range(jumps.firsts[i], jumps.firsts[i + 1]):
                    total += jumps.chances[jump] * reach[m - 1, jumps.targets[jump]]
                reach[m, i], largest = total, max(largest, total)
            weight += log(mean / m) + lift(reach, m, largest) * LOG_TINY
            if m > mean and weight + log(largest) < best + _LOG_NEGLIGIBLE:
                break
        logs[m], count = weight + log(reach[m, start]), m + 1
        best = max(best, logs[m])
    for m in range(count):
        logs[m] = exp(logs[m] - best)
    return random_category(rng, logs[:count])


def _draw_stays(stays: Matrix, count: int, rng: Rng, jumps: Jumps, time: float, start: int, end: int) -> int:
    """Add rows of (state, share of the time) to `stays` while it has room. Returns the count of rows needed."""
    n, mean = jumps.firsts.size - 1, jumps.rate * time
    reach, chances = np.empty((int(mean + 9 * math.sqrt(mean)) + n + 15, n)), np.empty(n)
    for i in range(n):
        reach[0, i] = 1.0 if i == end else 0.0
    state, left, began = start, 1.0, 1.0  # the shares of the time that remain now, and did at the last change
    for remaining in range(_count_jumps(reach, rng, jumps, mean, state), -1, -1):
        following = -1
        if remaining:
            first, ways = jumps.firsts[state], jumps.firsts[state + 1] - jumps.firsts[state]
            for way in range(ways):
                chances[way] = jumps.chances[first + way] * reach[remaining - 1, jumps.targets[first + way]]
            following = jumps.targets[first + random_category(rng, chances[:ways])]
        left = left * rng.random() ** (1 / remaining) if remaining else 0.0
        if following != state:
            if count < stays.shape[0]:
                stays[count, 0], stays[count, 1] = state, began - left
            state, began, count = following, left, count + 1
    return count


@heavy
def draw_paths(stays: Matrix, rng: Rng, states: IntMatrix, line: Timeline) -> int:
    """Rows of a state, its share of a branch, and the branch; those of each branch are in order, oldest first.

    states[branch] has the state at the start, and at the end of each epoch. Returns the rows needed, or -1 if there
    would be too many jumps.
    """
    count = 0
    for epoch in range(line.speeds.size):
        jumps = _jumps_of(line.matrices[epoch])
        for branch in range(states.shape[0]):
            time, share, first = span(line, branch, epoch), line.shares[branch, epoch], count
            if not jumps.rate * time < MOST_JUMPS:
                return -1
            if share:
                count = _draw_stays(stays, count, rng, jumps, time, states[branch, epoch], states[branch, epoch + 1])
            for row in range(first, min(count, stays.shape[0])):
                stays[row, 1], stays[row, 2] = stays[row, 1] * share, branch
    return count

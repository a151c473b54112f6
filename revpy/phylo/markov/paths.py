"""Draw the changes along a branch, given the states at its ends.

The chain is uniformised: jumps come at one rate, and may lead back to the same state. Their number is drawn first,
then where each leads. Branches that end in the same state share the chances of getting there.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.types import IntMatrix, Ints, Matrix, Rng, Vector
from revpy.phylo.markov.epochs import Timeline, is_by_branch, span
from revpy.phylo.markov.generators import fastest_exit
from revpy.phylo.markov.uniformisation import SLOWEST, TOLERANCE

MOST_JUMPS = 1e6
_HUGE = 1e250
_index = np.uint64  # spares the hot loops their checks for negative indices


class Jumps(NamedTuple):
    rate: float
    firsts: Ints  # the first jump from each state, and then the number of jumps
    targets: Ints
    chances: Vector
    reach: Matrix  # row m: the chance of getting to the end in m jumps, over the greatest of those chances
    shrinks: Vector  # that greatest chance, over the one of the row before
    weights: Vector  # of each number of jumps


def _jumps_of(q: Matrix, longest: float) -> Jumps:
    n, rate, count = q.shape[0], fastest_exit(q) + SLOWEST, 0
    firsts, targets, chances = np.zeros(n + 1, np.int64), np.empty(n * n, np.int64), np.empty(n * n)
    for i in range(n):
        for j in range(n):
            targets[count], chances[count] = j, (q[i, j] + rate if i == j else q[i, j]) / rate
            count += chances[count] > 0
        firsts[i + 1] = count
    most = int(rate * longest + 9 * math.sqrt(rate * longest)) + n + 15
    return Jumps(rate, firsts, targets, chances, np.empty((most, n)), np.empty(most), np.empty(most))


def _aim(jumps: Jumps, end: int) -> int:
    """Returns the number of rows of `reach` that are known."""
    for i in range(jumps.reach.shape[1]):
        jumps.reach[0, i] = 1.0 if i == end else 0.0
    return 1


def _add_row(jumps: Jumps, m: int) -> None:
    reach, largest = jumps.reach, 0.0
    for i in range(reach.shape[1]):
        total = 0.0
        for jump in range(jumps.firsts[i], jumps.firsts[i + 1]):
            total += jumps.chances[jump] * reach[m - 1, jumps.targets[jump]]
        reach[m, i], largest = total, max(largest, total)
    jumps.shrinks[m] = largest
    for i in range(reach.shape[1] if largest > 0 else 0):
        reach[m, i] /= largest


def _count_jumps(jumps: Jumps, known: int, mean: float, start: int, luck: float) -> tuple[int, int]:
    """Their number, for a uniform `luck`; and how many rows are now known."""
    weights, weight, m, lowest, rescaled = jumps.weights, 1.0, 0, 0, 0
    total = weights[0] = jumps.reach[0, start]
    while m + 1 < weights.size and (m < mean or weight > TOLERANCE * total):
        m += 1
        if m == known:
            _add_row(jumps, m)
            known += 1
        weight *= mean / m * jumps.shrinks[_index(m)]
        weights[_index(m)] = weight * jumps.reach[_index(m), _index(start)]
        total += weights[_index(m)]
        if weight > _HUGE:  # and what has been divided twice is negligible
            weight, total, lowest, rescaled = weight / _HUGE, 0.0, rescaled, m
            for earlier in range(lowest, m + 1):
                weights[earlier] /= _HUGE
                total += weights[earlier]
    left, chosen = luck * total, 0
    for count in range(lowest, m + 1):
        if weights[_index(count)] > 0:
            left, chosen = left - weights[_index(count)], count
            if left < 0:
                break
    return chosen, known


def _note(stays: Matrix, count: int, state: int, share: float) -> int:
    if count < stays.shape[0]:
        stays[count, 0], stays[count, 1] = state, share
    return count + 1


def _draw_stays(stays: Matrix, count: int, rng: Rng, jumps: Jumps, state: int, number: int) -> int:
    """Of a path with this number of jumps. The times between them are exponentials, over their sum."""
    first, whole, stayed = count, 0.0, rng.standard_exponential()
    for remaining in range(number, 0, -1):
        following, row = state, jumps.reach[_index(remaining - 1)]
        left = rng.random() * jumps.reach[_index(remaining), _index(state)] * jumps.shrinks[_index(remaining)]
        for jump in range(jumps.firsts[_index(state)], jumps.firsts[_index(state + 1)]):
            target = jumps.targets[_index(jump)]
            chance = jumps.chances[_index(jump)] * row[_index(target)]
            following, left = target if (chance > 0) & (left >= 0) else following, left - chance
        if following != state:
            count, state, whole, stayed = _note(stays, count, state, stayed), following, whole + stayed, 0.0
        stayed += rng.standard_exponential()
    count = _note(stays, count, state, stayed)
    for stay in range(first, min(count, stays.shape[0])):
        stays[stay, 1] /= whole + stayed
    return count


def _draw_path(
    stays: Matrix, count: int, rng: Rng, jumps: Jumps, known: int, time: float, start: int, end: int
) -> tuple[int, int]:
    mean, luck = jumps.rate * time, rng.random()
    if start == end and luck < 1 - mean:  # no jump has a weight of 1, and all numbers together exp(mean) at most
        return _note(stays, count, start, 1.0), known
    number, known = _count_jumps(jumps, known, mean, start, luck)
    return _draw_stays(stays, count, rng, jumps, start, number), known


def draw_path(stays: Matrix, count: int, rng: Rng, q: Matrix, time: float, start: int, end: int) -> int:
    """Add rows of (state, share of the time) to `stays` while it has room. Returns the count of rows needed."""
    jumps = _jumps_of(q, time)
    return _draw_path(stays, count, rng, jumps, _aim(jumps, end), time, start, end)[0]


def at_both_ends(out: IntMatrix, starts: Vector, ends: Vector) -> None:
    for node in range(out.shape[0]):
        out[node, 0], out[node, -1] = (starts[node], ends[node]) if ends[node] >= 0 else (0.0, 0.0)


def draw_paths(stays: Matrix, rng: Rng, states: IntMatrix, line: Timeline, lengths: Vector) -> int:
    """Rows of a state, its duration, and the node; each node has some, and they are in order, oldest first.

    states[node] has the state at the start of its branch, and at the end of each epoch. Returns the rows needed, or
    -1 if there would be too many jumps.
    """
    count, root, n = 0, lengths.size - 1, line.matrices.shape[1]
    heads, links = np.empty(n, np.int64), np.empty(root, np.int64)  # a list of the branches that end in each state
    for node in range(root + 1):
        if node == root or not lengths[node] > 0:
            count = _note(stays, count, states[node, -1], lengths[node])
            stays[count - 1, 2] = node
    for matrix in range(line.conditioned.size):
        epoch, lowest, beyond = (0, matrix, matrix + 1) if is_by_branch(line) else (matrix, 0, root)
        fastest, longest = fastest_exit(line.matrices[matrix]), 0.0
        for end in range(n):
            heads[end] = -1
        for branch in range(lowest, beyond):
            if not fastest * span(line, branch, epoch) < MOST_JUMPS:
                return -1
            if line.shares[branch, epoch] and lengths[branch] > 0:
                end, longest = states[branch, epoch + 1], max(longest, span(line, branch, epoch))
                heads[end], links[branch] = branch, heads[end]
        jumps = _jumps_of(line.matrices[matrix], longest)
        for end in range(n):
            branch, known = heads[end], _aim(jumps, end)
            while branch >= 0:
                first, time = count, span(line, branch, epoch)
                count, known = _draw_path(stays, count, rng, jumps, known, time, states[branch, epoch], end)
                for row in range(first, min(count, stays.shape[0])):
                    stays[row, 1], stays[row, 2] = stays[row, 1] * line.shares[branch, epoch] * lengths[branch], branch
                branch = links[branch]
    return count

"""exp(tQ) for many t, and its derivative in Q.

With u the fastest rate of leaving a state and R = I + Q/u, exp(tQ) = Σ Poisson(m; ut) R^m. A long t is halved
first, and the result squared. Every element is accurate relative to its own size, whether Q is defective, has
complex eigenvalues or has rates of very different sizes.

`branches` lists the times to use. The work is least if they are in order of length.
"""

import math

import numpy as np

from revpy.kernels.lanes import WIDTH, load, repeat, store
from revpy.kernels.types import Cube, Ints, Matrix, Vector, heavy
from revpy.phylo.markov.blocks import LANES, Series, new_series, padded, pull_back_block, sum_block
from revpy.phylo.markov.generators import fastest_exit, multiply

TOLERANCE = 1e-14
SLOWEST = 1e-100  # any u above the fastest rate will do, but not 0


def longest(times: Vector, branches: Ints) -> float:
    """NaN if any is negative or not finite."""
    found = 0.0
    for branch in branches:
        if not 0 <= times[branch] < math.inf:
            return math.nan
        found = max(found, times[branch])
    return found


def fill_with_nan(out: Cube, branches: Ints) -> None:
    for branch in branches:
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                out[branch, i, j] = math.nan


def _most_jumps(states: int) -> float:
    """Beyond this many expected jumps, a squaring is cheaper than the terms that it saves."""
    return min(4 + states / 2, 32.0)


def _halvings(jumps: float, states: int) -> int:
    count = 0
    while jumps > _most_jumps(states):
        jumps, count = jumps / 2, count + 1
    return count


def _terms(jumps: float, states: int) -> int:
    """An element may need states - 1 jumps to have any probability at all, so the tail is counted from there."""
    count, term, total = 0, 1.0, 1.0
    while term > TOLERANCE * total:
        count += 1
        term *= jumps / count
        total += term
    return padded(count + states - 1)


def _powers(q: Matrix, fastest: float, jumps: float) -> Cube:
    n = q.shape[0]
    powers = np.empty((_terms(min(jumps, _most_jumps(n)), n), n, n))
    for i in range(n):
        for j in range(n):
            powers[0, i, j] = 1.0 if i == j else 0.0
            powers[1, i, j] = (q[i, j] + fastest if i == j else q[i, j]) / fastest
    for power in range(2, powers.shape[0]):
        multiply(powers[power], powers[power - 1], powers[1])
    return powers


def _set_weights(series: Series, fastest: float, times: Vector, block: Ints) -> tuple[int, int]:
    """Returns the numbers of terms and of halvings."""
    weights, means, n = series.weights, series.spare.reshape((1, LANES)), series.basis.shape[1]
    jumps = fastest * longest(times, block)
    halvings = _halvings(jumps, n)
    shrink = 0.5**halvings
    terms = min(_terms(jumps * shrink, n), weights.shape[0])
    for lane in range(block.size):
        means[0, lane] = fastest * times[block[lane]] * shrink
    for lane in range(0, block.size, WIDTH):
        mean, total = load(means, 0, lane), repeat(1.0)
        for term in range(terms - 1, 0, -1):
            total = repeat(1.0) + (1 / term) * mean * total
        store(weights, 0, lane, total)
    for lane in range(block.size):
        weights[0, lane] = 1 / weights[0, lane]
    for term in range(1, terms):
        reciprocal = 1 / term
        for lane in range(0, block.size, WIDTH):
            store(weights, term, lane, reciprocal * load(means, 0, lane) * load(weights, term - 1, lane))
    return terms, halvings


@heavy
def exponentials(out: Cube, q: Matrix, times: Vector, branches: Ints) -> None:
    """out[branch] = exp(times[branch] Q); NaN unless all the rates and times are finite and not negative."""
    fastest = fastest_exit(q) + SLOWEST
    jumps = fastest * longest(times, branches)
    if not jumps < math.inf:
        fill_with_nan(out, branches)
        return
    series = new_series(_powers(q, fastest, jumps), 0)
    for start in range(0, branches.size, LANES):
        block = branches[start : start + LANES]
        terms, halvings = _set_weights(series, fastest, times, block)
        sum_block(out, block, series, terms, halvings)


def pull_back(q_slopes: Matrix, slopes: Cube, q: Matrix, times: Vector, branches: Ints) -> None:
    """From a function's slopes in the elements of the exponentials, its slopes in the elements of Q."""
    n, fastest = q.shape[0], fastest_exit(q) + SLOWEST
    jumps = fastest * longest(times, branches)
    powers = _powers(q, fastest, jumps)
    series, power_slopes = new_series(powers, _halvings(jumps, n)), np.zeros(powers.shape)
    for start in range(0, branches.size, LANES):
        block = branches[start : start + LANES]
        terms, halvings = _set_weights(series, fastest, times, block)
        pull_back_block(power_slopes, slopes, block, series, terms, halvings)
    for i in range(n):
        for j in range(n):
            q_slopes[i, j] = 0.0
    for power in range(powers.shape[0] - 1, 0, -1):
        for i in range(n):
            for k in range(n):
                earlier, passed_down = powers[power - 1, i, k] / fastest, 0.0
                for j in range(n):
                    q_slopes[k, j] += earlier * power_slopes[power, i, j]
                    passed_down += power_slopes[power, i, j] * powers[1, k, j]
                power_slopes[power - 1, i, k] += passed_down

"""The last stage of a likelihood: average each pattern over the kinds of site, and sum over the sites."""

import math

from revpy.kernels.maths import exp, log
from revpy.kernels.types import Matrix, Vector


def variable_rate(rate: float, invariable: float) -> float:
    """The sites that can change make up for those that cannot."""
    return rate / (1 - invariable) if invariable < 1 else rate


def kind_weights(out: Vector, matrices: Vector, rates: Vector, invariable: float) -> None:
    """For each matrix: each rate, then the invariable sites if `out` has room for them."""
    share = out.size // matrices.size
    for kind in range(out.size):
        rate = kind % share
        out[kind] = matrices[kind // share] * (rates[rate] * (1 - invariable) if rate < rates.size else invariable)


def tile(out: Vector, values: Vector) -> None:
    for place in range(out.size):
        out[place] = values[place % values.size]


def invariable_states(out: Vector, frequencies: Matrix, shares: Vector, invariable: float) -> None:
    """The probability of being an invariable site in each state. Each matrix has a share, and its frequencies."""
    for state in range(out.size):
        out[state] = 0.0
        for matrix in range(shares.size):
            out[state] += invariable * shares[matrix] * frequencies[matrix, state]


def blur(out: Matrix, table: Matrix, chance: float, frequencies: Vector) -> None:
    """The partial likelihoods of tips whose record, with this chance, is a draw from the frequencies."""
    for code in range(out.shape[0]):
        by_accident = 0.0
        for state in range(out.shape[1]):
            by_accident += frequencies[state] * table[code, state]
        for state in range(out.shape[1]):
            out[code, state] = (1 - chance) * table[code, state] + chance * by_accident


def _mixed(logs: Matrix, weights: Vector, pattern: int) -> float:
    if weights.size == 1:
        return float(logs[0, pattern])
    largest, total = -math.inf, 0.0
    for kind in range(weights.size):
        if weights[kind] > 0 and not logs[kind, pattern] <= largest:
            largest = logs[kind, pattern]
            if math.isnan(largest):
                break
    if largest == -math.inf:
        return largest
    for kind in range(weights.size):
        if weights[kind] > 0:
            total += weights[kind] * exp(logs[kind, pattern] - largest)
    return largest + log(total)


def summed_sites(out: Vector, weights: Vector, logs: Matrix, counts: Vector) -> None:
    """The log likelihood of the patterns that have counts, and then the probability of each of the others."""
    out[0] = 0.0
    for pattern in range(logs.shape[1]):
        mixed = _mixed(logs, weights, pattern)
        if pattern < counts.size:
            out[0] += counts[pattern] * mixed
        else:
            out[1 + pattern - counts.size] = exp(mixed)

"""The last stage of a likelihood: average each pattern over the kinds of site, and sum over the sites."""

import math

from revpy.kernels.maths import exp, log
from revpy.kernels.types import Matrix, Vector

_RESOLUTION = 1e-11  # a smaller probability of being variable is lost in the rounding of 1 - P(constant)


def variable_rate(rate: float, invariable: float) -> float:
    """The sites that can change make up for those that cannot."""
    return rate / (1 - invariable) if invariable < 1 else rate


def kind_weights(out: Vector, matrices: Vector, rates: Vector, invariable: float) -> None:
    """For each matrix: each rate, then the invariable sites if `out` has room for them."""
    share = out.size // matrices.size
    for kind in range(out.size):
        rate = kind % share
        out[kind] = matrices[kind // share] * (rates[rate] * (1 - invariable) if rate < rates.size else invariable)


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


def log_likelihood(logs: Matrix, weights: Vector, counts: Vector, conditioned: Vector, states: int) -> float:
    """`logs` is kind x pattern; `counts` and `conditioned` are those of Patterns."""
    total = 0.0
    for pattern in range(counts.size):
        total += counts[pattern] * _mixed(logs, weights, pattern)
    for group in range(conditioned.size):
        variable = 1.0
        for state in range(states):
            variable -= exp(_mixed(logs, weights, counts.size + group * states + state))
        if variable < _RESOLUTION:
            return -math.inf
        total -= conditioned[group] * log(variable)
    return total

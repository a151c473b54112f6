"""Rate matrices with equal rates, free rates and hidden states."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import Condition, each, guarded
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.rates.types import stationary_frequencies
from revpy.errors import RevError
from revpy.kernels.operands import Slot, Untraceable, shape_of
from revpy.kernels.steps import array_step, is_numeric
from revpy.kernels.types import Cube, Matrix, Vector
from revpy.language.variables import check_size
from revpy.phylo.markov import generators

_RATES = "RealPos[]|RealPos[][]"
METHOD = (
    'matrixExponentialMethod: String = "eigen"'
    " {scalingAndSquaring|scalingAndSquaringPade|scalingAndSquaringTaylor|uniformization|eigen}"
)


def scaled(q: Any, rescaled: bool) -> Any:
    """If `rescaled`, Q at one expected change per unit of time at stationarity."""
    if not fixed(rescaled, "'rescaled'"):
        return q
    return array_step(shape_of(q), generators.rescale, q, stationary_frequencies(q))


def well_defined(build: Callable[..., Any], *labels: str) -> list[Condition]:
    """Conditions on the arguments of a function that builds a rate matrix, and whose last is `rescaled`."""

    def has_rates(*arguments: Any) -> bool:
        return bool(np.isfinite(build(*arguments, False)).all())

    def can_be_scaled(*arguments: Any) -> bool:
        return bool(np.isfinite(build(*arguments)).all())

    return [
        Condition(labels, has_rates, "rates that are finite and not negative"),
        Condition((*labels, "rescaled"), can_be_scaled, "rescaled=FALSE for a process that ends in an absorbing state"),
    ]


def _from_rows(q: Matrix, rates: Vector) -> None:
    """`rates` lists the elements row by row, with or without a diagonal, which is ignored."""
    place = 0
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            if i != j or rates.size == q.size:
                q[i, j] = rates[place]
                place += 1
    generators.balance_rows(q)


def unscaled(rates: Any, label: str) -> Any:
    """A rate matrix from its off-diagonal elements, or from a square table."""
    n = length(rates)
    if isinstance(rates, list) and any(isinstance(row, list | Slot) and length(row) != n for row in rates):
        raise RevError(f"'{label}' must be a square table, but not all of its {n} rows have {n} elements")
    if not is_numeric(rates):
        raise Untraceable
    if len(shape_of(rates)) == 1:
        count, n = n, math.isqrt(n) + 1
        if count != n * (n - 1) or count == 0:
            raise RevError(f"'{label}' has {count} rates, but k states need k(k - 1) of them: 2, 6, 12, 20, ...")
    elif shape_of(rates) != (n, n):
        raise RevError(f"'{label}' must be a square table, but it has {n} rows of {shape_of(rates)[1]} elements")
    return array_step((n, n), _from_rows, rates)


@guarded("fnJC(num_states/numStates: Natural) -> RateMatrix", each("at least 2", lambda n: n >= 2, "num_states"))
def jukes_cantor(n: int) -> Any:
    """Equal rates between all states: 1/(num_states - 1), which is one expected change per unit of time.

    > Q <- fnJC(4)
    """
    check_size(fixed(n, "the number of states") ** 2)
    return np.where(np.eye(n), -1.0, 1 / (n - 1))


def _free(rates: Any, rescaled: bool) -> Any:
    return scaled(unscaled(rates, "transition_rates"), rescaled)


@guarded(
    f"fnFreeK(transition_rates/transitionRates: {_RATES}, rescaled: Bool = TRUE, {METHOD}) -> RateMatrix",
    well_defined(_free, "transition_rates"),
)
def free_k(rates: Any, rescaled: bool, _method: str) -> Any:
    """A rate for each change: the off-diagonal elements row by row, or a square table whose diagonal is ignored.

    Unless rescaled=FALSE, the rates are scaled to one expected change per unit of time at stationarity.
    Every matrixExponentialMethod means the same matrix, and one method that is accurate for all of them is used.

    > Q := fnFreeK([rate, 2 * rate], rescaled=FALSE)
    """
    return _free(rates, rescaled)


def _binary(rates: Any, rescaled: bool) -> Any:
    if length(rates) != 2:
        raise RevError(f"fnFreeBinary() needs 2 rates, but got {length(rates)}; fnFreeK() takes more")
    return _free(rates, rescaled)


@guarded(
    "fnFreeBinary(transition_rates/transitionRates: Real[], rescaled: Bool = TRUE) -> RateMatrix",
    well_defined(_binary, "transition_rates"),
)
def free_binary(rates: Any, rescaled: bool) -> Any:
    """Two states, with the rates from 0 to 1 and from 1 to 0.

    Unless rescaled=FALSE, the rates are scaled to one expected change per unit of time at stationarity.

    > Q := fnFreeBinary([rate, 2 * rate], rescaled=FALSE)
    """
    return _binary(rates, rescaled)


def stacked(matrices: Any, label: str) -> Any:
    """A rate matrix or a vector of them, as one operand."""
    if isinstance(matrices, list) and len({shape_of(matrix) for matrix in matrices}) != 1:
        raise RevError(f"'{label}' needs one rate matrix or more, all with the same number of states")
    return matrices


def _side_by_side(q: Matrix, slow: Cube, fast: Cube) -> None:
    n = fast.shape[1]
    for i in range(q.shape[0]):
        for j in range(q.shape[0]):
            if i // n == j // n:
                q[i, j] = fast[i // n % fast.shape[0], i % n, j % n]
            else:
                q[i, j] = slow[i % n % slow.shape[0], i // n, j // n] if i % n == j % n else 0.0
    generators.balance_rows(q)


def combined(slow: Any, fast: Any) -> Any:
    """Two characters that change one at a time; the state of the second varies fastest.

    Each has one matrix, or one for each state of the other.
    """
    n = shape_of(slow)[-1] * shape_of(fast)[-1]
    return array_step((n, n), _side_by_side, slow, fast)


def _hidden(observed: Any, hidden: Any, rescaled: bool) -> Any:
    parts = unscaled(hidden, "hidden_transition_rates"), unscaled(observed, "observed_transition_rates")
    return scaled(combined(*parts), rescaled)


@guarded(
    f"fnHiddenStateRateMatrix(observed_transition_rates/observered_transition_rates: {_RATES}|RateGenerator"
    f", hidden_transition_rates: {_RATES}|RateGenerator, rescaled: Bool = TRUE) -> RateMatrix",
    well_defined(_hidden, "observed_transition_rates", "hidden_transition_rates"),
)
def hidden_states(observed: Any, hidden: Any, rescaled: bool) -> Any:
    """An observed and a hidden character that change independently. Each is given as for fnFreeK, or as a matrix.

    The observed state varies fastest: 0A, 1A, 0B, 1B. Unless rescaled=FALSE, the rates are scaled to one
    expected change per unit of time at stationarity.

    > Q := fnHiddenStateRateMatrix([0.1, 0.2], [rate, rate], rescaled=FALSE)
    """
    return _hidden(observed, hidden, rescaled)

"""Rate matrices that are symmetric, ordered, or switch between classes."""

import math
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import guarded
from revpy.builtins.distributions.declaring import fixed
from revpy.builtins.rates.free import METHOD, combined, scaled, stacked, unscaled, well_defined
from revpy.builtins.rates.types import stationary_frequencies
from revpy.errors import RevError
from revpy.kernels.operands import shape_of
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Cube, Matrix, Vector
from revpy.language.variables import check_size
from revpy.phylo.markov import generators


def _mirrored(rates: Any, rescaled: bool) -> Any:
    count = length(rates)
    n = math.isqrt(2 * count) + 1
    if count != n * (n - 1) // 2 or count == 0:
        raise RevError(f"'transition_rates' has {count} rates, but k states need k(k - 1)/2 of them: 1, 3, 6, 10, ...")
    design = np.zeros((n, n), np.int64)
    design[np.triu_indices(n, 1)] = np.arange(count) + 1
    return scaled(array_step((n, n), generators.from_design, design + design.T, rates), rescaled)


@guarded(
    "fnFreeSymmetricRateMatrix(transition_rates/transitionRates: RealPos[], rescaled: Bool = TRUE, "
    f"{METHOD}) -> RateMatrix",
    well_defined(_mirrored, "transition_rates"),
)
def symmetric(rates: Any, rescaled: bool, _method: str) -> Any:
    """fnFreeK() with the same rate in both directions. The rates are those above the diagonal, row by row.

    > fnFreeSymmetricRateMatrix([1, 2, 3])
    """
    return _mirrored(rates, rescaled)


def _stepwise(n: int, up: Any, down: Any, allows_zero: bool, rescaled: bool) -> Any:
    if fixed(n, "'maxState'") < 3 - fixed(allows_zero, "'allowZeroState'"):
        raise RevError(f"fnOrderedRateMatrix() needs two states to change between, but 'maxState' is {n}")
    check_size(n * n)
    design, rates = np.eye(n, k=1, dtype=np.int64) + 2 * np.eye(n, k=-1, dtype=np.int64), gather([up, down])
    design[1, 0] *= allows_zero
    q = leaving_zero = array_step((n, n), generators.from_design, design.copy(), rates)
    if not allows_zero:
        design[0, 1] = 0
        q = array_step((n, n), generators.from_design, design, rates)
    if not fixed(rescaled, "'rescaled'"):
        return q
    # A state that is never entered has no say in the scale.
    return array_step((n, n), generators.rescale, q, stationary_frequencies(leaving_zero))


@guarded(
    "fnOrderedRateMatrix(maxState: Natural, lambda: RealPos = 1, mu: RealPos = 1, allowZeroState: Bool = TRUE"
    f", rescaled: Bool = TRUE, {METHOD}) -> RateMatrix",
    well_defined(_stepwise, "maxState", "lambda", "mu", "allowZeroState"),
)
def ordered(n: int, up: Any, down: Any, allows_zero: bool, rescaled: bool, _method: str) -> Any:
    """The states 0 to maxState - 1, which change by one step: up at the rate lambda, and down at the rate mu.

    With allowZeroState=FALSE, state 0 is neither entered nor left, so give dnPhyloCTMC() root frequencies without it.
    `rescaled` is as for fnFreeK().

    > fnOrderedRateMatrix(4, 1, 2)
    """
    return _stepwise(n, up, down, allows_zero, rescaled)


def _sped_up(out: Cube, matrices: Cube, speeds: Vector) -> None:
    for matrix in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                out[matrix, i, j] = matrices[matrix, i, j] * speeds[matrix]


def _per_observed_change(out: Matrix, q: Matrix, within: Cube, frequencies: Vector) -> None:
    n, changes = within.shape[1], 0.0
    for i in range(frequencies.size):
        changes -= frequencies[i] * within[i // n, i % n, i % n]
    for i in range(frequencies.size):
        for j in range(frequencies.size):
            out[i, j] = q[i, j] / changes if changes > 0 else math.nan


def _switching(matrices: Any, speeds: Any, switches: Any, rescaled: bool) -> Any:
    between = unscaled(switches, "SwitchRates")
    if not length(stacked(matrices, "RateMatrices")) == length(speeds) == length(between):
        raise RevError("fnCovarion() needs a matrix, a scalar and a row of 'SwitchRates' for each class")
    within = array_step(shape_of(matrices), _sped_up, matrices, speeds)
    q = combined(between, within)
    if not fixed(rescaled, "'rescaled'"):
        return q
    return array_step(shape_of(q), _per_observed_change, q, within, stationary_frequencies(q))


@guarded(
    "fnCovarion(RateMatrices: RateGenerator[], RateScalars: RealPos[], SwitchRates: RealPos[][], rescaled: Bool = TRUE)"
    " -> RateMatrix",
    well_defined(_switching, "RateMatrices", "RateScalars", "SwitchRates"),
)
def covarion(matrices: Any, speeds: Any, switches: Any, rescaled: bool) -> Any:
    """A character that switches between hidden classes, in each of which it has that class's matrix times its scalar.

    The observed state varies fastest, as after expandCharacters(). Unless rescaled=FALSE, the rates are scaled to
    one expected change of the observed state per unit of time; switches do not count.

    > fnCovarion([fnJC(2), fnJC(2)], [0.1, 2], [[0, 0.2], [0.7, 0]])
    """
    return _switching(matrices, speeds, switches, rescaled)

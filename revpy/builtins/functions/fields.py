"""Markov random fields: values that change through time by independent increments."""

import math
from typing import Any

from revpy.builtins.core.vectors import length
from revpy.builtins.distributions.conditions import Condition, each, guarded
from revpy.errors import RevError
from revpy.kernels.maths import exp, log
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Matrix, Vector

_SAFE_EXPONENT = 700


def _assemble(
    out: Vector,
    first: float,
    increments: Vector,
    beta: float,
    predictors: Vector,
    is_log: bool,
    order: int,
    seen: Matrix,
) -> None:
    """Most moves change one increment, so each value is the last times a factor. `seen` keeps those and their logs."""
    level, slope = first if is_log else log(first), 0.0
    out[0] = value = exp(level)
    for i in range(1, out.size):
        slope = increments[i - 1] + (slope if order == 2 else 0.0)
        step = slope + beta * (predictors[i] - predictors[i - 1]) if predictors.size else slope
        if step != seen[i, 0]:
            seen[i, 0], seen[i, 1] = step, exp(step)
        level += step
        # A product that has left the range of floats would not find its way back.
        value = value * seen[i, 1] if abs(level) + abs(step) < _SAFE_EXPONENT else exp(level)
        out[i] = value


@guarded(
    "fnassembleContinuousMRF(initialValue: Real, increments: Real[], beta: Real = 0, predictors: Real[] = NULL, "
    "initialValueIsLogScale: Bool, order: Natural) -> RealPos[]",
    [
        *each("1 or 2", lambda order: order in (1, 2), "order"),
        Condition(
            ("initialValue", "initialValueIsLogScale"),
            lambda first, is_log: is_log or first >= 0,
            "'initialValue' to be positive unless 'initialValueIsLogScale' is TRUE",
        ),
    ],
)
def assemble_field(first: Any, increments: Any, beta: Any, predictors: Any, is_log: Any, order: Any) -> Any:
    """A series whose logarithm has the increments as its first or second differences, by `order`.

    With predictors x, one for each value, beta (x[i] - x[1]) is added to each logarithm.

    It starts at initialValue, or if initialValueIsLogScale at its exponential.

    > speciation := fnassembleContinuousMRF(mu, steps, initialValueIsLogScale=TRUE, order=1)
    """
    count = length(increments) + 1
    if predictors is not None and length(predictors) != count:
        raise RevError(f"{count - 1} increments make {count} values, but there are {length(predictors)} predictors")
    trend = beta, [] if predictors is None else predictors
    return array_step((count,), _assemble, first, increments, *trend, is_log, order, Scratch((count, 2), math.nan))

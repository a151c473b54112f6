"""The Rev types of rate matrices, and their methods. A value is a square array; in a chain, a Slot."""

from typing import Any

import numpy as np

from revpy.builtins.core.vectors import element, length
from revpy.builtins.registry import function
from revpy.graph.types import declare_type
from revpy.kernels.operands import Scratch
from revpy.kernels.steps import array_step
from revpy.kernels.types import Cube, Matrix
from revpy.phylo.markov import generators
from revpy.phylo.markov.uniformisation import exponentials

RATE_GENERATOR = declare_type("RateGenerator")
RATE_MATRIX = declare_type("RateMatrix", RATE_GENERATOR)


@function("[](x: RateGenerator, index: Integer) -> Real[]", traceable=True)
def row(q: Any, index: Any) -> Any:
    """The rates out of one state, counted from 1.

    > fnJC(3)[1]
    """
    return element(q, index)


@function("RateGenerator.size() -> Natural", traceable=True)
def state_count(q: Any) -> int:
    """The number of states.

    > fnJC(3).size()
    """
    return length(q)


@function("RateGenerator.getStateDescriptions() -> String[]", traceable=True)
def state_descriptions(q: Any) -> list[str]:
    """The states, as numbers from 0.

    > fnJC(3).getStateDescriptions()
    """
    return [str(state) for state in range(length(q))]


@function("RateGenerator.getStationaryFrequencies() -> Simplex", traceable=True)
def stationary_frequencies(q: Any) -> Any:
    """The frequencies that the states settle at. If those depend on the start, it is from equal frequencies.

    > fnFreeK([1, 3]).getStationaryFrequencies()
    """
    n = length(q)
    return array_step((n,), generators.stationary, q, Scratch((n + 3, n)))


def _exponential(out: Cube, q: Matrix, rate: float, start: float, end: float) -> None:
    exponentials(out, q, np.full(1, rate * abs(start - end)), np.zeros(1, np.int64))


@function(
    "RateGenerator.getTransitionProbabilities(rate: RealPos, startAge: RealPos = 1, endAge: RealPos = 0)"
    " -> RealPos[][]",
    traceable=True,
)
def transition_probabilities(q: Any, rate: Any, start: Any, end: Any) -> Any:
    """exp(Q x rate x the time between the ages): row i holds the probabilities of each end, given the start i.

    > fnJC(2).getTransitionProbabilities(rate=0.5, startAge=3, endAge=1)
    """
    n = length(q)
    return array_step((n, n), _exponential, q, rate, start, end)

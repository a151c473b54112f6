"""The Rev types of rate matrices, and their methods. A value is a square array; in a chain, a Slot."""

from typing import Any

import numpy as np

from revpy.builtins.core.vectors import element, length
from revpy.builtins.registry import function
from revpy.graph.types import declare_type
from revpy.kernels.operands import Scratch, Slot
from revpy.kernels.steps import array_step, copy_cells
from revpy.kernels.types import Cube, Matrix, Vector
from revpy.phylo.markov import generators
from revpy.phylo.markov.uniformisation import exponentials

_OF_ANY_KIND = declare_type("AnyRateGenerator", label="RateGenerator", abstract=True)
RATE_PROCESS = declare_type("RateProcess", _OF_ANY_KIND)  # also those whose transitions are more than exp(tQ)
RATE_GENERATOR = declare_type("RateGenerator", RATE_PROCESS)
RATE_MATRIX = declare_type("RateMatrix", RATE_GENERATOR)
RATE_GENERATOR.as_declared = RATE_MATRIX.as_declared = _OF_ANY_KIND


class _Balanced(np.ndarray):
    frequencies: Any = None


def _in_balance(out: Vector, q: Vector, frequencies: Vector) -> None:
    copy_cells(out, q)


def in_balance(q: Any, frequencies: Any) -> Any:
    """Q, marked as reversible at these frequencies. Its rates alone do not tell them if some states never meet."""
    marked = array_step(q.shape, _in_balance, q, frequencies)
    if not isinstance(marked, Slot):
        marked = marked.view(_Balanced)
        marked.frequencies = np.array(frequencies, float)
    return marked


def equilibrium_of(q: Any) -> Any:
    """The frequencies that `in_balance` was given for this matrix, or None."""
    if not isinstance(q, Slot):
        return getattr(q, "frequencies", None)
    if q.step and q.step.kernel is copy_cells:
        return equilibrium_of(q.step.operands[0])
    return q.step.operands[1] if q.step and q.step.kernel is _in_balance else None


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

    A model that is built from base or codon frequencies has those.

    > fnFreeK([1, 3]).getStationaryFrequencies()
    """
    if (known := equilibrium_of(q)) is not None:
        return known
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

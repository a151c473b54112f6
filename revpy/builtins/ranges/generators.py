"""fnEpoch, and the Rev types of the generators that are more than a rate matrix."""

from collections.abc import Mapping
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from revpy.builtins.core.vectors import element, items, length
from revpy.builtins.distributions.conditions import Condition, guarded
from revpy.builtins.markov.process import usual_frequencies
from revpy.builtins.rates.types import RATE_PROCESS
from revpy.builtins.registry import function
from revpy.errors import RevError
from revpy.graph.types import declare_class, declare_type
from revpy.kernels.operands import Slot
from revpy.kernels.steps import array_step, gather
from revpy.kernels.types import Vector
from revpy.language.display import as_text, printed
from revpy.phylo.markov.epochs import Epochs, RangeMatrix, timeline, transition_matrices
from revpy.phylo.markov.transitions import state_count

# Neither is a RateGenerator: what takes one of those would use exp(tQ), and so get another model.
declare_class(RangeMatrix, declare_type("DECRateMatrix", RATE_PROCESS))
declare_class(Epochs, declare_type("EpochRateGenerator", RATE_PROCESS))

_EITHER = "DECRateMatrix|EpochRateGenerator"
OLDEST_FIRST = Condition(
    ("times",), lambda ends: all(a >= b for a, b in pairwise(ends)), "'times' to run from the oldest to the youngest"
)


@as_text.register
def _range_matrix_text(matrix: RangeMatrix, _: Mapping[str, Any]) -> str:
    return printed(matrix.q)


@as_text.register
def _epochs_text(epochs: Epochs, _: Mapping[str, Any]) -> str:
    return "; ".join(f"until age {end:g}, at rate {speed:g}: {printed(q)}" for q, end, speed in zip(*epochs))


def check_epochs(name: str, count: int, ends: Any) -> None:
    if not count or length(ends) != count:
        raise RevError(f"{name}() needs the age at which each epoch ends, but has {length(ends)} for {count} epochs")
    last = items(ends)[-1]
    if not isinstance(last, Slot) and last != 0:
        raise RevError(f"'times' has the ages at which the epochs end, so the last must be 0, not {last:g}")


@guarded(
    "fnEpoch(Q: RateProcess[], times: RealPos[], rates: RealPos[]) -> EpochRateGenerator",
    [OLDEST_FIRST],
)
def epoch_generator(matrices: Any, ends: Any, speeds: Any) -> Epochs:
    """A process for dnPhyloCTMC or dnPhyloCTMCClado that has the rates Q[i] x rates[i] in epoch i.

    The oldest epoch comes first. times[i] is the age at which epoch i ends, so the last is 0; the others may be
    random. Unless the root's frequencies are given, they are those that the oldest matrix would give.

    > fnEpoch([fnJC(4), fnK80(3)], times=[1.5, 0], rates=[1, 2])
    """
    listed = items(matrices)
    check_epochs("fnEpoch", len(listed), ends)
    if any(isinstance(matrix, Epochs) for matrix in listed):
        raise RevError("fnEpoch() takes a rate matrix for each epoch, not another result of fnEpoch()")
    if length(speeds) != len(listed):
        raise RevError(f"fnEpoch() has {len(listed)} matrices, but {length(speeds)} 'rates'")
    if len(set(map(state_count, listed))) > 1:
        raise RevError("the matrices of fnEpoch() must all have the same number of states")
    return Epochs(listed, ends, speeds)


@function("[](x: DECRateMatrix, index: Integer) -> Real[]", traceable=True)
def range_row(matrix: RangeMatrix, index: Any) -> Any:
    """The rates out of one range. The empty range is the first.

    > range_matrix[2]
    """
    return element(matrix.q, index)


@function(f"{_EITHER}.size() -> Natural", traceable=True)
def size(process: Any) -> int:
    """The number of states.

    > range_matrix.size()
    """
    return state_count(process)


@function(f"{_EITHER}.getStateDescriptions() -> String[]", traceable=True)
def state_descriptions(process: Any) -> list[str]:
    """The states, as numbers from 0.

    > range_matrix.getStateDescriptions()
    """
    return [str(state) for state in range(state_count(process))]


@function("DECRateMatrix.getStationaryFrequencies() -> Simplex", traceable=True)
def default_frequencies(matrix: RangeMatrix) -> Any:
    """Equal frequencies, which the root has unless others are given. The process itself ends in the empty range.

    > range_matrix.getStationaryFrequencies()
    """
    return usual_frequencies(matrix)


def _branch_time(out: Vector, rate: float, start: float, end: float) -> None:
    out[0] = rate * (start - end)


@guarded(
    f"{_EITHER}.getTransitionProbabilities(rate: RealPos, startAge: RealPos = 1, endAge: RealPos = 0) -> RealPos[][]",
    [Condition(("startAge", "endAge"), lambda start, end: start >= end, "'startAge' to be no less than 'endAge'")],
)
def transition_probabilities(process: Any, rate: Any, start: Any, end: Any) -> Any:
    """Along a branch between two ages: row i holds the probabilities of each end, given the start i.

    > range_matrix.getTransitionProbabilities(rate=0.5, startAge=3, endAge=1)
    """
    branch = SimpleNamespace(parents=np.array([1, -1]), ages=gather([end, start]))
    matrices = transition_matrices(timeline(process, branch, array_step((1,), _branch_time, rate, start, end)))
    return element(matrices, 1)

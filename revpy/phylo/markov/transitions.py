"""The second stage of a likelihood: a transition matrix for each branch, as steps."""

import math
from typing import Any, NamedTuple

import numpy as np

from revpy.kernels.operands import Scratch, shape_of, size_of
from revpy.kernels.steps import array_step
from revpy.kernels.types import Cube, Ints, Kernel, Vector, heavy
from revpy.phylo.markov import gamma_edges, uniformisation
from revpy.phylo.markov.epochs import Epochs, RangeMatrix


class EdgeRates(NamedTuple):
    """How rates vary among branches: not at all, or by a gamma distribution, exactly or in `categories`."""

    gamma: bool = False
    categories: int = 0

    def kernels(self, shape: Any) -> tuple[Kernel, Kernel, tuple[Any, ...]]:
        """The one for the transition matrices, the one for the slopes in Q, and the last operands of both."""
        if self.categories:
            return gamma_edges.averaged, gamma_edges.pull_back_averaged, (shape, self.categories)
        if self.gamma:
            return gamma_edges.integrated, gamma_edges.pull_back_integrated, (shape,)
        return uniformisation.exponentials, uniformisation.pull_back, ()

    def transitions(self, q: Any, times: Any, order: Any, shape: Any = 1.0) -> Any:
        """Branch x state x state, as a step."""
        forward, _, last = self.kernels(shape)
        return array_step((size_of(times), *shape_of(q)), forward, q, times, order, *last)


class GammaEdges(NamedTuple):
    """A rate matrix whose speed on each branch is an unknown draw from a gamma distribution of mean 1."""

    q: Any
    shape: Any
    categories: int  # 0 for the gamma distribution itself

    def __str__(self) -> str:
        return f"{shape_of(self.q)[0]} states with gamma rates across edges, alpha = {self.shape:g}"


def state_count(process: Any) -> int:
    """Of a rate matrix or any other process, or of a vector of them."""
    if isinstance(process, Epochs | list):
        return state_count(process.matrices[0] if isinstance(process, Epochs) else process[0])
    return shape_of(process.q if isinstance(process, GammaEdges | RangeMatrix) else process)[-1]


def _by_length(out: Ints, lengths: Vector) -> None:
    order = np.argsort(lengths[: out.size])
    for place in range(out.size):
        out[place] = order[place]


def _times(out: Vector, lengths: Vector, rates: Vector, factor: float) -> None:
    for branch in range(out.size):
        out[branch] = lengths[branch] * rates[branch if rates.size > 1 else 0] * factor


def branch_order(lengths: Any) -> Any:
    """`lengths` has an element for the root too."""
    return array_step((shape_of(lengths)[0] - 1,), _by_length, lengths)


def branch_times(lengths: Any, rates: Any, factor: Any = 1.0) -> Any:
    return array_step((shape_of(lengths)[0] - 1,), _times, lengths, rates, factor)


@heavy
def _update(out: Cube, qs: Cube, times: Vector, order: Ints, seen_qs: Cube, seen_times: Vector, stale: Ints) -> None:
    """There is one rate matrix, or one for each branch. Only what has changed is computed again."""
    share = times.size // qs.shape[0]
    for matrix in range(qs.shape[0]):
        is_new, count = False, 0
        for i in range(qs.shape[1]):
            for j in range(qs.shape[1]):
                is_new |= qs[matrix, i, j] != seen_qs[matrix, i, j]
                seen_qs[matrix, i, j] = qs[matrix, i, j]
        for place in range(share):
            branch = order[place] if qs.shape[0] == 1 else matrix
            if is_new or times[branch] != seen_times[branch]:
                stale[count], seen_times[branch] = branch, times[branch]
                count += 1
        if count:
            uniformisation.exponentials(out, qs[matrix], times, stale[:count])


def transition_matrices(process: Any, times: Any, order: Any) -> Any:
    """Branch x state x state, from a rate matrix, one for each branch, or GammaEdges."""
    if isinstance(process, GammaEdges):
        return EdgeRates(True, process.categories).transitions(process.q, times, order, process.shape)
    n, branches = state_count(process), size_of(times)
    seen = Scratch(shape_of(process), math.nan, restored=True), Scratch(branches, math.nan, restored=True)
    return array_step((branches, n, n), _update, process, times, order, *seen, Scratch(branches, dtype="int64"))

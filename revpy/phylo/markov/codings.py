"""Ascertainment: which patterns a study would have recorded, and the probability of those that it would not."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.kernels.maths import log
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector, heavy
from revpy.phylo.markov.pruning import Walk

_MOST_INFORMATIVE_STATES = 10
_RESOLUTION = 1e-11  # a smaller probability of being recorded is lost in the rounding of 1 - P(not recorded)
# For two states: those in which no site is constant, and those that no site has in all its tips but one.
_BINARY = {
    "noabsencesites": ((0,), ()),
    "nopresencesites": ((1,), ()),
    "nosingletonpresence": ((), (0,)),
    "nosingletonabsence": ((), (1,)),
    "nosingletons": ((), (0, 1)),
}


class Coding(NamedTuple):
    constant: tuple[int, ...] = ()  # no site has one of these states in all its scored tips
    common: tuple[int, ...] = ()  # nor in some of them, and every other state at most once

    @classmethod
    def named(cls, name: str, states: int) -> "Coding":
        if name in _BINARY and states != 2:
            raise RevError(f'coding="{name}" is for characters with 2 states, but these have {states}')
        if name == "informative" and states > _MOST_INFORMATIVE_STATES:
            raise RevError(f'coding="{name}" works for up to {_MOST_INFORMATIVE_STATES} states, not {states}')
        every = tuple(range(states))
        return cls(*{"all": (), "variable": (every,), "informative": (every, every), **_BINARY}[name])

    def admits(self, codes: IntMatrix, table: Matrix) -> NDArray[np.bool_]:
        """For each row of codes, whether it could have been recorded."""
        n = table.shape[1]
        tallies = np.stack([(codes == code).sum(axis=1) for code in range(len(table))], axis=1)
        tallies[:, n] = 0
        scored, allowing = tallies.sum(axis=1), tallies @ table
        if len(self.constant) == n and not self.common:
            return np.asarray(np.count_nonzero(tallies, axis=1) > 1)
        if len(self.constant) == n:
            return _surely_informative(tallies, table)
        refused = [allowing[:, state] == scored for state in self.constant]
        refused += [(allowing[:, state] == scored - 1) & (scored > 1) for state in self.common]
        return np.asarray(~np.any([scored == 0, *refused], axis=0))

    def singleton_weights(self, scored: NDArray[Any], states: int) -> Matrix:
        """(set of scored tips, common state) x bits of the states that are seen once: how much such patterns count.

        A pattern in which no state is seen twice is found once for each of its states, so those share it.
        """
        members = np.arange(1 << states)[:, None] >> np.arange(states) & 1
        is_common, sizes = np.isin(np.arange(states), self.common), members.sum(axis=1)
        left = scored.sum(axis=1)[:, None, None] - sizes
        shares = np.where(left > 1, 1.0, (left == 1) / (1 + members @ is_common))
        return np.asarray(shares * is_common[:, None] * (1 - members.T) * (sizes > 0)).reshape(-1, 1 << states)


def _surely_informative(tallies: IntMatrix, table: Matrix) -> NDArray[np.bool_]:
    """However the ambiguous cells are read. Else the likelihood would count patterns that the correction rules out.

    A reading is uninformative if all the cells that lack some state have different ones. By Hall's theorem there is
    such a reading unless some set of the other states holds more cells than it has members.
    """
    members = np.arange(1 << table.shape[1])[:, None] >> np.arange(table.shape[1]) & 1
    is_crowded = tallies @ (table @ (1 - members.T) == 0) > members.sum(axis=1)
    return np.asarray((is_crowded @ (members == 0)).all(axis=1))


def _join(below: Matrix, sent: Matrix, others: int) -> None:
    """Each of the states that are seen once is below one child or the other. Larger sets go first, to work in place."""
    seen = others
    while True:
        for i in range(below.shape[1]):
            total, part = below[seen, i] * sent[0, i], seen
            while part:
                total += below[seen ^ part, i] * sent[part, i]
                part = (part - 1) & seen
            below[seen, i] = total
        if not seen:
            return
        seen = (seen - 1) & others


@heavy
def singleton_chances(
    out: Vector,
    walk: Walk,
    scored: Matrix,
    shares: Matrix,
    table: Matrix,
    weights: Vector,
    matrices: Vector,
    roots: Matrix,
) -> None:
    """For each set of scored tips, the total probability of the patterns in `shares`.

    This is pruning with one index more: the set of states that are seen once below the node. `matrices` is the
    transition matrices of each kind of site, flattened. What underflows here is too small to matter.
    """
    nodes, n, sets = walk.parents.size, table.shape[1], shares.shape[1]
    transitions = matrices.reshape((weights.size, nodes - 1, n, n))
    below, sent = np.empty((nodes, sets, n)), np.empty((sets, n))
    for group in range(out.size):
        out[group] = 0.0
        for case in range(weights.size * n):
            kind, common = case // n, case % n
            for node in range(nodes):
                is_scored = node < scored.shape[1] and scored[group, node] > 0
                for i in range(n):
                    for seen in range(sets):
                        below[node, seen, i] = 0.0
                    below[node, 0, i] = table[common, i] if is_scored else 1.0
                    for state in range(n if is_scored else 0):
                        below[node, 1 << state, i] = table[state, i] if state != common else 0.0
            for node in walk.postorder[:-1]:
                for seen in range(sets):
                    for i in range(0 if seen >> common & 1 else n):
                        sent[seen, i] = 0.0
                        for j in range(n):
                            sent[seen, i] += transitions[kind, node, i, j] * below[node, seen, j]
                _join(below[walk.parents[node]], sent, sets - 1 - (1 << common))
            for seen in range(sets):
                for i in range(n):
                    out[group] += weights[kind] * shares[group * n + common, seen] * roots[kind, i] * below[-1, seen, i]


def _log_chance(sums: Vector, singletons: Vector, group: int) -> float:
    """`sums` is the log likelihood, and then the probability of each constant pattern of each set of scored tips."""
    recorded, share = 1 - singletons[group], (sums.size - 1) // singletons.size
    for place in range(share):
        recorded -= sums[1 + group * share + place]
    return math.inf if recorded < _RESOLUTION else log(recorded)  # so that the likelihood is 0


def log_chances(out: Vector, sums: Vector, singletons: Vector, groups: Ints) -> None:
    for pattern in range(out.size):
        out[pattern] = _log_chance(sums, singletons, groups[pattern])


def conditioned_total(sums: Vector, singletons: Vector, conditioned: Vector) -> float:
    total = float(sums[0])
    for group in range(conditioned.size):
        total -= conditioned[group] * _log_chance(sums, singletons, group)
    return total

"""The first stage of a likelihood: the distinct columns of a character matrix, for the tips of a tree."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError, listing
from revpy.kernels.types import IntMatrix, Ints, Matrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov.codings import Coding
from revpy.phylo.matching import rows_for_tips


class Patterns(NamedTuple):
    """The observed patterns come first, the rarest first. Then, for each set of scored tips, come the constant
    patterns that the coding rules out."""

    codes: IntMatrix  # pattern x tip; a code below the number of states is that state
    table: Matrix  # code x state: the partial likelihoods
    counts: Vector  # of the sites with each observed pattern
    of_sites: Ints  # the pattern of each site, or -1 if the coding rules it out
    scored: Matrix  # set x tip; none unless there is a coding
    groups: Ints  # the set of scored tips of each observed pattern
    conditioned: Vector  # the number of sites with each set of scored tips

    @property
    def dropped(self) -> int:
        return int((self.of_sites < 0).sum())

    def constant_sets(self) -> tuple[Matrix, Ints]:
        """The distinct sets of states that all the tips of a pattern allow, and which is each pattern's."""
        allowed = np.ones((len(self.codes), self.table.shape[1]), bool)
        for code, row in enumerate(self.table > 0):
            allowed[(self.codes == code).any(axis=1)] &= row
        sets, places, _ = _distinct(allowed)
        return sets.astype(float), places


def tip_codes(
    names: Sequence[str], data: DiscreteData, states: int, ambiguous_as_gap: bool
) -> tuple[Matrix, IntMatrix]:
    """The table, whose row after the states' is for missing cells, and the codes as site x tip."""
    alphabet, cells = data.alphabet, data.included_cells()[rows_for_tips(names, data.names)].T
    table, places = [*np.eye(states), np.ones(states)], np.full(alphabet.size, states)
    for code in np.unique(cells).tolist():
        members = alphabet.states_of(code)
        if beyond := [alphabet.states[state] for state in members if state >= states]:
            raise RevError(
                f"the rate matrix has {states} states, but the data have {len(alphabet.states)}, "
                f"and a taxon is in state {listing(beyond)}"
            )
        if len(members) == 1:
            places[code] = members[0]
        elif 1 < len(members) < states and not ambiguous_as_gap:
            places[code] = len(table)
            table.append(np.isin(np.arange(states), members))
    return np.array(table, float), places.astype(np.min_scalar_type(len(table)))[cells]


def _distinct(rows: NDArray[Any]) -> tuple[NDArray[Any], Ints, Vector]:
    """The distinct rows, the rarest first; the place of each row among them; and their counts."""
    # As bytes, since NumPy compares rows far more slowly.
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, firsts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(counts, kind="stable")
    return rows[firsts[order]], np.argsort(order)[places], counts[order].astype(float)


@lru_cache(maxsize=8)  # clamping and each analysis ask for the same
def site_patterns(
    names: tuple[str, ...], data: DiscreteData, states: int, ambiguous_as_gap: bool, coding: Coding
) -> Patterns:
    table, cells = tip_codes(names, data, states, ambiguous_as_gap)
    codes, places, counts = _distinct(cells)
    if not any(coding):
        return Patterns(codes, table, counts, places, np.zeros((0, len(names))), np.zeros(0, int), np.zeros(0))
    kept = coding.admits(codes, table)
    scored, groups, _ = _distinct(codes[kept] != states)
    constant = np.where(scored[:, None, :], np.array(coding.constant, codes.dtype)[:, None], states)
    codes, counts = np.vstack([codes[kept], constant.reshape(-1, len(names))]), counts[kept]
    places = np.where(kept, kept.cumsum() - 1, -1)[places]
    return Patterns(
        codes, table, counts, places, scored.astype(float), groups, np.bincount(groups, counts).astype(float)
    )

"""The first stage of a likelihood: the distinct columns of a character matrix, for the tips of a tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError, listing
from revpy.kernels.types import IntMatrix, Matrix, Vector
from revpy.phylo.characters import DiscreteData
from revpy.phylo.matching import rows_for_tips
from revpy.phylo.tree import Tree


class Patterns(NamedTuple):
    """The observed patterns come first. Then, for each set of scored tips that is conditioned on being
    variable, there is a constant pattern in each state."""

    codes: IntMatrix  # pattern x tip; a code below the number of states is that state
    table: Matrix  # code x state: the partial likelihoods
    counts: Vector  # of the sites with each observed pattern
    conditioned: Vector  # the number of sites with each set of scored tips
    dropped: int  # sites that are not variable, though they had to be


def tip_codes(tree: Tree, data: DiscreteData, states: int, ambiguous_as_gap: bool) -> tuple[Matrix, IntMatrix]:
    """The table, whose row after the states' is for missing cells, and the codes as site x tip."""
    alphabet, cells = data.alphabet, data.included_cells()[rows_for_tips(tree.names, data.names)].T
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
    return np.array(table, float), places[cells]


def _distinct(rows: IntMatrix) -> tuple[IntMatrix, Vector]:
    # As bytes, since NumPy compares rows far more slowly.
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    return rows[firsts], counts.astype(float)


def _is_variable(codes: IntMatrix, missing: int) -> NDArray[np.bool_]:
    """For each row, whether two of its scored cells differ."""
    highest = np.where(codes == missing, -1, codes).max(axis=1, keepdims=True)
    return np.asarray(((codes != missing) & (codes != highest)).any(axis=1))


def site_patterns(
    tree: Tree, data: DiscreteData, states: int, ambiguous_as_gap: bool = False, only_variable: bool = False
) -> Patterns:
    table, cells = tip_codes(tree, data, states, ambiguous_as_gap)
    codes, counts = _distinct(cells)
    if not only_variable:
        return Patterns(codes, table, counts, np.zeros(0), 0)
    kept = _is_variable(codes, states)
    scored, groups = np.unique(codes[kept] != states, axis=0, return_inverse=True)
    constant = np.where(scored[:, None, :], np.arange(states)[:, None], states).reshape(-1, tree.tip_count)
    conditioned = np.bincount(groups.ravel(), counts[kept]).astype(float)
    return Patterns(np.vstack([codes[kept], constant]), table, counts[kept], conditioned, int(counts[~kept].sum()))

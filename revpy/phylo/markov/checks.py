"""Checks of what users pass to the fits and the simulation."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from revpy.errors import RevError, listing
from revpy.kernels.types import Matrix, Vector
from revpy.phylo.markov import generators
from revpy.phylo.tree import Tree


def check_tree(tree: Tree) -> None:
    lengths = tree.lengths[:-1]
    if tree.tip_count < 2 or not ((lengths >= 0) & (lengths < math.inf)).all() or not lengths.any():
        raise RevError("the tree needs two tips or more, and branch lengths, none of them negative")


def root_frequencies(given: ArrayLike, states: Sequence[str], label: str = "pi") -> Vector:
    weights = np.array(given, float)
    if weights.shape != (len(states),) or not (weights >= 0).all() or not 0 < weights.sum() < math.inf:
        raise RevError(f"'{label}' must have a frequency for each of the {len(states)} states: {listing(states, 30)}")
    weights /= weights.sum()
    return weights


def rate_matrix(given: ArrayLike, label: str, states: int | None = None) -> Matrix:
    """A user's rate matrix, checked. Its diagonal is ignored."""
    rows = list(given)  # type: ignore[arg-type]
    size = len(rows) if states is None else states
    if size < 2 or len(rows) != size or any(np.shape(row) != (size,) for row in rows):
        raise RevError(f"'{label}' must have a row and a column for each of {states or 'two or more'} states")
    q = np.array(rows, float)
    generators.balance_rows(q)
    if not np.isfinite(q).all():
        raise RevError(f"the rates in '{label}' must be finite and not negative")
    return q

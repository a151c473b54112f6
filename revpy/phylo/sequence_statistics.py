"""Summaries of the included taxa and characters of discrete data."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revpy.errors import RevError
from revpy.phylo.characters import DiscreteData

Cells = NDArray[Any]
Floats = NDArray[np.float64]
_BLOCK_CELLS = 1 << 22
_BLOCK_WORDS = 1 << 16


def filled_cells(data: DiscreteData, fewest_taxa: int = 1) -> Cells:
    cells = data.included_cells()
    if len(cells) < fewest_taxa or not cells.size:
        sizes = f"{len(cells)} taxa and {cells.shape[1]} characters"
        raise RevError(f"this needs at least {fewest_taxa} taxa and a character, but {sizes} are included")
    return cells


def code_counts(data: DiscreteData) -> NDArray[np.int64]:
    """Taxa x codes."""
    return np.array([np.bincount(row, minlength=data.alphabet.size) for row in filled_cells(data)])


def invariant_sites(data: DiscreteData, skip_ambiguous: bool) -> NDArray[np.bool_]:
    return _are_invariant(filled_cells(data), data.missing if skip_ambiguous else data.alphabet.size)


def _are_invariant(cells: Cells, first_skipped: int) -> NDArray[np.bool_]:
    highest = cells.max(axis=0, where=cells <= first_skipped - 1, initial=0)
    return np.asarray(cells.min(axis=0) >= highest)


def run_lengths(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Of the stretches of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[1::2] - edges[::2]


def _row_counts(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Several times faster than a sum of the flags."""
    return np.asarray(np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1, dtype=np.int64))


def absent_shares(data: DiscreteData) -> Floats:
    """For each taxon, the share of its cells that are missing or gaps; 1 if it has none at all."""
    cells = data.included_cells()
    return _row_counts(data.is_absent(cells)) / cells.shape[1] if cells.size else np.ones(len(cells))


def gc_contents(data: DiscreteData, skip_ambiguous: bool) -> Floats:
    """For each taxon that has a cell to count."""
    if data.kind not in ("DNA", "RNA"):
        raise RevError(f"only DNA and RNA have a GC content, but these are {data.kind} data")
    cells, (c, g) = filled_cells(data), map(data.alphabet.states.index, "CG")
    totals = _row_counts(cells < data.missing) if skip_ambiguous else np.full(len(cells), cells.shape[1])
    if not totals.any():
        raise RevError("every included cell is missing or ambiguous")
    strong = _row_counts((cells == c) | (cells == g))
    return np.asarray(strong[totals > 0] / totals[totals > 0])


def compared_cells(data: DiscreteData, complete_sites: bool) -> Cells:
    cells = filled_cells(data, 2)
    return cells.compress(cells.max(axis=0) < data.missing, axis=1) if complete_sites else cells


def _blocks(cells: Cells) -> Iterator[Cells]:
    step = max(1, _BLOCK_CELLS // len(cells))
    return (cells[:, start : start + step] for start in range(0, cells.shape[1], step))


def _states_in(cells: Cells, count: int) -> list[int]:
    return [state for state in np.flatnonzero(np.bincount(cells.ravel())).tolist() if state < count]


def _packed(bits: Cells) -> NDArray[np.uint64]:
    """Each row as 64 sites a word."""
    packed = np.packbits(bits, axis=1)
    words = np.zeros((len(packed), -(-packed.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


def pairwise_differences(cells: Cells, states: int) -> Floats:
    """Taxa x taxa: the number of sites at which both have a definite state, and not the same one."""
    definite = _packed(cells < states)
    planes = np.array([_packed(cells & (1 << bit)) for bit in range(max(1, (states - 1).bit_length()))])
    differences, step = np.zeros((len(cells), len(cells))), max(1, _BLOCK_WORDS // planes.size)
    for start in range(0, len(cells), step):
        rows = slice(start, start + step)
        unlike = np.bitwise_or.reduce(planes[:, rows, None] ^ planes[:, None, start:])
        differences[rows, start:] = np.bitwise_count(unlike & definite[rows, None] & definite[start:]).sum(axis=2)
    return np.maximum(differences, differences.T)


def pattern_counts(cells: Cells) -> NDArray[np.intp]:
    """How often each different column occurs."""
    columns = np.ascontiguousarray(cells.T)
    return np.unique(columns.view(f"V{columns[0].nbytes}"), return_counts=True)[1]


def mean_pairwise_difference(cells: Cells, states: int) -> float:
    """Each site gives the share that differs of the pairs with definite states, so missing cells do not lower it."""
    total = 0.0
    for block in _blocks(cells):
        known = (block < states).sum(axis=0)
        alike = sum((block == state).sum(axis=0) ** 2 for state in _states_in(block, states))
        total += float(((known**2 - alike) / np.maximum(known * (known - 1), 1)).sum())
    return total


def segregating_sites(cells: Cells, states: int) -> NDArray[np.bool_]:
    return ~_are_invariant(cells, states)


def wattersons_theta(cells: Cells, states: int) -> float:
    """Each segregating site counts for the number of taxa that have a definite state there."""
    known = (cells < states).sum(axis=0)[segregating_sites(cells, states)]
    return float((1 / np.cumsum(1 / np.arange(1, len(cells)))[known - 2]).sum())


def tajimas_d(cells: Cells, states: int) -> float:
    """NaN if no site segregates, or there are fewer than four taxa."""
    n, sites = len(cells), int(segregating_sites(cells, states).sum())
    if n < 4 or not sites:
        return math.nan
    a1, a2 = (sum(i**-power for i in range(1, n)) for power in (1, 2))
    linear = ((n + 1) / (3 * (n - 1)) - 1 / a1) / a1
    quadratic = (2 * (n * n + n + 3) / (9 * n * (n - 1)) - (n + 2) / (a1 * n) + a2 / a1**2) / (a1**2 + a2)
    excess = mean_pairwise_difference(cells, states) - wattersons_theta(cells, states)
    return excess / math.sqrt(linear * sites + quadratic * sites * (sites - 1))

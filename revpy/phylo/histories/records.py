"""A character's path along one branch, as a record of fixed size however often it changes.

A record holds the share of the branch spent in each state and the count of each kind of change. Under any rate
matrix, all paths with the same record are equally likely. So the record also holds a seed, which picks one of them.
How it does so is part of the checkpoint format.
"""

import math
from typing import NamedTuple

import numpy as np

from revpy.kernels.maths import log
from revpy.kernels.types import Cube, Ints, Matrix, Vector

START, END, CHANGES, SEED, SHARES = range(5)  # after the shares come the counts, row by row
_MODULI, _MULTIPLIERS = (2147483563, 2147483399), (40014, 40692)  # L'Ecuyer's combined generator of 1988


class Speeds(NamedTuple):
    qs: Cube  # one rate matrix, or one for each branch
    times: Vector  # by branch: its length times its rate
    scales: Vector  # by branch: what multiplies Q in the density of one change


def width(states: int) -> int:
    return SHARES + states + states * states


def count_cell(states: int, old: int, new: int) -> int:
    return SHARES + states * (old + 1) + new


def clear(record: Vector, start: int, end: int) -> None:
    for cell in range(record.size):
        record[cell] = 0.0
    record[START], record[END] = start, end


def set_unchanging(record: Vector, state: int) -> None:
    """The root has such a record."""
    clear(record, state, state)
    record[SHARES + state] = 1.0


def matrix_of(speeds: Speeds, branch: int) -> Matrix:
    q: Matrix = speeds.qs[branch if speeds.qs.shape[0] > 1 else 0]
    return q


def path_density(record: Vector, speeds: Speeds, branch: int) -> float:
    """Given the state that it starts in."""
    q, total = matrix_of(speeds, branch), 0.0
    n = q.shape[0]
    for i in range(n):
        total += speeds.times[branch] * q[i, i] * record[SHARES + i]
        for j in range(n if record[CHANGES] else 0):
            if record[count_cell(n, i, j)]:
                total += record[count_cell(n, i, j)] * log(q[i, j] * speeds.scales[branch])
    return total


def branch_density(sites: Matrix, speeds: Speeds, branch: int) -> float:
    total = 0.0
    for site in range(sites.shape[0]):
        total += path_density(sites[site], speeds, branch)
    return total


def root_density(sites: Matrix, frequencies: Vector) -> float:
    total = 0.0
    for site in range(sites.shape[0]):
        total += log(frequencies[int(sites[site, END])])
    return total


def continuity(records: Cube, parents: Ints) -> float:
    """0 if each branch starts in its parent's state, and else minus infinity."""
    for node in range(parents.size - 1):
        for site in range(records.shape[1]):
            if records[node, site, START] != records[parents[node], site, END]:
                return -math.inf
    return 0.0


def cell_of_each(out: Matrix, records: Cube, cell: int) -> None:
    for node in range(out.shape[0]):
        for site in range(out.shape[1]):
            out[node, site] = records[node, site, cell]


def _uniform(generator: Ints) -> float:
    generator[0] = generator[0] * _MULTIPLIERS[0] % _MODULI[0]
    generator[1] = generator[1] * _MULTIPLIERS[1] % _MODULI[1]
    return float((generator[0] - generator[1]) % (_MODULI[0] - 1) + 0.5) / _MODULI[0]


def _pick(counts: Vector, generator: Ints) -> int:
    left, index = _uniform(generator) * counts.sum(), 0
    while left >= counts[index]:
        left, index = left - counts[index], index + 1
    return index


def _take_last_exits(counts: Matrix, end: int, generator: Ints) -> Ints:
    """Choose where each state but the end is left for at its last visit, and take those changes from the counts.

    They must form a tree that leads to the end; any order of the other changes then makes a path (the BEST theorem).
    Wilson's loop-erased walk draws the tree.
    """
    n = counts.shape[0]
    exits, is_joined = np.zeros(n, np.int64), np.zeros(n, np.int64)
    is_joined[end] = 1
    for first in range(n):
        if counts[first].sum() > 0:
            state = first
            while not is_joined[state]:
                exits[state] = _pick(counts[state], generator)
                state = exits[state]
            state = first
            while not is_joined[state]:
                counts[state, exits[state]] -= 1
                is_joined[state], state = 1, exits[state]
    return exits


def stays_of(record: Vector, states: int) -> Matrix:
    """The path itself: rows of (state, share of the branch), the oldest first."""
    state, end, stays = int(record[START]), int(record[END]), np.empty((int(record[CHANGES]) + 1, 2))
    if stays.shape[0] <= 2:
        stays[0, 0], stays[0, 1] = state, record[SHARES + state]
        stays[-1, 0], stays[-1, 1] = end, record[SHARES + end]
        return stays
    generator, seed = np.empty(2, np.int64), int(record[SEED])
    generator[0], generator[1] = 1 + seed % (_MODULI[0] - 1), 1 + seed % (_MODULI[1] - 1)
    left = record[SHARES:].copy().reshape((states + 1, states))
    shares, counts = left[0], left[1:]
    last_exits = _take_last_exits(counts, end, generator)
    for row in range(stays.shape[0]):
        later_visits = counts[state].sum()
        kept = shares[state] * _uniform(generator) ** (1 / later_visits) if later_visits else 0.0
        stays[row, 0], stays[row, 1] = state, shares[state] - kept
        following = _pick(counts[state], generator) if later_visits else last_exits[state]
        counts[state, following] -= later_visits > 0
        shares[state], state = kept, following
    return stays

"""Fossilised birth-death trees by forward simulation, kept if they have the wanted samples. It uses no density."""

import numba
import numpy as np

BIRTH, DEATH, SAMPLING, RHO = 1.0, 0.5, 0.9, 0.8
STARTS = (1.7, 2.5)  # the process starts at a uniform age between these
RANGES = ((0, 0), (0, 0), (0.05, 0.9), (0.3, 1.5), (0.6, 2.4))
LIVING, TIPS, NODES = 2, 5, 9
NOTHING, TOO_MANY = -1, -2


@numba.njit
def _node(parents, ages, used, kind, age, left, right):
    """The next living tip, fossil or internal node. `used` counts each kind."""
    number = (0, LIVING, TIPS)[kind] + used[kind]
    if number >= (LIVING, TIPS, NODES)[kind] or min(left, right) == TOO_MANY:
        return TOO_MANY
    used[kind] += 1
    ages[number] = age
    if kind == 2:
        parents[left] = parents[right] = number
    return number


@numba.njit("int64(int64[::1], float64[::1], int64[::1], float64, float64)")
def _grow(parents, ages, used, age, removal):
    """The top of the sampled tree that one lineage leaves."""
    age -= np.random.exponential(1 / (BIRTH + DEATH + SAMPLING))
    if age < 0:
        return _node(parents, ages, used, 0, 0.0, 0, 0) if np.random.random() < RHO else NOTHING
    event = np.random.random() * (BIRTH + DEATH + SAMPLING)
    if event < DEATH:
        return NOTHING
    is_split = event < DEATH + BIRTH
    left = _grow(parents, ages, used, age, removal) if is_split else _node(parents, ages, used, 1, age, 0, 0)
    if left == TOO_MANY or (not is_split and np.random.random() < removal):
        return left
    right = _grow(parents, ages, used, age, removal)
    if NOTHING in (left, right):
        return left + right - NOTHING
    return _node(parents, ages, used, 2, age, left, right)


@numba.njit
def _fill(parents, ages, starts, from_root, removal):
    np.random.seed(1)
    row, used = 0, np.zeros(3, np.int64)
    while row < starts.size:
        own, times = parents[row], ages[row]
        used[0] = used[1] = used[2] = 0
        starts[row] = np.random.uniform(STARTS[0], STARTS[1])
        top = _grow(own, times, used, starts[row], removal)
        if from_root and top >= 0:
            other = _grow(own, times, used, starts[row], removal)
            top = _node(own, times, used, 2, starts[row], top, other) if other >= 0 else NOTHING
        row += top == NODES - 1


def simulate(count, from_root, removal):
    """The parents, ages and starting ages of trees whose tips, named at random, lie in their ranges."""
    parents, ages, starts = np.zeros((count, NODES), np.int64), np.zeros((count, NODES)), np.zeros(count)
    _fill(parents, ages, starts, from_root, removal)
    rng, order = np.random.default_rng(1), np.tile(np.arange(NODES), (count, 1))
    for tips in slice(0, LIVING), slice(LIVING, TIPS):
        order[:, tips] = rng.permuted(order[:, tips], axis=1)
    parents, ages = np.take_along_axis(parents, order, 1), np.take_along_axis(ages, order, 1)
    youngest, oldest = np.transpose(RANGES)
    kept = ((youngest <= ages[:, :TIPS]) & (ages[:, :TIPS] <= oldest)).all(axis=1)
    return parents[kept], ages[kept], starts[kept]

"""Pruning by digits against pruning with matrices."""

import numpy as np
import pytest
from markov.slow_markov import root_partials, tree_of
from scipy.linalg import expm

from revpy.kernels.memory import call_compiled
from revpy.kernels.operands import CHAIN_RNG
from revpy.kernels.steps import array_step
from revpy.phylo.markov.digit_pruning import logs_by_digits, states_by_digits
from revpy.phylo.markov.pruning import Walk
from revpy.phylo.markov.uniformisation import exponentials

TREE = "((A:0.3,B:1e-7,(C:0,D:2.5):0.031):0.7,((E:11):0.2,F:0.004):0,G:1);"


def rates(kind, n, rng):
    q = rng.exponential(size=(n, n))
    if kind == "irreversible":
        q = np.eye(n, k=1)  # and defective
    elif kind == "cycle":
        q = q * np.roll(np.eye(n), 1, axis=1)
    elif kind == "stiff":
        q = q * 10.0 ** rng.integers(-9, 1, (n, n))
    np.fill_diagonal(q, 0)
    return q - np.diag(q.sum(axis=1))


def case(n, rng):
    tree = tree_of(TREE)
    table = np.vstack([np.eye(n), np.ones(n), rng.random(n)])
    codes = np.vstack([rng.integers(n + 2, size=(4, tree.tip_count)), np.full(tree.tip_count, n - 1)])
    return tree, codes, table, rng.dirichlet(np.ones(n))


def slow_logs(tree, codes, table, matrices, root):
    below = np.ones((tree.node_count, len(codes), len(root)))
    below[: tree.tip_count] = table[codes.T]
    logs = np.zeros(len(codes))
    with np.errstate(all="ignore"):
        for node in tree.postorder[:-1]:
            row = below[tree.parents[node]]
            row *= below[node] @ matrices[node].T
            logs += np.log(row.max(axis=1))
            row[:] = np.nan_to_num(row / row.max(axis=1, keepdims=True))
        return logs + np.log(below[-1] @ root)


def fast_logs(tree, codes, table, q, root):
    return logs_by_digits(Walk(tree.parents, tree.postorder), codes, table, q, tree.lengths[:-1], root)


@pytest.mark.parametrize("n", [2, 3, 6])
@pytest.mark.parametrize("kind", ["dense", "irreversible", "cycle", "stiff"])
def test_at_any_speed(n, kind):
    """SciPy's small elements are accurate only beside its large ones, so it is the judge at middling speeds."""
    rng = np.random.default_rng(n)
    tree, codes, table, root = case(n, rng)
    times = tree.lengths[:-1]
    for speed in 0, 1e-12, 1e-3, 0.04, 1, 16, 1e3, 1e9, 1e25, 1e290:
        if speed > 16 and kind == "irreversible":
            codes = codes[-1:]  # the others underflow
        q = speed * rates(kind, n, rng)
        found = fast_logs(tree, codes, table, q, root)
        matrices = array_step((times.size, n, n), exponentials, q, times, np.argsort(times))
        assert found == pytest.approx(slow_logs(tree, codes, table, matrices, root), abs=1e-10)
        if kind == "dense" and 1e-3 <= speed <= 1e3:
            assert found == pytest.approx(slow_logs(tree, codes, table, [expm(q * t) for t in times], root), abs=1e-9)


@pytest.mark.parametrize("speed", [-1, np.inf, np.nan, 1e308])
def test_unusable_rates(speed):
    tree, codes, table, root = case(2, np.random.default_rng(1))
    assert np.isnan(fast_logs(tree, codes, table, speed * np.array([[-1.0, 1], [1, -1]]), root)).all()


@pytest.mark.parametrize("speed", [0.05, 3])
def test_drawn_states(speed):
    rng, draws = np.random.default_rng(2), 4000
    (tree, _, table, root), q = case(3, rng), speed * rates("cycle", 3, rng)
    codes, walk, times = np.array([0, 4, 2, 3, 1, 4, 1]), Walk(tree.parents, tree.postorder), tree.lengths[:-1]
    slot = states_by_digits(CHAIN_RNG, walk, np.tile(codes, (draws, 1)), table, q, times, root)
    call_compiled(slot.step.kernel, (out := np.zeros(slot.shape), rng, *slot.step.operands[1:]))
    ends, logs, starts = np.split(out, [tree.node_count, tree.node_count + 1])
    assert (starts[:-1] == ends[tree.parents[:-1]]).all() and (starts[-1] == ends[-1]).all()
    matrices = [expm(q * time) for time in times]
    for node in range(tree.node_count):
        joint = np.array([root @ root_partials(tree, table[codes], matrices, (node, state)) for state in range(3)])
        assert logs == pytest.approx(np.log(joint.sum()))
        assert np.bincount(ends[node].astype(int), minlength=3) / draws == pytest.approx(joint / joint.sum(), abs=0.03)

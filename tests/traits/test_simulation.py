"""pbtree against the theory of birth-death processes, and fastBM and vcvPhylo against dense matrices."""

import numpy as np
import pytest
from rev import error, value
from scipy import stats
from traits.dense import TREES, assert_normal, node_moments, read_tree


def trees(call, count=600):
    return value("trees", f"for (i in 1:{count}) trees[i] <- {call}")


def test_waiting_times_and_shapes_of_a_yule_tree():
    sample = trees("pbtree(b=2, n=4)")
    waits = np.array([-np.diff([*np.sort(tree.ages[4:])[::-1], 0]) for tree in sample])
    for lineages, column in enumerate(waits.T, 2):
        assert stats.kstest(column * 2 * lineages, "expon").pvalue > 1e-3
    balanced = sum(all(child >= 4 for child in tree.children(tree.root)) for tree in sample)
    assert stats.binomtest(balanced, len(sample), 1 / 3).pvalue > 1e-3


def test_survivors_at_a_given_time():
    """Each of the two first lineages dies out, or else leaves a geometric number."""
    birth, death, growth = 1.5, 0.7, np.exp(0.8)
    lost, ratio = (rate * (growth - 1) / (birth * growth - death) for rate in (death, birth))
    one = np.r_[lost, (1 - lost) * (1 - ratio) * ratio ** np.arange(200)]
    chances = np.convolve(one, one)[2:]
    living = [(tree.ages[: tree.tip_count] == 0).sum() for tree in trees("pbtree(b=1.5, d=0.7, t=1)")]
    counts = np.bincount(np.minimum(living, 10))[2:]
    assert stats.chisquare(counts, 600 * np.r_[chances[:8], chances[8:].sum()] / chances.sum()).pvalue > 1e-3


def test_both_tips_and_time():
    """A tiny death rate takes the route by rejection."""
    direct, rejected = ([t.ages[4:].sum() for t in trees(f"pbtree(n=4, t=1, d={d})")] for d in (0, 1e-12))
    assert stats.ks_2samp(direct, rejected).pvalue > 1e-3


def test_the_options_of_pbtree():
    tree = value('pbtree(d=0.8, n=3, scale=7, extantOnly=TRUE, tipLabels=["a", "b", "c"])')
    assert tree.names == ("a", "b", "c")
    assert tree.depths()[:3] == pytest.approx([7] * 3)
    assert tree.ages[-1] == pytest.approx(7)
    assert value("pbtree(d=0.5, n=50)").tip_count > 50


@pytest.mark.parametrize(
    ("options", "alpha", "theta", "trend"), [("mu=3", 0, 0, 3), ("alpha=0.4", 0.4, 5, 0), ("alpha=2, theta=1", 2, 1, 0)]
)
def test_fast_bm(options, alpha, theta, trend):
    tree = read_tree(TREES["polytomies and a fossil"])
    mean, covariance = node_moments(tree, 2, alpha, theta, 5)
    mean += trend * tree.depths()
    nodes = value(f"fastBM(tree, a=5, sig2=4, nsim=2000, internal=TRUE, {options})", tree=tree)
    assert_normal(np.array(nodes), mean, covariance)
    tips = value(f"fastBM(tree, a=5, sig2=4, nsim=2000, {options})", tree=tree)
    assert_normal(tips.included_values().T, mean[:6], covariance[:6, :6])


def test_vcv_phylo():
    tree = read_tree(TREES["polytomies and a fossil"])
    assert value("vcvPhylo(tree)", tree=tree) == pytest.approx(node_moments(tree, 1)[1][:-1, :-1])
    pulled = value('vcvPhylo(tree, ancNodes=FALSE, model="OU", alpha=0.3)', tree=tree)
    assert pulled == pytest.approx(node_moments(tree, 1, 0.3)[1][:6, :6])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("pbtree()", "when the tree stops"),
        ("pbtree(n=1)", "between 2 and"),
        ("pbtree(n=3, b=0)", "above 0"),
        ('pbtree(n=2, tipLabels=["a", "a"])', "1 different labels"),
        ('fastBM(pbtree(n=3), model="OU")', "needs alpha"),
        ('fastBM(pbtree(n=3), model="BM", alpha=1)', "belongs to"),
        ("fastBM(pbtree(n=3), sig2=1/0)", "must be finite"),
        ("fastBM(pbtree(n=3), theta=1)", "needs a pull"),
        ("fastBM(pbtree(n=3), mu=1, alpha=1)", "not both"),
    ],
)
def test_mistakes(call, words):
    assert words in error(call)

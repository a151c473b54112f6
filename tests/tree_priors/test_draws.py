"""Draws of time trees, against the process run forwards and against closed forms."""

import math
from collections import Counter

import numpy as np
import pytest
from rev import run
from scipy import stats

from revpy.phylo.taxon import Taxon

DISTRIBUTIONS_TESTED = {"dnUniformTimeTree": "test_uniform_time_tree"}


def names(count):
    return "[" + ", ".join(f'taxon("t{i}")' for i in range(count)) + "]"


def distribution(call):
    return run(f"d = {call}").interpreter.workspace["d"].value


def draws(call, count):
    given, rng = distribution(call), np.random.default_rng(1)
    return [given.value_of(given.draw(rng)) for _ in range(count)]


def split_ages(trees):
    return np.array([np.sort(tree.ages[tree.tip_count : -1]) for tree in trees])


def forwards(rng, age, rho):
    """The sample ages, sampled ancestors and length of the tree that a lineage leaves, up to its own age.

    The rates are lambda = 1 before age 1 and 0.5 after, mu = 0.4, psi = 0.5 and r = 0.3. At age 1, 40% die.
    """
    birth, end = (1.0, 1.0) if age > 1 else (0.5, 0.0)
    then = max(end, age - rng.exponential(1 / (birth + 0.9)))
    pick = rng.random() * (birth + 0.9)
    if then == 0:
        samples, ancestors, length = ([0.0] if rng.random() < rho else []), 0, 0.0
    elif then == 1:
        samples, ancestors, length = forwards(rng, then, rho) if rng.random() > 0.4 else ([], 0, 0.0)
    elif pick < birth:
        samples, ancestors, length = (a + b for a, b in zip(forwards(rng, then, rho), forwards(rng, then, rho)))
    elif pick < birth + 0.5:
        samples, ancestors, length = forwards(rng, then, rho) if rng.random() > 0.3 else ([], 0, 0.0)
        samples, ancestors = [*samples, then], ancestors + bool(samples)
    else:
        samples, ancestors, length = [], 0, 0.0
    return samples, ancestors, length + (age - then) * bool(samples)


@pytest.mark.parametrize("start", ["rootAge", "originAge"])
def test_a_draw_given_the_taxa_of_a_simulated_tree_is_like_that_tree(start):
    rng, differences = np.random.default_rng(2), []
    family, parameters = distribution(
        f"dnBDSTP({start}=2.5, lambda=[0.5, 1], mu=0.4, psi=0.5, r=0.3, Mu=[0.4], timeline=[1], rho=0.6"
        f", taxa={names(2)})"
    )
    place = family.labels.index("taxa")
    while len(differences) < 800:
        sides = [forwards(rng, 2.5, 0.6) for _ in range(1 + (start == "rootAge"))]
        ages = [age for side in sides for age in side[0]]
        if len(ages) > 1 and all(side[0] for side in sides):
            taxa = [Taxon(f"t{i}", "", age, age, age) for i, age in enumerate(ages)]
            tree = family.draw(rng, *parameters[:place], taxa, *parameters[place + 1 :])
            ancestors, length = (tree.lengths[: len(ages)] == 0).sum(), tree.total_length + 2.5 - tree.ages[-1]
            differences.append([ancestors - sum(s[1] for s in sides), length - sum(s[2] for s in sides)])
    assert (stats.ttest_1samp(differences, 0).pvalue > 1e-3).all()


def test_ancestors_of_one_age_lie_on_different_lineages():
    """Splits are so rare that both fossils are ancestors of the two living tips."""
    taxa = '[taxon("a"), taxon("b"), taxon("x", age=1), taxon("y", age=1)]'
    trees = draws(f"dnFBDP(rootAge=2, lambda=1e-9, mu=1, psi=1, rho=1, taxa={taxa})", 400)
    sisters = Counter(tuple(t.names[t.children(t.parents[tip])[0]] for tip in (2, 3)) for t in trees)
    assert set(sisters) == {("a", "b"), ("b", "a")}
    assert stats.chisquare(list(sisters.values())).pvalue > 1e-3


@pytest.mark.parametrize(("birth", "death", "rho"), [(1, 0.5, 0.4), (1, 1, 1), (300, 10, 1e-30), (1, 300, 0.5)])
def test_split_ages_have_their_distribution(birth, death, rho):
    def u(age):
        net = birth - death
        grown = rho * birth * (np.expm1(np.minimum(net * age, 600)) / net if net else age)
        return grown / (1 + grown)

    trees = draws(f"dnBDP(lambda={birth}, mu={death}, rho={rho}, rootAge=3, taxa={names(40)})", 50)
    assert stats.kstest(u(split_ages(trees).ravel()) / u(3), "uniform").pvalue > 1e-3


def test_episodic_split_ages():
    trees = draws(f"dnEBDP(lambdaRates=[0.2, 0, 2], lambdaTimes=[1, 2], muRates=0, rootAge=3, taxa={names(40)})", 50)
    births = np.interp(split_ages(trees).ravel(), [0, 1, 2, 3], [0, 0.2, 0.2, 2.2])
    assert stats.kstest(np.expm1(-births) / np.expm1(-2.2), "uniform").pvalue > 1e-3


def test_a_diversified_draw_has_the_oldest_splits():
    trees = draws(f'dnBDP(lambda=1, rho=0.25, samplingStrategy="diversified", rootAge=3, taxa={names(5)})', 500)
    youngest = np.expm1(-split_ages(trees)[:, 0]) / np.expm1(-3)
    assert stats.kstest(youngest, stats.beta(16, 3).cdf).pvalue > 1e-3


def test_uniform_time_tree():
    call = f"dnUniformTimeTree(rootAge=2, taxa={names(4)})"
    trees = draws(call, 1500)
    assert stats.kstest(split_ages(trees).ravel() / 2, "uniform").pvalue > 1e-3
    histories = Counter(tuple(frozenset(t.tips_below(node)) for node in np.argsort(t.ages)[4:]) for t in trees)
    assert len(histories) == 18
    assert stats.chisquare(list(histories.values())).pvalue > 1e-3
    assert distribution(call).log_density(trees[0]) == pytest.approx(math.log(2 / 2**2))


FOSSIL_TAXA = '[taxon("a"), taxon("b"), taxon("c"), taxon("x", age=1), taxon("y", age=2, max=9), taxon("z", age=2.9)]'


@pytest.mark.parametrize(
    "call",
    [
        "dnFBDP(rootAge=3, lambda=1e4, mu=1e-4, psi=1e3, rho=0.5",
        "dnFBDP(originAge=3, lambda=1e-8, mu=500, psi=1e-8, rho=0.5",
        "dnFBDP(originAge=3, lambda=1, mu=1, psi=1, rho=0.5, Lambda=[0.3], timeline=[1.5]",
        "dnFBDP(rootAge=3, lambda=1, mu=1, psi=1, Phi=[0.5, 0.3], timeline=[1]",
        "dnPhylodynamicBDP(originAge=3, lambda=1, mu=0, psi=1",
        "dnUniformTimeTree(rootAge=3",
    ],
)
def test_a_draw_with_fossils_is_a_possible_tree(call):
    call = f"{call}, taxa={FOSSIL_TAXA})"
    given = distribution(call)
    for tree in draws(call, 10):
        assert list(tree.ages[:6]) == [0, 0, 0, 1, 2, 2.9]
        assert math.isfinite(given.log_density(given.state_of(tree)))


def test_a_draw_is_the_initial_tree():
    session = run(
        """
        t <- readTrees(text="((a:1,b:0.5):1,c:2);")[1]
        x ~ dnFBDP(origin=3, lambda=1, mu=1, psi=1, rho=1, taxa=t.taxa(), initialTree=t)
        length <- x.treeLength()
        """
    )
    assert session["length"] == 4.5


def test_an_r_form_says_when_its_trees_are_only_starts(capsys):
    taxa = 'taxa <- [taxon("A"), taxon("B"), taxon("C"), taxon("D")]; '
    run(taxa + "t <- rBDP(3, lambda=1, rootAge=1, taxa=taxa)")
    assert "warning" not in capsys.readouterr().err
    run(taxa + 't <- rConstrainedTopology(3, dnBDP(1, rootAge=1, taxa=taxa), [clade("A", "B")])')
    assert capsys.readouterr().err.count("need not follow the distribution") == 1

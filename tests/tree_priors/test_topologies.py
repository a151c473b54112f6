"""Uniform and constrained topologies, against counting."""

import math
from collections import Counter

import numpy as np
import pytest
from rev import error, read_trace, run, z_score
from scipy import stats

from revpy.phylo.clade import tip_sets

DISTRIBUTIONS_TESTED = {
    "dnUniformTopology": "test_topologies_are_drawn_uniformly",
    "dnUniformTopologyBranchLength": "test_branch_lengths",
    "dnConstrainedTopology": "test_topologies_are_drawn_uniformly",
}

SETUP = """
taxa <- [taxon("a"), taxon("b"), taxon("c"), taxon("d"), taxon("e")]
ab <- clade("a", "b")
cd <- clade("c", "d")
not_ab <- clade("a", "b", negative=TRUE)
backbone <- readTrees(text="((a:1,b:1):1,c:2);")[1]
write("((b:1,c:1):1,d:1,e:1);", filename="quartet.tre")
quartet <- readBranchLengthTrees("quartet.tre")[1]
"""
ROOTED, UNROOTED = "dnUniformTopology(taxa, rooted=TRUE)", "dnUniformTopology(taxa)"
YULE = "dnBDP(lambda=1, rootAge=2, taxa=taxa)"


def topologies(call, count):
    """How often each was drawn, and the set of their log densities."""
    given, rng = run(f"{SETUP}d = {call}").interpreter.workspace["d"].value, np.random.default_rng(1)
    trees, numbers = [given.draw(rng) for _ in range(count)], dict(zip("abcde", range(5)))
    found = Counter(frozenset(tip_sets(tree, numbers, tree.rooted)) for tree in trees)
    return found, {given.log_density(given.state_of(tree)) for tree in trees[:60]}


@pytest.mark.parametrize(
    ("call", "allowed", "in_all"),
    [
        (UNROOTED, 15, 15),
        (ROOTED, 105, 105),
        ('dnUniformTopology(taxa, outgroup=clade("e"))', 15, 15),
        ("dnUniformTopology(taxa, outgroup=ab)", 3, 15),
        ("dnUniformTopology(taxa, outgroup=clade(ab, cd))", 15, 15),
        ("dnUniformTopology(taxa, outgroup=ab, rooted=TRUE)", 3, 105),
        ('dnUniformTopology(taxa, constraints=[clade("a", "b", "c"), clade("c", "d", "e")])', 1, 15),
        ("dnUniformTopology(taxa, constraints=[not_ab])", 12, 15),
        (f"dnConstrainedTopology({ROOTED}, [ab])", 15, 105),
        (f'dnConstrainedTopology({ROOTED}, [ab, clade("a", "b", "c", "d")])', 3, 105),
        ("dnConstrainedTopology(dnUniformTopology(taxa, outgroup=ab), [cd])", 1, 15),
        (f"dnConstrainedTopology(dnConstrainedTopology({ROOTED}, [ab]), [cd])", 3, 105),
        (f"dnConstrainedTopology({UNROOTED}, [ab], inverse=TRUE)", 12, 15),
    ],
)
def test_topologies_are_drawn_uniformly(call, allowed, in_all):
    found, densities = topologies(call, 12 * allowed + 20)
    assert len(found) == allowed
    assert allowed == 1 or stats.chisquare(list(found.values())).pvalue > 1e-3
    assert list(densities) == pytest.approx([-math.log(in_all)])


@pytest.mark.parametrize(
    ("call", "allowed"),
    [
        (f"dnConstrainedTopology({ROOTED}, backbone=backbone)", 35),
        (f"dnConstrainedTopology({UNROOTED}, backbone=quartet)", 5),
        (f'dnConstrainedTopology({YULE}, [clade("a", "d")], backbone=[backbone])', 5),
        (f"dnConstrainedTopology({YULE}, [clade(ab, cd, optional_match=TRUE)])", 27),
    ],
)
def test_draws_reach_just_the_allowed_topologies(call, allowed):
    found, densities = topologies(call, 25 * allowed)
    assert len(found) == allowed
    assert all(map(math.isfinite, densities))


def test_a_draw_hangs_from_its_outgroup():
    tree = run(f"{SETUP}x ~ dnUniformTopology(taxa, outgroup=cd)").interpreter.workspace["x"].value
    assert {2, 3} in [set(tree.tips_below(child)) for child in tree.children(tree.root)]


def test_a_starting_tree_keeps_fossil_ages_and_clade_ages():
    session = run(
        """
        taxa <- [taxon("a"), taxon("b"), taxon("c"), taxon("x", age=3), taxon("y", age=7)]
        bears <- clade("a", "x", age=9.5)
        base = dnFBDP(origin=10, lambda=1, mu=0.5, psi=0.1, rho=1, taxa=taxa)
        x ~ dnConstrainedTopology(base, [bears, clade("b", "y")])
        result <- [tmrca(x, bears), x.nodeAge(5), x.lnProbability()]
        """
    )
    assert list(session["result"][:2]) == [9.5, 7]
    assert math.isfinite(session["result"][2])


def test_a_broken_constraint_has_density_zero_and_is_named(capsys):
    session = run(
        f"""{SETUP}t <- readTrees(text="(((a:1,b:1):0.5,c:1.5):0.5,(d:1,e:1):1);")[1]
        free ~ {YULE}
        kept ~ dnConstrainedTopology({YULE}, [ab], backbone=backbone)
        broken ~ dnConstrainedTopology({YULE}, [ab, cd])
        free.clamp(t); kept.clamp(t); broken.clamp(t)
        result <- [kept.lnProbability() - free.lnProbability(), broken.lnProbability()]
        """
    )
    assert list(session["result"]) == [0, -math.inf]
    assert "breaks the constraint on the clade {c, d}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (f'dnConstrainedTopology({YULE}, [cd, ab, clade("b", "e")])', "both the clade {a, b} and the clade {b, e}"),
        (f"dnConstrainedTopology({YULE}, [ab, not_ab])", "both the clade {a, b} and the clade {a, b} (negative)"),
        (f'dnConstrainedTopology({YULE}, [clade("b", "c")], backbone=backbone)', "the backbone's clade {a, b}"),
        ('dnUniformTopology(taxa, outgroup=ab, constraints=[clade("b", "c")])', "the outgroup {a, b} and the clade"),
        (f'dnConstrainedTopology({YULE}, [clade("a", "zebra")])', "'zebra' is in the clade, but is not one of"),
        ('dnUniformTopology([taxon("a"), taxon("a"), taxon("b")])', "same name: a"),
        ('dnUniformTopology([taxon("a"), taxon("b")])', "three taxa"),
    ],
)
def test_mistakes(call, message):
    assert message in error(f"{SETUP}x ~ {call}")


def test_a_clade_cannot_be_older_than_a_constant_root():
    script = """
        x ~ dnConstrainedTopology(dnBDP(lambda=1, rootAge=age, taxa=taxa), [clade("a", "b", age=5)])
        mcmc(model(x), [mnFile(x, filename="x.trees")], [mvNodeTimeSlideUniform(x)]).run(1)
        """
    assert "the clade {a, b} has age 5, but the whole tree starts at age 2" in error(f"{SETUP}age <- 2{script}")


def test_branch_lengths():
    """Seven exponential lengths that sum to 2 make a gamma prior on their rate a gamma posterior."""
    session = run(
        f"""{SETUP}rate ~ dnGamma(2, 1)
        rate.setValue(3)
        x ~ dnUniformTopologyBranchLength(taxa, branchLengthDistribution=dnExponential(rate))
        for (i in 1:300) {{ x.redraw(); lengths[i] <- x.treeLength() }}
        write("((a:0.1,b:0.2):0.3,c:0.4,(d:0.5,e:0.25):0.25);", filename="x.tre")
        x.clamp(readBranchLengthTrees("x.tre")[1])
        density <- x.lnProbability()
        chain = mcmc(model(rate), [mnModel(filename="x.log", printgen=2)], [mvScale(rate, lambda=2)])
        chain.run(10000)
        """
    )
    assert stats.kstest(session["lengths"], stats.gamma(7, scale=1 / 3).cdf).pvalue > 1e-3
    assert session["density"] == pytest.approx(7 * math.log(3) - 3 * 2 - math.log(15))
    assert abs(z_score(read_trace("x.log")["rate"], 9 / 3)) < 4

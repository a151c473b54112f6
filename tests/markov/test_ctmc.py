"""dnPhyloCTMC, against unscaled pruning of each site and each kind of site."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from markov.slow_markov import (
    NEWICK,
    equilibrium,
    exponentials,
    gamma_transition,
    generator,
    root_partials,
    tips_of,
)
from rev import error, read_trace, run, value
from scipy import stats

DISTRIBUTIONS_TESTED = {"dnPhyloCTMC": "test_density"}

Q, OTHER = generator([[0, 0.7, 0], [0.1, 0, 1.3], [2.0, 0.2, 0]]), generator(np.ones((3, 3)) / 2)
ROOT, SPEEDS = np.array([0.1, 0.2, 0.7]), np.linspace(0.2, 1.82, 10)
ROWS = "A 0011?12\nB 00122{12}2\nC 1121-02\nG 2200102\nD 00{02}1?02\nE 1101122\nF 22(01)0102"
SETUP = f"""
tree <- readTrees(text="{NEWICK}", treetype="non-clock")[1]
data <- readDiscreteCharacterData("data.nex")
s ~ dnExponential(1)
s.setValue(0.8)
Q := fnFreeK(s * [0.7, 0, 0.1, 1.3, 2, 0.2], rescaled=FALSE)
root <- simplex(1, 2, 7)
for (i in 1:10) {{
    speeds[i] ~ dnExponential(1)
    speeds[i].setValue(0.02 + 0.18 * i)
    if (i % 2 == 1) Qs[i] := Q else Qs[i] <- fnJC(3)
}}
"""


def plain(q, rate=1.0, root=None):
    return lambda times: (exponentials(q, times * rate), equilibrium(q) if root is None else root)


def by_branch(times):
    return [exponentials(OTHER if i % 2 else 0.8 * Q, [time])[0] for i, time in enumerate(times)], ROOT


def with_gamma(times):
    return [gamma_transition(0.8 * Q, time, 0.8) for time in times], equilibrium(Q)


# The arguments after the tree, and each kind of site with its probability.
MODELS = {
    "Q": [(1, plain(0.8 * Q))],
    "Q, root, branchRates=speeds": [(1, plain(0.8 * Q, SPEEDS, ROOT))],
    "Qs, root": [(1, by_branch)],
    "fnGammaEdges(Q, s)": [(1, with_gamma)],
    "Q, siteRates=[s, 3], siteRatesProbs=simplex(1, 3), pInv=0.2": [
        (0.2, plain(0.8 * Q, 1.0)),
        (0.6, plain(0.8 * Q, 3.75)),
        (0.2, plain(Q, 0.0)),
    ],
    "[Q, fnJC(3)], siteMatrices=simplex(1, 4), siteRates=[1, 2], branchRates=s": [
        (weight / 2, plain(q, 0.8 * rate)) for weight, q in [(0.2, 0.8 * Q), (0.8, OTHER)] for rate in (1, 2)
    ],
}


@pytest.fixture(autouse=True)
def data_file(in_scratch_folder):
    head = 'begin data;\ndimensions ntax=7 nchar=7;\nformat datatype=standard symbols="012" missing=? gap=-;'
    Path("data.nex").write_text(f"#NEXUS\n{head}\nmatrix\n{ROWS}\n;\nend;\n")


@cache
def kinds_on(tree, model):
    return [(weight, *kind(tree.lengths[:-1])) for weight, kind in MODELS[model]]


def probability(tree, tips, model):
    kinds = kinds_on(tree, model)
    return sum(weight * root @ root_partials(tree, tips, matrices) for weight, matrices, root in kinds)


def clamped(arguments, before=""):
    return f"{SETUP}{before}\nx ~ dnPhyloCTMC(tree, {arguments})\nx.clamp(data)\ndensity <- x.lnProbability()\n"


@pytest.mark.parametrize("sites", [2, 7], ids=["one by one", "together"])
@pytest.mark.parametrize("model", MODELS)
def test_density(model, sites):
    session = run(clamped(model, "data.excludeCharacter([1, 2, 4, 6, 7])" * (sites == 2)))
    tree, data = session["tree"], session["data"]
    expected = sum(np.log(probability(tree, tips_of(tree, data, site), model)) for site in range(sites))
    assert session["density"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("model", ["Q", *list(MODELS)[-2:]])
def test_only_variable_sites(model, capsys):
    session = run(clamped(f'{model}, coding="variable"'))
    tree, data, expected = session["tree"], session["data"], 0.0
    for tips in (tips_of(tree, data, site) for site in range(6)):
        constant = [np.where(tips.all(axis=1, keepdims=True), 1, state) for state in np.eye(3)]
        expected += np.log(probability(tree, tips, model) / (1 - sum(probability(tree, c, model) for c in constant)))
    assert session["density"] == pytest.approx(expected, abs=1e-9)
    assert "1 characters do not vary" in capsys.readouterr().err


def test_ambiguity_as_gaps():
    session = run(clamped("Q, treatAmbiguousAsGap=TRUE"))
    sites = [tips_of(session["tree"], session["data"], site) for site in range(7)]
    blanked = [np.where(tips.sum(axis=1, keepdims=True) > 1, 1, tips) for tips in sites]
    assert session["density"] == pytest.approx(sum(np.log(probability(session["tree"], t, "Q")) for t in blanked))


@pytest.mark.parametrize("model", MODELS)
def test_a_chain_keeps_its_caches_right(model):
    moves = "[mvScale(s), mvScale(speeds[1]), mvScale(speeds[8])]" if "speeds" in model else "[mvScale(s)]"
    script = f'mcmc(model(x), [mnModel(filename="a.log", printgen=1)], {moves}).run(40)'
    session = run(clamped(model) + script, check=True)
    trace = read_trace("a.log")
    assert trace["Likelihood"][0] == pytest.approx(session["density"], abs=1e-4)
    assert len(set(trace["Likelihood"])) > 5


@pytest.mark.parametrize("coding", ["all", "variable"])
@pytest.mark.parametrize("model", ["Q", "fnGammaEdges(Q, s)", *list(MODELS)[-2:]])
def test_draws(model, coding):
    three = 'tree <- readTrees(text="((A:0.3,B:0.6):0.5,C:1);", treetype="non-clock")[1]\n'
    session = run(f'{SETUP}{three}x ~ dnPhyloCTMC(tree, {model}, nSites=20000, coding="{coding}")')
    patterns = list(itertools.product(range(3), repeat=3))
    kept = [coding == "all" or len(set(pattern)) > 1 for pattern in patterns]
    expected = np.array([probability(session["tree"], np.eye(3)[list(p)], model) for p in patterns])[kept]
    counts = np.bincount([9, 3, 1] @ session["x"].cells, minlength=27)[kept]
    assert stats.chisquare(counts, 20000 * expected / expected.sum()).pvalue > 1e-4


@pytest.mark.parametrize("sites", [1, 30])
def test_the_caches_follow_a_moving_tree(sites):
    script = f"""tree ~ dnUniformTimeTree(rootAge=1, taxa=pbtree(n=8).taxa())
    x ~ dnPhyloCTMC(tree, fnJC(3), nSites={sites})
    x.clamp(x)
    moves = [mvNNI(tree), mvNarrow(tree), mvNodeTimeSlideUniform(tree)]
    mcmc(model(x), [mnModel(filename="a.log", printgen=1)], moves).run(100)"""
    run(script, check=True)
    assert len(set(read_trace("a.log")["Likelihood"])) > 20


def drawn(model, monitor, samples):
    """The columns of a monitor's file, for a model that does not move."""
    script = f"free ~ dnNormal(0, 1)\nmcmc(model(x, free), [{monitor}], [mvSlide(free)]).run({samples - 1})"
    session = run(clamped(model) + script)
    names, *rows = (line.split("\t") for line in Path("a.log").read_text().splitlines())
    return session["tree"], session["data"], dict(zip(names, zip(*rows)))


@pytest.mark.parametrize("model", ["Qs, root", list(MODELS)[-2]])
def test_ancestral_states(model):
    monitor = 'mnJointConditionalAncestralState(tree, x, type="Standard", filename="a.log", printgen=1)'
    tree, data, columns = drawn(model, monitor, 2000)
    assert columns["start_1"] == columns[f"end_{tree.parents[0] + 1}"]
    for site, node in itertools.product([2, 4, 6], range(tree.node_count)):
        tips, kinds = tips_of(tree, data, site), kinds_on(tree, model)
        joint = [sum(w * root @ root_partials(tree, tips, p, (node, s)) for w, p, root in kinds) for s in range(3)]
        counts = np.bincount([int(cell.split(",")[site]) for cell in columns[f"end_{node + 1}"]], minlength=3)
        assert abs(counts / 2000 - joint / sum(joint)).max() < 0.045


def test_character_maps():
    """The mean time in a state is the integral, along the branch, of that state's probability."""
    monitor = 'mnStochasticCharacterMap(x, index=2, include_simmap=FALSE, filename="a.log", printgen=1)'
    tree, data, columns = drawn("Q", monitor, 1500)
    tips, (_, matrices, root) = tips_of(tree, data, 1), kinds_on(tree, "Q")[0]
    for node in tree.tip_named("C"), tree.tip_named("E"), tree.parents[0]:
        length, chances = tree.lengths[node], []
        for share in (np.arange(40) + 0.5) / 40:
            before, after = exponentials(0.8 * Q, [share * length, (1 - share) * length])
            held = [*matrices[:node], np.outer(before[:, 1], after[1]), *matrices[node + 1 :]]
            chances.append(root @ root_partials(tree, tips, held) / probability(tree, tips, "Q"))
        paths = [np.array([s.split(",") for s in cell[1:-1].split(":")], float) for cell in columns[str(node + 1)]]
        assert [path[:, 1].sum() for path in paths] == pytest.approx([length] * 1500, rel=1e-4)
        shares = np.array([path[path[:, 0] == 1, 1].sum() / length for path in paths])
        assert abs(shares.mean() - np.mean(chances)) < 4 * shares.std() / np.sqrt(1500) + 1e-3
    assert {cell[1] for cell in columns[str(tree.tip_named("C") + 1)]} == {"1"}  # the young end comes first


def test_many_sites_on_a_large_tree_do_not_underflow():
    script = "tree <- pbtree(n=1500)\nx ~ dnPhyloCTMC(tree, fnJC(4), branchRates=1e9, nSites=5)"
    assert value("x.lnProbability()", script) == pytest.approx(7500 * np.log(1 / 4))


def test_the_graph_and_the_fit_agree():
    script = """tree <- pbtree(n=40)
    x <- simMk(tree, fnPolyMk(0.5, 2, "ER"), states=["A", "B", "A+B"])
    y <- simMk(tree, fnJC(2))
    fit <- fitPagel(tree, x, y, nstarts=1)
    xy ~ dnPhyloCTMC(tree, fnMk(fit.rates(), pagelDesign(polyDesign(2, "ARD"), mkDesign(2, "ARD"))), fit.pi())
    xy.clamp(jointStates(x, y))"""
    assert value("xy.lnProbability() - fit.logLik()", script) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fnJC(2)", "a taxon is in state 2"),
        ("fnJC(5)", "the data have 3"),
        ('Q, type="DNA"', "data of type DNA have 4"),
        ('fnJC(4), type="DNA"', "the data are of type Standard"),
        ("Q, simplex(1, 1)", "3 states"),
        ("Q, branchRates=[1, 2]", "10 branches"),
        ("[Q, Q]", "give 'siteMatrices'"),
        ("Qs", "'rootFrequencies' must be given"),
        ("Q, siteMatrices=TRUE", "vector of rate matrices"),
        ("Q, siteRatesProbs=simplex(1, 1)", "0 siteRates"),
        ('Q, coding="nosingletons"', "with 2 states"),
        ("Q, observationErrorFrequencies=root", "needs 'observationErrorProbability'"),
        ("Q, storeInternalNodes=TRUE", "does not implement"),
    ],
)
def test_mistakes(arguments, message):
    assert message in error(clamped(arguments))

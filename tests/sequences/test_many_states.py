"""Chromosome and codon models, and the ways of pruning that serve large matrices."""

import numpy as np
import pytest
from markov.slow_markov import equilibrium
from rev import error, read_trace, run, value
from scipy import linalg, stats
from sequences.test_alignments import TIMED, UNROOTED, analysis, newick, slow_total

from revpy.phylo.alphabets import natural_numbers
from revpy.phylo.characters import DiscreteData


def rates_from(q, state):
    return {j: pytest.approx(rate) for j, rate in enumerate(q[state].tolist()) if rate > 0}


def test_chromosome_rates():
    q = value("fnChromosomes(8, 1, 10, 100, 1000, ln(2), -ln(2))")
    assert not q[0].any() and not q[:, 0].any() and np.allclose(q.sum(axis=1), 0)
    assert rates_from(q, 1) == {2: 1101}
    assert rates_from(q, 3) == {2: 2.5, 4: 1004, 5: 1000, 6: 100}
    assert rates_from(q, 4) == {3: 1.25, 5: 8, 6: 1000, 8: 100}
    assert rates_from(q, 8) == {7: 10 / 128}


def test_rates_by_ploidy():
    q = value("fnChromosomesPloidy(6, 1, 2, 3, 4, ln(2), 0, 10, 20, 30, 40, 0, ln(3), 500)")
    assert not q[[0, 7]].any() and not q[:, [0, 7]].any() and np.allclose(q.sum(axis=1), 0)
    assert rates_from(q, 1) == {2: 1, 7 + 2: 7}
    assert rates_from(q, 3) == {2: 2, 4: 4, 7 + 4: 4, 7 + 5: 4, 7 + 6: 3}
    assert rates_from(q, 7 + 3) == {3: 500, 7 + 2: 180, 7 + 4: 50, 7 + 5: 40, 7 + 6: 30}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fnChromosomes(0, 1)", "1 or more"),
        ("fnChromosomes(5, Inf)", "'gamma' to be finite"),
        ("fnChromosomesPloidy(5, beta=-1)", "'beta' to be finite and 0 or more"),
    ],
)
def test_mistakes(script, message):
    assert message in error(script)


def counts(tree, *columns, states):
    return DiscreteData.from_codes(tree.names, np.array(columns).T, natural_numbers(states))


@pytest.mark.parametrize("speed", [0.01, 1, 60, 1e5], ids=["slow", "usual", "several series", "by matrices"])
def test_one_character_with_many_states(speed):
    tree = run(newick("((A:0.1,B:0.02,C:0.3,D:4,E:0.2):0.1,((F:0.2):0.1,G:0):0.3,H:0.4,(I:1,J:2):1,K:1);"))["tree"]
    data = counts(tree, [6, 6, 7, 30, 12, 7, 7, 6, 14, 13, 8], [3, 3, 3, 3, 4, 3, 3, 2, 3, 6, 3], states=61)
    session = run(
        f"Q <- fnChromosomes(60, 0.4, 0.7, 0.1, 0.05)\nx ~ dnPhyloCTMC(tree, Q, simplex(rep(1, 61)), {speed}"
        ', siteRates=[0.2, 1.8], pInv=0.1, type="NaturalNumbers")\nx.clamp(data)\nd <- x.lnProbability()\n'
        "sites <- x.siteLikelihoods()",
        tree=tree,
        data=data,
    )
    total = np.zeros(2)
    for rate in 0.2, 1.8:
        below = np.ones((tree.node_count, 2, 61))
        below[: tree.tip_count] = np.eye(61)[data.cells]
        for node in tree.postorder[:-1]:
            matrix = linalg.expm(session["Q"] * tree.lengths[node] * speed * rate / 0.9)
            below[tree.parents[node]] *= below[node] @ matrix.T
        total += 0.45 * below[-1].mean(axis=1)
    assert session["d"] == pytest.approx(np.log(total).sum(), abs=1e-6)
    assert session["d"] == pytest.approx(sum(session["sites"]), abs=1e-8)


def test_a_far_count_keeps_its_relative_accuracy():
    """With gains alone, the number gained is Poisson."""
    tree = run(newick("(A:0,B:0.01);"))["tree"]
    data = counts(tree, [{"A": 1, "B": 50}[name] for name in tree.names], states=61)
    script = 'x ~ dnPhyloCTMC(tree, fnChromosomes(60, 1), simplex(rep(1, 61)), type="NaturalNumbers")\nx.clamp(data)'
    density = value("x.lnProbability()", script, tree=tree, data=data)
    assert density == pytest.approx(stats.poisson.logpmf(49, 0.01) - np.log(61), abs=1e-9)


def test_a_chain_of_chromosome_rates():
    script = """tree <- simTree(40, type="caterpillar")
    gain ~ dnLoguniform(0.01, 1e4)
    slope ~ dnNormal(0, 0.1)
    x ~ dnPhyloCTMC(tree, fnChromosomes(14, gain, gain, 0.1, gamma_l=slope), simplex(0:14), nSites=1
                    , type="NaturalNumbers")
    x.clamp(x)
    sites := x.siteLikelihoods()
    mcmc(model(x), [mnFile(gain, sites, filename="a.log")], [mvScale(gain, lambda=8), mvSlide(slope)]).run(40)"""
    run(script, check=True)
    trace = read_trace("a.log")
    assert np.ptp(trace["gain"]) > 0
    assert trace["Likelihood"] == pytest.approx(trace["sites[1]"], rel=1e-5)


BASES = "simplex(3, 2, 4, 1)"


@pytest.mark.parametrize(
    "call",
    [
        f"fnCodonHKY(0.2, 3, {BASES})",
        f"fnCodonMG94K(3, 0.2, {BASES})",
        f"fnFMutSel(fnHKY(2, {BASES}), (1:61) / 20, 0.3)",
        f"fndNdS(fnMutSelAA(fnX3(fnGTR(simplex(1:6), {BASES})), (1:20) / 10), 0.4)",
        "fndNdS(fnX3(fnFreeK(1:12)), 0.4)",
    ],
)
def test_codon_frequencies_are_stationary(call):
    session = run(f"Q <- {call}\npi <- Q.getStationaryFrequencies()")
    assert session["pi"] == pytest.approx(equilibrium(np.array(session["Q"])))
    assert np.diag(session["Q"]) @ session["pi"] == pytest.approx(-3)


def test_a_class_without_changes_of_amino_acid_keeps_its_frequencies():
    script = f"""{newick("(((A:0.1,B:0.2):0.1,C:0.3):0.1,D:0.1,E:0.2);")}
    kappa ~ dnExponential(0.5)
    none <- fnCodonHKY(0, 2, {BASES})
    Q := [none, fnCodonHKY(0, kappa, {BASES}), fnCodonHKY(1, kappa, {BASES})]
    x ~ dnPhyloCTMC(tree, Q, siteMatrices=simplex(1, 1, 1), type="Codon", nSites=30)
    x.clamp(x)
    y ~ dnPhyloCTMC(tree, Q, fnF1x4({BASES}), siteMatrices=simplex(1, 1, 1), type="Codon")
    data <- x
    y.clamp(data)
    implied := x.lnProbability()
    given := y.lnProbability()
    before <- [implied, given]
    mcmc(model(x), [mnFile(implied, given, filename="a.log")], [mvScale(kappa)]).run(5)"""
    session, trace = run(script, check=True), read_trace("a.log")
    assert session["before"][0] == pytest.approx(session["before"][1])
    assert trace["implied"] == pytest.approx(trace["given"])


@pytest.mark.parametrize("top", ["F:0.1,G:0.2", "F:0.1"], ids=["unrooted", "rooted"])
def test_codon_mixture_on_a_ladder(top):
    """The tree is pruned towards its middle, and has more branches than are summed at once."""
    script = newick(f"(((((((A:0.1,B:9):0.1,C:0.3):0.1,D:0.1):0.2,E:0.2):0.1,H:0.1):0.1,(I:0.1,J:0.3):0.1):0.2,{top});")
    session = run(
        f"{script}Q <- [fnCodonHKY(0.1, 2, {BASES}), fnCodonMG94(2, {BASES})]\nx ~ dnPhyloCTMC(tree, Q"
        ', siteMatrices=simplex(3, 1), siteRates=[0.5, 1.5], type="Codon", nSites=40)\nd <- x.lnProbability()'
    )
    kinds = [(weight / 8, q, speed) for weight, q in zip([3, 1], session["Q"]) for speed in (0.5, 1.5)]
    assert session["d"] == pytest.approx(slow_total(session["tree"], session["x"], kinds), abs=1e-7)


@pytest.mark.parametrize("prior", [UNROOTED, TIMED], ids=["unrooted", "timed"])
def test_branches_that_share_a_matrix_and_then_do_not(prior):
    wide = """for (i in 1:(tree.nnodes() - 1)) {
        fast[i] ~ dnBernoulli(0.5)
        moves = append(moves, [mvRandomIntegerWalk(fast[i])])
        wide[i] := fnChromosomes(5, 0.5 + fast[i], 1)
    }
    """
    model = 'wide, simplex(0:5), branchRates=p, type="NaturalNumbers", nSites=12'
    run(analysis(prior + wide, model, 6, 15), check=True)


def test_the_rates_that_a_model_reads_from_a_matrix_are_logged():
    run("""gain ~ dnExponential(1)
    Q := fnChromosomes(3, gain, 0.5)
    sum10 := Q[2][3] + Q[3][2] + Q[2][3]
    sum9 := 2 * gain
    mcmc(model(gain), [mnModel(filename="a.log")], [mvScale(gain)]).run(5)""")
    trace = read_trace("a.log")
    assert list(trace)[4:] == ["gain", "Q[2][3]", "Q[3][2]", "sum9", "sum10"]
    assert trace["Q[2][3]"] == pytest.approx(trace["gain"])

"""The fits, against unscaled pruning with SciPy's matrix functions."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from markov.slow_markov import equilibrium, exponentials, gamma_transition, generator, root_partials, tips_of, tree_of
from rev import ROOT, error, read_trace, run, value, z_score
from scipy import integrate, stats

from revpy.phylo.alphabets import standard
from revpy.phylo.characters import DiscreteData
from revpy.phylo.markov import search
from revpy.phylo.markov.fits import fit_gamma_mk, fit_mk

Q = generator([[0, 0.7, 0], [0.1, 0, 1.3], [2.0, 0.2, 0]])
ROOTS = ["equal", "stationary", "fitzjohn", [0.1, 0.2, 0.7]]
SIMULATED = "seed(3)\ntree <- pbtree(n=60)\nx <- simMk(tree, fnFreeK([0.3, 0.1, 0.5, 0.2, 0.1, 0.4], FALSE))\n"
SMALL = 'tree <- readTrees(text="((A:1,B:1):2,(C:2,D:2):1);")[1]\n'


@pytest.fixture(scope="module")
def case():
    """A polytomy, a branch of length 0, a missing tip and an uncertain one."""
    alphabet, either = standard("abc").with_set([0, 2])
    return tree_of(), DiscreteData.from_codes("GFEDCBA", [[0], [3], [either], [2], [1], [1], [0]], alphabet)


def root_weights(rule, q, partials):
    if not isinstance(rule, str):
        return np.array(rule)
    return {"equal": np.full(3, 1 / 3), "stationary": equilibrium(q), "fitzjohn": partials / partials.sum()}[rule]


def traits(**columns):
    """Rev that reads each column, for the tips of SMALL."""
    rows = zip(["taxon", *"ABCD"], *([name, *cells.split()] for name, cells in columns.items()))
    Path("traits.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return SMALL + "".join(f'{name} <- readTraits("traits.csv", "{name}")\n' for name in columns)


@pytest.mark.parametrize("rule", ROOTS)
def test_likelihood_and_ancestral_states(case, rule):
    tree, data = case
    fit, tips, matrices = fit_mk(tree, data, pi=rule, fixed_q=Q), tips_of(tree, data), exponentials(Q, tree.lengths)
    partials = root_partials(tree, tips, matrices)
    weights = root_weights(rule, Q, partials)
    assert fit.log_likelihood == pytest.approx(np.log(weights @ partials), abs=1e-11)
    assert fit.df == 0
    joint = [[weights @ root_partials(tree, tips, matrices, (n, s)) for s in range(3)] for n in range(tree.node_count)]
    np.testing.assert_allclose(fit.ancestral_states, joint / (weights @ partials), atol=1e-12)


@pytest.mark.parametrize("rule", ROOTS[:3])
@pytest.mark.parametrize("edges", ["even", "gamma", "categories"])
@pytest.mark.parametrize("x", [[1, 0.5, 2, 3, 0.1, 2, -1], [9, 0, 2, 3, 0, 1, 2.5]], ids=["mild", "stiff"])
def test_gradient(case, rule, edges, x):
    if edges == "even":
        likelihood = fit_mk(*case, pi=rule, fixed_q=Q).likelihood
    else:
        likelihood = fit_gamma_mk(*case, pi=rule, fixed_q=Q, alpha=1, discrete=edges == "categories").likelihood
    x, step = np.array(x, float), 1e-6
    # One-sided, since a rate of 0 is on the boundary.
    heights = np.array([[likelihood.evaluate(x + n * step * axis)[0] for n in range(3)] for axis in np.eye(7)])
    expected = heights @ [-1.5, 2, -0.5] / step
    np.testing.assert_allclose(-likelihood.evaluate(x)[1].point.gradient, expected, rtol=1e-5, atol=1e-6)


def test_edge_rates(case):
    tree, data = case
    fit, tips = fit_gamma_mk(tree, data, categories=4, fixed_q=Q, alpha=0.6), tips_of(tree, data)
    matrices = [gamma_transition(Q, time, 0.6) for time in tree.lengths]
    assert fit.log_likelihood == pytest.approx(np.log(root_partials(tree, tips, matrices).mean()), abs=1e-9)

    def given_rate(rate, edge):
        (own,) = exponentials(Q, [rate * tree.lengths[edge]])
        return root_partials(tree, tips, [*matrices[:edge], own, *matrices[edge + 1 :]]).mean()

    rates = stats.gamma.ppf([1 / 8, 3 / 8, 5 / 8, 7 / 8], 0.6)
    table = np.array([[given_rate(rate, edge) for rate in rates / rates.mean()] for edge in range(tree.node_count - 1)])
    np.testing.assert_allclose(fit.rate_probabilities, table / table.sum(axis=1, keepdims=True), atol=1e-9)
    moment = integrate.quad(lambda r: r * given_rate(r, 0) * stats.gamma.pdf(r, 0.6, scale=1 / 0.6), 0, np.inf)[0]
    assert fit.mean_rates[0] == pytest.approx(moment / np.exp(fit.log_likelihood), rel=1e-6)


@pytest.mark.parametrize("rule", ROOTS[:3])
def test_no_better_rates_nearby(rule):
    session = run(SIMULATED + f'fit <- fitMk(tree, x, model="SYM", pi="{rule}")')
    tree, fit = session["tree"], session["fit"]
    tips = tips_of(tree, session["x"])

    def loss(rates):
        q = generator(np.r_[0, rates][fit.design])
        partials = root_partials(tree, tips, exponentials(q, tree.lengths))
        return -np.log(root_weights(rule, q, partials) @ partials)

    assert loss(fit.rates) == pytest.approx(-fit.log_likelihood, abs=1e-9)
    for step in np.vstack([np.eye(3), -np.eye(3)]) * 1e-4:
        assert loss((fit.rates + step).clip(0)) > -fit.log_likelihood - 1e-9


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_time_does_not_matter(unit):
    session = run(SIMULATED)
    tree, data = session["tree"], session["x"]
    fit, other = fit_mk(tree, data, "ARD"), fit_mk(tree.same_shape(lengths=tree.lengths * unit), data, "ARD")
    assert other.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-8)
    np.testing.assert_allclose(other.rates * unit, fit.rates, rtol=1e-3)


def test_a_large_tree_does_not_underflow():
    session = run(
        'tree <- pbtree(n=3000)\nfit <- fitMk(tree, simMk(tree, fnJC(4)), fixedQ=fnMk(1e6, mkDesign(4, "ER")))'
    )
    assert session["fit"].log_likelihood == pytest.approx(3000 * np.log(1 / 4), abs=1e-3)
    np.testing.assert_allclose(session["fit"].ancestral_states[-1], 1 / 4)


def test_independent_traits_add_up():
    script = SIMULATED + 'y <- simMk(tree, fnPolyMk(0.4, 2, "ER"), states=["A", "B", "A+B"])\n'
    script += 'both <- fitPagel(tree, x, y, model="SYM", depVar="y")\none <- fitMk(tree, x)\ntwo <- fitpolyMk(tree, y)'
    session = run(script)
    both, one, two = session["both"], session["one"], session["two"]
    assert both.independent.log_likelihood == pytest.approx(one.log_likelihood + two.log_likelihood, abs=1e-7)
    assert (both.independent.df, both.df) == (5, 9)
    assert both.states[:4] == ("0|A", "0|B", "0|A+B", "1|A")
    assert both.p_value == pytest.approx(stats.chi2.sf(2 * (both.log_likelihood - both.independent.log_likelihood), 4))


def test_uncertain_and_missing_cells_in_the_joint_states():
    data = value("jointStates(x, y)", traits(x="A+B A/B NA NA", y="u v u NA"))
    cells = [[data.alphabet.states[s] for s in data.alphabet.states_of(code)] for code in data.cells[:, 0].tolist()]
    assert cells == [["A+B|u"], ["A|v", "B|v"], ["A|u", "B|u", "A+B|u"], []]


@pytest.mark.parametrize(
    ("x", "call", "note"),
    [
        ("a b a b", 'fitMk(tree, x, model="ER")', "no upper limit on these rates: a -> b, b -> a"),
        ("a a b b", 'fitMk(tree, x, model="ARD", pi=[1, 0])', "at a rate of 0: b -> a"),
        ("a a+b b b", "fitMk(tree, x)", "1 polymorphic tips count as uncertain"),
        ("a a b b", "fitpolyMk(tree, x)", "No tip is in these states of the model: a+b"),
    ],
)
def test_notes(x, call, note):
    assert note in str(value(call, traits(x=x)))


def test_an_ordinary_fit_has_no_notes():
    assert not list(value('fitMk(tree, x, model="ER")', SIMULATED).notes())


def test_saturated_rates_have_no_limit_though_their_ratio_is_known():
    assert "no upper limit on these rates" in str(value('fitMk(tree, x, model="ARD")', traits(x="a b a ?")))


def test_a_fit_with_given_rates_names_no_model():
    assert "Mk model (given rates)" in str(value("fitMk(tree, x, fixedQ=fnJC(2))", traits(x="a a b b")))


@pytest.mark.parametrize("call", ['fitpolyMk(tree, {}, "transient")', 'fitPagel(tree, {}, y, "ER", "y")'])
def test_listing_a_polymorphism_among_the_states_changes_no_polymorphic_model(call):
    setup = traits(x="A A+B B ?", y="u u v v") + 'listed <- readTraits("traits.csv", "x", states=["A", "A+B", "B"])'
    plain, listed = (value(call.format(name), setup) for name in ("x", "listed"))
    assert sorted(listed.states) == sorted(plain.states)
    assert np.count_nonzero(listed.design) == np.count_nonzero(plain.design)
    assert listed.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-4)


def test_a_column_of_two_polymorphic_traits_keeps_its_states():
    fit = value('fitMk(tree, x, model="ER")', traits(x="A|0 A+B|0 B|0+1 A+B|0"))
    assert fit.states == ("A+B|0", "A|0", "B|0+1")


def test_a_rate_matrix_prints_by_rows(capsys):
    run("Q <- fnFreeK([1e-6, 2], rescaled=FALSE)\nprint(Q)\nprint([fnJC(2), fnJC(2)])")
    assert capsys.readouterr().out == "[ [ -1e-06, 1e-06 ] ,[ 2, -2 ] ]\n-1,1,1,-1,-1,1,1,-1\n"


def test_whole_numbers_are_states():
    numbers, words = (value("fitMk(tree, x).logLik()", traits(x=x)) for x in ("0 0 1 1", "a a b b"))
    assert numbers == words


@pytest.mark.parametrize(
    "call", ["y ~ dnPhyloCTMC(tree, fnJC(2))\ny.clamp(x)", 'bayesMk(tree, x, mkDesign(2), "x.log")']
)
def test_a_model_that_needs_states_says_how_to_read_numbers_so(call):
    assert "states=[0, 1]" in error(traits(x="0 0 1 NA") + call)
    assert "states=[0, 1]" not in error(traits(x="0 0.5 1 NA") + call)


def test_comparing_fits(capsys):
    script = SIMULATED + 'aic <- 1\nweights <- 2\na <- fitMk(tree, x, model="ER")\nb <- fitMk(tree, x, model="ARD")\n'
    session = run(script + 'p <- likelihoodRatioTest(a, b)\nw <- aicTable([a, b], ["one", "six"])')
    a, b = session["a"], session["b"]
    assert (session["aic"], session["weights"]) == (1, 2)
    assert session["p"] == pytest.approx(stats.chi2.sf(2 * (b.log_likelihood - a.log_likelihood), 5))
    assert session["w"][0] / session["w"][1] == pytest.approx(np.exp((b.aic - a.aic) / 2))
    assert "\tsix\n" in capsys.readouterr().out
    assert "2 fits, but 'names' has 1" in error(script + 'aicTable([a, b], ["one"])')
    assert "simpler model given first" in error(script + "likelihoodRatioTest(b, a)")
    continuous = 'z <- fastBM(tree)\naicTable([ancML(tree, z), ancML(tree, z, model="OU")])'
    run(SIMULATED + continuous)
    assert len(capsys.readouterr().out.splitlines()) >= 3


def test_simulation_follows_the_edge_rates():
    script = SMALL + 'x <- simMk(tree, Q, anc="0", rates=[3, 0, 1, 1, 0.2, 1], nsim=20000)'
    session = run(script, Q=Q)
    tree, cells = session["tree"], session["x"].cells
    matrices = exponentials(Q, tree.lengths * [3, 0, 1, 1, 0.2, 1, 0])
    pairs = [np.vstack([np.eye(3)[[a, b]], np.ones((2, 3))]) for a in range(3) for b in range(3)]
    expected = 20000 * np.array([root_partials(tree, tips, matrices)[0] for tips in pairs])
    assert stats.chisquare(np.bincount(3 * cells[0] + cells[1], minlength=9), expected).pvalue > 1e-3


def test_posterior_of_one_rate():
    script = 'rates <- [7, 8]\ntrace <- bayesMk(tree, x, mkDesign(3, "ER"), "rates.log")\nfit <- fitMk(tree, x, "ER")'
    session = run(SIMULATED + script)
    assert session["rates"] == [7, 8]
    likelihood, rates = session["fit"].likelihood, np.linspace(0.01, 3, 300)
    low, high = 0.1 * likelihood.unit, 600 * likelihood.unit
    prior = (np.exp(-rates / high) - np.exp(-rates / low)) / rates
    posterior = prior * np.exp([likelihood.evaluate(likelihood.point(np.array([r]), 1), False)[0] for r in rates])
    assert abs(z_score(read_trace("rates.log")["rates[1]"], np.average(rates, weights=posterior))) < 4


@pytest.mark.parametrize("script", ["edge_rates", "polymorphic_pagel"])
def test_examples(script, capsys):
    text = (ROOT / "scripts" / f"{script}.Rev").read_text()
    run(text.partition("# With priors")[0].replace("n=800", "n=150").replace("x, y)", "x, y, nstarts=1)"))
    assert float(capsys.readouterr().out.partition(", P = ")[2].split()[0]) < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('fitMk(tree, x, model="ard")', "did you mean 'ARD'"),
        ("fitMk(tree, x, model=[[0, 1], [1, 0]])", "the states are a, b, c"),
        ("fitMk(tree, x, model=[[0, 1, 0], [1, 0, 0], [0, 0, 0]])", "impossible under this model"),
        ("fitMk(tree, x, pi=[1, 1])", "each of the 3 states"),
        ('fitMk(tree, x, pi="flat")', "equal, stationary, fitzjohn"),
        ("fitMk(tree, x, fixedQ=fnJC(2))", "each of 3 states"),
        ("fitMk(tree, x, nstarts=0)", "'nstarts'"),
        ("fitMk(tree, one)", "two states or more"),
        ("fitMk(tree, size)", "measurements"),
        ("fitMk(tree, simMk(tree, fnJC(2), nsim=2))", "has 2 characters"),
        ("fitMk(pbtree(n=5), x)", "not in the data"),
        ("fitgammaMk(tree, x, nrates=1)", "'nrates'"),
        ("fitpolyMk(tree, x, ordered=TRUE)", "'A' is a+c"),
        ('fitpolyMk(tree, x, ordered=TRUE, order=["a", "c"])', "each state once"),
        ('fitpolyMk(tree, x, order=["a", "c", "b"])', "ordered=TRUE"),
        ('fitPagel(tree, x, x, depVar="z")', "xy, x, y"),
        ("simMk(tree, fnJC(2), rates=[1, 2])", "6 branches"),
        ('simMk(tree, fnJC(2), anc="2")', "one of the states"),
    ],
)
def test_mistakes(call, message):
    assert message in error(traits(x="a+c b c a", one="a a a a", size="0.5 1 2 3") + call)


def test_a_fit_keeps_to_the_cores_that_it_is_given(monkeypatch):
    sizes = []
    monkeypatch.setattr(search, "ThreadPoolExecutor", lambda size: sizes.append(size) or ThreadPoolExecutor(size))
    run('setOption("cores", "3"); t <- pbtree(n=20); fit <- fitMk(t, simMk(t, fnJC(2)), model="ER")')
    assert set(sizes) == {3}

"""fastAnc, ancML and ancBayes, against dense matrices and quadrature."""

import numpy as np
import pytest
from rev import ROOT, error, read_trace, run, value
from scipy import optimize, stats
from traits.dense import TREES, conditional, node_moments, read_tree

from revpy.phylo.birth_death_trees import birth_death_tree
from revpy.phylo.characters import ContinuousData
from revpy.phylo.trait_fits import anc_ml, fast_anc
from revpy.phylo.trait_posterior import anc_bayes
from revpy.phylo.trait_simulation import simulate_trait

TIPS = np.array([1.0, np.nan, 0.3, -1.0, -2.0, 4.0])


def by_node(tree, tips, known):
    return np.r_[tips, [known.get(node, np.nan) for node in range(len(tips), tree.node_count)]]


def least_squares(values, covariance):
    """The best mean, the best rate, and the log likelihood. A last value is the root's, and so the mean."""
    seen = ~np.isnan(values[:-1])
    y, covariance = values[:-1][seen], covariance[:-1, :-1][np.ix_(seen, seen)]
    weights = np.linalg.solve(covariance, np.ones(y.size))
    mean = weights @ y / weights.sum() if np.isnan(values[-1]) else values[-1]
    rate = (y - mean) @ np.linalg.solve(covariance, y - mean) / y.size
    return mean, rate, stats.multivariate_normal(np.full(y.size, mean), rate * covariance).logpdf(y)


def kriged(values, covariance):
    # Adding a constant to the covariance changes nothing under a flat mean, and lets the root be known.
    means, spread = conditional(values, np.zeros(values.size), covariance + 1, np.ones((values.size, 1)))
    return means, spread.diagonal()


@pytest.mark.parametrize("tree_name", TREES)
@pytest.mark.parametrize("known", [[], [6], [-1], [6, -1]])
def test_fast_anc(tree_name, known):
    tree = read_tree(TREES[tree_name])
    known = {node % tree.node_count: 2.5 + node / 4 for node in known}
    values, covariance = by_node(tree, TIPS, known), node_moments(tree, 1)[1]
    count = np.isfinite(values).sum()
    rate = least_squares(values, covariance)[1] * np.isfinite(values[:-1]).sum() / (count - 1)
    found, (means, variances) = fast_anc(tree, TIPS, known), kriged(values, covariance)
    assert found.sig2 == pytest.approx(rate)
    assert found.estimates == pytest.approx(means)
    assert found.variances == pytest.approx(rate * variances, abs=1e-9)
    assert found.intervals(0.5) == pytest.approx(
        means[:, None] + np.outer(np.sqrt(found.variances), stats.norm.interval(0.5))
    )


def burst_covariance(tree, decay):
    shared = node_moments(tree, 1)[1]
    return (1 - np.exp(-decay * shared)) / decay


@pytest.mark.parametrize("model", ["OU", "EB"])
@pytest.mark.parametrize("known", [[], [-3], [-3, -1]])
def test_anc_ml(model, known):
    rng = np.random.default_rng(3)
    tree = birth_death_tree(rng, 1, 0.4, tips=30, height=1)
    covariance = (lambda x: node_moments(tree, 1, x)[1]) if model == "OU" else lambda x: burst_covariance(tree, x)
    truth = 50 + rng.multivariate_normal(np.zeros(tree.node_count), covariance(4))
    known = {node % tree.node_count: truth[node] for node in known}
    values = by_node(tree, truth[: tree.tip_count], known)
    best = optimize.minimize_scalar(lambda x: -least_squares(values, covariance(x))[2], bounds=(0.1, 20))
    fit, (_, rate, _) = anc_ml(tree, values[: tree.tip_count], model, known), least_squares(values, covariance(best.x))
    means, variances = kriged(values, covariance(best.x))
    assert (fit.alpha + fit.decay, fit.sig2) == pytest.approx((best.x, rate), rel=1e-4)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-8)
    assert fit.estimates == pytest.approx(means, abs=1e-5)
    assert fit.variances == pytest.approx(rate * variances, rel=1e-4, abs=1e-9)
    assert (fit.df, fit.notes) == (3 - (tree.root in known), ())


def test_units_do_not_matter():
    rng = np.random.default_rng(1)
    tree = birth_death_tree(rng, tips=40, height=1)
    tips = simulate_trait(rng, tree, alpha=3)[:40, 0]
    stretched = tree.same_shape(lengths=tree.lengths * 1e8)
    plain, scaled = anc_ml(tree, tips, "OU"), anc_ml(stretched, 1 + 1e-6 * tips, "OU")
    assert (scaled.alpha * 1e8, scaled.sig2 * 1e20) == pytest.approx((plain.alpha, plain.sig2), rel=1e-4)
    plain, scaled = anc_bayes(rng, tree, tips, count=1), anc_bayes(rng, stretched, 1 + 1e-6 * tips, count=1)
    assert (scaled.intervals() - 1) * 1e6 == pytest.approx(plain.intervals(), abs=1e-6)


@pytest.mark.parametrize(
    ("tips", "note"), [([1, 1.1, 1.5, 5, 5.1, 4.5], "alpha is 0"), ([1, -1, 0, 1, -1, 0], "not estimates")]
)
def test_a_fit_at_a_bound_says_so(tips, note, capsys):
    run('print(ancML(tree, x, "OU"))', tree=read_tree(TREES["binary"]), x=[float(x) for x in tips[::-1]])
    assert note in capsys.readouterr().out


def test_anc_bayes_against_quadrature():
    tree = read_tree(TREES["binary"])
    priors = {7: (5.0, 0.3), 10: (-1.0, 2.0), 8: (0.5, 0.0)}
    values, noise = by_node(tree, TIPS, {node: mean for node, (mean, _) in priors.items()}), np.zeros(11)
    noise[list(priors)] = [variance for _, variance in priors.values()]
    # The nodes, then what is observed of them.
    observed, seen = np.r_[np.full(11, np.nan), values], np.flatnonzero(~np.isnan(values))
    contrasts = np.eye(11)[seen[1:]] - np.eye(11)[seen[0]]
    rates, weights, moments = np.geomspace(0.01, 100, 300), [], []
    for rate in rates:
        nodes = rate * node_moments(tree, 1)[1]
        spread = contrasts @ (nodes + np.diag(noise)) @ contrasts.T
        likelihood = stats.multivariate_normal(cov=spread).pdf(contrasts @ np.nan_to_num(values))
        weights.append(rate * stats.expon.pdf(rate, scale=3) * likelihood)
        moments.append(np.array(kriged(observed, np.block([[nodes, nodes], [nodes, nodes + np.diag(noise)]])))[:, :11])
    weights, (means, variances) = np.array(weights) / sum(weights), np.transpose(moments, (1, 0, 2))
    found, free = anc_bayes(np.random.default_rng(1), tree, TIPS, priors, 3, 4000), [1, 6, 7, 9, 10]
    assert (found.sig2, found.sig2_variance) == pytest.approx((weights @ rates, weights @ rates**2 - found.sig2**2))
    assert found.estimates == pytest.approx(weights @ means)
    assert found.variances == pytest.approx(weights @ (variances + means**2) - found.estimates**2, abs=1e-8)

    def cdf(node, x):
        return stats.norm.cdf(np.asarray(x)[:, None], means[:, node], np.sqrt(variances[:, node])) @ weights

    for node in free:
        assert cdf(node, found.intervals(0.9)[node]) == pytest.approx([0.05, 0.95])
        assert stats.kstest(cdf(node, found.samples[:, node]), "uniform").pvalue > 1e-3
    levels = np.interp(np.log(found.sig2_samples), np.log(rates), weights.cumsum() - weights / 2)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3
    assert (found.samples[:, 8] == 0.5).all()
    assert found.intervals()[8].tolist() == [0.5, 0.5]


def test_intervals_cover_the_truth():
    rng, held = np.random.default_rng(1), []
    for _ in range(100):
        tree = birth_death_tree(rng, tips=100)
        truth = simulate_trait(rng, tree)[:, 0]
        low, high = fast_anc(tree, truth[:100]).intervals().T
        held.append(((low <= truth) & (truth <= high))[100:])
    assert 0.94 <= np.mean(held) <= 0.96


def test_a_deep_tree():
    tips = 3000
    tree = read_tree("(" * (tips - 1) + "t:1" + "".join(f",t{i}:{i}):1" for i in range(1, tips)) + ";")
    x = simulate_trait(np.random.default_rng(1), tree, sig2=2, alpha=0.002)[:tips, 0]
    fit = anc_ml(tree, x, "OU")
    assert (fit.sig2, fit.alpha) == pytest.approx((2, 0.002), rel=0.3)


def test_the_calls_and_their_methods(capsys):
    tree = read_tree(TREES["binary"])
    data = ContinuousData.from_values([*tree.names[::-1], "G"], np.r_[TIPS[::-1], 7.0][:, None])
    session = run(
        """
        a = fastAnc(tree, x, nodes=[7, 11], values=[2, -1]); m = ancML(tree, x, nodes=7, values=2)
        b = ancBayes(tree, x, samples=50, nodes=[7, 8], means=[2, 1], variances=[0, 0.5], sig2Mean=3)
        print(a); print(m); print(b); b.write("b.log")
        ends <- a.intervals(); numbers <- [m.logLik(), m.df(), m.AIC(), m.sig2(), m.root(), b.sig2()]
        rates <- b.sig2Samples(); draws <- b.samples(8); annotated <- a.tree()
        """,
        tree=tree,
        x=data,
    )
    expected, fit = fast_anc(tree, TIPS, {6: 2, 10: -1}), anc_ml(tree, TIPS, "BM", {6: 2})
    rate = anc_bayes(np.random.default_rng(1), tree, TIPS, {6: (2, 0), 7: (1, 0.5)}, 3).sig2
    assert np.array(session["ends"]) == pytest.approx(expected.intervals())
    assert session["numbers"] == pytest.approx(
        [fit.log_likelihood, 2, 4 - 2 * fit.log_likelihood, fit.sig2, fit.root, rate]
    )
    trace = read_trace("b.log")
    assert list(trace) == ["Iteration", "sig2", *(f"node[{node}]" for node in (2, 8, 9, 10, 11))]
    assert np.r_[trace["sig2"], trace["node[8]"]] == pytest.approx(session["rates"] + session["draws"])
    assert float(session["annotated"].node_annotations[8]["estimate"]) == pytest.approx(expected.estimates[8])
    out, err = capsys.readouterr()
    assert f"{fit.log_likelihood:.6f}" in out
    assert "ignored: G" in err


def test_internal_values_of_a_simulation_are_not_used():
    setup = "tree <- pbtree(n=4); x <- fastBM(tree, internal=TRUE)"
    assert value("fastAnc(tree, x).root() == fastAnc(tree, [x[1], x[2], x[3], x[4]]).root()", setup)


@pytest.mark.parametrize(
    ("newick", "call", "words"),
    [
        ("((A:0,B:0):1,C:1);", "fastAnc(tree, [1, 2, 3])", "B, A are at distance 0"),
        ("((A:0,B:1):1,C:1);", "ancML(tree, [1, 2, 3], nodes=4, values=2)", "node 4, A are at distance 0"),
        ("((A:0,B:1):1,C:1);", "ancBayes(tree, [1, 2, 3], nodes=4, means=2)", "node 4, A are at distance 0"),
        ("((A,B),C);", "fastAnc(tree, [1, 2, 3])", "needs branch lengths"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2])", "has 2 values, but the tree has 3 tips"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2, ln(0)])", "infinite in A"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, fastBM(tree, nsim=2))", "2 characters; choose one"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2, 3], nodes=[4, 5], values=[1])", "'values' has 1"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2, 3], values=1)", "'nodes' has 0"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2, 3], nodes=6, values=1)", "no node 6"),
        ("((A:1,B:1):1,C:2);", "fastAnc(tree, [1, 2, 3], nodes=1, values=1)", "is the tip C"),
        ("((A:1,B:1):1,C:2);", "ancML(tree, [1, 1, 1])", "same value everywhere"),
        ("((A:1,B:1):1,C:2);", "ancBayes(tree, [1, 2, 3], sig2Mean=0)", "above 0"),
    ],
)
def test_mistakes(newick, call, words):
    assert words in error(call, tree=read_tree(newick))


def test_the_example(capsys):
    session = run((ROOT / "scripts" / "ancestral_values.Rev").read_text())
    assert 0.94 <= np.mean(session["held"]) <= 0.96
    assert "Ornstein-Uhlenbeck" in capsys.readouterr().out

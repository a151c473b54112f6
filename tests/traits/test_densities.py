"""The pruning densities and the simulations, against the dense Gaussian of the tips."""

from pathlib import Path

import numpy as np
import pytest
from rev import error, read_trace, run
from scipy import stats
from traits.dense import TREES, assert_normal, conditional, node_moments, read_tree

from revpy.kernels.memory import call_compiled
from revpy.phylo import gaussian_branches
from revpy.phylo.birth_death_trees import birth_death_tree
from revpy.phylo.characters import ContinuousData

DISTRIBUTIONS_TESTED = {
    "dnPhyloBrownianREML": "test_density",
    "dnPhyloBrownianMVN": "test_density",
    "dnPhyloMultivariateBrownianREML": "test_density",
    "dnPhyloOrnsteinUhlenbeckREML": "test_density",
}

RATES = np.array([[1.0, 0.5, -0.3], [0.5, 2.0, 0.1], [-0.3, 0.1, 0.7]])
SITE_SD, ROOTS = np.array([1.0, 0.5, 2.0]), np.array([0.3, -1.0, 2.0])
GAPS = {
    "complete": [],
    "a tip missing": [(2, 0), (2, 1), (2, 2)],
    "scattered": [(0, 0), (1, 0), (1, 2), (4, 1), (5, 2)],
}


def brownian(tree, sd, rates, roots=None):
    means = np.tile(np.zeros(3) if roots is None else roots, tree.node_count)
    return means, np.kron(node_moments(tree, sd)[1], rates), roots is None


def pulled(tree, sd, alpha):
    theta = np.linspace(-1, 2, tree.parents.size - 1)
    means = np.column_stack([node_moments(tree, sd, alpha, theta, root)[0] for root in ROOTS])
    return means.ravel(), np.kron(node_moments(tree, sd, alpha)[1], np.eye(3)), False


# Rev for a distribution in the parameters sd and s; the mean and covariance of all nodes; whether the root is flat.
MODELS = {
    "dnPhyloBrownianREML(tree, sd, s * sites)": lambda t, sd, s: brownian(t, sd, np.diag((s * SITE_SD) ** 2)),
    "dnPhyloBrownianREML(tree, sd, s, nSites=3)": lambda t, sd, s: brownian(t, sd, s**2 * np.eye(3)),
    "dnPhyloMultivariateBrownianREML(tree, sd, s * rates)": lambda t, sd, s: brownian(t, sd, s * RATES),
    "dnPhyloBrownianMVN(tree, sd, s * sites, roots)": lambda t, sd, s: brownian(
        t, sd, np.diag(s * SITE_SD) ** 2, ROOTS
    ),
    "dnPhyloOrnsteinUhlenbeckREML(tree, s, theta, sd, roots)": lambda t, sd, s: pulled(t, sd, s),
    "dnPhyloOrnsteinUhlenbeckREML(tree, 0, theta, s * sd, roots)": lambda t, sd, s: pulled(t, s * sd, 0),
    "dnPhyloOrnsteinUhlenbeckREML(tree, 900 * s, theta, sd, roots)": lambda t, sd, s: pulled(t, sd, 900 * s),
}


def dense_density(values, mean, covariance, of_contrasts):
    seen = ~np.isnan(values.ravel())
    basis = np.eye(seen.size)[seen]
    mean, covariance = mean[: seen.size], covariance[: seen.size, : seen.size]
    if of_contrasts:  # each trait's differences from its first observed tip
        traits = np.flatnonzero(seen) % values.shape[1]
        firsts = np.array([np.argmax(traits == trait) for trait in traits])
        basis = (basis - basis[firsts])[firsts != np.arange(len(basis))]
    return stats.multivariate_normal(basis @ mean, basis @ covariance @ basis.T).logpdf(
        basis @ np.nan_to_num(values.ravel())
    )


def start(newick, per_branch, gaps=()):
    session = run("", check=True, tree=read_tree(newick), rates=RATES, sites=SITE_SD.tolist(), roots=ROOTS.tolist())
    tree, rng = session["tree"], np.random.default_rng(1)
    values = 3 * rng.standard_normal((len(tree.names), 3))
    for cell in gaps:
        values[cell] = np.nan
    session["data"] = ContinuousData.from_values(tree.names[::-1], values[::-1])
    session["theta"] = np.linspace(-1, 2, tree.parents.size - 1).tolist()
    session.run("s ~ dnUniform(0.5, 2); moves = [mvSlide(s)]")
    for name in [f"sd[{i}]" for i in range(1, tree.parents.size)] if per_branch else ["sd"]:
        session.run(f"{name} ~ dnUniform(0.5, 2); moves.append(mvScale({name}))")
    return session, tree, values


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("tree_name", TREES)
@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("per_branch", [False, True], ids=["one rate", "branch rates"])
def test_density(model, tree_name, gaps, per_branch):
    session, tree, values = start(TREES[tree_name], per_branch, GAPS[gaps])
    session.run(
        f"""
        X ~ {model}; X.clamp(data); first <- X.lnProbability()
        setOption("outputPrecision", 15)
        a = mcmc(model(X), [mnFile(s, sd, filename="t.log", printgen=4)], moves); a.run(12)
        """
    )
    assert not session["a"].sampler.lowering.callbacks
    trace = read_trace("t.log")
    assert trace["Likelihood"][0] == pytest.approx(session["first"], rel=1e-12)
    for row in np.array(list(trace.values())).T:
        assert row[2] == pytest.approx(dense_density(values, *MODELS[model](tree, row[5:], row[4])), rel=1e-9)


@pytest.mark.parametrize("model", list(MODELS)[:5])
def test_draws(model):
    session, tree, _ = start(TREES["polytomies and a fossil"], per_branch=True)
    session.run(f"X ~ {model}; for (i in 1:1500) {{ X.redraw(); draws[i] <- X }}")
    draws = np.array([data.included_values().ravel() for data in session["draws"]])
    mean, covariance, _ = MODELS[model](tree, np.array(session["sd"]), session["s"])
    assert_normal(draws, mean[:18], covariance[:18, :18])
    assert session["draws"][0].names == tree.names


def given_tips(model, tree, values, sd, s):
    mean, covariance, flat_root = MODELS[model](tree, sd, s)
    known = np.r_[values.ravel(), np.full(mean.size - values.size, np.nan)]
    return conditional(known, mean, covariance, np.tile(np.eye(3), (tree.node_count, 1)) if flat_root else None)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("gaps", ["a tip missing", "scattered"])
def test_ancestral_means_follow_the_parameters(model, gaps):
    session, tree, values = start(TREES["polytomies and a fossil"], True, GAPS[gaps])
    session.run(
        f"""
        X ~ {model}; X.clamp(data); z := X.ancestralMeans(site=2); first <- z
        setOption("outputPrecision", 15)
        a = mcmc(model(X), [mnFile(s, sd, z, filename="t.log", printgen=4)], moves); a.run(8)
        """
    )
    assert not session["a"].sampler.lowering.callbacks
    rows = np.array(list(read_trace("t.log").values())).T
    assert rows[0, -tree.node_count :] == pytest.approx(session["first"], abs=1e-12)
    for row in rows:
        expected = given_tips(model, tree, values, row[5 : -tree.node_count], row[4])[0]
        assert row[-tree.node_count :] == pytest.approx(expected[1::3], abs=1e-8)


@pytest.mark.parametrize("model", list(MODELS)[:5])
@pytest.mark.parametrize("gaps", ["a tip missing", "scattered"])
def test_ancestral_draws(model, gaps):
    session, tree, values = start(TREES["polytomies and a fossil"], True, GAPS[gaps])
    session.run(
        f"""
        X ~ {model}; X.clamp(data); idle ~ dnNormal(0, 1); setOption("debugMCMC", 0)
        mcmc(model(X, idle), [mnAncestralTraits(X, filename="t.log")], [mvSlide(idle)]).run(2000)
        """
    )
    trace = read_trace("t.log")
    draws = np.array([trace[f"X[{trait + 1}][{node + 1}]"] for node, trait in np.ndindex(tree.node_count, 3)]).T
    assert_normal(draws, *given_tips(model, tree, values, np.array(session["sd"]), session["s"]))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("X ~ dnPhyloBrownianREML(tree, [1, 2])", "'branchRates' has 2 elements, but the tree has 10 branches"),
        ("X ~ dnPhyloBrownianMVN(tree, 1, [1, 2], [0, 0, 0])", "'siteRates' has 2 elements, but 'rootStates' has 3"),
        ("X ~ dnPhyloBrownianREML(tree); X.clamp(data); X.ancestralMeans(4)", "there is no character 4"),
        ("X ~ dnPhyloBrownianREML(tree, siteRates=[1, 2]); X.clamp(data)", "have 3 characters"),
        ("X ~ dnPhyloMultivariateBrownianREML(tree, 1, diagonalMatrix(2)); X.clamp(data)", "describes 2"),
        ("X ~ dnPhyloMultivariateBrownianREML(tree, 1, [[1, 2], [2, 1]])", "positive definite"),
        ("X ~ dnPhyloMultivariateBrownianREML(tree, 1, [[1, 0.2], [0, 1]])", "symmetric"),
        (
            'tree.setTaxonName("A", "Aa"); X ~ dnPhyloBrownianREML(tree); X.clamp(data)',
            "'Aa' is not in the data; did you mean 'A'",
        ),
    ],
)
def test_mistakes(script, words):
    session, tree, _ = start(TREES["binary"], per_branch=False)
    assert words in error(script, tree=tree, data=session["data"])


def test_taxa_that_the_tree_lacks_are_named(capsys):
    session, *_ = start(TREES["binary"], per_branch=False)
    session.run('tree.dropTip("E"); X ~ dnPhyloBrownianREML(tree); X.clamp(data)')
    assert "1 taxa in the data are not in the tree, and are ignored: E" in capsys.readouterr().err


def test_matrices_with_titles_between_them():
    block = "Begin data; Dimensions ntax=2 nchar=1; Format datatype=Continuous; Matrix\nA {}\nB 0\n;\nEnd;\n"
    Path("d.nex").write_text(f"#NEXUS\n# one\n{block.format(1)}# Smith's\n{block.format(2)}")
    matrices = run('data <- readContinuousCharacterData("d.nex")')["data"]
    assert [data.cells[0, 0] for data in matrices] == [1, 2]


@pytest.mark.parametrize("per_branch", [False, True])
def test_more_traits_and_tips_than_a_vector_register_holds(per_branch):
    rng = np.random.default_rng(1)
    tree, values, matrix = birth_death_tree(rng, tips=19), rng.normal(size=(19, 11)), np.cov(rng.normal(size=(11, 30)))
    run(
        f"""
        s ~ dnUniform(0.5, 2); X ~ dnPhyloMultivariateBrownianREML(tree, {"rep(1.0, 36)" if per_branch else 1}, s * m)
        X.clamp(data); mcmc(model(X), [mnFile(s, filename="t.log")], [mvSlide(s)]).run(3)
        """,
        tree=tree,
        data=ContinuousData.from_values(tree.names, values),
        m=matrix,
    )
    trace, covariance = read_trace("t.log"), np.kron(node_moments(tree, 1)[1], matrix)
    expected = [dense_density(values, np.zeros(values.size), s * covariance, True) for s in trace["s"]]
    assert trace["Likelihood"] == pytest.approx(expected, rel=1e-5)


def test_an_infinite_variance_is_not_taken_for_missing_data():
    session, *_ = start(TREES["binary"], per_branch=False)
    session.run("p <- dPhyloBrownianREML(data, tree, append([1e200], rep(1.0, 9)))")
    assert not session["p"] > -np.inf


def test_the_compiled_pull_is_accurate_at_any_strength():
    times = np.r_[0, np.geomspace(1e-300, 1e300, 601), np.linspace(0, 50, 1001)]
    call_compiled(gaussian_branches._pulls, (found := np.zeros(times.size), times, [1.0]))
    assert found == pytest.approx(-np.expm1(-times), rel=2e-15, abs=0)
    assert found.max() == 1

"""The numbers that phytools, geiger and NumPy give for the shared data sets."""

import json

import numpy as np
import pytest
from rev import SHARED, needs_shared, run
from scipy import stats

from revpy.phylo.trait_simulation import covariances

pytestmark = needs_shared


class Case:
    def __init__(self, name):
        folder = SHARED / "data" / "phytools" / name
        self.expected = json.loads((folder / "expected.json").read_text())
        self.results = self.expected["results"]
        self.session = run(
            f"""
            tree <- readTrees("{folder}/tree.tre")[1]
            x <- readTraits("{folder}/traits.csv", "{self.results["fastAnc"]["trait"]}")
            """
        )
        self.tree = self.session["tree"]

    def __call__(self, expression, **variables):
        for name, value in variables.items():
            self.session[name] = value
        self.session.run(f"result = {expression}")
        return self.session["result"]

    def numbers(self, nodes):
        return [self('mrcaIndex(tree, clade("{}", "{}"))'.format(*node["mrca"])) for node in nodes]

    def check(self, found, nodes, key, **tolerance):
        expected = np.array([node[key] for node in nodes])
        assert found[np.array(self.numbers(nodes)) - 1] == pytest.approx(expected, **(tolerance or {"abs": 1e-8}))

    def truth(self):
        """At all nodes."""
        values, nodes = self("fastAnc(tree, x)").observed.copy(), self.expected["truth"]["nodes"]
        values[np.array(self.numbers(nodes)) - 1] = [node["value"] for node in nodes]
        return values


@pytest.mark.parametrize("name", ["anc26", "anc100_ou", "anc_trend100", "mammal"])
def test_fast_anc(name):
    case = Case(name)
    found, expected = case("fastAnc(tree, x)"), case.results["fastAnc"]
    for values, key in (found.estimates, "ace"), (found.variances, "var"), (found.intervals(), "ci95"):
        case.check(values, expected["nodes"], key)
    assert found.sig2 == pytest.approx(expected["numpy"]["sig2_reml"])
    assert case("ancML(tree, x).sig2()") == pytest.approx(expected["numpy"]["sig2_ml"])


@pytest.mark.parametrize("name", ["anc26", "anc100_ou"])
@pytest.mark.parametrize("model", ["BM", "OU"])
def test_anc_ml(name, model):
    case = Case(name)
    expected, fixed = case.results[f"anc.ML_{model}"]["numpy"]["tips_only_ml"], case.results[f"anc.ML_{model}"]["fixed"]
    fit = case(f'ancML(tree, x, "{model}")')
    assert fit.log_likelihood == pytest.approx(expected["lnL"], abs=1e-6)
    assert (fit.sig2, fit.alpha, fit.root) == pytest.approx([expected[k] for k in ("sig2", "alpha", "root")], rel=1e-5)
    case.check(fit.estimates, expected["nodes"], "ace", abs=1e-6)
    joint = stats.multivariate_normal(cov=fixed["sig2"] * covariances(case.tree, alpha=fixed["alpha"] or 0))
    assert joint.logpdf(case.truth()[:-1]) == pytest.approx(fixed["lnL"])


@pytest.mark.parametrize(("name", "result"), [("anc26", "anc.ML_BM"), ("anc_trend100", "anc.Bayes")])
def test_the_joint_density_of_all_nodes(name, result):
    case = Case(name)
    assert case("dPhyloBrownian(values, tree, 1)", values=case.truth().tolist()) == pytest.approx(
        case.results[result]["fixed"]["lnL"]
    )


def test_known_nodes():
    case = Case("anc_trend100")
    known = {n: k["value"] for n, k in zip(case.numbers(case.expected["known_nodes"]), case.expected["known_nodes"])}
    found = case("fastAnc(tree, x, nodes, values)", nodes=list(known), values=list(map(float, known.values())))
    case.check(found.estimates, case.results["fastAnc_known"]["nodes"], "ace")
    nodes = list(range(101, 200))
    posterior = case(
        "ancBayes(tree, x, nodes=nodes, means=means, variances=variances, sig2Mean=1000)",
        nodes=nodes,
        means=[float(known.get(node, 0)) for node in nodes],
        variances=[1e-100 if node in known else 1000.0 for node in nodes],
    )
    exact = case.results["anc.Bayes"]["numpy"]["exact_posterior"]
    assert (posterior.sig2, posterior.sig2_variance**0.5) == pytest.approx(tuple(exact["sig2"].values()))
    case.check(posterior.estimates, exact["nodes"], "mean", abs=1e-7)
    case.check(np.sqrt(posterior.variances), exact["nodes"], "sd", abs=1e-7)


@pytest.mark.parametrize("model", ["BM", "OU", "EB"])
def test_mammals(model):
    case = Case("mammal")
    expected = case.results[f"fitContinuous_{model}"]
    fit, best = case(f'fitContinuous(tree, x, "{model}")'), expected["numpy"]["best"]
    assert fit.log_likelihood == pytest.approx(best["lnL"], abs=1e-6)
    assert (fit.sig2, fit.root, fit.alpha, fit.decay) == pytest.approx(
        (best["sigsq"], best["z0"], best.get("alpha", 0), 0), rel=1e-4
    )
    assert (fit.df, fit.aic) == pytest.approx((expected["mle"]["k"], expected["mle"]["aic"]), abs=1e-3)


def test_mammals_at_fixed_parameters():
    """geiger maximises over the root, which is also the optimum."""
    case = Case("mammal")
    for alpha, name in (0, "BM"), (0.02, "OU"):
        case.session.run(
            f"""
            z ~ dnUniform(-20, 20); X ~ dnPhyloOrnsteinUhlenbeckREML(tree, {alpha}, z, sqrt(0.1), z); X.clamp(x)
            search = HillClimber(model(X)); search.run(); clear(X, z)
            """
        )
        assert case("search.logLik()") == pytest.approx(case.results[f"fitContinuous_{name}"]["fixed"]["lnL"])

"""Several specimens of a species, against the dense Gaussian."""

import numpy as np
import pytest
from rev import error, read_trace, run
from scipy import stats
from traits.dense import TREES, assert_normal, node_moments, read_tree

from revpy.phylo.characters import ContinuousData

DISTRIBUTIONS_TESTED = dict.fromkeys(
    ["dnPhyloBrownianMultiSampleREML", "dnPhyloMultiSampleOrnsteinUhlenbeck"], "test_density_and_draws"
)
SPECIMENS = ["A1", "C1", "A2", "D1", "E1", "A3", "E2", "F1"]  # none of B
TAXA = "taxa <- [{}]".format(", ".join(f'taxon("{name}", "{name[0]}")' for name in SPECIMENS))
WITHIN = np.linspace(0.1, 0.6, 6)
# For each of two traits, the mean and covariance of the nodes.
MODELS = {
    "dnPhyloBrownianMultiSampleREML(tree, s, s * within, [1, 3], taxa)": lambda t, s: [
        node_moments(t, s * sd) for sd in (1, 3)
    ],
    "dnPhyloMultiSampleOrnsteinUhlenbeck(tree, s, 2, 1.5, s * within, [0, 5], taxa=taxa)": lambda t, s: [
        node_moments(t, 1.5, s, 2, root) for root in (0, 5)
    ],
}


@pytest.mark.parametrize("model", MODELS)
def test_density_and_draws(model):
    tree, values = read_tree(TREES["polytomies and a fossil"]), np.random.default_rng(1).normal(size=(8, 2))
    values[2, 1] = np.nan
    session = run(
        f"""
        {TAXA}; s ~ dnUniform(0.5, 2); X ~ {model}
        for (i in 1:1000) {{ X.redraw(); draws[i] <- X }}
        X.clamp(data); setOption("outputPrecision", 15)
        a = mcmc(model(X), [mnFile(s, filename="t.log", printgen=4)], [mvSlide(s)]); a.run(12)
        """,
        check=True,
        tree=tree,
        within=WITHIN.tolist(),
        data=ContinuousData.from_values(SPECIMENS[::-1], values[::-1]),
    )
    assert not session["a"].sampler.lowering.callbacks
    tips = [tree.tip_named(name[0]) for name in SPECIMENS]

    def moments(s):
        return [(m[tips], c[np.ix_(tips, tips)] + np.diag(s * WITHIN[tips])) for m, c in MODELS[model](tree, s)]

    for trait, expected in enumerate(moments(session["s"])):
        assert_normal(np.array([draw.included_values()[:, trait] for draw in session["draws"]]), *expected)
    trace = read_trace("t.log")
    for s, found in zip(trace["s"], trace["Likelihood"]):
        expected = 0
        for column, (mean, covariance) in zip(values.T, moments(s)):
            basis = np.eye(8)[~np.isnan(column)]
            basis = np.diff(basis, axis=0) if "REML" in model else basis
            normal = stats.multivariate_normal(basis @ mean, basis @ covariance @ basis.T)
            expected += normal.logpdf(basis @ np.nan_to_num(column))
        assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("[1, 2], 1, taxa", "has 2 elements, but the tree has 6 tips"), ('1, 1, [taxon("G1", "G")]', "the species G")],
)
def test_mistakes(arguments, words):
    script = f"{TAXA}; X ~ dnPhyloBrownianMultiSampleREML(tree, 1, {arguments})"
    assert words in error(script, tree=read_tree(TREES["binary"]))

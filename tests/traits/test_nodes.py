"""The distributions of values at all nodes, against the dense Gaussian."""

import numpy as np
import pytest
from rev import error, read_trace, run, z_score
from scipy import stats
from traits.dense import TREES, assert_normal, conditional, node_moments, read_tree

DISTRIBUTIONS_TESTED = dict.fromkeys(
    ["dnPhyloBrownian", "dnPhyloOrnsteinUhlenbeck", "dnPhyloBrownianMultiVariate"], "test_density_and_draws"
)
RATES = np.array([[1.0, 0.5], [0.5, 2.0]])
SDS = np.linspace(0.5, 2, 10)


def stationary(tree, s):
    depths, covariance = tree.depths(), node_moments(tree, s, 0.7)[1]
    return np.full(depths.size, 2.0), covariance + s * s / 1.4 * np.exp(-0.7 * np.add.outer(depths, depths))


# The mean and covariance of a draw, and how many values belong to a root with a flat prior.
MODELS = {
    "dnPhyloBrownian(tree, s, -0.3)": lambda t, s: (-0.3 * t.depths(), node_moments(t, s)[1], 1),
    "dnPhyloBM(tree, s * sds)": lambda t, s: (np.zeros(11), node_moments(t, s * SDS)[1], 1),
    "dnPhyloOU(tree, s, 2, 0.7)": lambda t, s: (*stationary(t, s), 0),
    "dnPhyloBrownianMultiVariate(tree, s * rates)": lambda t, s: (
        np.zeros(22),
        np.kron(node_moments(t, 1)[1], s * RATES),
        2,
    ),
}


@pytest.mark.parametrize("model", MODELS)
def test_density_and_draws(model):
    tree = read_tree(TREES["binary"])
    slide = "mvMatrixElementSlide" if "Multi" in model else "mvVectorSingleElementSlide"
    session = run(
        f"""
        s ~ dnUniform(0.5, 2); x ~ {model}
        for (i in 1:1500) {{ x.redraw(); draws[i] <- x }}
        setOption("outputPrecision", 15)
        moves = [mvScale(s), {slide}(x, weight=5)]
        a = mcmc(model(x), [mnFile(s, x, filename="t.log", printgen=4)], moves); a.run(20)
        """,
        check=True,
        tree=tree,
        rates=RATES,
        sds=SDS.tolist(),
    )
    assert not session["a"].sampler.lowering.callbacks
    assert_normal(np.reshape(session["draws"], (1500, -1)), *MODELS[model](tree, session["s"])[:2])
    for row in np.array(list(read_trace("t.log").values())).T:
        (mean, covariance, flat), x = MODELS[model](tree, row[4]), row[5:]
        free = x.size - flat
        changes = x[:free] - np.resize(x[free:], free)
        expected = stats.multivariate_normal(mean[:free], covariance[:free, :free]).logpdf(changes)
        assert row[3] == pytest.approx(expected - np.log(1.5), rel=1e-9)


def test_noisy_tips_give_the_gaussian_posterior():
    tree, tips = read_tree(TREES["binary"]), np.array([1.0, 2.0, 0.0, -1.0, -2.0, 4.0])
    run(
        """
        x ~ dnPhyloBrownian(tree, 1)
        for (i in 1:6) { y[i] ~ dnNormal(x[i], 0.5); y[i].clamp(tips[i]) }
        moves = [mvVectorSingleElementSlide(x, 2, weight=20)]
        mcmc(model(x), [mnFile(x, filename="t.log", printgen=5)], moves).run(20000)
        """,
        tree=tree,
        tips=tips.tolist(),
    )
    covariance = node_moments(tree, 1)[1] + np.diag(np.r_[np.full(6, 0.25), np.zeros(5)])
    means, spread = conditional(np.r_[tips, np.full(5, np.nan)], np.zeros(11), covariance, np.ones((11, 1)))
    root = read_trace("t.log")["x[11]"]
    assert abs(z_score(root, means[-1])) < 4
    assert abs(z_score((root - means[-1]) ** 2, spread[-1, -1])) < 4


def test_a_branch_of_length_0_is_refused():
    assert "longer than 0" in error("x ~ dnPhyloBM(tree, 1)", tree=read_tree(TREES["polytomies and a fossil"]))

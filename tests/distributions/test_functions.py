"""Discretised distributions, random fields and matrices, against quadrature and NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from rev import error, read_trace, run, value
from scipy import stats


def slice_means(law, cuts):
    return [law.expect(lb=a, ub=b, conditional=True) for a, b in pairwise(law.ppf(cuts))]


QUARTERS, MIDDLES = np.linspace(0, 1, 5), np.array([1, 3, 5, 7]) / 8
GAMMA, BETA = stats.gamma(0.7, scale=0.5), stats.beta(2, 5)
BETA_MEDIANS = stats.beta(5, 0.7).ppf(MIDDLES)
CUTS = BETA.ppf(QUARTERS)
UNEVEN_MEDIANS = GAMMA.ppf((CUTS[1:] + CUTS[:-1]) / 2)
INCREMENTS, PREDICTORS = np.array([0.1, -0.4, 0.2]), np.array([3, 1, 4, 1])
WALK = np.cumsum([0, *INCREMENTS])
FIELD = "[0.1, -0.4, 0.2], initialValueIsLogScale="
COVARIANCE = np.array([[0.49, 0.7, 0], [0.7, 4, -1.2], [0, -1.2, 9]])
SIGMA = "fnVarCovar([a, 2.0, 3.0], [0.5, 0.0, -0.2])"
# `a` is 0.7.
EXPECTED = {
    "fnDiscretizeGamma(a, 2, 4)": slice_means(GAMMA, QUARTERS),
    "fnDiscretizeGamma(a, 2, 1)": [0.35],
    "fnDiscretizeGamma(a, 2, 4, TRUE)": GAMMA.ppf(MIDDLES) * 0.35 / GAMMA.ppf(MIDDLES).mean(),
    "fnDiscretizeBeta(a, 5, 4)": slice_means(stats.beta(0.7, 5), QUARTERS),
    "fnDiscretizeBeta(5, a, 4, TRUE)": BETA_MEDIANS * 5 / 5.7 / BETA_MEDIANS.mean(),
    "fnDiscretizeGammaFromBetaQuantiles(2, 5, a, 2, 4)": slice_means(GAMMA, CUTS),
    "fnDiscretizeGammaFromBetaQuantiles(2, 5, a, 2, 4, TRUE)": UNEVEN_MEDIANS * 0.35 / (UNEVEN_MEDIANS @ np.diff(CUTS)),
    "fnDiscretizeDistribution(dnLognormal(ln(a), a), 4)": stats.lognorm(0.7, 0, 0.7).ppf(MIDDLES),
    "fnDiscretizeDistribution(1 + 2 * dnGamma(a, 2), 4)": 1 + 2 * GAMMA.ppf(MIDDLES),
    "fnDiscretizeGammaQuadrature(a, 2, 1)": [[0.35], [1]],
    f"fnassembleContinuousMRF(a, {FIELD}FALSE, order=1)": 0.7 * np.exp(WALK),
    f"fnassembleContinuousMRF(a, {FIELD}TRUE, order=2)": np.exp(0.7 + WALK.cumsum()),
    f"fnassembleContinuousMRF(0, {FIELD}TRUE, order=1, beta=a, predictors=[3, 1, 4, 1])": np.exp(
        WALK + 0.7 * (PREDICTORS - 3)
    ),
    SIGMA: COVARIANCE,
    f"{SIGMA}.precision()": np.linalg.inv(COVARIANCE),
    f"{SIGMA}.upperTriangle()": [0.7, 0, -1.2],
    f"{SIGMA}.diagonal()": [0.49, 4, 9],
    f"{SIGMA}.column(2)": COVARIANCE[:, 1],
    f"{SIGMA} * {SIGMA}": COVARIANCE @ COVARIANCE,
    "fnDecompVarCovar([a, 2.0], diagonalMatrix(2))": np.diag([0.49, 4]),
}


@pytest.mark.parametrize("call", EXPECTED)
def test_value_in_the_interpreter_and_in_a_chain(call, capsys):
    session = run(
        f"a ~ dnUniform(0.5, 0.9)\na.setValue(0.7)\nx := {call}\n"
        'mcmc(model(x), [mnFile(x, filename="t.log", printgen=1)], [mvSlide(a)]).run(5)',
        check=True,
    )
    expected, columns = np.ravel(EXPECTED[call]), [c for name, c in read_trace("t.log").items() if name[0] == "x"]
    assert np.ravel(session["x"]) == pytest.approx(expected, rel=1e-6)
    assert [column[0] for column in columns] == pytest.approx(expected, rel=1e-5)
    assert np.ptp(columns, axis=1).any()
    assert "Python" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "law"),
    [
        ("fnDiscretizeGammaQuadrature(0.7, 2, 4)", GAMMA),
        ("fnDiscretizeBetaQuadrature(2, 5, 4)", BETA),
        ("fnDiscretizeBetaQuadrature(0.5, 0.5, 4)", stats.beta(0.5, 0.5)),
        ("fnDiscretizeBetaQuadrature(1, 1, 4)", stats.uniform()),
        ("fnDiscretizeLognormalQuadrature(0.2, 0.3, 4)", stats.lognorm(0.3, 0, np.exp(0.2))),
    ],
)
def test_a_quadrature_keeps_the_moments(call, law):
    values, weights = np.array(value(call))
    assert [weights @ values**k for k in range(8)] == pytest.approx([law.moment(k) for k in range(8)], rel=1e-6)


@pytest.mark.parametrize("shape", [1e-6, 1e-3, 0.02, 1e3, 1e7])
def test_categories_stay_in_range_at_extreme_shapes(shape):
    for median in ("TRUE", "FALSE"):
        rates = np.array(value(f"fnDiscretizeGamma({shape}, {shape}, 6, {median})"))
        assert rates.mean() == pytest.approx(1)
        assert (np.diff([0, *rates]) >= 0).all()
    assert all(0 <= share <= 1 for share in value(f"fnDiscretizeBeta({shape}, {2 * shape}, 4, TRUE)"))
    shares = np.array(value(f"fnDiscretizeBeta({shape}, {2 * shape}, 5)"))
    assert shares.mean() == pytest.approx(1 / 3)
    assert (np.diff([0, *shares, 1]) >= -1e-12).all()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fnDiscretizeGamma(1, 1, 0)", "'numCats' to be above 0"),
        ("fnDiscretizeDistribution(dnRJMixture(0.0, dnNormal(0, 1), 0.5), 3)", "quantile"),
        ("fnassembleContinuousMRF(0, [1.0], initialValueIsLogScale=TRUE, order=3)", "1 or 2"),
        ("fnassembleContinuousMRF(0, [1.0], 1, [1.0], TRUE, 1)", "2 values, but there are 1 predictors"),
        ("fnVarCovar([1.0, 2.0], [0.1, 0.2])", "needs 1 correlations"),
        ("x ~ dnNormal(0, 0)", "'sd' to be above 0"),
        ("x ~ dnUniform(2, 1)", "'lower' to be below 'upper'"),
        ("x ~ dnDirichlet([1, 1]); x.clamp(simplex(1, 1, 1))", "size 2, not 3"),
        ("x ~ dnMultivariateNormal([0.0, 0.0], diagonalMatrix(3))", "2 means"),
        ("x ~ dnWishart(2, 1, 3)", "at least the dimension"),
        ("x ~ dnMixture([1.0, 2.0], simplex(1, 1)); x.setValue(3.0)", "not one of the values"),
        ('x ~ dnMultiValueEvent(dnPoisson(1), [dnExp(1)], ["a", "b"], [0])', "one element in each"),
        ('x ~ dnMultiValueEvent(dnPoisson(1e4), [dnExp(1)], ["a"], [0])', "at most 500 events"),
        ('x ~ dnMultiValueEvent(dnPoisson(1), [dnExp(1)], ["a"], [0]); x.getRealValues("b")', "have a, not 'b'"),
        ('x ~ dnAutocorrelatedEvent(dnPoisson(1), [dnExp(1)], ["a"], [0], ["ACN"], ["a"], [1.0])', "another column"),
    ],
)
def test_a_mistake_is_named(script, words):
    assert words in error(script)


@pytest.mark.parametrize(
    ("written", "law"),
    [
        ("dnGamma(2, 1) + 1", stats.gamma(2, 1)),
        ("1 + dnGamma(2, 1) / 4", stats.gamma(2, 1, 0.25)),
        ("dnGamma(2, 1) * 3 - 5", stats.gamma(2, -5, 3)),
        ("4 - dnUniform(0, 1)", stats.uniform(3, 1)),
        ("-dnNormal(1, 2)", stats.norm(-1, 2)),
    ],
)
def test_arithmetic_on_distributions(written, law):
    session = run(f"x ~ {written}\ndensity <- x.lnProbability()")
    assert session["density"] == pytest.approx(law.logpdf(session["x"]))


def test_an_empirical_sample_scores_the_mean_density():
    density = value("x.lnProbability()", "x ~ dnEmpiricalSample(dnNormal(0, 2))\nx.clamp([0.5, -3.0, 4.0])")
    assert density == pytest.approx(np.log(stats.norm.pdf([0.5, -3, 4], 0, 2).mean()))


def test_quadrature_weights_underflow_to_zero():
    values, weights = np.array(value("fnDiscretizeLognormalQuadrature(0, 3, 12)"))
    assert [weights.sum(), weights @ values] == pytest.approx([1, np.exp(4.5)])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("dInverseGamma(0.05055765478695077, 2, 0.3)", -54.5694598969),
        ("dNbinomial(17, 2, 0.3)", -18.2905158035),
        ("fnDiscretizeBeta(5, 0.7, 4, TRUE)[4]", 0.980529),
    ],
)
def test_parameters_mean_what_they_do_in_revbayes(call, expected):
    assert value(call) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        "dNormal(1, 0, 0)",
        "dnorm(1, 0, 0)",
        "rNormal(1, 0, 0)",
        "rnorm(1, 0, 0 * x)",
        "qNormal(0.5, 0, 0)",
        "dnExp(0)",
        'rCoalescentSkyline(1, [0.0], taxa=[taxon("a"), taxon("b")])',
        'rCoalescentSkyline(1, [1.0], model="bent", taxa=[taxon("a"), taxon("b")])',
    ],
)
def test_a_wrong_argument_is_reported_under_the_name_that_was_called(call):
    assert f"{call.partition('(')[0]}()" in error(f"x ~ dnExponential(1)\n{call}")
